"""A model that was fitted --by: each new row takes its own group's predictor.

There may be 100,000 groups, and a part of the input may hold a row of each. So groups that encode rows alike are
stacked: their rows are encoded together, and each row is multiplied by its own group's coefficients.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmcli.arrays import Floats, Integers, Mask
from lmcli.estimators.predictions import Cautions, Predictions, outside
from lmcli.estimators.predictor import Predictor, unseen_level
from lmcli.formula.keys import key_values, named_key
from lmcli.formula.tree import Node
from lmcli.linalg.compensated import Pair, arithmetic
from lmcli.linalg.null_space import NEGLIGIBLE_SHARE
from lmcli.linalg.triangle import norms
from lmcli.readers.frame import JOINER, Column, Frame, Labels, codes_of
from lmcli.sample.rows import Counts, Rows

# The frame's column for each row's place in a stack. No column of a file has this name.
_MEMBER = "\0member"
# A wider model costs more by its own arithmetic than by a call for each group.
_WIDEST_STACKED = 32


def _stacked(matrices: Sequence[Floats]) -> Floats:
    """Columns of zeros at the left make the matrices equally wide. The result is indexed column, member, row."""
    stack = np.zeros((max(matrix.shape[1] for matrix in matrices), len(matrices), len(matrices[0])))
    for member, matrix in enumerate(matrices):
        stack[len(stack) - matrix.shape[1] :, member] = matrix.T
    return stack


def _orthogonal(x: Floats, combinations: Floats, members: Integers) -> Mask:
    terms = (x * column[members] for column in combinations)
    tests = [np.abs(term.sum(axis=1)) <= NEGLIGIBLE_SHARE * np.abs(term).sum(axis=1) for term in terms]
    return reduce(np.logical_and, tests, np.ones(len(x), dtype=bool))


@dataclass(frozen=True, eq=False)
class Stack:
    """The coefficients of predictors that encode rows as the `first` does."""

    first: Predictor
    matrix: Pair
    null_space: Floats
    undefined: Floats
    sigma: Floats
    df: Integers
    ranges: dict[str, Floats]

    @classmethod
    def of(cls, members: Sequence[Predictor]) -> Stack:
        found, unknown = [member.coefficients for member in members], (-np.inf, np.inf)
        low = _stacked([np.asarray(each.matrix.low) for each in found]) if found[0].precise else 0.0
        return cls(
            members[0],
            Pair(_stacked([each.matrix.high for each in found]), low),
            _stacked([each.null_space for each in found]),
            _stacked([each.undefined for each in found]),
            np.array([each.sigma for each in found]),
            np.array([each.df for each in found]),
            {name: np.array([m.ranges.get(name, unknown) for m in members]).T for name in members[0].ranges},
        )

    def predict(self, rows: Rows, errors: bool) -> tuple[Predictions, Cautions]:
        encoder, precise = self.first.encoder, self.first.coefficients.precise
        members = rows.column(_MEMBER).astype(np.intp)
        x = encoder.block(rows.values, rows.size, None, precise).pair.at((slice(None), slice(-1)))
        columns = range(len(self.matrix.high)) if errors else [-1]
        *spread, mean = (arithmetic(precise).row_products(x, self.matrix.at((c, members))).high for c in columns)
        mean = np.where(_orthogonal(x.high, self.null_space, members), mean + encoder.offset(rows.values), np.nan)
        std_error, sigma = np.full(rows.size, np.nan), self.sigma[members]
        if errors:
            defined = ~np.isnan(mean + sigma) & _orthogonal(x.high, self.undefined, members)
            std_error[defined] = norms(np.reshape(spread, (-1, rows.size)))[defined]
        ranges = {name: (low[members], high[members]) for name, (low, high) in self.ranges.items()}
        beyond = outside({name: rows.column(name) for name in ranges}, ranges)
        return Predictions(mean, std_error, sigma, self.df[members]), Cautions(outside=beyond)


class Family(NamedTuple):
    """Rows are encoded as by `first`, and predicted by `whole`."""

    first: Predictor
    whole: Predictor | Stack


def _encoding(predictor: Predictor) -> object:
    """Equal for predictors that can be stacked."""
    design = predictor.design
    if design.formula.absorbed or design.width > _WIDEST_STACKED:
        return predictor
    levels = tuple(coding.levels for coding in design.factors.values())
    return levels, repr(predictor.state), predictor.coefficients.precise


@dataclass(frozen=True, eq=False)
class GroupPredictors:
    by: tuple[str, ...]
    predictors: dict[tuple[str, ...], Predictor]

    @property
    def first(self) -> Predictor:
        return next(iter(self.predictors.values()))

    @cached_property
    def _families(self) -> tuple[list[Family], Integers, Floats]:
        """The families, and for each group its family and its place there."""
        predictors, alike = list(self.predictors.values()), dict[object, list[int]]()
        for group, predictor in enumerate(predictors):
            alike.setdefault(_encoding(predictor), []).append(group)
        families, family_of, place_of = [], np.empty(len(predictors), np.intp), np.empty(len(predictors))
        for family, groups in enumerate(alike.values()):
            family_of[groups], place_of[groups] = family, np.arange(len(groups))
            members = [predictors[group] for group in groups]
            families.append(Family(members[0], Stack.of(members) if len(members) > 1 else members[0]))
        return families, family_of, place_of

    @cached_property
    def _keys(self) -> pa.Array:
        return pa.array(list(map(JOINER.join, self.predictors)), pa.string())

    @cached_property
    def by_nodes(self) -> list[Node]:
        return [named_key(name, self.first.inputs.kinds) for name in self.by]

    def labels(self, frame: Frame) -> list[Labels]:
        return [key_values(node, frame).labels for node in self.by_nodes]

    def prepare(self) -> None:
        """Work out once what every worker would otherwise work out for itself."""
        _ = self._families, self._keys

    def split(self, frame: Frame, skip_unseen: bool) -> tuple[Iterator[tuple[Family, Frame]], Cautions]:
        """Each family with its rows. The cautions count the rows that have none."""
        columns = dict(zip(self.by, self.labels(frame), strict=True))
        keys = reduce(Labels.crossed, columns.values())
        groups = keys.lookup(codes_of(pc.index_in(keys.names.cast(pa.string()), self._keys)), -1)
        label, unseen = ":".join(self.by), (groups < 0) & (keys.codes >= 0)
        if unseen.any() and not skip_unseen:
            row = int(unseen.argmax())
            level = str(keys.names[keys.codes[row]].as_py()).replace(JOINER, ":")
            raise unseen_level(label, level, map(":".join, self.predictors), int(frame.positions[row]))
        missing = Counter({name: int(np.count_nonzero(labels.codes < 0)) for name, labels in columns.items()})
        strangers = int(np.count_nonzero(unseen))
        counts = Counts(read=int(np.count_nonzero(groups < 0)), used=strangers, missing=+missing)
        families, family_of, place_of = self._families
        frame = replace(frame, columns=frame.columns | {_MEMBER: Column("number", place_of[groups], finite=True)})
        rows = np.flatnonzero(groups >= 0)
        rows = rows[np.argsort(family_of[groups[rows]], kind="stable")]
        present, starts = np.unique(family_of[groups[rows]], return_index=True)
        runs = zip(present.tolist(), np.split(rows, starts[1:]), strict=False)
        cautions = Cautions(+Counter({label: strangers}), counts=counts)
        return ((families[family], frame.take(run)) for family, run in runs), cautions


# What a model file holds.
type Saved = Predictor | GroupPredictors


def first_of(model: Saved) -> Predictor:
    """All groups share the formula and the inputs of this one."""
    return model.first if isinstance(model, GroupPredictors) else model


def by_nodes(model: Saved) -> list[Node]:
    return model.by_nodes if isinstance(model, GroupPredictors) else []


def by_of(model: Saved) -> tuple[str, ...]:
    return model.by if isinstance(model, GroupPredictors) else ()
