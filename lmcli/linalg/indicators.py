"""The triangle of a design with large factors, at a cost by rows and not by rows × levels.

The columns that involve factors are S C: S has one indicator for each cell of each term, and C is the small
coding matrix. S'S is a table of counts and well conditioned, so its Cholesky factor is safe. The other
columns D may be anything, so they never meet a Gram matrix: a first pass regresses them on S, and a second
takes the QR of what is left. Together these give a few rows with the same triangle as the data.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from scipy import linalg, sparse

from lmcli.arrays import Floats, Integers
from lmcli.linalg.block import Block
from lmcli.linalg.triangle import Triangle, householder, log_weights, norms, r_factor, typical

# Squared pivots of the unit-diagonal S'S: rounding below the first, trustworthy above the second.
_NULL_PIVOT = 1e-11
_SAFE_PIVOT = 1e-5
# Factors that are well mixed have no squared pivot far below one over the number of cells.
_MIXED = 0.1
_CODING_NOISE = 1e-10


@dataclass(frozen=True, eq=False)
class CellLayout:
    """How a design's blocks become S and D. Slopes and D are measured from a typical row."""

    centres: tuple[float | None, ...]
    origin: Floats
    coding: Any
    dense_columns: Integers
    intercept: bool
    first_cells: int

    @classmethod
    def of(cls, block: Block) -> CellLayout:
        centres = tuple(None if term.slope is None else float(typical(term.slope)) for term in block.cells)
        pieces = []
        for term, centre in zip(block.cells, centres, strict=True):
            placed = term.coding @ sparse.eye_array(block.width, format="csr")[term.columns]
            pieces += [placed] if centre is None else [centre * placed, placed]
        origin = typical(block.values)
        origin[: int(block.intercept)] = 0.0
        coding = sparse.vstack(pieces, format="csr")
        return cls(centres, origin, coding, block.dense_columns, block.intercept, pieces[0].shape[0])

    def indicators(self, block: Block) -> Indicators:
        slots: list[Slot] = []
        start = 0
        for term, centre in zip(block.cells, self.centres, strict=True):
            for slope in [None] if term.slope is None or centre is None else [None, term.slope - centre]:
                slots.append(Slot(term.codes, slope, slice(start, start + term.coding.shape[0])))
                start += term.coding.shape[0]
        return Indicators(slots)


@dataclass(frozen=True, eq=False)
class Slot:
    """Adjacent columns of S in which each row has one entry: its slope, or 1."""

    codes: Integers
    slope: Floats | None
    columns: slice

    @property
    def size(self) -> int:
        return int(self.columns.stop - self.columns.start)


def _scaled(values: Floats, *factors: Floats | None) -> Floats:
    for factor in factors:
        values = values if factor is None else values * factor
    return values


@dataclass(frozen=True, eq=False)
class Indicators:
    """The rows of S for one block."""

    slots: list[Slot]

    @property
    def width(self) -> int:
        return int(self.slots[-1].columns.stop)

    def _built(self, weights: Floats | None) -> Any:
        rows, count = len(self.slots[0].codes), len(self.slots)
        data, columns = np.ones((rows, count)), np.empty((rows, count), dtype=np.int32)
        for index, slot in enumerate(self.slots):
            columns[:, index] = slot.codes + slot.columns.start
            if slot.slope is not None or weights is not None:
                data[:, index] = _scaled(data[:, index], slot.slope, weights)
        starts = np.arange(0, rows * count + 1, count, dtype=np.int32)
        return sparse.csr_array((data.ravel(), columns.ravel(), starts), shape=(rows, self.width))

    @cached_property
    def unweighted(self) -> Any:
        return self._built(None)

    def matrix(self, weights: Floats | None) -> Any:
        return self.unweighted if weights is None else self._built(weights)

    def gram(self, weights: Floats | None) -> Any:
        """S'WS, sparse."""
        if self.width**2 > 4 * len(self.slots[0].codes):
            return self.unweighted.T.tocsr() @ self.matrix(weights)
        # With more rows than entries, counting into a full table is quicker.
        gram = np.zeros((self.width, self.width))
        for a, b in combinations_with_replacement(self.slots, 2):
            entries = [factor for factor in (a.slope, b.slope, weights) if factor is not None]
            table = np.bincount(a.codes * b.size + b.codes, _scaled(*entries) if entries else None, a.size * b.size)
            gram[a.columns, b.columns] = table.reshape(a.size, b.size)
            gram[b.columns, a.columns] = table.reshape(a.size, b.size).T
        return sparse.csr_array(gram)

    def sums(self, values: Floats, weights: Floats | None) -> Floats:
        """S'W values, a column at a time, since scipy would first copy them all into row order."""
        transposed = self.matrix(weights).T
        return np.reshape([transposed @ column for column in values.T], (-1, self.width)).T

    def quadratic(self, form: Floats) -> Floats:
        """Each row's s' form s."""
        total = np.zeros(len(self.slots[0].codes))
        for a in self.slots:
            for b in self.slots:
                total += _scaled(form[a.codes + a.columns.start, b.codes + b.columns.start], a.slope, b.slope)
        return total


