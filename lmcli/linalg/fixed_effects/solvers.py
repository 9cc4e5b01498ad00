"""Solvers for S x = b, where S is sparse, positive semidefinite, singular, and has a diagonal of at most 1.

Rounding puts a little of b in the null space of S, where no x can reach it. Conjugate gradients diverge on that
part once the rest has converged. The methods here leave it in the residual. The columns of b have lengths of at
most about 1.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np
lazy from scipy import sparse
lazy from scipy.sparse import csgraph, linalg

from lmcli.arrays import Floats

MOST_ITERATIONS = 50_000
_TOLERANCE = 1e-13
# An eigenvalue below this counts as zero.
_NULL = 1e-13
_SMALL_SYSTEM = 300
_FIRST_ITERATIONS = 100
_MOST_REFINEMENTS = 30
# For a factorisation: at worst that of 6,700 unknowns that all meet each other.
_MOST_OPERATIONS = 1e11
# An iteration takes as long as this many operations of a factorisation, for each entry and column.
_ITERATION_COST = 20


def _dots(left: Floats, right: Floats) -> Floats:
    dots: Floats = np.einsum("ij,ij->j", left, right)
    return dots


def conjugate_residuals(times: Callable[[Floats], Floats], target: Floats) -> Iterator[Floats]:
    """Successive solutions, each with a shorter residual, until what is left is negligible or in the null space.

    They are one array, updated in place. All columns are solved at once, so that a product reads the matrix once.
    """
    solution, residual = np.zeros_like(target), target.copy()
    direction, image = np.zeros_like(target), np.zeros_like(target)
    unsolved = np.ones(target.shape[1], dtype=bool)
    curvature: Floats = np.ones(target.shape[1])
    yield solution
    while (unsolved := unsolved & ((squares := _dots(residual, residual)) > _TOLERANCE**2)).any():
        product = times(residual)
        previous, curvature = curvature, _dots(residual, product)
        unsolved &= curvature > _NULL * squares
        carried = np.divide(curvature, previous, out=np.zeros_like(curvature), where=unsolved)
        direction = residual + carried * direction
        image = product + carried * image
        step = np.divide(curvature, _dots(image, image), out=np.zeros_like(curvature), where=unsolved)
        solution += step * direction
        residual -= step * image
        yield solution


def finishes(solutions: Iterator[Floats], iterations: float) -> bool:
    """Run so many more iterations, and say whether they were enough."""
    return next(islice(solutions, int(min(iterations, MOST_ITERATIONS)), None), None) is None


@dataclass(frozen=True, eq=False)
class SparseSystem:
    """A matrix that has been formed, and so can be factorised."""

    matrix: Any

    def solve(self, target: Floats) -> Floats:
        if len(target) <= _SMALL_SYSTEM:
            return self._solve_directly(target)
        solutions = conjugate_residuals(self.matrix.dot, target)
        solution = next(solutions)
        if finishes(solutions, _FIRST_ITERATIONS):
            return solution
        if (operations := self._operations) > _MOST_OPERATIONS:
            finishes(solutions, MOST_ITERATIONS)
            return solution
        # Go on until iterating has cost what factorising would, so that the total is at most twice the better one.
        allowed = operations / (_ITERATION_COST * (self.matrix.nnz + 10 * len(target)) * target.shape[1])
        return solution if finishes(solutions, allowed) else self._solve_directly(target)

    @cached_property
    def _ridged(self) -> Any:
        return (self.matrix + _NULL * sparse.eye_array(self.matrix.shape[0])).tocsc()

    @cached_property
    def _operations(self) -> float:
        """What factorising would take within a band about the diagonal. The order that it does use is better."""
        order = csgraph.reverse_cuthill_mckee(self._ridged, symmetric_mode=True)
        places = np.argsort(order)
        widths = places - np.minimum.reduceat(places[self._ridged.indices], self._ridged.indptr[:-1])
        return float(np.square(widths, dtype=float).sum())

    @cached_property
    def _solver(self) -> Any:
        if self.matrix.shape[0] <= _SMALL_SYSTEM:
            return partial(np.linalg.solve, self._ridged.toarray())
        return linalg.splu(self._ridged, "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options={"SymmetricMode": True}).solve

    def _solve_directly(self, target: Floats) -> Floats:
        """A tiny ridge makes the matrix invertible, and refinement takes its effect out again."""
        solution, residual = np.zeros_like(target), target
        for _ in range(_MOST_REFINEMENTS):
            better = solution + self._solver(residual)
            left = target - self.matrix @ better
            if not (improved := _dots(left, left) < 0.8 * _dots(residual, residual)).any():
                break
            solution, residual = np.where(improved, better, solution), np.where(improved, left, residual)
        return solution
