"""One triangle for each fold, gathered in the same pass as the fit."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from lmcli.arrays import Floats, Integers, ParallelMap
from lmcli.errors import LmfitError
from lmcli.linalg.block import Block
from lmcli.linalg.reflections import PANEL
from lmcli.linalg.triangle import Triangle, log_weights, norms, r_factor, typical
from lmcli.options import MOST_FOLDS

# Folds times the square of the number of columns.
MOST_FOLD_CELLS = 50_000_000
# Folds with up to this many cells are reduced in one batched call, and larger ones each alone.
_BATCHED_CELLS = 4096
# A fold's rows are reduced once there are this many for each column.
_ROWS_PER_COLUMN = 2


def refuse_many_folds(count: int, width: int) -> None:
    most = min(MOST_FOLDS, MOST_FOLD_CELLS // width**2)
    if count > most:
        raise LmfitError(
            f"The limit for a model of {width - 1:,} columns is {most:,} folds, and there are {count:,} or more. "
            "Use fewer folds or fewer columns.",
            "limit",
        )


class FoldRows(NamedTuple):
    """Weighted, shifted rows, and the fold of each. A fold's rows have the same inner products as its data."""

    values: Floats
    folds: Integers


class HeldOut(NamedTuple):
    """A fold, the triangle to fit without it, and a few rows that stand for its own, with the same shift."""

    fold: int
    training: Triangle
    held_out: Floats


def _by_its_fold[T](task: Callable[[HeldOut], T], split: HeldOut) -> tuple[int, T]:
    with np.errstate(all="ignore"):
        return split.fold, task(split)


def _moved(values: Floats, change: Floats) -> Floats:
    """The intercept is the first column, so a change of shift adds multiples of it to the others."""
    moved: Floats = values + np.outer(values[:, 0], change)
    return moved


def _by_fold(values: Floats, folds: Integers) -> tuple[Floats, Integers]:
    """A copy of the rows in order of fold, and that order. Sorting 16-bit codes takes linear time."""
    order = np.argsort(folds.astype(np.uint16), kind="stable")
    return values.T.take(order, axis=1).T, order


def _reduced(values: Floats, counts: Integers) -> FoldRows:
    """Replace the rows of each fold that has more rows than columns by their triangle."""
    width = values.shape[1]
    sizes = np.minimum(counts, width)
    starts, places = counts.cumsum() - counts, sizes.cumsum() - sizes
    folds = np.repeat(np.arange(len(counts)), sizes)
    result = values[np.arange(len(folds)) + (starts - places)[folds]]
    tall = counts > width
    batched = tall & (counts * width <= _BATCHED_CELLS)
    for fold in np.flatnonzero(tall & ~batched):
        result[places[fold] : places[fold] + width] = r_factor(values[starts[fold] : starts[fold] + counts[fold]])
    # Rows of zeros, up to a power of two, give folds of about the same size one shape.
    powers = np.frexp(counts - 1)[1]
    for power in set(powers[batched].tolist()):
        batch, offsets = np.flatnonzero(batched & (powers == power)), np.arange(1 << power)
        stack = values[np.minimum(starts[batch, None] + offsets, len(values) - 1)]
        stack[offsets >= counts[batch, None]] = 0.0
        result[places[batch, None] + np.arange(width)] = np.linalg.qr(stack, mode="r")
    return FoldRows(result, folds)


