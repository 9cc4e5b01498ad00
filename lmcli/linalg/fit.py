"""From a triangle to coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lmcli.arrays import Floats, Integers, Mask
from lmcli.errors import LmfitError
from lmcli.linalg import compensated
from lmcli.linalg.compensated import Pair
from lmcli.linalg.null_space import null_space
from lmcli.linalg.rank import echelon, rounding_noise
from lmcli.linalg.triangle import Triangle, norms

EPSILON = float(np.finfo(float).eps)
# Row-wise products that cancel more than this are formed in extra precision.
TOLERABLE_CANCELLATION = 1e5
_LONGEST_PLAIN_TERM = 16.0
# A column is far from zero if it is this many times as long as it is when shifted.
_FAR = 64
_COLUMNS_AT_ONCE, _ROWS_AT_ONCE = 64, 256
_OUT_OF_RANGE = "The fit needs numbers beyond 1e308. Rescale the largest or smallest columns, as in I(x / 1e100)."


@dataclass(frozen=True, eq=False)
class Fit:
    """A solved model. With X the kept columns, the weighted X R⁻¹ is orthonormal and `effects` is y in it."""

    rows: int
    intercept: bool
    kept: Integers
    r: Floats
    # [[R⁻¹, -b], [0, 1]] with a row for every column of [X y], zero where aliased.
    # [X y] times it is the orthonormal basis, then the residual.
    transform: Pair
    effects: Floats
    residual_norm: float
    # Columns that span the combinations of X that vanish: one for each aliased column.
    null_space: Floats
    # Lengths of the weighted columns of [X y], and how much of each is rounding.
    lengths: Floats
    noise: Floats
    log_weights: float
    # The relative error to expect in the worst coefficient.
    error: float
    absorbed_df: int = 0

    @property
    def width(self) -> int:
        return len(self.lengths) - 1

    @property
    def rank(self) -> int:
        return len(self.kept)

    @cached_property
    def aliased(self) -> Integers:
        return _others(self.width, self.kept)

    @property
    def df_residual(self) -> int:
        return max(0, self.rows - self.rank - self.absorbed_df)

    @property
    def sigma(self) -> float:
        return self.residual_norm / self.df_residual**0.5 if self.df_residual else np.nan

    @property
    def coefficients(self) -> Floats:
        """Zero where aliased."""
        return 0.0 - self.transform.high[:-1, -1]

    @property
    def inverse(self) -> Floats:
        """R⁻¹, with a row of zeros for each aliased column."""
        return self.transform.high[:-1, :-1]

    @cached_property
    def explained_norm(self) -> float:
        return float(norms(self.effects[int(self.intercept) :]))

    @cached_property
    def centred_lengths(self) -> Floats:
        """Each column's length, about its mean if there is an intercept. NaN for that, and where aliased."""
        centred_lengths, skip = np.full(self.width, np.nan), int(self.intercept)
        centred_lengths[self.kept[skip:]] = norms(self.r[skip:, skip:])
        return centred_lengths

    @cached_property
    def unit_errors(self) -> Floats:
        """The classical standard errors, over sigma."""
        return norms(self.inverse, axis=1)

    @property
    def exact(self) -> bool:
        """Whether the residuals are no more than the rounding of the data."""
        return bool(self.residual_norm <= 2 * EPSILON * (self.lengths @ np.abs(self.transform.high[:, -1])))

    @cached_property
    def cancels(self) -> bool:
        """Whether a row times `transform` loses too many digits in plain doubles."""
        terms = self.lengths @ np.abs(self.transform.high)
        sizes = np.append(np.ones(self.rank), self.residual_norm)
        return bool((terms > TOLERABLE_CANCELLATION * sizes).any())

    def cancelling(self, transform: Pair, together: Sequence[Integers] = ()) -> Mask:
        """The columns of [X y] that need extra precision in a product that gives unit columns and then the residual.

        The others' terms are not much longer than the result, so their rounding is lost in its own.
        """
        sizes = np.append(np.ones(transform.high.shape[1] - 1), self.residual_norm)
        terms = self.lengths * (np.abs(transform.high) / sizes).max(axis=1)
        for columns in together:
            terms[columns] = norms(terms[columns])
        # Rounding errors average out only over many rows.
        plain: Mask = terms <= min(_LONGEST_PLAIN_TERM, self.rows**0.5 / 16)
        return ~plain

    def transform_times(self, matrix: Floats) -> Pair:
        """With extra precision in the rows that need it. Each run of those leaves out the zeros that it starts with."""
        high, low = self.transform.high @ matrix, np.zeros((self.width + 1, matrix.shape[1]))
        precise = np.flatnonzero(self.cancelling(self.transform))
        for rows in (precise[start : start + _ROWS_AT_ONCE] for start in range(0, len(precise), _ROWS_AT_ONCE)):
            inner = slice(int(self.transform.high[rows].any(axis=0).argmax()), None)
            columns = slice(int(matrix[inner].any(axis=0).argmax()), None)
            product = compensated.matmul(self.transform.at((rows, inner)), Pair(matrix[inner, columns]))
            high[rows, columns], low[rows, columns] = product
        return Pair(high, low)

    def functions(self, rows: Floats) -> tuple[Floats, Floats]:
        """Linear functions of the coefficients: their estimates, and their loadings on the effects."""
        padded = np.column_stack([rows, np.zeros(len(rows))])
        product = (
            compensated.matmul(Pair(padded), self.transform).high if self.cancels else padded @ self.transform.high
        )
        return 0.0 - product[:, -1], product[:, :-1]


