"""The passes that give each row its period, and find out what order the file is in."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from lmcli.arrays import Floats
from lmcli.engine.runner import Runner
from lmcli.engine.spill import Spill
from lmcli.errors import ROW, LmfitError, RowError
from lmcli.readers.cells.dates import SECONDS_A_DAY
from lmcli.readers.frame import Column, Frame, Labels
from lmcli.sample.group_index import GroupIndex
from lmcli.sample.time.added import AddedColumns
from lmcli.sample.time.order import PERIOD, RUN, TimeOrder, in_notation, notation_of
from lmcli.sample.time.step import Notation, Step, find_step

# The step is found from this many of the earliest times, and then checked on all.
EARLIEST = 200_000

type Filter = Callable[[Frame], Frame]


def distinct(pieces: Iterable[Floats], most: int | None = None) -> Floats:
    """The smallest distinct values. Pieces wait until they outnumber those already sorted, to save sorting."""
    found: Floats = np.zeros(0)
    waiting: list[Floats] = []
    for piece in pieces:
        waiting.append(piece if len(found) != most else piece[piece < found[-1]])
        if sum(map(len, waiting)) > len(found):
            found, waiting = np.unique(np.concatenate([found, *waiting]))[:most], []
    return np.unique(np.concatenate([found, *waiting]))[:most]


def _distinct_times(runner: Runner, order: TimeOrder, kept: Filter, notation: Notation, most: int | None) -> Floats:
    def of_frame(frame: Frame) -> Floats:
        times = np.unique(in_notation(order.times(kept(frame)), notation))
        return times[~np.isnan(times)]

    return distinct(runner.map(of_frame), most)


def _notation(runner: Runner, order: TimeOrder, kept: Filter) -> Notation:
    def times_of_day(frame: Frame) -> Floats:
        seconds = np.unique(order.times(kept(frame)).local_clock % SECONDS_A_DAY)
        return seconds[~np.isnan(seconds)][:2]

    notation = notation_of(order.times(runner.scan.empty_frame()))
    return "date" if notation == "seconds" and len(distinct(runner.map(times_of_day), 2)) < 2 else notation


class _Located(NamedTuple):
    """The rows of a frame that have a time and a unit."""

    present: np.ndarray
    periods: Floats
    units: Labels | None


def _located(order: TimeOrder, kept: Filter, seen: Floats, whole: Frame) -> _Located:
    assert order.step
    frame = kept(whole)
    units = order.units(frame)
    times = np.zeros(frame.size) if order.counts_rows else in_notation(order.times(frame), order.step.notation)
    present = ~np.isnan(times) if units is None else ~np.isnan(times) & (units.codes >= 0)
    if not present.all():
        rows = np.flatnonzero(present)
        frame, times, units = frame.take(rows), times[rows], units and units.take(rows)
    periods = times if order.counts_rows or not len(times) else order.step.periods(times, seen)
    if (between := np.isnan(periods)).any():
        assert order.time
        message = f"The model's period is {order.step}, and {order.time.label} in {ROW} falls between two periods."
        row = int(frame.positions[between.argmax()])
        raise RowError(f"{message} Leave such rows out of the file.", "irregular_time", row)
    if frame.size < whole.size:
        present = np.isin(whole.positions, frame.positions, kind="table")
    return _Located(present, periods, units)


def _counted(found: Iterable[_Located], in_panel: bool) -> Iterator[_Located]:
    """For file order: a row's period is the number of its unit's rows that came before it."""
    if not in_panel:
        done = 0
        for piece in found:
            yield piece._replace(periods=np.arange(done, done := done + len(piece.periods), dtype=float))
    elif pieces := list(found):
        codes = GroupIndex.of([piece.units for piece in pieces if piece.units]).codes
        sizes, periods = np.bincount(codes), np.empty(len(codes))
        periods[np.argsort(codes, kind="stable")] = np.arange(len(codes)) - np.repeat(sizes.cumsum() - sizes, sizes)
        shares = np.split(periods, np.cumsum([len(piece.periods) for piece in pieces[:-1]], dtype=int))
        yield from (piece._replace(periods=share) for piece, share in zip(pieces, shares, strict=True))


class _Sortedness:
    """Which orders the rows so far are in."""

    def __init__(self) -> None:
        self.rising = self.falling = self.by_unit = self.rising_in_units = True
        self.last_period = 0.0
        self._previous: tuple[float, str] | None = None
        # The unit of each run of rows. The rows are grouped by unit as long as none comes twice.
        self._runs: list[Labels] = []
        self._count = self._checked = 0

    def add(self, periods: Floats, units: Labels | None) -> Floats | None:
        """Each row's run, while the rows are grouped by unit."""
        self.by_unit &= units is not None
        if not len(periods):
            return periods if self.by_unit else None
        period, unit = self._previous or (periods[0], None)
        steps = np.diff(periods, prepend=period)
        self.rising &= bool(steps.min() >= 0)
        self.falling &= bool(steps.max() <= 0)
        self.last_period = max(self.last_period, float(periods.max()))
        self._previous = periods[-1], str(units.names[units.codes[-1]]) if units else ""
        if not (units and self.by_unit):
            return None
        starts = np.diff(GroupIndex.of([units]).codes, prepend=-1) != 0
        starts[0] = str(units.names[units.codes[0]]) != unit
        self.rising_in_units &= bool((starts | (steps >= 0)).all())
        runs = self._count + np.cumsum(starts, dtype=float)
        self._runs.append(units.take(np.flatnonzero(starts)).compacted())
        self._count = int(runs[-1])
        if self._count > 2 * self._checked:
            self._check_runs()
        return runs

    def _check_runs(self) -> None:
        if self.by_unit and self._count and GroupIndex.of(self._runs).size < self._count:
            self.by_unit, self._runs = False, []
        self._checked = self._count

    def weights(self) -> tuple[float, float]:
        """Of a row's run and period in its position."""
        self._check_runs()
        if self.by_unit:
            exact = (self._count + 1) * (self.last_period + 1) < 2**53
            return (self.last_period + 1, 1.0) if self.rising_in_units and exact else (1.0, 0.0)
        return 0.0, 1.0 if self.rising else -1.0 if self.falling else 0.0


