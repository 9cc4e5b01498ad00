"""--by: one read deals the rows out, and each group is then an input of its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lmcli.arrays import Floats, Integers, taken
from lmcli.engine.runner import PART_SPAN, Runner, T
from lmcli.engine.spill import BUCKETS, Shelf, Ticket, buckets, fits_in_memory, in_buckets, overflows_buckets, shelved
from lmcli.errors import LmfitError
from lmcli.formula.levels import Orders, Seen, stored_orders
from lmcli.formula.tree import column
from lmcli.readers.cells.shapes import binary_array
from lmcli.readers.frame import JOINER, Arrow, Column, Frame, Labels

MOST_GROUPS = 100_000
# Every row is shelved and fetched again, so more room pays here than between passes.
_BUDGETS = 4


@dataclass(frozen=True, eq=False)
class _Packed:
    """Rows with their groups. All numbers sit in one array, so that moving them takes one call."""

    keys: Labels
    # The rows' places, then the values of the `valued` columns. `columns` have all but their values.
    numbers: Floats
    valued: tuple[str, ...]
    columns: dict[str, Column]

    @classmethod
    def of(cls, keys: Labels, frame: Frame, used: Sequence[str], rows: Integers) -> _Packed:
        values = {name: found for name in used if (found := frame.columns[name].values) is not None}
        numbers = np.empty((1 + len(values), len(rows)))
        numbers[0] = frame.number * PART_SPAN + rows
        for target, found in zip(numbers[1:], values.values(), strict=True):
            # With the default mode, numpy would fill a buffer and then copy it.
            found.take(rows, out=target, mode="clip")
        columns = {name: replace(frame.columns[name], values=None).take(rows) for name in used}
        return cls(keys.take(rows), numbers, tuple(values), columns)

    @property
    def nbytes(self) -> int:
        return self.keys.nbytes + self.numbers.nbytes + sum(c.labels.nbytes for c in self.columns.values() if c.labels)

    def take(self, rows: Integers | slice, keys: Labels) -> _Packed:
        columns = {name: c.take(rows) if c.labels else c for name, c in self.columns.items()}
        return _Packed(keys, taken(self.numbers, rows, axis=1), self.valued, columns)

    def __reduce__(self) -> tuple[Any, ...]:
        """Only a contiguous array goes to the shelf's file and back without further copies."""
        return _Packed, (self.keys, np.ascontiguousarray(self.numbers), self.valued, self.columns)


def _columns(pieces: Sequence[_Packed]) -> dict[str, Column]:
    return {name: Column.concatenate([piece.columns[name] for piece in pieces]) for name in pieces[0].columns}


def _joined(pieces: Sequence[_Packed]) -> _Packed:
    keys, numbers = Labels.concatenate([p.keys for p in pieces]), np.concatenate([p.numbers for p in pieces], axis=1)
    return _Packed(keys, numbers, pieces[0].valued, _columns(pieces))


def _unpacked(pieces: Sequence[_Packed], arranged: Callable[[Any], Any] = lambda rows: rows) -> Frame:
    """A column at a time, so that the rows being arranged stay in the processor's cache."""
    places, *values = (arranged(np.concatenate(rows)) for rows in zip(*(p.numbers for p in pieces), strict=True))
    by_name = dict(zip(pieces[0].valued, values, strict=True))
    columns = {}
    for name, whole in _columns(pieces).items():
        labels = whole.labels and replace(whole.labels, codes=arranged(whole.labels.codes))
        columns[name] = replace(whole, values=by_name.get(name), labels=labels)
    return Frame(len(places), columns, places.astype(int))


def _runs_taken(edges: Integers, order: Arrow, rows: NDArray[Any]) -> NDArray[Any]:
    """Runs of rows in another order. As Arrow's strings, each is moved whole."""
    runs = binary_array(edges * rows.itemsize, rows.data).take(order)
    return np.frombuffer(runs.buffers()[2], rows.dtype, len(rows))


class _Hand(NamedTuple):
    tickets: dict[int, Ticket[_Packed]]
    unlabelled: int
    orders: list[Orders]


