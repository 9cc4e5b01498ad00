"""Columns that one pass works out, and that the frames of every later pass gain."""

import bisect
from collections.abc import Iterable
from dataclasses import replace

from lmcli.engine.spill import Spilled
from lmcli.readers.frame import Column, Frame

type Columns = dict[str, Column]


class AddedColumns:
    """They are found by row number, since a pass that reads every column may cut the input into other frames."""

    def __init__(self, pieces: Iterable[tuple[int, Spilled[Columns]]], without: str | None = None) -> None:
        """Each piece comes with the number of rows before it. None is empty, and together they cover all rows."""
        self._pieces = dict(pieces)
        self._starts = sorted(self._pieces)
        self._without = without

    def __call__(self, frame: Frame) -> Frame:
        if not frame.size:
            return frame
        start, stop = frame.start, frame.start + frame.size
        overlapping = self._starts[bisect.bisect(self._starts, start) - 1 : bisect.bisect_left(self._starts, stop)]
        found = [(self._pieces[first].fetch(), slice(max(0, start - first), stop - first)) for first in overlapping]
        added = {}
        for name in found[0][0].keys() - {self._without}:
            parts = [columns[name].take(rows) for columns, rows in found]
            added[name] = parts[0] if len(parts) == 1 else Column.concatenate(parts)
        return replace(frame, columns=frame.columns | added)
