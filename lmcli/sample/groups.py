"""--by: one read partitions the rows by their group, and each group is then an input of its own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lmcli.arrays import Integers
from lmcli.engine import partition
from lmcli.engine.runner import Runner
from lmcli.engine.spill import Spill, Spilled
from lmcli.errors import LmfitError
from lmcli.formula.keys import key_references, key_values
from lmcli.formula.levels import Orders, Seen, stored_orders
from lmcli.formula.tree import Node
from lmcli.readers.frame import JOINER, Column, Frame, Labels
from lmcli.sample.group_index import GroupIndex

MOST_GROUPS = 100_000
# Every row is put aside and fetched again, so more memory pays here than between passes.
_BUDGETS = 2

type Key = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class _KeyedFrame:
    """The frame's `places` count from the start of the input."""

    keys: Labels
    frame: Frame

    @property
    def nbytes(self) -> int:
        return self.keys.nbytes + self.frame.nbytes + 8 * self.frame.size

    def take(self, rows: Integers | slice, keys: Labels) -> _KeyedFrame:
        return _KeyedFrame(keys, self.frame.take(rows))


def _joined(pieces: Sequence[_KeyedFrame]) -> _KeyedFrame:
    index, frames = GroupIndex.of([piece.keys for piece in pieces]), [piece.frame for piece in pieces]
    columns = {name: Column.concatenate([frame.columns[name] for frame in frames]) for name in frames[0].columns}
    places = np.concatenate([frame.positions for frame in frames])
    return _KeyedFrame(Labels(index.codes, index.names), Frame(len(places), columns, places))


@dataclass(frozen=True, eq=False)
class Batch:
    """Whole groups, one after another in one frame. Each group's rows are in their first order."""

    keys: list[Key]
    frame: Frame
    # Where each group starts, and where the last ends.
    edges: Integers

    @classmethod
    def of(cls, pieces: Sequence[_KeyedFrame], columns: int) -> Batch:
        whole = _joined(pieces)
        # One partition's share of the groups shows early that there are far too many.
        if len(whole.keys.names) > MOST_GROUPS // partition.PARTITIONS * 1.2:
            raise _too_many()
        # numpy sorts short integers by radix.
        order = np.argsort(whole.keys.codes.astype(np.uint16), kind="stable")
        return cls(
            _keys(whole.keys, columns), whole.frame.take(order), np.append(0, np.bincount(whole.keys.codes).cumsum())
        )

    def runner(self, parent: Runner, group: int) -> Runner:
        frame = self.frame.take(slice(*self.edges[group : group + 2]))
        return parent.over([Spilled(lambda: frame, 0)], serial=True)


def _keys(labels: Labels, columns: int) -> list[Key]:
    return [tuple(name.split(JOINER, columns - 1)) for name in labels.names.cast(pa.string()).to_pylist()]


def _too_many() -> LmfitError:
    return LmfitError(f"The limit for --by is {MOST_GROUPS:,} groups, and there are more. Use coarser groups.", "limit")


class _Split(NamedTuple):
    pieces: dict[int, Spilled[_KeyedFrame]]
    unlabelled: int
    orders: list[Orders]


def _split(by: Sequence[Node], store: Spill, used: Callable[[str], bool], frame: Frame) -> _Split:
    factors = [key_values(node, frame) for node in by]
    labels, own = [factor.labels for factor in factors], {name.text for node in by for name, _ in key_references(node)}
    keys = reduce(Labels.crossed, labels)
    columns = {name: values for name, values in frame.columns.items() if name not in own or used(name)}
    rows = _KeyedFrame(keys, Frame(frame.size, columns, frame.start + frame.positions))
    orders = [frozenset([factor.stated]) if factor.stated else stored_orders(factor.labels) for factor in factors]
    return _Split(partition.split(rows, store), int(np.count_nonzero(keys.codes < 0)), orders)


class Grouped[T](NamedTuple):
    # In the order of the levels.
    results: dict[Key, T]
    unlabelled: int


def each_group[T](
    runner: Runner,
    by: Sequence[Node],
    used: Callable[[str], bool],
    of_batch: Callable[[Batch], list[T]],
    of_large_group: Callable[[Runner], T],
) -> Grouped[T]:
    """Groups that fit in memory come in batches, on the workers. `used` says whether a --by column is needed too."""
    kinds = [key_values(node, runner.scan.empty_frame()).kind for node in by]
    splits = list(runner.map(partial(_split, by, Spill(_BUDGETS), used)))
    orders = [frozenset().union(*(split.orders[place] for split in splits)) for place in range(len(by))]
    unlabelled = sum(split.unlabelled for split in splits)
    found: dict[Key, T] = {}

    def in_memory() -> Iterator[list[Spilled[_KeyedFrame]]]:
        for pieces in partition.partitions((splits.pop(0).pieces for _ in splits[:]), _joined, runner.workers):
            if partition.fits_in_memory(pieces):
                yield pieces
            else:
                frames = [Spilled(partial(_frame_of, piece), piece.nbytes) for piece in pieces]
                found[_keys(pieces[0].fetch().keys, len(by))[0]] = of_large_group(runner.over(frames))

    def fitted(pieces: list[Spilled[_KeyedFrame]]) -> dict[Key, T]:
        batch = Batch.of([piece.fetch() for piece in pieces], len(by))
        pieces.clear()
        with np.errstate(all="ignore"):
            return dict(zip(batch.keys, of_batch(batch), strict=True))

    for results in runner.workers.map(fitted, in_memory()):
        runner.progress("Fitting groups", None)
        found |= results
        if len(found) > MOST_GROUPS:
            raise _too_many()
    ranks = []
    for place, node in enumerate(by):
        order = Seen(frozenset(key[place] for key in found), orders[place]).order(node, kinds[place])
        ranks.append({label: rank for rank, label in enumerate(order)})
    ordered = sorted(found, key=lambda key: list(map(dict.__getitem__, ranks, key, strict=True)))
    return Grouped({key: found[key] for key in ordered}, unlabelled)


def _frame_of(piece: Spilled[_KeyedFrame]) -> Frame:
    return piece.fetch().frame
