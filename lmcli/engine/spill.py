"""Room for what a later pass needs: in memory up to a budget, and in a temporary file beyond it."""

import os
import pickle
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from typing import IO, Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np
import pyarrow as pa

from lmcli.arrays import Integers, scrambled
from lmcli.readers.cells.shapes import bytes_of
from lmcli.readers.frame import Arrow, Labels
from lmcli.readers.streams import scratch_error

MEMORY_BUDGET = 96 << 20
_BATCHES_IN_BUDGET = 12
_HASHED_AT_ONCE = 4096
_BUCKET_BITS = 4
BUCKETS = 1 << _BUCKET_BITS

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Ticket[T]:
    fetch: Callable[[], T]
    nbytes: int

    @classmethod
    def of(cls, item: T, nbytes: int) -> Ticket[T]:
        return cls(lambda: item, nbytes)


class Shelf:
    """The file has no name, so nothing is left behind, and only this process writes what it unpickles."""

    def __init__(self, budgets: int = 1) -> None:
        self._room = budgets * MEMORY_BUDGET
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def put(self, item: T, nbytes: int) -> Ticket[T]:
        with self._lock:
            if nbytes <= self._room:
                self._room -= nbytes
                return Ticket.of(item, nbytes)
            try:
                file = self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
                offset = file.seek(0, os.SEEK_END)
                pickle.dump(item, file, protocol=5)
                file.flush()
            except OSError as error:
                raise scratch_error(error) from None

        def fetch() -> T:
            with self._lock:
                file.seek(offset)
                stored: T = pickle.load(file)
                return stored

        return Ticket(fetch, nbytes)

    def __del__(self) -> None:
        if self._file:
            # Not through the buffer, which after a full disk would try to write again.
            self._file.raw.close()  # type: ignore[attr-defined]


class Keyed(Protocol):
    @property
    def keys(self) -> Labels: ...
    @property
    def nbytes(self) -> int: ...
    def take(self, rows: Integers | slice, keys: Labels) -> Self: ...


class Share(NamedTuple):
    rows: slice
    keys: Labels


K = TypeVar("K", bound=Keyed)


def _hashes(names: Arrow) -> Integers:
    """A hash of each name that is the same in every process."""
    if len(names) > _HASHED_AT_ONCE:
        return np.concatenate([_hashes(names[i : i + _HASHED_AT_ONCE]) for i in range(0, len(names), _HASHED_AT_ONCE)])
    offsets, data = bytes_of(names)
    place = np.arange(len(data), dtype=np.uint64) - np.repeat(offsets[:-1], np.diff(offsets)).astype(np.uint64)
    terms = scrambled(np.frombuffer(data, np.uint8) + (place << np.uint64(8)))
    return scrambled(np.diff(np.concatenate([np.zeros(1, np.uint64), np.cumsum(terms)])[offsets]))


def in_buckets(keys: Labels, depth: int = 0) -> tuple[Integers, dict[int, Share]]:
    """The order that brings together each bucket's rows, and in it each key's, and the buckets' shares of it."""
    keys = keys.compacted()
    digits = ((_hashes(keys.names) >> np.uint64(depth * _BUCKET_BITS)) & np.uint64(BUCKETS - 1)).astype(np.uint8)
    by_bucket = np.argsort(digits, kind="stable")
    # numpy sorts short integers by radix.
    ranks = np.empty(len(digits), np.min_scalar_type(len(digits)))
    ranks[by_bucket] = np.arange(len(digits))
    codes = ranks.take(keys.codes)
    order = np.argsort(codes, kind="stable")
    codes = codes.take(order)
    edges = np.append(0, np.bincount(digits).cumsum())
    spans = zip(pairwise(edges.tolist()), pairwise(codes.searchsorted(edges.astype(codes.dtype)).tolist()), strict=True)
    names = keys.names.take(by_bucket)
    return order, {
        bucket: Share(slice(start, stop), _numbered(codes[start:stop] - first, names[first:last]))
        for bucket, ((first, last), (start, stop)) in enumerate(spans)
        if stop > start
    }


def _numbered(codes: Integers, names: Arrow) -> Labels:
    """With the shortest codes that will do, since every row on the shelf has one."""
    # Names are copied, since a slice of an Arrow array would take the whole array with it to the file.
    return Labels(codes.astype(np.min_scalar_type(-len(names))), pa.concat_arrays([names]))


def shelved[K: Keyed](ordered: K, shares: dict[int, Share], shelf: Shelf) -> dict[int, Ticket[K]]:
    pieces = {bucket: ordered.take(*share) for bucket, share in shares.items()}
    return {bucket: shelf.put(piece, piece.nbytes) for bucket, piece in pieces.items()}


def deal[K: Keyed](piece: K, shelf: Shelf, depth: int = 0) -> dict[int, Ticket[K]]:
    """Shelve rows in buckets by their keys, in their order."""
    order, shares = in_buckets(piece.keys, depth)
    return shelved(piece.take(order, piece.keys.take(order)), shares, shelf)


def fits_in_memory[K: Keyed](pile: list[Ticket[K]]) -> bool:
    return sum(ticket.nbytes for ticket in pile) <= MEMORY_BUDGET


def overflows_buckets(nbytes: int) -> bool:
    return nbytes > BUCKETS * MEMORY_BUDGET


def buckets[K: Keyed](
    hands: Iterable[dict[int, Ticket[K]]],
    joined: Callable[[Sequence[K]], K],
    spread: Callable[..., Iterable[Any]] = map,
    budgets: int = 0,
    depth: int = 0,
) -> Iterator[list[Ticket[K]]]:
    """Gather dealt rows so that each key is in one bucket, and a bucket fits the budget or has one key.

    A larger bucket is dealt again, in batches that `spread` may share among threads, with `budgets` of memory.
    """
    piles: dict[int, list[Ticket[K]]] = {}
    for hand in hands:
        for bucket, ticket in hand.items():
            piles.setdefault(bucket, []).append(ticket)
    for bucket in sorted(piles):
        pile = piles.pop(bucket)
        if fits_in_memory(pile) or depth == 64 // _BUCKET_BITS - 1 or _one_key(pile):
            yield pile
        else:
            again = spread(partial(_dealt_again, joined, Shelf(budgets), depth + 1), _batches(pile))
            yield from buckets(again, joined, spread, depth=depth + 1)


def _batches[K: Keyed](pile: list[Ticket[K]]) -> list[list[Ticket[K]]]:
    """Pieces dealt one by one would shrink with each round, until their number took all the time."""
    batches: dict[int, list[Ticket[K]]] = {}
    for ticket, end in zip(pile, accumulate(ticket.nbytes for ticket in pile), strict=True):
        batches.setdefault(end * _BATCHES_IN_BUDGET // MEMORY_BUDGET, []).append(ticket)
    return list(batches.values())


def _dealt_again[K: Keyed](
    joined: Callable[[Sequence[K]], K], shelf: Shelf, depth: int, batch: list[Ticket[K]]
) -> dict[int, Ticket[K]]:
    return deal(joined([ticket.fetch() for ticket in batch]), shelf, depth)


def _one_key[K: Keyed](pile: list[Ticket[K]]) -> bool:
    seen: set[str] = set()
    for ticket in pile:
        seen.update(ticket.fetch().keys.compacted().names[:2].to_pylist())
        if len(seen) > 1:
            return False
    return True
