"""Passes over the rows that a model uses."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from lmcli.arrays import Floats
from lmcli.engine.runner import Runner
from lmcli.engine.summaries import Summary, total
from lmcli.errors import Unfittable, counted
from lmcli.formula.scope import Shifted
from lmcli.readers.frame import Frame
from lmcli.sample.rows import Counts, Rows, Selector


class Extent(NamedTuple):
    minimum: float
    maximum: float
    mean: float


@dataclass(frozen=True, eq=False)
class _Census:
    counts: Counts
    # A row for each measured column: its minimum, its maximum, its sum, and the number of values.
    columns: Floats

    @classmethod
    def of(cls, rows: Rows, counts: Counts, names: Sequence[str]) -> _Census:
        columns = np.empty((len(names), 4))
        for measures, name in zip(columns, names, strict=True):
            values = rows.column(name)
            # A row can be in use with a column missing, as under ifelse(is.na(x), 0, x).
            values = values if rows.frame.columns[name].finite else values[np.isfinite(values)]
            measures[:] = values.min(initial=np.inf), values.max(initial=-np.inf), values.sum(), len(values)
        return cls(counts, columns)

    def merge(self, later: _Census) -> _Census:
        a, b = self.columns.T, later.columns.T
        columns = np.array([np.minimum(a[0], b[0]), np.maximum(a[1], b[1]), *(a[2:] + b[2:])]).T
        return _Census(self.counts.merge(later.counts), columns)


def _visit[T](
    selector: Selector, task: Callable[[Rows], T], width: int, precise: bool, measured: Sequence[str], frame: Frame
) -> tuple[_Census, list[T]]:
    rows, counts = selector.rows(frame, precise)
    return _Census.of(rows, counts, measured), [task(piece) for piece in (rows.slices(width) if width else [rows])]


@dataclass(frozen=True, eq=False)
class Sample:
    """`measured` are the columns whose `extents` will be asked for, and `shifted` the copies that lags read of them."""

    runner: Runner
    selector: Selector
    measured: tuple[str, ...] = ()
    shifted: tuple[Shifted, ...] = ()
    # The first whole pass leaves its census here, so that asking for it seldom takes a pass of its own.
    _cache: list[_Census] = field(default_factory=list, init=False)

    def map[T](self, task: Callable[[Rows], T], width: int, precise: bool = False) -> Iterator[T]:
        """The task sees non-empty pieces small enough for blocks of this width, or with 0, every frame whole."""
        measured = () if self._cache else (*self.measured, *(copy.key for copy in self.shifted))
        census = None
        for found, results in self.runner.map(partial(_visit, self.selector, task, width, precise, measured)):
            census = census.merge(found) if census else found
            yield from results
        if not census or not census.counts.used:
            raise no_rows(census.counts if census else Counts(), self.selector.lag_advice())
        self._cache[:] = self._cache or [census]

    def first[T](self, task: Callable[[Rows], T], width: int) -> T:
        return next(self.map(task, width))

    def fold[S: Summary](self, task: Callable[[Rows], S], width: int, precise: bool = False) -> S:
        return total(self.map(task, width, precise))

    @property
    def _census(self) -> _Census:
        if not self._cache:
            list(self.map(id, width=0))
        return self._cache[0]

    @property
    def counts(self) -> Counts:
        return self._census.counts

    @property
    def extents(self) -> dict[str, Extent]:
        """Over the rows in use. A column with no values there has none."""
        found = zip(self.measured, self._census.columns.tolist(), strict=False)
        return {name: Extent(low, high, whole / count) for name, (low, high, whole, count) in found if count}

    @property
    def shifted_means(self) -> dict[Shifted, float]:
        found = zip(self.shifted, self._census.columns[len(self.measured) :].tolist(), strict=True)
        return {copy: whole / count for copy, (*_, whole, count) in found if count}


def no_rows(counts: Counts, advice: Sequence[str] = ()) -> Unfittable:
    if not counts.read:
        return Unfittable("The input has a header but no rows.", "no_rows")
    causes = [f"--where left out {counted(counts.filtered, 'row')}."] if counts.filtered else []
    causes += [*(note.message for note in counts.notes()), *advice]
    return Unfittable(f"There are no usable rows among the {counts.read:,} read. {' '.join(causes)}", "no_rows")