def _deal(by: Sequence[str], used: Sequence[str], shelf: Shelf, frame: Frame) -> _Hand:
    columns = [labels for name in by if (labels := frame.columns[name].labels)]
    keys = reduce(Labels.crossed, columns)
    labelled = np.flatnonzero(keys.codes >= 0)
    order, shares = in_buckets(keys.take(labelled))
    tickets = shelved(_Packed.of(keys, frame, used, labelled.take(order)), shares, shelf)
    return _Hand(tickets, frame.size - len(labelled), list(map(stored_orders, columns)))


def _frame(ticket: Ticket[_Packed]) -> Frame:
    return _unpacked([ticket.fetch()])


class Groups:
    """The rows, dealt out by their labels. `used` are the columns to keep."""

    def __init__(self, runner: Runner, by: Sequence[str], used: Sequence[str]) -> None:
        self._runner, self._by = runner, by
        self._stored: list[Orders] = [frozenset() for _ in by]
        self._hands: list[dict[int, Ticket[_Packed]]] = []
        self.unlabelled = 0
        # Memory would hold little of a huge input, but spares each of its buckets a second trip to the disk.
        huge = overflows_buckets(sum(origin.size or 0 for origin in runner.source.origins))
        self._spare = _BUDGETS if huge else 0
        for hand in runner.map(partial(_deal, by, used, Shelf(_BUDGETS - self._spare))):
            self._hands.append(hand.tickets)
            self.unlabelled += hand.unlabelled
            self._stored = [known | more for known, more in zip(self._stored, hand.orders, strict=True)]

    def _ordered(self, keys: Sequence[tuple[str, ...]]) -> list[tuple[str, ...]]:
        ranks = []
        for place, name in enumerate(self._by):
            seen = Seen(frozenset(key[place] for key in keys), self._stored[place])
            order = seen.order(column(name), self._runner.source.decoder.kinds[name])
            ranks.append({label: rank for rank, label in enumerate(order)})
        return sorted(keys, key=lambda key: [rank[label] for rank, label in zip(ranks, key, strict=True)])

    def map(self, task: Callable[[Runner], T]) -> dict[tuple[str, ...], T]:
        """Each group's labels and result, in level order."""
        found: dict[tuple[str, ...], T] = {}
        for pile in buckets(self._hands, _joined, self._runner.executor.map, self._spare):
            found.update(self._result(task, *group) for group in _split(pile))
            # Nothing must hold these rows now, so that the next bucket reuses their memory.
            del pile
            if len(found) > MOST_GROUPS:
                raise _too_many()
        return {labels: found[labels] for labels in self._ordered(list(found))}

    def _result(self, task: Callable[[Runner], T], key: str, tickets: list[Ticket[Frame]]) -> tuple[tuple[str, ...], T]:
        self._runner.progress("Fitting groups", None)
        return tuple(key.split(JOINER, len(self._by) - 1)), task(self._runner.subset(tickets))


def _too_many() -> LmfitError:
    return LmfitError(f"The limit for --by is {MOST_GROUPS:,} groups, and there are more. Use coarser groups.")


def _split(pile: list[Ticket[_Packed]]) -> list[tuple[str, list[Ticket[Frame]]]]:
    if not fits_in_memory(pile):
        key = pile[0].fetch().keys.names[0].as_py()
        return [(key, [Ticket(partial(_frame, ticket), ticket.nbytes) for ticket in pile])]
    pieces = [ticket.fetch() for ticket in pile]
    # A piece has one run of rows for each of its keys.
    keys = Labels.of(pa.chunked_array([piece.keys.names for piece in pieces]))
    # One bucket's share of the groups shows early that there are far too many.
    if len(keys.names) > MOST_GROUPS // BUCKETS * 1.2:
        raise _too_many()
    lengths = np.concatenate([np.bincount(piece.keys.codes) for piece in pieces])
    order = pa.array(np.argsort(keys.codes.astype(np.uint16), kind="stable"))
    frame = _unpacked(pieces, partial(_runs_taken, np.append(0, lengths.cumsum()), order))
    edges = pairwise([0, *np.bincount(keys.codes, lengths).cumsum().astype(int).tolist()])
    frames = (Ticket(partial(frame.take, slice(start, stop)), 0) for start, stop in edges)
    return [(key, [group]) for key, group in zip(keys.names.to_pylist(), frames, strict=True)]
