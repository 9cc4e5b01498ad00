"""The columns of large factors as S C: S has an indicator for each cell, and C is a small coding matrix.

A slope gives S one more column for each cell: the indicator times the slope. Slopes such as year and year² are
nearly parallel to the indicator and to each other, so within each cell they are centred, and each is taken net of
the ones before it. That keeps S well conditioned, and moves what is ill conditioned into C, which is small enough
to apply in extra precision.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import accumulate, combinations_with_replacement
from typing import Any

import numpy as np
lazy from scipy import sparse

from lmcli.arrays import Floats, Integers
from lmcli.linalg import compensated
from lmcli.linalg.block import Block, CellCoding, SparseTerms
from lmcli.linalg.compensated import Pair
from lmcli.linalg.triangle import typical

# Pairs of cells are counted in a full table if it has no more than this many entries for each row.
_TABLE_PER_ROW = 4


@dataclass(frozen=True, eq=False)
class Slot:
    """Adjacent columns of S in which each row has one entry: its slope, or 1."""

    codes: Integers
    slope: Floats | None
    columns: slice

    @property
    def size(self) -> int:
        return int(self.columns.stop - self.columns.start)


def _product(*factors: Floats | None) -> Floats | None:
    """None stands for ones."""
    given = [factor for factor in factors if factor is not None]
    return reduce(np.multiply, given) if given else None


def _cross_table(a: Slot, b: Slot, weights: Floats | None) -> tuple[Floats, Integers, Integers]:
    """The entries of a'Wb, with their rows and columns in S'WS. Entries in one place are to be added."""
    entries = _product(a.slope, b.slope, weights)
    if a.codes is b.codes:
        return np.bincount(a.codes, entries, a.size).astype(float), np.r_[a.columns], np.r_[b.columns]
    if a.size * b.size > _TABLE_PER_ROW * len(a.codes):
        each = np.ones(len(a.codes)) if entries is None else entries
        return each, a.codes + a.columns.start, b.codes + b.columns.start
    table = np.bincount(a.codes * b.size + b.codes, entries)
    rows, columns = np.divmod(filled := np.flatnonzero(table), b.size)
    return table[filled].astype(float), rows + a.columns.start, columns + b.columns.start


@dataclass(frozen=True, eq=False)
class Indicators:
    """The rows of S for one block."""

    slots: list[Slot]

    @property
    def width(self) -> int:
        return int(self.slots[-1].columns.stop)

    def matrix(self, weights: Floats | None) -> Any:
        """WS, as a scipy.sparse array."""
        rows, count = len(self.slots[0].codes), len(self.slots)
        data, columns = np.empty((rows, count)), np.empty((rows, count), dtype=np.int32)
        for index, slot in enumerate(self.slots):
            columns[:, index] = slot.codes + slot.columns.start
            data[:, index] = 1.0 if (entries := _product(slot.slope, weights)) is None else entries
        starts = np.arange(0, rows * count + 1, count, dtype=np.int32)
        return sparse.csr_array((data.ravel(), columns.ravel(), starts), shape=(rows, self.width))

    def gram(self, weights: Floats | None) -> Any:
        """S'WS, as a scipy.sparse array."""
        tables = []
        for a, b in combinations_with_replacement(self.slots, 2):
            entries, rows, columns = _cross_table(a, b, weights)
            tables += [(entries, rows, columns)] + [(entries, columns, rows)] * (a is not b)
        entries, rows, columns = map(np.concatenate, zip(*tables, strict=True))
        return sparse.csr_array((entries, (rows, columns)), shape=(self.width, self.width))

    def sums(self, values: Floats, weights: Floats | None) -> Floats:
        """S'W values."""
        sums = np.empty((self.width, values.shape[1]))
        for slot in self.slots:
            entries = _product(slot.slope, weights)
            for index, column in enumerate(values.T):
                sums[slot.columns, index] = np.bincount(slot.codes, _product(column, entries), slot.size)
        return sums

    def subtract(self, values: Floats, effects: Floats) -> None:
        """Take S effects from the values, in place."""
        for column, effect in zip(values.T, np.ascontiguousarray(effects.T), strict=True):
            for slot in self.slots:
                column -= _product(effect[slot.columns].take(slot.codes), slot.slope)


def _net_slopes(terms: SparseTerms, shares: Floats, precise: bool) -> list[Floats]:
    arithmetic, net = compensated.arithmetic(precise), list[Pair]()
    for later, slope in enumerate(terms.slopes, 1):
        slope = arithmetic.add(slope, Pair((-shares[0, later]).take(terms.codes)))
        for earlier, share in zip(net, shares[1:later, later], strict=True):
            if share.any():
                slope = arithmetic.add(slope, arithmetic.multiply(Pair((-share).take(terms.codes)), earlier))
        net.append(slope)
    return [slope.high for slope in net]