def _spread(values: Floats, present: np.ndarray) -> Column:
    if len(values) == len(present):
        return Column("number", values, finite=True)
    whole = np.full(len(present), np.nan)
    whole[present] = values
    return Column("number", whole)


def _numbered(runner: Runner, order: TimeOrder, kept: Filter, seen: Floats) -> tuple[Runner, TimeOrder]:
    found = runner.map(partial(_located, order, kept, seen))
    if order.counts_rows:
        found = _counted(found, bool(order.panel or order.series))
    sortedness, store = _Sortedness(), Spill()
    added, start = [], 0
    for present, periods, units in (piece for piece in found if len(piece.present)):
        columns = {PERIOD: _spread(periods, present)}
        if (runs := sortedness.add(periods, units)) is not None:
            columns[RUN] = _spread(runs, present)
        added.append((start, store.put(columns, 8 * len(present) * len(columns))))
        start += len(present)
    run_weight, period_weight = sortedness.weights()
    order = replace(order, last_period=int(sortedness.last_period), run_weight=run_weight, period_weight=period_weight)
    return runner.changing(AddedColumns(added, without=None if run_weight else RUN)), order


def with_periods(runner: Runner, order: TimeOrder, kept: Filter) -> tuple[Runner, TimeOrder]:
    """A runner whose frames have each row's period, or NaN if it has no time or is not `kept`."""
    if order.counts_rows:
        return _numbered(runner, replace(order, step=Step("number", "row")), kept, np.zeros(0))
    notation = order.step.notation if order.step else _notation(runner, order, kept)
    seen = _distinct_times(runner, order, kept, notation, EARLIEST)
    step = order.step or find_step(notation, seen)
    if len(seen) < EARLIEST:
        return _numbered(runner, replace(order, step=step), kept, seen)
    if step.unit != "distinct":
        try:
            return _numbered(runner, replace(order, step=step), kept, seen)
        except LmfitError as error:
            if order.step or error.code != "irregular_time":
                raise
    seen = _distinct_times(runner, order, kept, notation, None)
    return _numbered(runner, replace(order, step=order.step or find_step(notation, seen)), kept, seen)
