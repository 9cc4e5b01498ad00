"""The triangle of a design with large factors, at a cost by rows and not by rows × levels.

The design is [S C, D], as `indicators` describes. S'S is a table of counts and well conditioned, so its Cholesky
factor is safe. The dense columns D may be anything. A first pass regresses them on S, and unless they prove well
conditioned, a second takes the QR of what is left. Together these give a few rows with the same triangle as the data.
"""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
lazy from scipy import linalg, sparse

from lmcli.arrays import Floats, Integers, scrambled
from lmcli.linalg.block import Block
from lmcli.linalg.indicators import CellLayout
from lmcli.linalg.reflections import householder
from lmcli.linalg.triangle import Triangle, log_weights, norms, r_factor, safe_cholesky

# Squared pivots of the unit-diagonal S'S: rounding below the first, trustworthy above the second.
_NULL_PIVOT = 1e-11
_SAFE_PIVOT = 1e-6
# Factors that are well mixed have no squared pivot far below one over the number of cells.
_MIXED = 0.1
# A slope is centred again if, in some cell, the earlier ones leave less than this share of its squared length.
_CENTRED = 0.01
# A net slope counts as at least this share of the slope as given, so that its rounding counts as nothing.
_LEAST_NET_SLOPE = 1e-6
# Errors as shares of a column's length: in a dependence among columns of S, and in any coded column.
_DEPENDENCE_NOISE = 1e-10
_CODING_NOISE = 1e-12


@dataclass(frozen=True, eq=False)
class CellSums:
    """The first pass: S'WS, and S'WD and D'WD for the columns of D after any intercept."""

    gram: Any
    sums: Floats
    squares: Floats
    rows: int
    log_weights: float

    @classmethod
    def of(cls, block: Block, layout: CellLayout) -> CellSums:
        cells, first = layout.indicators(block), int(block.intercept)
        values = block.values[:, first:]
        values -= layout.origin[first:]
        gram, sums = cells.gram(block.weights), cells.sums(values, block.weights)
        values = block.weighted(values)
        return cls(gram, sums, values.T @ values, block.rows, log_weights(block))

    def merge(self, later: CellSums) -> CellSums:
        return CellSums(**{name: own + getattr(later, name) for name, own in vars(self).items()})


def _divided(root: Floats, target: Floats, transposed: bool = False) -> Floats:
    """root⁻¹ target. scipy's solve_triangular would first load all of numpy's subpackages, which takes 0.2 s."""
    return np.asarray(linalg.lapack.dtrtrs(root, target, trans=int(transposed))[0]) if target.size else target


def _lengths(totals: CellSums, layout: CellLayout) -> tuple[Floats, Floats]:
    """Of the columns of S, and a bound on what they were before centring."""
    lengths = np.sqrt(totals.gram.diagonal())
    return lengths, lengths @ abs(layout.centring)


def recentred(totals: CellSums, layout: CellLayout) -> CellLayout | None:
    """A layout whose slopes are orthogonal within each cell, or None if these are near enough to that."""
    if all(len(shares) == 1 for shares in layout.shares):
        return None
    (lengths, given), changes, needed = _lengths(totals, layout), [], False
    for columns in layout.places:
        count = len(columns)
        pairs = columns.repeat(count, axis=0).ravel(), np.tile(columns.ravel(), count)
        gram = totals.gram[pairs].reshape(count, count, -1)
        change = np.zeros(gram.shape)
        # Gaussian elimination, in all cells at once.
        for index, own in enumerate(columns):
            left = gram[index, index] / np.square(lengths[own])
            varies = lengths[own] > 1e-9 * given[own]
            needed |= bool((varies & (left < _CENTRED)).any())
            change[index, index:] = np.where(varies & (left > 1e-12), gram[index, index:] / gram[index, index], 0.0)
            change[index, index] = 1.0
            gram -= gram[:, index, None] * change[index]
        changes.append(change)
    return layout.recentred(changes) if needed else None


