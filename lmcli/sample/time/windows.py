"""Bringing together the rows that are near each other in time, without holding more rows than need be.

Lags and autocorrelation pair rows of one unit that are at most `reach` periods apart. Each row has a position
that never falls as the file goes on, and that differs by at most `reach` between two such rows. If the file is
sorted by time or by unit, the position follows that order, and a few pieces at a time are enough. If it is not,
every position is 0, and the same code gathers all rows into one window.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lmcli.arrays import Floats, Integers
from lmcli.errors import LmfitError
from lmcli.readers.frame import Frame, Labels
from lmcli.sample.group_index import GroupIndex
lazy from lmcli.linalg.scores import Scores

# A table with a slot for every unit and period is much quicker than searching, unless it is nearly empty.
_SLOTS_PER_ROW = 8

type Content = Frame | Floats | Scores


@dataclass(frozen=True, eq=False)
class Timed[P: Content]:
    """Rows with their places in time. Without a panel there are no `units`."""

    periods: Floats
    positions: Floats
    units: Labels | None
    content: P

    def __len__(self) -> int:
        return len(self.periods)

    def take(self, rows: Integers | slice) -> Timed[P]:
        content: Any = self.content.take(rows) if isinstance(self.content, Frame) else self.content[rows]
        return Timed(self.periods[rows], self.positions[rows], self.units and self.units.take(rows), content)


class Window[P: Content](NamedTuple):
    """Some pieces, with the rows before and after them that theirs can pair with. No piece is empty."""

    before: list[Timed[P]]
    own: list[Timed[P]]
    after: list[Timed[P]]


def _between[P: Content](pieces: Iterable[Timed[P]], low: float, high: float) -> list[Timed[P]]:
    spans = ((p, p.positions.searchsorted(low), p.positions.searchsorted(high, "right")) for p in pieces)
    return [piece.take(slice(start, stop)) for piece, start, stop in spans if stop > start]


def windows[P: Content](pieces: Iterable[Timed[P]], reach: int) -> Iterator[Window[P]]:
    """Each piece is among the `own` of just one window."""
    before: list[Timed[P]] = []
    own: list[Timed[P]] = []
    waiting: deque[Timed[P]] = deque()
    for piece in filter(len, pieces):
        waiting.append(piece)
        while waiting[0].positions[-1] + reach < piece.positions[-1]:
            own.append(waiting.popleft())
        # Waiting for as many rows as the context has keeps the work in proportion to the rows.
        if own and sum(map(len, own)) >= sum(map(len, before)):
            yield Window(before, own, _between(waiting, -np.inf, own[-1].positions[-1] + reach))
            before, own = _between(before + own, waiting[0].positions[0] - reach, np.inf), []
    if waiting:
        yield Window(before, own + list(waiting), [])


def time_keys[P: Content](pieces: Sequence[Timed[P]], reach: int) -> Integers:
    """A number for each row that goes up by 1 a period, and leaves `reach` numbers free before each unit."""
    first, last = min(piece.periods.min() for piece in pieces), max(piece.periods.max() for piece in pieces)
    keys = np.concatenate([(piece.periods + (reach - first)).astype(np.int64) for piece in pieces])
    if units := [piece.units for piece in pieces if piece.units]:
        index, stride = GroupIndex.of(units), int(last - first) + 1 + reach
        if index.size * stride >= 2**62:
            raise LmfitError("The times span too many periods. Is one of them a code for missing? Use --na.", "limit")
        keys += index.codes * np.int64(stride)
    return keys


class RowFinder:
    """The row that has a key. A key with no row gives the number of rows."""

    def __init__(self, keys: Integers, reach: int) -> None:
        self._count, slots = len(keys), int(keys.max()) + reach + 1
        self._sorted: Integers | None = None
        if slots <= _SLOTS_PER_ROW * len(keys):
            self._rows: Integers = np.full(slots, len(keys), np.min_scalar_type(len(keys)))
            self._rows[keys] = np.arange(len(keys), dtype=self._rows.dtype)
            self.has_repeats = int(np.count_nonzero(self._rows < len(keys))) < len(keys)
        else:
            self._rows = np.argsort(keys)
            self._sorted = keys[self._rows]
            self.has_repeats = not np.diff(self._sorted).all()

    def __call__(self, keys: Integers) -> Integers:
        if self._sorted is None:
            return self._rows.take(keys).astype(np.intp)
        # Searching for keys in their order is several times quicker.
        order, places = np.argsort(keys), np.empty(len(keys), np.intp)
        places[order] = np.minimum(self._sorted.searchsorted(keys[order]), self._count - 1)
        return np.where(self._sorted[places] == keys, self._rows[places], self._count)