@dataclass(frozen=True, eq=False)
class CellSums:
    """The first pass: S'WS and S'WD."""

    gram: Any
    sums: Floats

    @classmethod
    def of(cls, block: Block, layout: CellLayout) -> CellSums:
        cells = layout.indicators(block)
        return cls(cells.gram(block.weights), cells.sums(block.values - layout.origin, block.weights))

    def merge(self, later: CellSums) -> CellSums:
        return CellSums(self.gram + later.gram, self.sums + later.sums)


@dataclass(frozen=True, eq=False)
class CellFit:
    """The regression of D on S, with a root of S'WS."""

    layout: CellLayout
    root: Floats
    pivots: Integers
    # The last column is a combination of S that should vanish: the second pass checks that it does.
    effects: Floats
    mixed: bool

    @classmethod
    def of(cls, totals: CellSums, layout: CellLayout) -> CellFit | None:
        """None if S is too ill-conditioned for this route."""
        gram = totals.gram.toarray()
        lengths = np.sqrt(gram.diagonal())
        if not (lengths < 1e100).all() or (lengths[lengths > 0] < 1e-100).any():
            return None
        lengths[lengths == 0] = 1.0
        gram /= np.outer(lengths, lengths)
        factor, order, rank, _ = linalg.lapack.dpstrf(gram, tol=_NULL_PIVOT)
        if (least := factor[rank - 1, rank - 1] ** 2) < _SAFE_PIVOT:
            return None
        root = np.empty((rank, len(gram)))
        root[:, order - 1] = np.triu(factor[:rank])
        root *= lengths
        pivots, others = order[:rank] - 1, order[rank:] - 1
        effects = np.zeros((len(gram), totals.sums.shape[1] + 1))
        effects[pivots, :-1] = linalg.cho_solve((root[:, pivots], False), totals.sums[pivots])
        effects[others, -1] = np.random.default_rng(0).uniform(1, 2, len(others)) / lengths[others]
        effects[pivots, -1] = -linalg.solve_triangular(root[:, pivots], root @ effects[:, -1])
        return cls(layout, root, pivots, effects, bool(least * len(gram) > _MIXED))


@dataclass(frozen=True, eq=False)
class Remainder:
    """The second pass: the triangle of what S leaves of D, and S'W times it, which is rounding error."""

    triangle: Triangle
    sums: Floats
    probe: float

    @classmethod
    def of(cls, block: Block, layout: CellLayout, effects: Floats) -> Remainder:
        cells = layout.indicators(block)
        rest, first = block.values - layout.origin, int(block.intercept)
        # Every term's indicators add up to the intercept, so nothing is left of it.
        rest[:, :first] = 0.0
        for column, effect in zip(rest.T[first:], effects.T[first:-1], strict=True):
            column -= cells.unweighted @ effect
        sums = cells.sums(rest, block.weights)
        probe = float(np.square(block.weighted(cells.unweighted @ effects[:, -1:])).sum())
        triangle = Triangle(r_factor(block.weighted(rest)), (), 0 * layout.origin, block.rows, log_weights(block))
        return cls(triangle, sums, probe)

    def merge(self, later: Remainder) -> Remainder:
        return Remainder(self.triangle.merge(later.triangle), self.sums + later.sums, self.probe + later.probe)


def assemble(fit: CellFit, remainder: Remainder) -> Triangle | None:
    """None if cells that looked dependent are not, which only the dense route can judge."""
    layout, dense = fit.layout, fit.layout.dense_columns
    rank, cells = fit.root.shape
    if remainder.probe**0.5 > _CODING_NOISE * cells**0.5:
        return None
    effects = fit.effects[:, :-1].copy()
    shift = np.zeros(layout.coding.shape[1])
    if layout.intercept:
        shift[dense] = layout.origin
        effects[:, 0] = np.arange(cells) < layout.first_cells
    else:
        effects[: layout.first_cells] += layout.origin
    missed = linalg.solve_triangular(fit.root[:, fit.pivots], remainder.sums[fit.pivots], trans="T")
    rows = np.zeros((rank + len(remainder.triangle.r), len(shift)), order="F")
    rows[:rank] = fit.root @ layout.coding
    noise = _CODING_NOISE * norms(rows)
    rows[:rank, dense] = fit.root @ effects + missed
    rows[rank:, dense] = remainder.triangle.r
    noise[dense] = 2 * norms(missed)
    counted = np.full(len(shift), fit.mixed)
    counted[dense[int(layout.intercept) :]] = False
    return replace(remainder.triangle, reduced=householder(rows), waiting=(), shift=shift, noise=noise, counted=counted)