@dataclass(frozen=True, eq=False)
class CellFit:
    """The regression of D on the independent columns of S, which are `pivots`."""

    layout: CellLayout
    # The Cholesky factor of their S'WS.
    root: Floats
    pivots: Integers
    effects: Floats
    # A combination of S that should vanish: the second pass checks that it does.
    probe: Floats
    # The error to allow in each column of [X y].
    noise: Floats
    mixed: bool

    @classmethod
    def of(cls, totals: CellSums, layout: CellLayout, absorbed: Floats | None = None) -> CellFit | None:
        """None if S is too ill-conditioned for this route. `absorbed` is what such effects explain of S'WS."""
        lengths, given = _lengths(totals, layout)
        if not (given < 1e100).all() or (given[given > 0] < 1e-100).any():
            return None
        scale = np.where(given > 0, np.maximum(lengths, _LEAST_NET_SLOPE * given), 1.0)
        unit = sparse.diags_array(1 / scale)
        gram = (unit @ totals.gram @ unit).toarray(order="F")
        if absorbed is not None:
            gram -= absorbed / scale / scale[:, None]
        factor, order, rank, _ = linalg.lapack.dpstrf(gram, tol=_NULL_PIVOT, overwrite_a=True)
        # Absorbed effects may explain every cell, and LAPACK does not apply the tolerance to the first pivot.
        rank *= int(factor[0, 0] ** 2 > _NULL_PIVOT)
        if (least := factor[rank - 1, rank - 1] ** 2 if rank else 1.0) < _SAFE_PIVOT:
            return None
        pivots, others = order[:rank] - 1, order[rank:] - 1
        root = np.triu(factor[:rank, :rank]) * scale[pivots]
        # Each other column as a combination of the pivots. Among indicators these are whole numbers, and so exact.
        found = _divided(root, factor[:rank, rank:] * scale[others])
        whole = np.abs(found - found.round()) * scale[pivots, None] <= _DEPENDENCE_NOISE * scale[others]
        found = np.where(whole, found.round(), found)

        effects, probe = np.zeros(totals.sums.shape), np.zeros(len(scale))
        effects[pivots] = _divided(root, _divided(root, totals.sums[pivots], transposed=True))
        probe[others] = (1 + scrambled(others) / 2**64) / np.maximum(scale, 1e-4 * given)[others]
        probe[pivots] = -found @ probe[others]
        noise = _CODING_NOISE * given
        inexact = others[~whole.all(axis=0)]
        noise += _DEPENDENCE_NOISE * (lengths[inexact] @ abs(layout.centring)[inexact])
        if len(others):
            identity = sparse.eye_array(len(scale), format="csr")
            restated = identity[pivots] + sparse.csr_array(found) @ identity[others]
            layout = replace(layout, reduction=(identity[pivots].T @ restated).tocsr())
        noise = np.sqrt(np.square(noise) @ layout.coding.power(2))
        return cls(layout, root, pivots, effects, probe, noise, bool(least * len(scale) > _MIXED))


@dataclass(frozen=True, eq=False)
class Remainder:
    """The second pass: the triangle of what S leaves of D, and S'W times it, which is rounding error."""

    triangle: Triangle
    sums: Floats
    probe: float

    @classmethod
    def of(cls, block: Block, layout: CellLayout, effects: Floats, probe: Floats) -> Remainder:
        """Overwrites the block's values."""
        # Every coding's indicators add up to the intercept, so nothing would be left of it.
        cells, first = layout.indicators(block), int(block.intercept)
        rest, probed = block.values[:, first:], np.zeros((block.rows, 1))
        rest -= layout.origin[first:]
        cells.subtract(rest, effects)
        if probe.any():
            cells.subtract(probed, probe[:, None])
        sums = cells.sums(rest, block.weights)
        triangle = Triangle(r_factor(block.weighted(rest)), (), np.zeros(rest.shape[1]), block.rows, log_weights(block))
        return cls(triangle, sums, float(np.square(block.weighted(probed)).sum()))

    @classmethod
    def implied(cls, totals: CellSums, fit: CellFit) -> Remainder | None:
        """From the first pass alone, if too few digits cancel for a second to gain any."""
        gram, reduction = totals.gram, fit.layout.reduction
        # Counts are exact, and so prove that cells depend on each other.
        proved = reduction is None or ((gram.data % 1 == 0).all() and (gram @ reduction - gram).count_nonzero() == 0)
        if not (proved and fit.mixed):
            return None
        sums = totals.sums - gram @ fit.effects
        r = safe_cholesky(totals.squares - fit.effects.T @ (totals.sums + sums), totals.squares.diagonal())
        if r is None:
            return None
        return cls(Triangle(r, (), np.zeros(len(r)), totals.rows, totals.log_weights), sums, 0.0)

    def merge(self, later: Remainder) -> Remainder:
        return Remainder(self.triangle.merge(later.triangle), self.sums + later.sums, self.probe + later.probe)


def assemble(fit: CellFit, remainder: Remainder) -> Triangle | None:
    """None if cells that looked dependent are not, which only the dense route can judge."""
    layout, rank, cells = fit.layout, len(fit.pivots), len(fit.probe)
    if remainder.probe**0.5 > _DEPENDENCE_NOISE * cells**0.5:
        return None
    dense, shift = layout.dense_columns[int(layout.intercept) :], np.zeros(layout.width)
    ones = np.isin(np.arange(cells), layout.places[0][0]).astype(float)
    constant = fit.root @ (ones if layout.reduction is None else layout.reduction @ ones)[fit.pivots]
    missed = _divided(fit.root, remainder.sums[fit.pivots], transposed=True)
    rows = np.zeros((rank + len(remainder.triangle.r), layout.width), order="F")
    rows[:rank] = fit.root @ reduce(lambda coding, step: step @ coding, layout.steps)[fit.pivots]
    rows[:rank, dense] = fit.root @ fit.effects[fit.pivots] + missed
    rows[rank:, dense] = remainder.triangle.r
    if layout.intercept:
        rows[:rank, 0], shift[layout.dense_columns] = constant, layout.origin
    else:
        rows[:rank, dense] += np.outer(constant, layout.origin)
    noise, counted = fit.noise.copy(), np.full(layout.width, fit.mixed)
    noise[dense], counted[dense] = 2 * norms(missed), False
    return replace(remainder.triangle, reduced=householder(rows), waiting=(), shift=shift, noise=noise, counted=counted)
