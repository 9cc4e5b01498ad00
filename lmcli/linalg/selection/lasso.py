"""The lasso as glmnet states it: RSS / 2n + λ Σ|β|, with each column scaled by its SD over n.

Weights are scaled to add up to n. A model with no intercept is not centred, but its columns are still scaled by
their SD, so every triangle here has the constant as its first column. Constant columns get a coefficient of zero.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from lmcli.arrays import Floats, Mask, ParallelMap
from lmcli.linalg.selection.columns import ScaledColumns
from lmcli.linalg.selection.cross_validation import CrossValidation
from lmcli.linalg.selection.folds import FoldTriangles, HeldOut
from lmcli.linalg.selection.homotopy import lasso_solutions
from lmcli.linalg.triangle import Triangle, norms

# glmnet's sequence of λ, and its rule for ending it early.
_LAMBDAS = 100
_LEAST_RATIO, _LEAST_RATIO_IF_WIDE = 1e-4, 1e-2
_FEWEST_LAMBDAS = 5
_LEAST_GAIN = 1e-5
_MOST_EXPLAINED = 0.999


class LassoPath(NamedTuple):
    lambdas: Floats
    # A row for each λ, on the columns' own scale. The intercept is first, and zero if the model has none.
    coefficients: Floats
    # The root of the weighted residual sum of squares, and the share of the empty model's sum that is explained.
    residual_norms: Floats
    r_squared: Floats


class LassoErrors(NamedTuple):
    """For each λ, its cross-validation, and the RMSE with one standard error added to the mean square."""

    validations: list[CrossValidation]
    rmse_high: Floats

    @property
    def rmse(self) -> Floats:
        return np.array([validation.rmse for validation in self.validations])

    @property
    def best(self) -> int:
        """The position of the least error. Of tied values of λ, the largest."""
        return int((self.rmse <= self.rmse.min() * (1 + 1e-12)).argmax())


@dataclass(frozen=True, eq=False)
class Lasso:
    triangle: Triangle
    intercept: bool

    @cached_property
    def _centred(self) -> ScaledColumns:
        return ScaledColumns.of(self.triangle).centred()

    @property
    def constant(self) -> Mask:
        """Which columns after the first have one value."""
        return np.asarray(~self._centred.r[:, :-1].any(axis=0))

    @cached_property
    def _standardised(self) -> ScaledColumns:
        """X with centred lengths of 1, and y with a length of 1."""
        source = self._centred
        if not self.intercept:
            raw = ScaledColumns.of(self.triangle).unshifted(self.triangle.shift)
            source = ScaledColumns(raw.r[:, 1:], raw.noise[1:], raw.scale[1:])
        lengths = norms(self._centred.r) * (self._centred.scale / source.scale)
        lengths[-1] = norms(source.r[:, -1])
        used = lengths > 0
        lengths[~used] = 1.0
        return ScaledColumns(source.r * used / lengths, source.noise / lengths, source.scale * lengths)

    @property
    def total_norm(self) -> float:
        """The root of the empty model's residual sum of squares."""
        return float(norms(self._standardised.r[:, -1]) * self._standardised.scale[-1])

    @property
    def _lambda_unit(self) -> float:
        """The λ at which the standardised problem has a penalty of 1. R[0, 0]² is the sum of the weights."""
        return float(self._standardised.scale[-1] / abs(self.triangle.r[0, 0]))

    def at(self, lambdas: Floats) -> LassoPath:
        """The solutions at these values of λ, which go from the largest down."""
        columns, r, shift = self._standardised, self.triangle.r, self.triangle.shift
        x, y = columns.r[:, :-1], columns.r[:, -1]
        solutions = lasso_solutions(x, y, columns.noise[:-1], lambdas / self._lambda_unit)
        unexplained = norms(y - solutions @ x.T, axis=1)
        slopes = solutions * (columns.scale[-1] / columns.scale[:-1])
        means = r[0, 1:] / r[0, 0] + shift[1:]
        intercepts = means[-1] - slopes @ means[:-1] if self.intercept else np.zeros(len(lambdas))
        r_squared = np.where(solutions.any(axis=1), 1 - unexplained**2, 0.0)
        return LassoPath(lambdas, np.column_stack([intercepts, slopes]), unexplained * columns.scale[-1], r_squared)

    def path(self) -> LassoPath:
        """From the λ that leaves every column out, down to where the fit stops improving."""
        r = self._standardised.r
        largest = np.abs(r[:, -1] @ r[:, :-1]).max(initial=0.0) * self._lambda_unit
        if not largest:
            return self.at(np.zeros(1))
        ratio = _LEAST_RATIO_IF_WIDE if self.triangle.rows < r.shape[1] - 1 else _LEAST_RATIO
        path = self.at(largest * np.geomspace(1, ratio, _LAMBDAS))
        gains = np.diff(path.r_squared, prepend=0.0)
        last = (gains < _LEAST_GAIN * path.r_squared) | (path.r_squared > _MOST_EXPLAINED)
        last[: _FEWEST_LAMBDAS - 1], last[-1] = False, True
        return LassoPath(*(values[: last.argmax() + 1] for values in path))


def _errors(intercept: bool, lambdas: Floats, split: HeldOut) -> tuple[Floats, Mask]:
    """The length of the fold's errors at each λ, and which columns are constant in its training rows."""
    _, training, held_out = split
    lasso = Lasso(training, intercept)
    slopes = lasso.at(lambdas).coefficients[:, 1:]
    # Centring on the training means, while both are shifted, keeps large offsets out of the errors.
    origin = training.r[0, 1:] / training.r[0, 0] if intercept else -training.shift[1:]
    rows = held_out[:, 1:] - np.outer(held_out[:, 0], origin)
    return norms(rows[:, -1] - slopes @ rows[:, :-1].T, axis=1), lasso.constant


def lasso_errors(
    triangles: FoldTriangles, intercept: bool, lambdas: Floats, forward: bool = False, parallel_map: ParallelMap = map
) -> LassoErrors:
    """As in cv.glmnet, each fit scales the columns by their SD in its own training rows."""
    found = triangles.each_split(partial(_errors, intercept, lambdas), forward, parallel_map)
    folds, lengths = list(found), [length for length, _ in found.values()]
    constant = np.array([own for _, own in found.values()])
    missing = constant & ~Lasso(triangles.whole, intercept).constant if constant.any() else constant
    unseen = {fold: 1 + np.flatnonzero(own) for fold, own in zip(folds, missing, strict=True) if own.any()}
    weights, unit = triangles.weights[folds], np.max(lengths) or 1.0
    errors = np.square(np.array(lengths) / unit) / weights[:, None]
    mean = np.average(errors, axis=0, weights=weights)
    variance = np.average(np.square(errors - mean), axis=0, weights=weights) / max(1, len(folds) - 1)
    shared = partial(CrossValidation, triangles.rows, triangles.weights, np.array(folds))
    validations = [shared(at_lambda, frozendict(unseen)) for at_lambda in np.array(lengths).T]
    return LassoErrors(validations, unit * np.sqrt(mean + np.sqrt(variance)))