@dataclass(frozen=True, eq=False)
class CellLayout:
    """How a design's blocks become S and the dense columns D."""

    codings: tuple[CellCoding, ...]
    # For each coding, a unit upper triangle for each cell (the last axis): [1, slopes] is [1, net slopes] times it.
    shares: tuple[Floats, ...]
    # A typical row of D, which is subtracted to keep large offsets out of the arithmetic.
    origin: Floats
    dense_columns: Integers
    intercept: bool
    # If columns of S depend on others, S times this sparse matrix takes its place.
    reduction: Any = None
    # Absorbed factors add their columns to S. For each: its constant and slopes, and its levels, as counts.
    absorbed: tuple[tuple[int, ...], ...] = ()
    # Sparse matrices that, in turn, take those effects out of combinations of the cells.
    absorbing: tuple[Any, ...] = ()

    @classmethod
    def of(cls, block: Block) -> CellLayout:
        """Slopes start out centred on a typical row of this block, in every cell alike."""
        shares = []
        for terms in block.cells:
            triangle = np.eye(1 + len(terms.slopes))
            triangle[0, 1:] = [typical(slope.high) for slope in terms.slopes]
            shares.append(np.repeat(triangle[:, :, None], terms.coding.cells, axis=2))
        # Absorbed effects leave no offset, and S no longer spans a constant.
        origin = np.zeros(block.values.shape[1]) if block.absorbed else typical(block.values)
        origin[: int(block.intercept)] = 0.0
        codings = tuple(terms.coding for terms in block.cells)
        return cls(codings, tuple(shares), origin, block.dense_columns, block.intercept)

    @property
    def width(self) -> int:
        """That of [X y]."""
        return len(self.dense_columns) + sum(len(coding.columns) for coding in self.codings)

    @property
    def places(self) -> list[Integers]:
        """For each coding, its columns of S: a row for the cells alone, and one for each slope."""
        return places(self.codings)

    @property
    def size(self) -> int:
        """The columns of S, without those of absorbed effects."""
        return sum(coding.matrix.shape[0] for coding in self.codings)

    @property
    def entries(self) -> int:
        """In each row of S, with those of absorbed effects."""
        return sum(map(len, self.shares)) + sum(count for count, _ in self.absorbed)

    def indicators(self, block: Block) -> Indicators:
        slots = []
        for terms, shares, columns in zip(block.cells, self.shares, self.places, strict=True):
            slopes = (None, *_net_slopes(terms, shares, precise=block.low is not None))
            slots += [
                Slot(terms.codes, slope, slice(own[0], own[-1] + 1)) for slope, own in zip(slopes, columns, strict=True)
            ]
        for (count, levels), (codes, values) in zip(self.absorbed, block.absorbed, strict=False):
            for slope in values[:count]:
                slots.append(Slot(codes, slope, slice(slots[-1].columns.stop, slots[-1].columns.stop + levels)))
        return Indicators(slots)

    @property
    def coding(self) -> Any:
        """C for slopes as they are given: sparse, with a column for each of [X y]."""
        identity = sparse.eye_array(self.width, format="csr")
        return sparse.vstack([coding.matrix @ identity[coding.columns] for coding in self.codings], format="csr")

    @property
    def centring(self) -> Any:
        """The shares as a sparse matrix. It turns `coding` into C for the net slopes."""
        blocks = [
            sparse.block_array([[sparse.diags_array(share) for share in row] for row in shares])
            for shares in self.shares
        ]
        return sparse.block_diag(blocks, format="csr")

    @property
    def steps(self) -> list[Any]:
        """Sparse matrices that, applied in turn, restate combinations of the coded columns as ones of S."""
        has_slopes = any(len(shares) > 1 for shares in self.shares)
        steps = [self.coding, self.centring if has_slopes else None, self.reduction, *self.absorbing]
        return [step for step in steps if step is not None]

    def keeping_absorbed(self, factors: Sequence[int]) -> CellLayout:
        """For sums in which the columns of the other absorbed factors vanish."""
        kept = [place in factors for place in range(len(self.absorbed))]
        rows = np.repeat([True, *kept], [self.size, *(count * levels for count, levels in self.absorbed)])
        shapes = tuple((count * keep, levels) for (count, levels), keep in zip(self.absorbed, kept, strict=True))
        return replace(self, absorbed=shapes, absorbing=(*self.absorbing[:-1], self.absorbing[-1][rows]))

    def recentred(self, changes: Sequence[Floats]) -> CellLayout:
        """`changes` are further shares, of the present net slopes."""
        shares = []
        for change, old in zip(changes, self.shares, strict=True):
            new = np.einsum("ijc,jkc->ikc", change, old)
            # A slope that is zero throughout a cell must give exact zeros there.
            shares.append(np.where(np.abs(new) <= 1e-9 * np.abs(old), 0.0, new))
        return replace(self, shares=tuple(shares))


def places(codings: Sequence[CellCoding]) -> list[Integers]:
    """For each coding, where its rows are when all are stacked: a row for the cells alone, and one for each slope."""
    sizes = [coding.matrix.shape[0] for coding in codings]
    return [
        np.arange(stop - size, stop).reshape(-1, coding.cells)
        for coding, size, stop in zip(codings, sizes, accumulate(sizes), strict=True)
    ]
