"""Two solvers for S x = b, where S is sparse, positive semidefinite, singular, and has a diagonal of at most 1.

Rounding puts a little of b in the null space of S, where no x can reach it. Conjugate gradients diverge on that
part once the rest has converged. Both methods here leave it in the residual. The columns of b have lengths of at
most about 1.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
lazy from scipy import sparse
lazy from scipy.sparse import csgraph, linalg

from lmcli.arrays import Floats, Integers

_TOLERANCE = 1e-13
# An eigenvalue below this counts as zero.
_NULL = 1e-13
_MOST_REFINEMENTS = 30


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


@dataclass(frozen=True, eq=False)
class DirectSolver:
    """Factorises S plus a tiny ridge, and refines the ridge away. The order of the unknowns bounds the cost."""

    matrix: Any
    order: Integers

    @classmethod
    def of(cls, matrix: Any) -> Self:
        order = csgraph.reverse_cuthill_mckee(matrix, symmetric_mode=True)
        return cls(matrix[order][:, order], order)

    @cached_property
    def _ridged(self) -> Any:
        return (self.matrix + _NULL * sparse.eye_array(len(self.order))).tocsc()

    @cached_property
    def _widths(self) -> Floats:
        """Each column of the factor lies between the matrix's first entry in that column and the diagonal."""
        first = np.minimum.reduceat(self._ridged.indices, self._ridged.indptr[:-1])
        return np.asarray(np.arange(len(first)) - first, dtype=float)

    @property
    def entries(self) -> float:
        return float(self._widths.sum())

    @property
    def operations(self) -> float:
        return float(self._widths @ self._widths)

    @cached_property
    def _factor(self) -> Any:
        return linalg.splu(self._ridged, permc_spec="NATURAL", diag_pivot_thresh=0.0, options={"SymmetricMode": True})

    def solve(self, target: Floats) -> Floats:
        target = target[self.order]
        solution, residual = np.zeros_like(target), target
        for _ in range(_MOST_REFINEMENTS):
            better = solution + self._factor.solve(residual)
            left = target - self.matrix @ better
            if not (improved := _dots(left, left) < 0.8 * _dots(residual, residual)).any():
                break
            solution, residual = np.where(improved, better, solution), np.where(improved, left, residual)
        return solution[np.argsort(self.order)]
