"""Putting the rows in time order: their periods, the check for repeated times, and the columns that lags read."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from lmcli.arrays import Integers
from lmcli.engine.runner import Place, Runner
from lmcli.engine.spill import Spill, Spilled
from lmcli.errors import LmfitError
from lmcli.formula.evaluate import Evaluator
from lmcli.formula.keys import key_values
from lmcli.formula.lags import shifted_columns
from lmcli.formula.scope import ROW_NUMBER, Shifted
from lmcli.formula.terms import term_label
from lmcli.formula.tree import Node
from lmcli.readers.frame import Column, Frame, Labels
from lmcli.sample.time.added import AddedColumns, Columns
from lmcli.sample.time.order import PERIOD, RUN, TimeOrder
from lmcli.sample.time.periods import Filter, with_periods
from lmcli.sample.time.windows import RowFinder, Timed, time_keys, windows

_REPEATED = "repeated_time"


def _timed(order: TimeOrder, whole: Frame) -> tuple[Frame, Timed[Frame]]:
    """The frame, and those of its rows that have a period."""
    if not whole.size:
        return whole, Timed(np.zeros(0), np.zeros(0), None, whole)
    missing = whole.columns[PERIOD].missing()
    frame = whole if missing is None else whole.where(~missing)
    periods, runs = frame.columns[PERIOD].values, frame.columns[RUN].values if order.run_weight else None
    assert periods is not None
    return whole, Timed(periods, order.positions(periods, runs), order.units(frame), frame)


def _row(pieces: Sequence[Timed[Frame]], row: int) -> Frame:
    """Counted over all the pieces."""
    ends = np.cumsum([len(piece) for piece in pieces])
    index = int(ends.searchsorted(row, "right"))
    return pieces[index].content.take(np.array([row - ends[index] + len(pieces[index])]))


def _repeated(runner: Runner, order: TimeOrder, pieces: Sequence[Timed[Frame]], keys: Integers) -> LmfitError:
    """Name the first row that repeats an earlier one's unit and period, and that earlier row."""
    assert order.time
    first_of_its_key = np.zeros(len(keys), dtype=bool)
    first_of_its_key[np.unique(keys, return_index=True)[1]] = True
    later = int(first_of_its_key.argmin())
    frames = _row(pieces, int((keys == keys[later]).argmax())), _row(pieces, later)
    rows = [Place(frame.start, runner.overview.files).row(int(frame.positions[0])) for frame in frames]
    nodes = (*order.series, *order.panel, order.time)
    first, second = (
        ", ".join(f"{node.label} = {key_values(node, frame).labels.texts()[0]}" for node in nodes) for frame in frames
    )
    shared = first if first == second else f"the same period of {order.step}, at {first} and {second}"
    advice = (
        f"Remove one from the file, or name each column of the unit, as in --panel {term_label(order.panel)}:OTHER."
        if order.panel
        else "If the file holds several units, name their column with --panel. Otherwise remove one from the file."
    )
    return LmfitError(f"Two rows have {shared}: {rows[0]} and {rows[1]}. {advice}", _REPEATED)


def _stored(frame: Frame, name: str) -> Column:
    return Column("number", Evaluator(frame, {}).row_numbers()) if name == ROW_NUMBER else frame.columns[name]


def _missing_row(like: Column) -> Column:
    values = None if like.values is None else np.array([np.nan])
    labels = like.labels and Labels(np.array([-1]), like.labels.names[:0], like.labels.ordered)
    return replace(like, values=values, labels=labels, finite=False, utc_offsets=None, total=None)


def _with_missing_row(frames: Sequence[Frame], name: str) -> Column:
    """The column over all the frames, and then a missing value, which a period with no row will find."""
    pieces = [_stored(frame, name) for frame in frames]
    return Column.concatenate([*pieces, _missing_row(pieces[0])])


class _Job(NamedTuple):
    """A frame's rows that have a period, and the window in which to find their neighbours."""

    frame: Frame
    # Counting the rows with no period too.
    size: int
    keys: Integers
    find: RowFinder
    sources: Columns


def _compacted(copy: Column) -> Column:
    """Otherwise each frame's copy would take the whole window's labels with it to the spill file."""
    return replace(copy, labels=copy.labels.compacted()) if copy.labels and not copy.labels.ordered else copy


def _copies(shifts: Sequence[Shifted], store: Spill, job: _Job) -> tuple[int, Spilled[Columns]]:
    rows = {}
    for periods in {shift.periods for shift in shifts}:
        rows[periods] = found = job.find(job.keys - periods)
        if len(found) < job.size:
            rows[periods] = np.full(job.size, -1)
            rows[periods][job.frame.positions] = found
    copies = {shift.key: _compacted(job.sources[shift.name].take(rows[shift.periods])) for shift in shifts}
    return job.frame.start, store.put(copies, Frame(job.size, copies).nbytes)


def _shifted_copies(runner: Runner, order: TimeOrder, shifts: Sequence[Shifted]) -> AddedColumns:
    """One pass, which also stops at repeated times."""
    reach, names = max((abs(shift.periods) for shift in shifts), default=0), {shift.name for shift in shifts}
    store, sizes, untimed = Spill(), dict[int, int](), list[tuple[int, Spilled[Columns]]]()

    def timed() -> Iterator[Timed[Frame]]:
        for whole, piece in runner.map(partial(_timed, order)):
            if len(piece):
                sizes[whole.start] = whole.size
                yield piece
            elif whole.size:
                blank = {
                    s.key: _with_missing_row([piece.content], s.name).take(np.full(whole.size, -1)) for s in shifts
                }
                untimed.append((whole.start, store.put(blank, Frame(whole.size, blank).nbytes)))

    def jobs() -> Iterator[_Job]:
        for before, own, after in windows(timed(), reach):
            pieces = before + own + after
            keys = time_keys(pieces, reach)
            find = RowFinder(keys, reach)
            if find.has_repeats:
                raise _repeated(runner, order, pieces, keys)
            sources = {name: _with_missing_row([piece.content for piece in pieces], name) for name in names}
            done = sum(map(len, before))
            for piece in own:
                frame = piece.content
                yield _Job(frame, sizes[frame.start], keys[done : (done := done + len(piece))], find, sources)

    return AddedColumns([*runner.workers.map(partial(_copies, shifts, store), jobs()), *untimed])


def in_time_order(
    runner: Runner, order: TimeOrder, nodes: Sequence[Node], kept: Filter, by: Sequence[Node] = ()
) -> tuple[Runner, TimeOrder]:
    """A runner whose frames hold their rows' periods, and the shifted columns that lags among the `nodes` read.

    If times repeat, and `by` tells those rows apart, each of its groups is a series of its own.
    """
    if runner.workers.remote:
        raise LmfitError("--time and --panel pair rows on one machine, so they cannot use --scheduler.", "scheduler")
    shifts = [shift for shift in shifted_columns(nodes) if shift.name == ROW_NUMBER or shift.name in runner.scan.kinds]
    timed, found = with_periods(runner.keeping(), order, kept)
    if not shifts and (order.counts_rows or order.pooled):
        return timed, found
    try:
        added = _shifted_copies(timed, found, shifts)
    except LmfitError as error:
        if error.code != _REPEATED or not by:
            raise
        return in_time_order(runner, replace(order, series=tuple(by)), nodes, kept)
    return timed.changing(added) if shifts else timed, found
