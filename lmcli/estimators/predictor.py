"""A model without its rows: all that is needed to encode new ones and predict from them."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from lmcli.arrays import Floats
from lmcli.errors import ROW, RowError, listed, quoted
from lmcli.estimators.estimate import Estimate
from lmcli.formula import lags
from lmcli.formula.design import Design
from lmcli.formula.encode import Encoder
from lmcli.formula.evaluate import Evaluator, references
from lmcli.formula.scope import State
from lmcli.formula.terms import Formula
from lmcli.formula.tree import Node
from lmcli.formula.values import Factor, Numeric
from lmcli.linalg.compensated import Pair, arithmetic, concatenate, negative
from lmcli.linalg.covariance import Covariance
from lmcli.linalg.fit import Fit
from lmcli.linalg.null_space import without_rounding
from lmcli.linalg.triangle import norms
from lmcli.readers.cells.formats import Remembered
from lmcli.readers.frame import Frame, Kind
from lmcli.sample.rows import Rows
from lmcli.sample.sample import Sample
lazy from lmcli.estimators.level_effects import LevelEffects
lazy from lmcli.estimators.predictions import Cautions, Predictions, outside
lazy from lmcli.linalg.estimable import orthogonal_rows
lazy from lmcli.linalg.row_lengths import RowLengths

if TYPE_CHECKING:
    from lmcli.sample.time.order import TimeOrder

# From this many columns, large factors are kept as codes. Below it, that does not repay loading scipy.sparse.
_SPARSE_WIDTH = 40


def column_names(nodes: Iterable[Node | None]) -> list[str]:
    return list(dict.fromkeys(name.text for node in nodes if node for name, _ in references(node)))


def _ranged_names(node: Node) -> list[str]:
    """The columns that a model can be taken beyond. Weekdays and the like come round again on any later date."""
    if node.is_call("quarter", "month", "day", "weekday", "hour"):
        return []
    return [node.text] if node.kind == "name" else [*_ranged_names(arg) for arg in node.args]


def absorbed_factors(formula: Formula) -> tuple[Node, ...]:
    return tuple({node.label: node for term in formula.absorbed for node in term.factors}.values())


@dataclass(frozen=True, eq=False)
class Inputs:
    """How a model's rows were read and weighted, which holds for new rows too."""

    kinds: dict[str, Kind]
    na: tuple[str, ...] = ()
    weights: Node | None = None
    # How each column was written, where that is not the plain way.
    written: dict[str, Remembered] = field(default_factory=dict)
    # Only for a model with lags, which new rows take from each other.
    order: TimeOrder | None = None

    @classmethod
    def of(cls, sample: Sample) -> Inputs:
        scan, selector = sample.runner.scan, sample.selector
        order = selector.order if lags.first_lag(selector.expressions) else None
        return cls(scan.kinds, scan.source.reading.na, selector.weights, scan.remembered(), order)


@dataclass(frozen=True, eq=False)
class Coefficients:
    # A row for each coefficient: a root of their covariance, then the estimate. `low` is kept where digits cancel.
    matrix: Pair
    # A row must be orthogonal to the first to have a prediction, and to the second to have an error.
    null_space: Floats
    undefined: Floats
    sigma: float
    df: int
    # The type of covariance, if there is one.
    se: str | None
    nobs: int

    @classmethod
    def of(cls, fit: Fit, covariance: Covariance) -> Coefficients:
        parts = fit.transform.at(slice(-1)) if fit.cancels else Pair(fit.transform.high[:-1])
        root = parts.at((slice(None), slice(-1)))
        if covariance.meat is not None or fit.cancels:
            step = Pair(np.nan_to_num(fit.sigma) * _root(covariance.meat, fit.rank))
            root = arithmetic(fit.cancels).matmul(root, step) if fit.rank else root
        else:
            root = Pair(np.nan_to_num(fit.sigma) * root.high)
        high, low = concatenate([root, negative(parts.at((slice(None), slice(-1, None))))], axis=1)
        undefined = np.zeros((fit.rank, 0)) if covariance.undefined is None else _root(covariance.undefined, fit.rank)
        return cls(
            matrix=Pair(high + 0.0, low + 0.0 if fit.cancels else 0.0),
            null_space=fit.null_space,
            undefined=without_rounding(fit.inverse @ undefined[:, norms(undefined) > 0.5], fit.lengths[:-1]),
            sigma=fit.sigma,
            df=covariance.df,
            se=covariance.type,
            nobs=fit.rows,
        )

    @property
    def precise(self) -> bool:
        return isinstance(self.matrix.low, np.ndarray)


def _root(gram: Floats | None, size: int) -> Floats:
    if gram is None:
        return np.eye(size)
    values, vectors = np.linalg.eigh(gram)
    root: Floats = vectors * np.sqrt(values.clip(min=0))
    return root


