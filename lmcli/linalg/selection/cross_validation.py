"""Each row's error under the fit without its fold.

The fit comes from the other folds' triangle. With v = [-b, 1], the squared errors of a fold's rows add up to
|R v|², where R is the fold's own triangle.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from lmcli.arrays import Floats, Integers, ParallelMap
from lmcli.linalg.selection.columns import ScaledColumns
from lmcli.linalg.selection.folds import FoldTriangles, HeldOut
from lmcli.linalg.triangle import Triangle, norms

# A combination of columns that vanishes in training also vanishes in the fold if this share of it is left.
_NEGLIGIBLE_SHARE = 1e-9


@dataclass(frozen=True, eq=False)
class CrossValidation:
    # Each fold's number of rows and sum of weights.
    rows: Integers
    weights: Floats
    # The folds that were predicted, and for each the root of its weighted sum of squared errors.
    folds: Integers
    error_norms: Floats
    # For each fold with rows that its training rows cannot predict, the columns whose coefficients were missing.
    # Those count as zero, as in R's predict, and the rows stay in the errors.
    not_estimable: frozendict[int, Integers]

    @property
    def rmse(self) -> float:
        """The root of the weighted mean of the squared errors."""
        return float(norms(self.error_norms) / np.sqrt(self.weights[self.folds].sum()))

    def r_squared(self, total_norm: float) -> float:
        """Forward folds never predict the first stretch, so they meet only their rows' share of the total."""
        total = total_norm * np.sqrt(self.rows[self.folds].sum() / self.rows.sum())
        return float(1 - (norms(self.error_norms) / total) ** 2) if total else np.nan


def _predicted(columns_for: Callable[[Triangle], Integers] | None, split: HeldOut) -> tuple[float, Integers]:
    """The length of the fold's errors, and the aliased columns that its rows need."""
    chosen = columns_for(split.training) if columns_for else np.arange(len(split.training.shift) - 1)
    columns, rows, shift = ScaledColumns.of(split.training), split.held_out, split.training.shift
    if 0 not in chosen[:1]:
        columns, rows = columns.unshifted(shift), rows + np.outer(rows[:, 0], shift)
    fit, rows = columns.fit(chosen), rows / columns.scale
    kept, aliased = rows[:, fit.kept], rows[:, fit.aliased]
    error = float(norms(rows[:, -1] - kept @ (fit.inverse @ fit.effects)) * columns.scale[-1])
    if not len(fit.aliased):
        return error, fit.aliased
    # Each aliased column repeats a combination of the others in training. Does it in the fold too?
    departure = norms(aliased - kept @ fit.combinations)
    size = norms(aliased) + norms(kept) @ np.abs(fit.combinations)
    # The training rows' rounding reaches a fold in proportion to the root of its leverage.
    noise = columns.noise[fit.aliased] + columns.noise[fit.kept] @ np.abs(fit.combinations)
    if (departure > noise + _NEGLIGIBLE_SHARE * size).any():
        noise *= 1 + np.linalg.norm(kept @ fit.inverse)
    return error, fit.aliased[departure > noise + _NEGLIGIBLE_SHARE * size]


def cross_validate(
    triangles: FoldTriangles,
    forward: bool = False,
    columns_for: Callable[[Triangle], Integers] | None = None,
    parallel_map: ParallelMap = map,
) -> CrossValidation:
    """With `forward`, each fold is predicted from those before it, and the first is not predicted.

    `columns_for` chooses a model's columns from its training rows. Without it, all are used.
    """
    results = triangles.each_split(partial(_predicted, columns_for), forward, parallel_map)
    return CrossValidation(
        triangles.rows,
        triangles.weights,
        np.array(list(results)),
        np.array([error for error, _ in results.values()]),
        frozendict({fold: missing for fold, (_, missing) in results.items() if len(missing)}),
    )
