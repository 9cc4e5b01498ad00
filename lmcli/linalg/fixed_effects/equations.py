"""The normal equations D'WD a = D'Wx of the absorbed factors' columns D, for the effects a of any column x.

The largest factor's block of D'WD is diagonal, so it is eliminated exactly. That leaves a reduced system for the
other factors: 1,000 unknowns for 100,000 firms and 1,000 days. It is solved directly if it is small, and
otherwise by iteration, for as long as that is the cheaper way.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np
lazy from scipy import sparse

from lmcli.arrays import Floats, Integers
from lmcli.linalg.fixed_effects.factor import AbsorbedFactor, product, reciprocal
from lmcli.linalg.fixed_effects.levels import ParallelMap
from lmcli.linalg.fixed_effects.solvers import DirectSolver, conjugate_residuals

_SMALL_SYSTEM = 300
_FIRST_ITERATIONS = 200
_MOST_ITERATIONS = 50_000
# Limits on forming and factorising the reduced system: about 400 MB, and a few seconds.
_MOST_ENTRIES = 2.5e7
_MOST_PRODUCTS = 1e9
# A fixed number, so that the last bits do not depend on the threads.
_PIECES = 4
_COLUMNS_AT_ONCE = 32
# A diagonal entry that has cancelled to less than this share of its total may be mostly rounding.
_LEAST_DIAGONAL = 1e-8


class Solution(NamedTuple):
    # For each factor, an array by column of x, then constant or slope, then level.
    effects: list[Floats]
    # What the effects leave of the equations, recomputed from them, relative to each column's length.
    residual: Floats


class NormalEquations:
    def __init__(self, factors: Sequence[AbsorbedFactor], weights: Floats | None, parallel_map: ParallelMap) -> None:
        self.factors, self._weights, self._map = factors, weights, parallel_map
        self._largest, *self._others = sorted(range(len(factors)), key=lambda i: -factors[i].basis.totals.size)
        largest, others = factors[self._largest], [factors[i] for i in self._others]
        self._inverse = reciprocal(largest.basis.totals.ravel())
        # The diagonal of the other factors' block of D'WD.
        self.totals: Floats = np.concatenate([np.empty(0), *(factor.basis.totals.ravel() for factor in others)])
        if others:
            self._cross = _joined([[self._block(largest, other) for other in others]])
            upper = {(i, j): self._block(a, b) for j, b in enumerate(others) for i, a in enumerate(others[: j + 1])}
            places = range(len(others))
            self._rest = _joined([[upper[i, j] if i <= j else upper[j, i].T for j in places] for i in places])

    def _block(self, first: AbsorbedFactor, second: AbsorbedFactor) -> Any:
        if first is second:
            return sparse.diags_array(first.basis.totals.ravel(), format="csr")
        shape = first.basis.levels, second.basis.levels
        return _joined(
            [
                [_cross_table(first.codes, second.codes, product(a, b, self._weights), shape) for b in second.columns]
                for a in first.columns
            ]
        )

    @cached_property
    def _products(self) -> float:
        """The multiplications that forming the reduced system takes."""
        return float(np.square(np.diff(self._cross.indptr), dtype=float).sum())

    @property
    def can_form(self) -> bool:
        return self._products <= _MOST_PRODUCTS and min(self._products, len(self.totals) ** 2) <= _MOST_ENTRIES

    @cached_property
    def _formed_at_once(self) -> bool:
        """Whether forming the system costs no more than a few iterations without it."""
        if len(self.totals) <= _SMALL_SYSTEM:
            return bool(self._products <= 32 * self._cross.nnz + 1e7)
        return self._products <= 4 * len(self.factors[0].codes)

    @cached_property
    def reduced(self) -> Any:
        eliminated = self._cross.T.tocsr() @ (sparse.diags_array(self._inverse) @ self._cross)
        system = (self._rest - eliminated).tocsr()
        # The diagonal is a difference in which most digits may cancel. But the largest factor explains a constant, so
        # among one factor's constants each row sums to zero, and the other entries give the diagonal accurately.
        diagonal, start = system.diagonal(), 0
        system = system - sparse.diags_array(diagonal)
        for basis in (self.factors[i].basis for i in self._others):
            constants = slice(start, start + basis.levels)
            diagonal[constants] = -system[constants, constants].sum(axis=1)
            start += basis.totals.size
        return (system + sparse.diags_array(diagonal)).tocsr()

    @cached_property
    def _scale(self) -> Floats:
        """Gives the system a diagonal of at most 1. It is 0 for an unknown that the largest factor explains."""
        if not self._formed_at_once:
            return np.sqrt(reciprocal(self.totals))
        diagonal = self.reduced.diagonal()
        needed = (diagonal > 0) & (self.totals > 0)
        return np.sqrt(reciprocal(np.maximum(diagonal, _LEAST_DIAGONAL * self.totals) * needed))

    @cached_property
    def _scaled(self) -> Any:
        scale = sparse.diags_array(self._scale)
        return (scale @ self.reduced @ scale).tocsr()

    @cached_property
    def _direct(self) -> DirectSolver:
        return DirectSolver.of(self._scaled)

    @cached_property
    def _pieces(self) -> list[tuple[Any, Floats]]:
        edges = np.linspace(0, len(self._inverse), _PIECES + 1).astype(int)
        return [(_rows(self._cross, start, stop), self._inverse[start:stop, None]) for start, stop in pairwise(edges)]

    def _scaled_times(self, vectors: Floats) -> Floats:
        if self._formed_at_once:
            return np.asarray(self._scaled @ vectors)
        effects = vectors * self._scale[:, None]
        eliminated = sum(self._map(lambda piece: piece[0].T @ (piece[1] * (piece[0] @ effects)), self._pieces))
        return np.asarray((self._rest @ effects - eliminated) * self._scale[:, None])

    def _solve_scaled(self, target: Floats) -> Floats:
        if self._formed_at_once and len(target) <= _SMALL_SYSTEM:
            return self._direct.solve(target)
        solutions = conjugate_residuals(self._scaled_times, target)
        solution = next(solutions)
        if _finishes(solutions, _FIRST_ITERATIONS):
            return solution
        if self.can_form and self._direct.entries <= _MOST_ENTRIES:
            # Go on until iterating has cost what factorising would, so that the total is at most twice the better one.
            entries = self._scaled.nnz if self._formed_at_once else 2 * self._cross.nnz
            allowed = int(self._direct.operations / ((entries + 10 * len(target)) * target.shape[1]))
            if not _finishes(solutions, min(allowed, _MOST_ITERATIONS)):
                return self._direct.solve(target)
        _finishes(solutions, _MOST_ITERATIONS)
        return solution

    def solve(self, sums: Sequence[Floats], lengths: Floats) -> Solution:
        """`sums` are each factor's D'Wx, shaped as its effects are. `lengths` are those of the weighted columns."""
        effects, residual = [np.empty_like(found) for found in sums], np.zeros(len(lengths))
        for start in range(0, len(lengths), _COLUMNS_AT_ONCE):
            columns = slice(start, start + _COLUMNS_AT_ONCE)
            scale = np.where(lengths[columns] > 0, lengths[columns], 1.0)
            own, *rest = (sums[i][columns].reshape(len(scale), -1).T for i in (self._largest, *self._others))
            solved = [np.multiply(own, self._inverse[:, None], order="C")]
            if rest:
                other_sums = np.concatenate(rest)
                target = (other_sums - self._cross.T @ solved[0]) / scale * self._scale[:, None]
                others = self._solve_scaled(np.ascontiguousarray(target)) * self._scale[:, None] * scale
                solved[0] -= self._cross @ others * self._inverse[:, None]
                left = (other_sums - self._cross.T @ solved[0] - self._rest @ others) / scale
                residual[columns] = np.sqrt(reciprocal(self.totals) @ np.square(left))
                solved += np.split(others, np.cumsum([len(found) for found in rest[:-1]], dtype=int))
            for place, found in zip((self._largest, *self._others), solved, strict=True):
                effects[place][columns] = found.T.reshape(len(scale), *effects[place].shape[1:])
        return Solution(effects, residual)


def _finishes(solutions: Iterator[Floats], iterations: int) -> bool:
    """Run so many more iterations, and say whether they were enough."""
    return next(islice(solutions, iterations, None), None) is None


def _joined(blocks: list[list[Any]]) -> Any:
    return blocks[0][0] if len(blocks) == len(blocks[0]) == 1 else sparse.block_array(blocks, format="csr")


def _rows(table: Any, start: int, stop: int) -> Any:
    """A slice that shares the table's memory."""
    first, last = table.indptr[[start, stop]]
    piece = sparse.csr_array((stop - start, table.shape[1]))
    piece.data, piece.indices = table.data[first:last], table.indices[first:last]
    piece.indptr = table.indptr[start : stop + 1] - first
    return piece


def _cross_table(rows: Integers, columns: Integers, values: Floats | None, shape: tuple[int, int]) -> Any:
    """The total of the values, or the count, in each cell of two factors."""
    # Ones are moved into place as single bytes, which saves time and memory.
    entries = sparse.coo_array((np.ones(len(rows), np.int8) if values is None else values, (rows, columns)), shape)
    # Products are right with a cell entered twice, so sorting out repeats pays only if there are many.
    entries.has_canonical_format = True
    table = entries.tocsr()
    table.data = table.data.astype(float, copy=False)
    sample = table[:: max(1, table.shape[0] // 1000)]
    entered = sample.nnz
    sample.sum_duplicates()
    if 2 * sample.nnz < entered:
        table.has_canonical_format = table.has_sorted_indices = False
        table.sum_duplicates()
    return table