@dataclass(frozen=True, eq=False)
class Predictor:
    design: Design
    state: State
    inputs: Inputs
    ranges: dict[str, tuple[float, float]]
    # Deferred, because a root of a wide covariance is slow, and most fits never predict.
    solution: Callable[[], Coefficients]
    effects: Callable[[], LevelEffects] | None = None

    @classmethod
    def of(cls, model: Estimate, covariance: Covariance) -> Predictor:
        predictor = cls._of(model.sample, model.design, partial(Coefficients.of, model.fit, covariance))
        return replace(predictor, effects=LevelEffects.deferred(model)) if model.blocks.effects else predictor

    @classmethod
    def without_errors(cls, sample: Sample, design: Design, estimates: Floats) -> Predictor:
        """For estimates that have no covariance, such as the lasso's."""
        none = np.zeros((design.width, 0))
        solution = partial(Coefficients, Pair(estimates[:, None]), none, none, np.nan, 0, None, sample.counts.used)
        return cls._of(sample, design, solution)

    @classmethod
    def _of(cls, sample: Sample, design: Design, solution: Callable[[], Coefficients]) -> Predictor:
        own = {*_ranged_names(node) for node in design.formula.equation_variables[1:]}
        ranges = {name: found[:2] for name, found in sample.extents.items() if name in own}
        return cls(design, sample.selector.state, Inputs.of(sample), ranges, solution)

    @cached_property
    def coefficients(self) -> Coefficients:
        return self.solution()

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.design, sparse=self.design.width >= _SPARSE_WIDTH)

    @cached_property
    def _for_blocks(self) -> Pair:
        """The coefficients' matrix, with a row of zeros for a block's response."""
        return self.coefficients.matrix.each(lambda part: np.pad(part, ((0, 1), (0, 0))))

    @cached_property
    def std_errors(self) -> RowLengths:
        root, found = self._for_blocks.at((slice(None), slice(-1))), self.coefficients
        return RowLengths.of(root, self.encoder.codings, found.precise, np.nan_to_num(found.sigma) or 1.0)

    @property
    def lacks_errors(self) -> str | None:
        """Why its predictions have no standard errors, if they have none."""
        if self.effects:
            return "the model does not keep the covariance of its absorbed effects"
        return None if self.coefficients.se else "the model has no covariance"

    def known(self, rows: Rows, skip_unseen: bool) -> tuple[Rows, Counter[str]]:
        """The rows whose levels the model has seen, and how many each factor cost."""
        unseen: Counter[str] = Counter()
        keep = np.ones(rows.size, dtype=bool)
        for label, coding in self.design.factors.items():
            value = rows.values[label]
            if isinstance(value, Factor) and (new := coding.codes(value) < 0).any():
                if not skip_unseen:
                    row = int(new.argmax())
                    level = value.labels.names[value.labels.codes[row]].as_py()
                    raise unseen_level(label, level, coding.levels or (), int(rows.positions[row]))
                unseen[label] = int(new.sum())
                keep &= ~new
        if not self.effects:
            return rows.where(keep), unseen
        rows, absorbed = self.effects().known(rows.where(keep), skip_unseen)
        return rows, unseen + absorbed

    def predict(self, rows: Rows, errors: bool) -> tuple[Predictions, Cautions]:
        """For rows that are `known`. Their standard errors are NaN unless `errors` are asked for."""
        found = self.coefficients
        block = self.encoder.block(rows.values, rows.size, None, found.precise)
        estimates = self._for_blocks.at((slice(None), slice(-1, None)))
        mean = block.times(estimates, found.precise)[:, 0] + self.encoder.offset(rows.values)
        if self.effects:
            mean += self.effects().predict(rows, block)
        else:
            mean[~orthogonal_rows(block, found.null_space)] = np.nan
        std_error = self.std_errors(block) if errors and not self.lacks_errors else np.full(rows.size, np.nan)
        if errors:
            std_error[np.isnan(mean) | ~orthogonal_rows(block, found.undefined) | np.isnan(found.sigma)] = np.nan
        beyond = outside({name: rows.column(name) for name in self.ranges}, self.ranges)
        return Predictions(mean, std_error, found.sigma, found.df), Cautions(outside=beyond)

    def at(self, frame: Frame) -> Predictions:
        """For made-up rows, such as the grid of a plot. A row that cannot be encoded gives NaN, and no error."""
        nodes, found = self.design.formula.equation_variables[1:], self.coefficients
        frame = lags.held_constant(frame, nodes)
        scope = Evaluator(frame, self.state, found.precise)
        values = {node.label: scope.column(node) for node in nodes}
        groups = {node.label: scope.factor(node).labels for node in absorbed_factors(self.design.formula)}
        numbers = (value.values for value in values.values() if isinstance(value, Numeric))
        usable = np.isfinite(np.column_stack([np.zeros(frame.size), *numbers])).all(axis=1)
        rows, _ = self.known(Rows(frame, frame.size, values, groups).where(usable), skip_unseen=True)
        mean, std_error = np.full((2, frame.size), np.nan)
        for piece in rows.slices(self.encoder.dense_width):
            (mean[piece.positions], std_error[piece.positions], _, _), _ = self.predict(piece, errors=True)
        return Predictions(mean, std_error, found.sigma, found.df)


def unseen_level(label: str, level: Any, known: Iterable[str], position: int) -> RowError:
    return RowError(
        f"{label} has the level {quoted(str(level))} in {ROW}, which the model has not seen. It knows "
        f"{listed(known)}. To go on without such rows, use --unseen missing.",
        "unseen_level",
        position,
    )
