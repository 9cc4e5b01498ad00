"""Least squares in thousands of small groups at once.

One fit has a fixed cost of a millisecond, nearly all of it Python's. Here each step is one call on a stack of
triangles. That suits only columns that are well conditioned; `solve` takes the other groups, one by one.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lmcli.arrays import Floats, Integers, Mask
from lmcli.linalg.block import Block
from lmcli.linalg.fit import EPSILON, TOLERABLE_CANCELLATION, Fit, expected_error, solve
from lmcli.linalg.rank import rounding_noise
from lmcli.linalg.refine import ACCEPTABLE_ERROR
from lmcli.linalg.stacked import Slabs
from lmcli.linalg.triangle import Triangle

# Well short of where a fit gets a note, for a near dependence, for few digits or for being exact.
_MOST_INFLATION = 1e6
_LEAST_SHARE = 1e-7
# Outside this range, squares of the columns' lengths could overflow or vanish.
_SMALLEST, _LARGEST = 1e-60, 1e60


def _lengths(stack: Floats, axis: int) -> Floats:
    lengths: Floats = np.sqrt(np.vecdot(stack, stack, axis=axis))
    return lengths


@dataclass(frozen=True, eq=False)
class StackedFit:
    """The fields of a `Fit`, with a first axis for the groups. They hold only where a group is `ordinary`."""

    # The weighted rows of [X y] - shift, and their R factors.
    slabs: Slabs
    triangles: Floats
    shift: Floats
    rows: Integers
    log_weights: Floats
    intercept: bool
    absorbed_df: int = 0

    @classmethod
    def of(cls, block: Block, codes: Integers) -> StackedFit:
        """The rows are in the order of their codes, all of which occur. Overwrites the block's values."""
        rows, values = np.bincount(codes), block.values
        shift = np.zeros((len(rows), block.width))
        if block.intercept:
            shift[:, 1:] = np.add.reduceat(values[:, 1:], rows.cumsum() - rows) / rows[:, None]
            values -= np.repeat(shift.T, rows, axis=1).T
        slabs = Slabs.of(block.weighted(values), codes, 2 * block.width)
        logs = np.zeros(len(rows)) if block.weights is None else np.bincount(codes, np.log(block.weights))
        return cls(slabs, slabs.triangles(), shift, rows, logs, block.intercept)._without_rounding()

    def _without_rounding(self) -> StackedFit:
        """As in `solve`, a constant response and one with no rows to spare leave exactly nothing."""
        triangles, skip = self.triangles.copy(), int(self.intercept)
        triangles[_lengths(triangles[:, skip:, -1], axis=1) <= self.noise[:, -1], skip:, -1] = 0.0
        triangles[self.df_residual <= 0, -1, -1] = 0.0
        return replace(self, triangles=triangles)

    def one(self, group: int) -> Fit:
        triangle = Triangle(
            self.triangles[group], (), self.shift[group], int(self.rows[group]), float(self.log_weights[group])
        )
        return solve(triangle, self.intercept)

    @property
    def rank(self) -> int:
        return int(self.shift.shape[1]) - 1

    @property
    def df_residual(self) -> Integers:
        return self.rows - self.rank

    @property
    def residual_norm(self) -> Floats:
        return np.abs(self.triangles[:, -1, -1])

    @property
    def sigma(self) -> Floats:
        sigma: Floats = self.residual_norm / np.sqrt(self.df_residual)
        return sigma

    @property
    def effects(self) -> Floats:
        """Those of the slopes."""
        return self.triangles[:, int(self.intercept) : -1, -1]

    @property
    def explained_norm(self) -> Floats:
        return _lengths(self.effects, axis=1)

    @cached_property
    def r(self) -> Floats:
        """Of [X y] as it was before the shift."""
        r = self.triangles.copy()
        r[:, 0] += r[:, :1, 0] * self.shift
        return r

    @cached_property
    def lengths(self) -> Floats:
        return _lengths(self.r, axis=1)

    @cached_property
    def centred_lengths(self) -> Floats:
        """Of [X y]. NaN for the intercept."""
        lengths = _lengths(self.triangles[:, int(self.intercept) :], axis=1)
        lengths[:, : int(self.intercept)] = np.nan
        return lengths

    @cached_property
    def noise(self) -> Floats:
        noise = rounding_noise(self.lengths, _lengths(self.triangles, axis=1), int(self.rows.max()))
        noise[:, : int(self.intercept)] = 0.0
        return noise

    @cached_property
    def weak(self) -> Mask:
        """The columns of [X y] of which the earlier ones leave next to nothing."""
        weak: Mask = np.abs(self.triangles.diagonal(axis1=1, axis2=2)) <= _LEAST_SHARE * self.lengths
        return weak

    @property
    def constant(self) -> Mask:
        """The groups whose response does not vary."""
        constant: Mask = ~self.triangles[:, int(self.intercept) :, -1].any(axis=1)
        return constant

    @property
    def exact(self) -> Mask:
        """The groups that must be fitted exactly, whatever their numbers."""
        return self.constant | (self.df_residual == 0)

    @cached_property
    def _in_range(self) -> Mask:
        in_range = (self.lengths > _SMALLEST) & (self.lengths < _LARGEST)
        in_range[:, -1] |= self.constant
        sound: Mask = in_range.all(axis=1) & ~self.weak[:, :-1].any(axis=1) & (self.exact | ~self.weak[:, -1])
        return sound

    @cached_property
    def shifted_transform(self) -> Floats:
        """[[R⁻¹, -b], [0, 1]], which takes a slab to the orthonormal basis and the residuals."""
        # One singular triangle would fail the whole call.
        triangles = np.where(self._in_range[:, None, None], self.triangles, np.eye(self.rank + 1))
        triangles[:, -1, -1] = 1.0
        return np.linalg.inv(triangles)

    @cached_property
    def _transform(self) -> Floats:
        transform = self.shifted_transform.copy()
        transform[:, 0] -= np.vecmat(self.shift, transform)
        return transform

    @property
    def coefficients(self) -> Floats:
        return 0.0 - self._transform[:, :-1, -1]

    @property
    def inverse(self) -> Floats:
        return self._transform[:, :-1, :-1]

    @cached_property
    def unit_errors(self) -> Floats:
        return _lengths(self.inverse, axis=2)

    @cached_property
    def cancels(self) -> Mask:
        terms = np.vecmat(self.lengths, np.abs(self._transform))
        terms[:, -1] /= self.residual_norm
        cancels: Mask = (terms > TOLERABLE_CANCELLATION).any(axis=1)
        return cancels

    @property
    def ordinary(self) -> Mask:
        """The groups that need no refinement, and no note on their conditioning."""
        scale = _lengths(self.triangles, axis=1)
        unit = self.shifted_transform * scale[:, :, None]
        unit_errors = _lengths(unit[:, :-1, :-1], axis=2)
        residual, norm = unit[:, :, -1] / scale[:, -1:], self.residual_norm / scale[:, -1]
        error = expected_error(unit_errors, unit_errors, residual, residual[:, :-1], norm, self.rows)
        terms = np.vecdot(self.lengths, np.abs(self._transform[:, :, -1]))
        with_residuals = (error <= ACCEPTABLE_ERROR) & (self.residual_norm > _LEAST_SHARE * terms)
        # With no residuals, there is no standard error beside which a small estimate could count as 0.
        exact_error = EPSILON * terms * (self.unit_errors / np.abs(self.coefficients)).max(axis=1)
        ordinary: Mask = (
            self._in_range
            & (self.constant | np.where(self.df_residual > 0, with_residuals, exact_error <= ACCEPTABLE_ERROR))
            & (np.square(unit_errors).max(axis=1) < _MOST_INFLATION)
            & ((self.lengths[:, :-1] * self.unit_errors).max(axis=1) < 1 / _LEAST_SHARE)
        )
        return ordinary
