"""The normal equations D'WD a = D'Wx of the absorbed factors' columns D, for the effects a of any column x.

The largest factor's block of D'WD is diagonal, so it is eliminated exactly. That leaves a reduced system for the
other factors: 1,000 unknowns for 100,000 firms and 1,000 days. Forming that system can cost more than solving it,
so it is formed only if that is cheap, or once iterating without it has cost as much.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
lazy from scipy import sparse

from lmcli.arrays import Floats, Integers, ParallelMap
from lmcli.linalg.fixed_effects.factor import AbsorbedFactor, product, reciprocal
from lmcli.linalg.fixed_effects.solvers import MOST_ITERATIONS, SparseSystem, conjugate_residuals, finishes

# A residual below this share of its column needs no further round.
SOLVED = 1e-11
_FEWEST_ITERATIONS = 10
_FEW_PRODUCTS = 1e7
# A multiplication in forming the system takes this share of an iteration's time for one entry of the cross table.
_PRODUCT_COST = 0.4
# Up to this many columns, an iteration's time is mostly that of reading the table.
_FEW_COLUMNS = 12
# Limits on forming the reduced system: about 400 MB, and a few seconds.
_MOST_ENTRIES = 2.5e7
_MOST_PRODUCTS = 1e9
# A fixed number, so that the last bits do not depend on the threads.
_PIECES = 4
# Columns are solved together, as long as their effects stay within this many numbers.
_COLUMNS_AT_ONCE, _EFFECTS_AT_ONCE = 32, 1 << 20
# A diagonal entry that has cancelled to less than this share of its total may be mostly rounding.
_LEAST_DIAGONAL = 1e-8


class Solution(NamedTuple):
    # For each factor, an array by column of x, then constant or slope, then level.
    effects: list[Floats]
    # What the effects leave of the equations, recomputed from them, relative to each column's length.
    residual: Floats


class NetColumns(NamedTuple):
    """For sparse columns S: what the effects explain of S'WS, and sparse matrices that take them out.

    Applied in turn to a combination of S, the `steps` give the combination of [S D] that is left of it.
    """

    explained: Floats
    steps: tuple[Any, ...]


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
    def reduced(self) -> Any:
        eliminated = sum(rows.T.tocsr() @ (sparse.diags_array(inverse[:, 0]) @ rows) for rows, inverse in self._pieces)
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
    def _formed(self) -> tuple[Floats, SparseSystem]:
        """A scale that gives the reduced system a unit diagonal, or 0 where the largest factor explains all."""
        diagonal = self.reduced.diagonal()
        needed = (diagonal > 0) & (self.totals > 0)
        scale = np.sqrt(reciprocal(np.maximum(diagonal, _LEAST_DIAGONAL * self.totals) * needed))
        return scale[:, None], SparseSystem(sparse.diags_array(scale) @ self.reduced @ sparse.diags_array(scale))

    @cached_property
    def _pieces(self) -> list[tuple[Any, Floats]]:
        edges = np.linspace(0, len(self._inverse), _PIECES + 1).astype(int)
        return [(_rows(self._cross, start, stop), self._inverse[start:stop, None]) for start, stop in pairwise(edges)]

    def _means(self, effects: Floats) -> Floats:
        """Of the other factors' effects, in each level of the largest."""
        return np.concatenate(list(self._map(lambda piece: piece[1] * (piece[0] @ effects), self._pieces)))

    def _crossed(self, effects: Floats) -> Floats:
        """The sums of the largest factor's effects, in each level of the others."""
        own = np.split(effects, np.cumsum([len(inverse) for _, inverse in self._pieces[:-1]]))
        pairs = zip((rows for rows, _ in self._pieces), own, strict=True)
        return np.asarray(sum(self._map(lambda pair: pair[0].T @ pair[1], pairs)), dtype=float)

    def _reduced_times(self, effects: Floats) -> Floats:
        """The product with the reduced system, without forming it."""
        eliminated = sum(self._map(lambda piece: piece[0].T @ (piece[1] * (piece[0] @ effects)), self._pieces))
        return np.asarray(self._rest @ effects - eliminated)

    def _solve_reduced(self, target: Floats, columns: int) -> Floats:
        """The target has some of so many columns, all of which would share the cost of forming the system."""
        # Factors that are well connected need a few iterations, which cost less than forming the system would.
        iteration = self._cross.nnz * max(1, columns / _FEW_COLUMNS)
        allowed = _PRODUCT_COST * self._products / iteration if self.can_form else MOST_ITERATIONS
        if not self.can_form or (allowed > _FEWEST_ITERATIONS and self._products > _FEW_PRODUCTS):
            scale = np.sqrt(reciprocal(self.totals))[:, None]
            solutions = conjugate_residuals(lambda found: scale * self._reduced_times(scale * found), scale * target)
            solution = next(solutions)
            if finishes(solutions, allowed) or not self.can_form:
                return scale * solution
        scale, system = self._formed
        return scale * system.solve(scale * target)

    def solve(self, sums: Sequence[Floats], lengths: Floats) -> Solution:
        """`sums` are each factor's D'Wx, shaped as its effects are. `lengths` are those of the weighted columns."""
        # Each level's effects are stored side by side, so that a row finds them all in one read.
        effects: list[Floats] = [np.moveaxis(np.empty((*found.shape[1:], len(found))), -1, 0) for found in sums]
        residual = np.zeros(len(lengths))
        width = min(_COLUMNS_AT_ONCE, max(4, _EFFECTS_AT_ONCE // len(self._inverse)))
        for start in range(0, len(lengths), width):
            columns = slice(start, start + width)
            scale = np.where(lengths[columns] > 0, lengths[columns], 1.0)
            own, *rest = (sums[i][columns].reshape(len(scale), -1).T for i in (self._largest, *self._others))
            solved = [np.multiply(own, self._inverse[:, None], order="C")]
            if rest:
                other_sums = np.concatenate(rest)
                target = np.ascontiguousarray(other_sums - self._crossed(solved[0]))
                others = self._solve_reduced(target / scale, len(lengths)) * scale
                solved[0] -= self._means(others)
                left = (other_sums - self._crossed(solved[0]) - self._rest @ others) / scale
                residual[columns] = np.sqrt(reciprocal(self.totals) @ np.square(left))
                solved += np.split(others, np.cumsum([len(found) for found in rest[:-1]], dtype=int))
            for place, found in zip((self._largest, *self._others), solved, strict=True):
                effects[place][columns] = found.T.reshape(len(scale), *effects[place].shape[1:])
        return Solution(effects, residual)

    def net_of_effects(self, sums: Any, lengths: Floats) -> NetColumns | None:
        """`sums` is the sparse D'WS, and `lengths` are those of S. None if the equations are too hard to solve."""
        edges = np.cumsum([0, *(factor.basis.totals.size for factor in self.factors)])
        places = [np.arange(*edges[i : i + 2]) for i in (self._largest, *self._others)]
        own, inverse, identity = sums[places[0]], sparse.diags_array(self._inverse), sparse.eye_array(len(lengths))
        means = inverse @ own
        explained = (own.T.tocsr() @ means).toarray()
        if not self._others:
            return NetColumns(explained, (sparse.vstack([identity, -means], format="csr"),))
        scale = np.where(lengths > 0, lengths, 1.0)
        target = (sums[np.concatenate(places[1:])] - self._cross.T.tocsr() @ means).toarray()
        pieces = np.array_split(target / scale, -(-len(scale) // _COLUMNS_AT_ONCE), axis=1)
        others = np.hstack([self._solve_reduced(np.ascontiguousarray(piece), len(scale)) for piece in pieces]) * scale
        # One random combination shows whether every column was solved.
        shares = np.random.default_rng(0).normal(size=(len(scale), 1)) / scale[:, None] / len(scale) ** 0.5
        if reciprocal(self.totals) @ np.square(target @ shares - self._reduced_times(others @ shares)) > SOLVED**2:
            return None
        rows = [[identity, None], [-means, inverse @ self._cross], [None, -sparse.eye_array(len(others))]]
        order = np.append(np.arange(len(scale)), len(scale) + np.argsort(np.concatenate(places)))
        steps = sparse.vstack([identity, others], format="csr"), sparse.block_array(rows, format="csr")[order]
        return NetColumns(explained + target.T @ others, steps)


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
