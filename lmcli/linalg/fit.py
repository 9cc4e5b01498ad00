"""From a triangle to coefficients."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lmcli.arrays import Floats, Integers, Mask
from lmcli.errors import LmfitError
from lmcli.linalg import compensated
from lmcli.linalg.compensated import Pair
from lmcli.linalg.rank import echelon, rounding_noise
from lmcli.linalg.triangle import Triangle, norms

EPSILON = float(np.finfo(float).eps)
# Row-wise products that cancel more than this are formed in extra precision.
TOLERABLE_CANCELLATION = 1e5
NEGLIGIBLE_SHARE = 1e-9
# Below this share of a combination's largest term, another term is only rounding.
ROUNDING_SHARE = 0.1 * NEGLIGIBLE_SHARE
# A column is far from zero if it is this many times as long as it is when shifted.
_FAR = 64
_COLUMNS_AT_ONCE = 64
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
        null_space=without_rounding(high[:-1, rank:-1], lengths[:-1]),
        lengths=lengths,
        noise=noise,
        log_weights=triangle.log_weights,
        error=error,
        absorbed_df=absorbed_df,
    )


def without_rounding(combinations: Floats, lengths: Floats) -> Floats:
    """Combinations of columns, with zeros for the columns whose share in them is only rounding."""
    if not combinations.size:
        return combinations
    shares = np.abs(combinations) * lengths[:, None]
    return np.where(shares < ROUNDING_SHARE * shares.max(axis=0, initial=0.0), 0.0, combinations)


def orthogonal(rows: Floats, combinations: Floats) -> Mask:
    """Whether each row is orthogonal to all the combinations. Against the null space, that is being estimable."""
    loads = np.abs(rows @ combinations)
    result: Mask = (loads <= NEGLIGIBLE_SHARE * (np.abs(rows) @ np.abs(combinations))).all(axis=1)
    return result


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
