"""--by: one read deals the rows out, and each group is then an input of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from lmcli.arrays import Integers
from lmcli.data.frame import JOINER, Frame, Labels
from lmcli.data.shelf import BUCKETS, Shelf, Ticket, buckets, deal, fits_in_memory
from lmcli.errors import LmfitError
from lmcli.formula.levels import Orders, Seen, stored_orders
from lmcli.formula.tree import column
from lmcli.model.runner import Runner

MOST_GROUPS = 100_000


@dataclass(frozen=True)
class _Keyed:
    keys: Labels
    frame: Frame

    @property
    def nbytes(self) -> int:
        return self.keys.nbytes + self.frame.nbytes

    def take(self, rows: Integers) -> "_Keyed":
        return _Keyed(self.keys.take(rows), self.frame.take(rows))


def _deal(names: Sequence[str], shelf: Shelf, frame: Frame) -> tuple[dict[int, Ticket[_Keyed]], int, int, list[Orders]]:
    columns = [labels for name in names if (labels := frame.columns[name].labels)]
    keys = reduce(Labels.crossed, columns)
    piece = _Keyed(keys, frame)
    if (keys.codes < 0).any():
        piece = piece.take(np.flatnonzero(keys.codes >= 0))
    return deal(piece, shelf), frame.size, frame.size - piece.frame.size, list(map(stored_orders, columns))


def _placed(ticket: Ticket[_Keyed], start: int) -> _Keyed:
    piece = ticket.fetch()
    return _Keyed(piece.keys, replace(piece.frame, places=piece.frame.positions + start))


def _frame(ticket: Ticket[_Keyed]) -> Frame:
    return ticket.fetch().frame


class Groups:
    """Iterates over each group's labels and runner, in no particular order."""

    def __init__(self, runner: Runner, names: Sequence[str]) -> None:
        self._runner, self._names = runner, names
        self._stored: list[Orders] = [frozenset() for _ in names]
        self._hands: list[dict[int, Ticket[_Keyed]]] = []
        self.unlabelled = start = 0
        for hand, size, unlabelled, orders in runner.map(partial(_deal, names, Shelf())):
            self._hands.append(
                {b: Ticket(partial(_placed, ticket, start), ticket.nbytes) for b, ticket in hand.items()}
            )
            self.unlabelled += unlabelled
            self._stored = [known | more for known, more in zip(self._stored, orders, strict=True)]
            start += size

    def ordered(self, keys: Sequence[tuple[str, ...]]) -> list[tuple[str, ...]]:
        """Groups' labels in level order."""
        ranks = []
        for place, name in enumerate(self._names):
            seen = Seen(frozenset(key[place] for key in keys), self._stored[place])
            order = seen.order(column(name), self._runner.source.decoder.kinds[name])
            ranks.append({label: rank for rank, label in enumerate(order)})
        return sorted(keys, key=lambda key: [rank[label] for rank, label in zip(ranks, key, strict=True)])

    def __iter__(self) -> Iterator[tuple[list[str], Runner]]:
        count = 0
        for pile in buckets(self._hands):
            for key, tickets in _split(pile):
                yield key.split(JOINER), self._runner.subset(tickets)
                count += 1
            if count > MOST_GROUPS:
                raise _too_many()


def _too_many() -> LmfitError:
    return LmfitError(f"The limit for --by is {MOST_GROUPS:,} groups, and there are more. Use coarser groups.")


def _split(pile: list[Ticket[_Keyed]]) -> Iterator[tuple[str, list[Ticket[Frame]]]]:
    if not fits_in_memory(pile):
        key = pile[0].fetch().keys.texts()[0].as_py()
        yield key, [Ticket(partial(_frame, ticket), ticket.nbytes) for ticket in pile]
        return
    pieces = [ticket.fetch() for ticket in pile]
    keys = Labels.concatenate([piece.keys for piece in pieces]).compacted()
    if len(keys.names) > MOST_GROUPS // BUCKETS * 1.2:
        raise _too_many()
    frame = Frame.concatenate([piece.frame for piece in pieces])
    del pieces
    order = np.argsort(keys.codes.astype(np.uint16), kind="stable")
    for key, rows in zip(keys.names.to_pylist(), np.split(order, np.cumsum(np.bincount(keys.codes))), strict=False):
        group = frame.take(rows)
        yield key, [Ticket.of(group, group.nbytes)]
