"""The exact minimisers of |y - X b|² / 2 + λ Σ|b|, for falling λ.

While the set of nonzero coefficients and their signs stay the same, the solution is linear in λ. So the path is
followed from one change of that set to the next (Osborne, Presnell and Turlach, 2000). Each stretch is solved afresh
from an orthonormal basis of the active columns, so errors do not build up and no Gram matrix is formed.
"""

import numpy as np

from lmcli.arrays import Floats
from lmcli.errors import LmfitError

# Changes at values of λ this close are simultaneous. The first column goes first, which prevents cycles.
_TIE = 1e-10
# With y and the columns of about unit length, an inner product below this is rounding.
_ROUNDING = 1e-14
_MOST_CHANGES_PER_COLUMN = 100


class _ActiveSet:
    """The active columns' orthonormal basis, as rows, and each basis vector as a combination of the columns."""

    def __init__(self, x: Floats, noise: Floats) -> None:
        self._x, self._noise, self._size = x, noise, 0
        self._basis = np.zeros((min(x.shape), x.shape[0]))
        self._inverse = np.zeros((min(x.shape), x.shape[1]))
        self.signs = np.zeros(x.shape[1])

    @property
    def basis(self) -> Floats:
        return self._basis[: self._size]

    @property
    def inverse(self) -> Floats:
        return self._inverse[: self._size]

    def add(self, column: int, sign: float) -> bool:
        """False if the active columns already span it."""
        basis, rest = self.basis, self._x[:, column]
        loads = basis @ rest
        rest = rest - loads @ basis
        # A second round of Gram-Schmidt restores the orthogonality that cancellation took.
        missed = basis @ rest
        rest -= missed @ basis
        combination = -(loads + missed) @ self.inverse
        combination[column] = 1.0
        length = np.sqrt(rest @ rest)
        if self._size == len(self._basis) or length <= np.abs(combination) @ self._noise:
            return False
        self._basis[self._size], self._inverse[self._size] = rest / length, combination / length
        self._size += 1
        self.signs[column] = sign
        return True

    def remove(self, column: int) -> None:
        """Reflect the basis so that only its last vector involves the column, and drop that vector."""
        normal = self.inverse[:, column].copy()
        normal[-1] += np.copysign(np.linalg.norm(normal), normal[-1])
        for matrix in self.basis, self.inverse:
            matrix -= np.outer(normal, normal @ matrix * (2 / (normal @ normal)))
        self._size -= 1
        self._inverse[:, column] = self.signs[column] = 0.0


def lasso_solutions(x: Floats, y: Floats, noise: Floats, penalties: Floats) -> Floats:
    """A row of coefficients for each penalty, largest first. `noise` is the length of each column's rounding."""
    width = x.shape[1]
    active, spanned = _ActiveSet(x, noise), np.zeros(width, dtype=bool)
    solutions, done, current = np.zeros((len(penalties), width)), 0, np.inf
    for _ in range(_MOST_CHANGES_PER_COLUMN * (width + 1)):
        # On this stretch b = least_squares - λ shrinkage, and X'(y - X b) = products + λ slopes.
        basis, inverse, signs = active.basis, active.inverse, active.signs
        effects, direction = basis @ y, inverse @ signs
        least_squares, shrinkage = effects @ inverse, direction @ inverse
        products, slopes = (y - effects @ basis) @ x, (direction @ basis) @ x

        # A column enters when its product reaches ±λ, and leaves when its coefficient reaches zero.
        entering = (signs == 0) & ~spanned & (np.abs(products) > _ROUNDING)
        leaving = signs * least_squares < -_ROUNDING
        distance = np.where(leaving, np.abs(least_squares), np.abs(products) * entering)
        speed = np.where(leaving, -signs * shrinkage, 1 - np.sign(products) * slopes)
        changes = np.minimum(distance / np.maximum(speed, _ROUNDING), current)
        current = changes.max(initial=0.0)

        reached = done + int(np.count_nonzero(penalties[done:] >= current * (1 - _TIE)))
        stretch = least_squares - penalties[done:reached, None] * shrinkage
        solutions[done:reached] = np.where(stretch * signs > _ROUNDING, stretch, 0.0)
        if (done := reached) == len(penalties):
            return solutions
        column = int((changes >= current * (1 - _TIE)).argmax())
        if leaving[column]:
            active.remove(column)
            spanned[:] = False
        else:
            spanned[column] = not active.add(column, np.sign(products[column]))
    raise LmfitError("The lasso did not converge. Take out columns that nearly repeat others.", "limit")
