"""Bringing together the rows that share a key, when there are more rows than memory holds.

Each piece of rows is split by a hash of its keys into 16 partitions, which go to a spill file. All rows of a key
are then in one partition. A partition that is still too large is split again by other bits of the hash.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Protocol, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmcli.arrays import Integers, scrambled
from lmcli.engine import spill
from lmcli.engine.executors import Workers
from lmcli.engine.spill import Spill, Spilled
from lmcli.readers.cells.shapes import bytes_of
from lmcli.readers.frame import Arrow, Labels

_BITS = 4
PARTITIONS = 1 << _BITS
_KEY_BITS = 11
_BATCHES_IN_BUDGET = 12
_HASHED_AT_ONCE = 4096
_MOST_DIGITS = 19


class Keyed(Protocol):
    @property
    def keys(self) -> Labels: ...
    @property
    def nbytes(self) -> int: ...
    def take(self, rows: Integers | slice, keys: Labels) -> Self: ...


def hashes(names: Arrow) -> Integers:
    """A hash of each name, the same in every process. Digits hash as their number, which one part may hold instead."""
    if pa.types.is_integer(names.type):
        return scrambled(np.abs(names.to_numpy().astype(np.int64)))
    names = names.cast(pa.string())
    pieces = (names[start : start + _HASHED_AT_ONCE] for start in range(0, len(names), _HASHED_AT_ONCE))
    found = np.concatenate([np.empty(0, np.uint64), *map(_text_hashes, pieces)])
    digits = pc.ascii_ltrim(names, "-")
    whole = pc.and_(pc.ascii_is_decimal(digits), pc.less_equal(pc.binary_length(digits), _MOST_DIGITS))
    found[whole.to_numpy(zero_copy_only=False)] = hashes(digits.filter(whole).cast(pa.uint64()))
    return found


def _text_hashes(names: Arrow) -> Integers:
    offsets, data = bytes_of(names)
    place = np.arange(len(data), dtype=np.uint64) - np.repeat(offsets[:-1], np.diff(offsets)).astype(np.uint64)
    terms = scrambled(np.frombuffer(data, np.uint8) + (place << np.uint64(8)))
    return scrambled(np.diff(np.concatenate([np.zeros(1, np.uint64), np.cumsum(terms)])[offsets]))


def split[K: Keyed](piece: K, store: Spill, depth: int = 0) -> dict[int, Spilled[K]]:
    """Put each partition's rows aside, each key's in their order. Rows with no key are left out."""
    keys = piece.keys.compacted()
    hashed = hashes(keys.names)
    digits = ((hashed >> np.uint64(depth * _BITS)) & np.uint64(PARTITIONS - 1)).astype(np.uint16)
    # A partition's rows are also sorted by further bits of the hash, which makes gathering a key's rows quicker.
    ranks = (hashed >> np.uint64(64 - _KEY_BITS)).astype(np.uint16) | digits << _KEY_BITS
    of_rows = keys.lookup(ranks, PARTITIONS << _KEY_BITS)
    order = np.argsort(of_rows, kind="stable")
    edges = np.searchsorted(of_rows.take(order), np.arange(PARTITIONS + 1, dtype=np.uint16) << _KEY_BITS)
    keys = keys.take(order)
    piece, found = piece.take(order, keys), {}
    for partition, (start, stop) in enumerate(pairwise(edges.tolist())):
        if stop > start:
            own = keys.take(slice(start, stop))
            # With about as many names as rows, a name for each row is quicker than finding those in use.
            own = Labels.of_ids(own.names.take(own.codes)) if len(own.names) > len(order) // 2 else own.compacted()
            rows = piece.take(slice(start, stop), own)
            found[partition] = store.put(rows, rows.nbytes)
    return found


def fits_in_memory[K: Keyed](partition: list[Spilled[K]]) -> bool:
    return sum(piece.nbytes for piece in partition) <= spill.MEMORY_BUDGET


def partitions[K: Keyed](
    splits: Iterable[dict[int, Spilled[K]]], joined: Callable[[Sequence[K]], K], workers: Workers, depth: int = 0
) -> Iterator[list[Spilled[K]]]:
    """Gather what `split` made. Each partition fits in memory, or else has only one key."""
    gathered: dict[int, list[Spilled[K]]] = {}
    for pieces in splits:
        for number, piece in pieces.items():
            gathered.setdefault(number, []).append(piece)
    for number in sorted(gathered):
        partition = gathered.pop(number)
        if fits_in_memory(partition) or depth == 64 // _BITS - 1 or _has_one_key(partition):
            yield partition
        else:
            again = workers.map(partial(_split_again, joined, Spill(), depth + 1), _batches(partition))
            yield from partitions(again, joined, workers, depth + 1)


def _batches[K: Keyed](partition: list[Spilled[K]]) -> list[list[Spilled[K]]]:
    """Pieces that were split one by one would shrink with each round, until their number took all the time."""
    batches: dict[int, list[Spilled[K]]] = {}
    for piece, end in zip(partition, accumulate(piece.nbytes for piece in partition), strict=True):
        batches.setdefault(end * _BATCHES_IN_BUDGET // spill.MEMORY_BUDGET, []).append(piece)
    return list(batches.values())


def _split_again[K: Keyed](
    joined: Callable[[Sequence[K]], K], store: Spill, depth: int, batch: list[Spilled[K]]
) -> dict[int, Spilled[K]]:
    return split(joined([piece.fetch() for piece in batch]), store, depth)


def _has_one_key[K: Keyed](partition: list[Spilled[K]]) -> bool:
    seen: set[str] = set()
    for piece in partition:
        seen.update(map(str, piece.fetch().keys.names.unique()[:2].to_pylist()))
        if len(seen) > 1:
            return False
    return True