def _others(count: int, kept: Integers) -> Integers:
    left = np.ones(count, dtype=bool)
    left[kept] = False
    return left.nonzero()[0]


def solve(triangle: Triangle, intercept: bool, absorbed_df: int = 0) -> Fit:
    size = len(triangle.shift)
    r: Floats = np.zeros((size, size))
    r[: len(triangle.r)] = triangle.r
    first_row, centred_lengths = r[0] + r[0, 0] * triangle.shift, norms(r)
    lengths = np.hypot(first_row, norms(r[1:]))
    if not np.isfinite(lengths).all():
        raise LmfitError(_OUT_OF_RANGE, "not_finite")
    noise = rounding_noise(lengths, centred_lengths, triangle.rows) + triangle.noise
    noise[: int(intercept)] = 0.0
    # What absorbed effects leave of a column that they explain is rounding, and must not be tied to other columns.
    r[:, np.flatnonzero(lengths[:-1] <= noise[:-1])] = 0.0
    scale = np.ldexp(1.0, np.frexp(centred_lengths)[1])
    r /= scale
    kept, r, inverse = echelon(r, noise / scale)
    rank = len(kept)
    if norms(r[int(intercept) :, -1]) <= noise[-1] / scale[-1]:
        r[int(intercept) :, -1] = 0.0
    if triangle.rows <= rank + absorbed_df:
        r[rank:, -1] = 0.0
    residual_norm = float(norms(r[rank:, -1]))

    # Columns: R⁻¹, then what each aliased column and y leave over.
    dependent = _others(size, kept)
    combinations = np.zeros((size, size))
    combinations[kept, :rank] = inverse
    combinations[kept, rank:] = -inverse @ r[:rank, dependent]
    combinations[dependent, np.arange(rank, size)] = 1.0
    # Multiplying by an ill-conditioned inverse leaves an aliased column's combination short of vanishing.
    combinations[kept, rank:-1] -= inverse @ (r[:rank] @ combinations[:, rank:-1])
    error = _expected_error(inverse, combinations[:, -1], kept, residual_norm, triangle)
    combinations[:, rank:] *= scale[dependent]
    del inverse
    combinations /= scale[:, None]
    high, low = _unshifted(combinations, triangle.shift, far=bool((lengths > _FAR * centred_lengths).any()))
    if not np.isfinite(high).all():
        raise LmfitError(_OUT_OF_RANGE, "not_finite")
    solved = np.append(np.arange(rank), size - 1) if rank < size - 1 else slice(None)
    r *= scale
    r[: int(intercept)] = first_row
    return Fit(
        rows=triangle.rows,
        intercept=intercept,
        kept=kept,
        r=r[:rank, kept],
        transform=Pair(high[:, solved], low[:, solved]),
        effects=r[:rank, -1].copy(),
        residual_norm=residual_norm * float(scale[-1]),
        null_space=null_space(high[:-1, rank:-1], r[:rank, :-1], high[:-1, :rank], lengths[:-1], noise[:-1]),
        lengths=lengths,
        noise=noise,
        log_weights=triangle.log_weights,
        error=error,
        absorbed_df=absorbed_df,
    )


def _unshifted(combinations: Floats, shift: Floats, far: bool) -> tuple[Floats, Floats]:
    """Restate combinations of shifted columns for the columns as given. Only the intercept's row changes.

    Its rounding matters more than that of the other rows only if some column is `far` from zero.
    """
    low = np.zeros(combinations.shape)
    if not far:
        combinations[0] -= shift @ combinations
        return combinations, low
    weights = Pair(-shift[None])
    weights.high[0, 0] = 1.0
    for start in range(0, len(shift), _COLUMNS_AT_ONCE):
        columns = slice(start, start + _COLUMNS_AT_ONCE)
        combinations[:1, columns], low[:1, columns] = compensated.matmul(weights, Pair(combinations[:, columns]))
    return combinations, low


def _expected_error(inverse: Floats, residual: Floats, kept: Integers, norm: float, triangle: Triangle) -> float:
    if not len(kept) or not residual[:-1].any():
        return 0.0
    unit_errors = norms(inverse, axis=1)
    rounded = unit_errors if triangle.counted is None else unit_errors[~triangle.counted[kept]]
    return (
        float(expected_error(unit_errors, rounded, residual, residual[kept], norm, triangle.rows)) if norm else np.inf
    )


def expected_error(
    unit_errors: Floats, rounded: Floats, residual: Floats, estimates: Floats, norm: Any, rows: Any
) -> Any:
    """First-order effect of one rounding in each unit column, relative to each coefficient and to sigma.

    `residual` is the combination of [X y] that gives the residuals, and `rounded` are the `unit_errors` of the columns
    that met each row's rounding. All may have a first axis for a stack of fits.
    """
    through_fit = np.linalg.norm(residual, axis=-1)
    # The residuals meet each row's own rounding, so that error averages out over many rows.
    through_residuals = norm * rounded.max(axis=-1, initial=1.0) * np.minimum(1.0, 16 / rows**0.5)
    # A coefficient that is small by chance, next to its standard error, has no digits worth refining.
    sizes, errors = (np.abs(estimates) / unit_errors).T, norm / rows**0.5
    relative = through_fit / np.maximum(sizes, errors / 4) + through_residuals / np.maximum(sizes, errors / 1000)
    return EPSILON * np.maximum(relative.max(axis=0), through_fit / norm)
