"""The factors after a |, coded over all rows. They are the one thing that is held for each row."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from lmcli.arrays import Floats, Integers, Mask
from lmcli.formula.evaluate import Evaluator
from lmcli.formula.terms import Formula, term_label, with_instruments
from lmcli.formula.tree import Node
from lmcli.formula.values import Factor, Value
from lmcli.linalg.fixed_effects.levels import shared_rows
from lmcli.readers.cells.numbers import plain_numbers
from lmcli.readers.frame import Labels
from lmcli.sample.group_index import GroupIndex
from lmcli.sample.rows import Rows
from lmcli.sample.sample import Sample, no_rows

_MOST_FRACTIONS = 20


@dataclass(frozen=True, eq=False)
class Cells:
    """The cells of one or more factors: each row's code, and for each factor its level in each cell."""

    codes: Integers
    levels: tuple[Labels, ...]

    @classmethod
    def of(cls, factors: Sequence[GroupIndex]) -> Cells:
        index, *others = factors
        levels = [Labels.of_ids(index.names)]
        for other in others:
            index = index.crossed(other)
            earlier, own = np.divmod(index.names.to_numpy(), other.size)
            levels = [*(labels.take(earlier) for labels in levels), Labels(own, other.names)]
        return cls(index.codes, tuple(levels))

    @property
    def ids(self) -> Labels:
        """The rows, with the cells' codes for names."""
        return Labels(self.codes, pa.array(np.arange(len(self.levels[0].codes))))

    def take(self, rows: Mask) -> Cells:
        left = self.ids.take(np.flatnonzero(rows)).compacted()
        return Cells(left.codes, tuple(labels.take(left.names.to_numpy()) for labels in self.levels))


@dataclass(frozen=True, eq=False)
class Absorbed:
    """The absorbed terms of all formulas, and the clusters, over the rows that are not singletons."""

    # By the label of a term's factors, in the order of `Rows.absorbed`.
    cells: dict[str, Cells]
    slopes: dict[str, Floats]
    clusters: list[Integers]
    weights: Floats | None


def slope_values(slopes: Sequence[Node], values: Mapping[str, Value]) -> list[Floats]:
    found = []
    for node in slopes:
        value = values[node.label]
        if isinstance(value, Factor):
            message = f"A slope needs numbers, and {node.label} has levels. For cells, write a colon, as in firm:year."
            raise node.error(message, "not_numbers")
        if value.suffixes:
            raise node.error("A slope needs one column. List several, as in firm[t, I(t^2)].", "not_numbers")
        found.append(value.values)
    return found


class _Run(NamedTuple):
    """One frame's usable rows: the place of the first in the input, and the others' if they do not just follow it."""

    first: int
    size: int
    distances: Integers | None

    @classmethod
    def of(cls, rows: Rows) -> _Run:
        positions = rows.positions
        adjacent = positions[-1] - positions[0] == rows.size - 1
        return cls(
            rows.frame.start + int(positions[0]),
            rows.size,
            None if adjacent else (positions - positions[0]).astype(np.uint32),
        )


@dataclass(frozen=True, eq=False)
class _RowCodes:
    """Rows are found by their place in the input, since a pass that reads every column may cut it differently."""

    runs: Sequence[_Run]
    # Which of the usable rows are not singletons. Before each run, the number of usable rows and of those.
    shared: Mask
    starts: Integers
    shared_starts: Integers
    codes: list[Integers]
    clusters: dict[str, Labels]

    def __call__(self, rows: Rows) -> Rows:
        first = rows.frame.start + int(rows.positions[0])
        index = bisect_right(self.runs, first, key=attrgetter("first")) - 1
        run, start = self.runs[index], self.starts[index]
        skipped = first - run.first if run.distances is None else run.distances.searchsorted(first - run.first)
        rows = rows.where(self.shared[start + skipped :][: rows.size])
        before = self.shared_starts[index] + np.count_nonzero(self.shared[start : start + skipped])
        own = slice(before, before + rows.size)
        clusters = {label: labels.take(own) for label, labels in self.clusters.items()}
        return replace(rows, absorbed=tuple(codes[own] for codes in self.codes), groups=rows.groups | clusters)


