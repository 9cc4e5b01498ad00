"""The exact minimisers of |y - X b|² / 2 + λ Σ|b|, for falling λ.

While the set of nonzero coefficients and their signs stay the same, the solution is linear in λ. So the path is
followed from one change of that set to the next (Osborne, Presnell and Turlach, 2000). Each stretch is a sum over
an orthonormal basis of the active columns, so errors do not build up and no Gram matrix is formed.
"""

import numpy as np
lazy from scipy import linalg

from lmcli.arrays import Floats
from lmcli.errors import LmfitError

# Changes at values of λ this close are simultaneous. The first column goes first, which prevents cycles.
_TIE = 1e-10
# With y and the columns of about unit length, an inner product below this is rounding.
_ROUNDING = 1e-14
_MOST_CHANGES_PER_COLUMN = 100


class _ActiveSet:
    """While the set stays the same, b = least_squares - λ shrinkage, and X'(y - X b) = products + λ slopes."""

    def __init__(self, x: Floats, y: Floats, noise: Floats) -> None:
        self._x, self._y, self._noise, self._size = np.asfortranarray(x), y, noise, 0
        # A row for each vector of an orthonormal basis: itself, as a combination of the columns, and times each column.
        self._basis = np.zeros((min(x.shape), x.shape[0]))
        self._inverse, self._loads = np.zeros((2, min(x.shape), x.shape[1]))
        self.signs, self._with_y = np.zeros(x.shape[1]), y @ x
        self._solve()

    def _solve(self) -> None:
        self.least_squares, self.shrinkage, self.slopes = np.zeros((3, len(self.signs)))
        self.products = self._with_y.copy()
        self._include(slice(self._size))

    def _include(self, vectors: slice) -> None:
        inverse, loads = self._inverse[vectors], self._loads[vectors]
        effects, direction = self._basis[vectors] @ self._y, inverse @ self.signs
        self.least_squares += effects @ inverse
        self.shrinkage += direction @ inverse
        self.products -= effects @ loads
        self.slopes += direction @ loads

    def add(self, column: int, sign: float) -> bool:
        """False if the active columns already span it."""
        size, basis, loads = self._size, self._basis[: self._size], self._loads[: self._size, column].copy()
        rest = self._x[:, column] - loads @ basis
        # A second round of Gram-Schmidt restores the orthogonality that cancellation took.
        if loads @ loads > rest @ rest:
            missed = basis @ rest
            loads, rest = loads + missed, rest - missed @ basis
        combination = -loads @ self._inverse[:size]
        combination[column] = 1.0
        length = np.sqrt(rest @ rest)
        if size == len(self._basis) or length <= np.abs(combination) @ self._noise:
            return False
        self._basis[size], self._inverse[size] = rest / length, combination / length
        self._loads[size] = self._basis[size] @ self._x
        self._size, self.signs[column] = size + 1, sign
        self._include(slice(size, size + 1))
        return True

    def remove(self, column: int) -> None:
        """Reflect the basis so that only its last vector involves the column, and drop that vector."""
        normal = self._inverse[: self._size, column].copy()
        normal[-1] += np.copysign(np.linalg.norm(normal), normal[-1])
        for matrix in (whole[: self._size] for whole in (self._basis, self._inverse, self._loads)):
            linalg.blas.dger(-2 / (normal @ normal), normal @ matrix, normal, a=matrix.T, overwrite_a=True)
        self._size -= 1
        self._inverse[:, column] = self.signs[column] = 0.0
        # Subtracting the vector's shares would leave their rounding behind.
        self._solve()


def lasso_solutions(x: Floats, y: Floats, noise: Floats, penalties: Floats) -> Floats:
    """A row of coefficients for each penalty, largest first. `noise` is the length of each column's rounding."""
    width = x.shape[1]
    active, spanned = _ActiveSet(x, y, noise), np.zeros(width, dtype=bool)
    waits_for = np.zeros(width, dtype=np.intp)
    solutions, done, current = np.zeros((len(penalties), width)), 0, np.inf
    for _ in range(_MOST_CHANGES_PER_COLUMN * (width + 1)):
        least_squares, shrinkage, signs = active.least_squares, active.shrinkage, active.signs
        products, slopes = active.products, active.slopes
        # A column enters when its product reaches ±λ, and leaves when its coefficient reaches zero.
        entering = (signs == 0) & ~spanned & (waits_for <= done) & (np.abs(products) > _ROUNDING)
        leaving = signs * least_squares < -_ROUNDING
        distance = np.where(leaving, np.abs(least_squares), np.abs(products) * entering)
        speed = np.where(leaving, -signs * shrinkage, 1 - np.sign(products) * slopes)
        changes = np.minimum(distance / np.maximum(speed, _ROUNDING), current)
        current = changes.max(initial=0.0)

        reached = done + int(np.count_nonzero(penalties[done:] >= current * (1 - _TIE)))
        # A column that waits may enter before the next change, so the path stops at the penalty that it waits for.
        if pausing := reached > done and (waits_for > done).any():
            current, reached = penalties[done], done + 1
        stretch = least_squares - penalties[done:reached, None] * shrinkage
        solutions[done:reached] = np.where(stretch * signs > _ROUNDING, stretch, 0.0)
        # Of columns that nearly repeat each other, rounding can let one in too soon. It waits for a lower penalty.
        if len(wrong := np.argwhere(stretch * signs < -_ROUNDING)):
            done, column = done + int(wrong[0, 0]), int(wrong[0, 1])
            active.remove(column)
            current, spanned[:], waits_for[column] = penalties[done], False, done + 1
            continue
        if (done := reached) == len(penalties):
            return solutions
        if pausing:
            continue
        column = int((changes >= current * (1 - _TIE)).argmax())
        if leaving[column]:
            active.remove(column)
            spanned[:] = False
        else:
            spanned[column] = not active.add(column, np.sign(products[column]))
    raise LmfitError("The lasso did not converge. Take out columns that nearly repeat others.", "limit")
