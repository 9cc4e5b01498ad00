"""Numbers from the sample's rows, such as scores or residuals, taken in time order."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from lmcli.arrays import Floats
from lmcli.errors import LmfitError, listed
from lmcli.readers.frame import Labels
from lmcli.reports import Note
from lmcli.sample.group_index import GroupIndex
from lmcli.sample.rows import Rows
from lmcli.sample.sample import Sample
from lmcli.sample.time.order import RUN, TimeOrder
from lmcli.sample.time.windows import Timed, time_keys
lazy from lmcli.linalg.scores import Scores


def timed[P: (Floats, Scores)](order: TimeOrder, rows: Rows, content: P) -> Timed[P]:
    """`content` has an entry for each row. Pass the results of a pass through `in_sequence`."""
    if order.is_file_order:
        return Timed(numbers := np.arange(rows.size, dtype=float), numbers, None, content)
    units, periods = order.units(rows.frame), rows.periods
    if units and rows.chosen is not None:
        units = units.take(rows.chosen)
    return Timed(periods, order.positions(periods, rows.column(RUN) if order.run_weight else None), units, content)


def in_sequence[P: (Floats, Scores)](order: TimeOrder, pieces: Iterable[Timed[P]]) -> Iterator[Timed[P]]:
    """With neither --time nor --panel, a row's period is the number of rows before it, which no one piece knows."""
    done = 0
    for piece in pieces:
        yield replace(piece, periods=(moved := piece.periods + done), positions=moved) if order.is_file_order else piece
        done += len(piece)


def _steps(pieces: Sequence[Timed[Floats]]) -> tuple[Floats, Timed[Floats]]:
    """The differences within each unit, and each unit's last row."""
    periods, values = np.concatenate([p.periods for p in pieces]), np.concatenate([p.content for p in pieces])
    index = GroupIndex.of(units) if (units := [piece.units for piece in pieces if piece.units]) else None
    whole = Timed(periods, periods, Labels(index.codes, index.names) if index else None, values)
    whole = whole.take(np.argsort(time_keys([whole], 0), kind="stable"))
    same = np.diff(whole.units.codes) == 0 if whole.units else np.ones(len(whole) - 1, dtype=bool)
    return np.diff(whole.content)[same], whole.take(np.flatnonzero(np.append(~same, True)))


def successive_differences(order: TimeOrder, pieces: Iterable[Timed[Floats]]) -> Iterator[Floats]:
    """Each value less the one before it in its unit, across any gap. If times fall, the signs are reversed.

    When each unit's rows come in order, only its last row is carried from piece to piece.
    """
    waiting: list[Timed[Floats]] = []
    rows, carried = 0, 0
    for piece in filter(len, in_sequence(order, pieces)):
        waiting.append(replace(piece, periods=-piece.periods) if order.period_weight < 0 else piece)
        rows += len(piece)
        if (order.period_weight or order.is_file_order) and rows > 2 * carried:
            steps, last = _steps(waiting)
            waiting, rows, carried = [last], len(last), len(last)
            yield steps
    if waiting:
        yield _steps(waiting)[0]


def _present(order: TimeOrder, name: str, rows: Rows) -> Timed[Floats]:
    times = rows.column(name)
    return timed(order, rows, times).take(np.flatnonzero(~np.isnan(times)))


def _directions(sample: Sample, order: TimeOrder, name: str) -> set[float]:
    """Whether a column ever rises (1), falls (-1) or stands still (0) from a row to the next."""
    pieces = sample.map(partial(_present, order, name), width=1)
    return {*np.unique(np.sign(steps)).tolist() for steps in successive_differences(order, pieces)}


def check_file_order(sample: Sample, order: TimeOrder) -> list[Note]:
    """Without --time, stop if the file's own time columns show that its order is not that of time."""
    found = {name: signs for name in order.watched if (signs := _directions(sample, order, name)) - {0}}
    in_order = {name: signs for name, signs in found.items() if not signs >= {1, -1}}
    if found and not in_order:
        raise LmfitError(
            f"--se hac takes the rows in the file's order, which is not the order of {listed(found)}. "
            f"Give --time {shlex.quote(next(iter(found)))}, and --panel COLUMN if the file holds several units. "
            "To keep the file's order, give --time 'row_number()'.",
            "not_in_time_order",
        )
    if in_order and all(0 in signs for signs in in_order.values()):
        message = f"Rows are taken as one series in the file's order, though some share their {listed(in_order)}."
        return [Note("repeated_times", f"{message} For a panel, give --time and --panel.")]
    return []