class _Keys(NamedTuple):
    run: _Run
    groups: dict[str, Labels]
    slopes: list[Floats]
    weights: Floats | None


def _keys(slopes: Sequence[Node], rows: Rows) -> _Keys | None:
    return _Keys(_Run.of(rows), rows.groups, slope_values(slopes, rows.values), rows.weights) if rows.size else None


def _refuse_measurements(formula: Formula, indexes: Mapping[str, GroupIndex], scope: Evaluator) -> None:
    """A column of many fractions is more likely an instrument, written as ivreg would have it, than a factor."""
    for node in (*term.factors for term in formula.absorbed if len(term.factors) == 1 and not term.slopes):
        names, value = indexes[node.label].names, scope.evaluate(node)
        meant = node.is_call("round") or (isinstance(value, Factor) and value.declared)
        if meant or value.kind != "number" or pa.types.is_integer(names.type):
            continue
        if (count := np.count_nonzero(plain_numbers(names) % 1 > 0)) > _MOST_FRACTIONS:
            advice = with_instruments(formula, [term.label for term in formula.absorbed])
            raise node.error(
                f"{node.label} has {count:,} different fractions, and what follows | is absorbed as a factor. "
                f'For instruments, write "{advice}". To absorb it, write | factor({node.label}).',
                "ambiguous",
            )


def without_singletons(sample: Sample, formulas: Sequence[Formula]) -> tuple[Sample, Absorbed]:
    """One pass. The new sample's rows carry their codes."""
    terms = [*formula.absorbed for formula in formulas]
    factors = {term_label(term.factors): term.factors for term in terms}
    slopes = {node.label: node for term in terms for node in term.slopes}
    workers, selector = sample.runner.workers, sample.selector
    clusters = {term_label(cell): cell for cell in selector.clusters}
    parts = [keys for keys in sample.map(partial(_keys, list(slopes.values())), width=0) if keys]
    labels = list(dict.fromkeys(node.label for cell in (factors | clusters).values() for node in cell))
    indexed = workers.map(GroupIndex.of, ([keys.groups.pop(label) for keys in parts] for label in labels))
    indexes = dict(zip(labels, indexed, strict=True))
    for formula in formulas:
        if not formula.instruments:
            _refuse_measurements(formula, indexes, Evaluator(sample.runner.scan.empty_frame(), selector.state))
    cells = {label: Cells.of([indexes[node.label] for node in cell]) for label, cell in (factors | clusters).items()}
    shared = shared_rows([cells[label].codes for label in factors], workers.map)
    if not shared.any():
        raise no_rows(replace(sample.counts, used=0, singletons=len(shared)))
    if not (whole := shared.all()):
        cells = {label: found.take(shared) for label, found in cells.items()}

    def joined(pieces: Sequence[Any]) -> Floats:
        return np.concatenate(pieces)[slice(None) if whole else shared]

    absorbed = Absorbed(
        {label: cells[label] for label in factors},
        {label: joined([keys.slopes[place] for keys in parts]) for place, label in enumerate(slopes)},
        [cells[label].codes for label in clusters],
        None if parts[0].weights is None else joined([keys.weights for keys in parts]),
    )
    runs = [keys.run for keys in parts]
    starts = np.cumsum([0, *(run.size for run in runs[:-1])])
    shared_starts = np.cumsum([0, *map(np.count_nonzero, np.split(shared, starts[1:]))])
    codes, ids = [cells[label].codes for label in factors], {label: cells[label].ids for label in clusters}
    selector = replace(selector, absorbed=_RowCodes(runs, shared, starts, shared_starts, codes, ids))
    return replace(sample, selector=selector), absorbed