@dataclass(frozen=True, eq=False)
class FoldTriangles:
    """A summary of blocks that keeps the folds apart. All folds share one shift."""

    pieces: tuple[FoldRows, ...]
    shift: Floats
    # Each fold's number of rows and sum of weights.
    rows: Integers
    weights: Floats
    log_weights: float
    # As in a Triangle.
    noise: Floats | float = 0.0

    @classmethod
    def of(cls, block: Block, folds: Integers, count: int) -> FoldTriangles:
        """`folds` has a code below `count` for each row. The block must be dense, and is left as it was."""
        refuse_many_folds(count, block.width)
        values, order = _by_fold(block.values, folds)
        shift = np.zeros(block.width)
        if block.intercept:
            shift[1:] = typical(block.values)[1:]
            values -= shift
        rows = np.bincount(folds, minlength=count)
        weights = rows.astype(float)
        if block.weights is not None:
            values *= np.sqrt(block.weights.take(order))[:, None]
            weights[:] = np.bincount(folds, block.weights, count)
        return cls((_reduced(values, rows),), shift, rows, weights, log_weights(block))

    @classmethod
    def stacked(cls, triangles: Sequence[Triangle], weights: Floats) -> FoldTriangles:
        """From each fold's own triangle and sum of weights."""
        shift = triangles[0].shift
        return cls(
            tuple(FoldRows(_moved(t.r, t.shift - shift), np.full(len(t.r), i)) for i, t in enumerate(triangles)),
            shift,
            np.array([triangle.rows for triangle in triangles]),
            weights,
            sum(triangle.log_weights for triangle in triangles),
            norms(np.array([triangle.noise + np.zeros(len(shift)) for triangle in triangles])),
        )

    def renumbered(self, codes: Integers, count: int) -> FoldTriangles:
        """`codes` has each fold's place among `count`."""
        refuse_many_folds(count, len(self.shift))
        rows, weights = np.zeros(count, dtype=np.intp), np.zeros(count)
        rows[codes], weights[codes] = self.rows, self.weights
        pieces = tuple(FoldRows(values, codes[folds]) for values, folds in self.pieces)
        return replace(self, pieces=pieces, rows=rows, weights=weights)

    def merge(self, later: FoldTriangles) -> FoldTriangles:
        change = later.shift - self.shift
        moved = (FoldRows(_moved(values, change), folds) for values, folds in later.pieces)
        both = FoldTriangles(
            (*self.pieces, *moved),
            self.shift,
            self.rows + later.rows,
            self.weights + later.weights,
            self.log_weights + later.log_weights,
        )
        # Waiting until the rows have doubled keeps the work in proportion to the rows that come in.
        stacked = sum(len(piece.folds) for piece in both.pieces)
        if stacked <= _ROWS_PER_COLUMN * len(change) * len(both.rows):
            return both
        return replace(both, pieces=(both.reduced,))

    @cached_property
    def reduced(self) -> FoldRows:
        values, folds = map(np.concatenate, zip(*self.pieces, strict=True))
        counts = np.bincount(folds, minlength=len(self.rows))
        if counts.max() <= len(self.shift) and (np.diff(folds) >= 0).all():
            return FoldRows(values, folds)
        return _reduced(_by_fold(values, folds)[0], counts)

    @cached_property
    def whole(self) -> Triangle:
        """The triangle of all the rows, for the fit itself."""
        return Triangle(r_factor(self.reduced.values), (), self.shift, int(self.rows.sum()), self.log_weights)

    def each_split[T](self, task: Callable[[HeldOut], T], forward: bool, parallel_map: ParallelMap) -> dict[int, T]:
        """By fold. Narrow triangles take mostly Python's time, which threads cannot share."""
        mapped = parallel_map if len(self.shift) > PANEL else map
        return dict(mapped(partial(_by_its_fold, task), self._splits(forward)))

    def _splits(self, forward: bool) -> Iterator[HeldOut]:
        """Each fold against all the others, or if `forward` against those before it.

        Halving the folds lets them share the work: each half's training rows include the whole other half.
        """
        values, codes = self.reduced
        edges = np.searchsorted(codes, np.arange(len(self.rows) + 1))
        before = np.append(0, self.rows.cumsum())

        def with_folds(r: Floats, start: int, stop: int) -> Floats:
            return r_factor(np.concatenate([r, values[edges[start] : edges[stop]]]))

        def within(start: int, stop: int, outside: Floats) -> Iterator[HeldOut]:
            if stop - start > 1:
                middle = (start + stop) // 2
                yield from within(start, middle, outside if forward else with_folds(outside, middle, stop))
                yield from within(middle, stop, with_folds(outside, start, middle))
            elif len(outside):
                rows = before[start] + (0 if forward else before[-1] - before[stop])
                training = Triangle(outside, (), self.shift, int(rows), 0.0, self.noise)
                yield HeldOut(start, training, values[edges[start] : edges[stop]])

        return within(0, len(self.rows), values[:0])
