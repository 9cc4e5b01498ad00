"""Each row's error under the fit without its fold.

The fit comes from the other folds' triangle. With v = [-b, 1], the squared errors of a fold's rows add up to
|R v|², where R is the fold's own triangle.
"""

from dataclasses import dataclass

import numpy as np

from lmcli.arrays import Floats, Integers
from lmcli.linalg.selection.columns import ScaledColumns
from lmcli.linalg.selection.folds import FoldTriangles, Split
from lmcli.linalg.triangle import norms

# A combination of columns that vanishes in training also vanishes in the fold if this share of it is left.
_NEGLIGIBLE_SHARE = 1e-9


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """The arrays have an entry for each fold that was predicted."""

    folds: Integers
    rows: Integers
    weights: Floats
    # The root of the weighted sum of squared errors.
    error_norms: Floats
    # For each fold with rows that its training rows cannot predict, the columns whose coefficients were missing.
    # Those count as zero, as in R's predict, and the rows stay in the errors.
    not_estimable: frozendict[int, Integers]
    all_rows: int

    @property
    def rmse(self) -> float:
        """The root of the weighted mean of the squared errors."""
        return float(norms(self.error_norms) / np.sqrt(self.weights.sum()))

    def r_squared(self, ss_total: float) -> float:
        """Forward folds never predict the first stretch, so they meet only their rows' share of `ss_total`."""
        total = np.sqrt(ss_total * self.rows.sum() / self.all_rows)
        return float(1 - (norms(self.error_norms) / total) ** 2) if total else np.nan


def _predicted(split: Split) -> tuple[float, Integers]:
    """The length of the fold's errors, and the aliased columns that its rows need."""
    columns = ScaledColumns.of(split.training)
    fit = columns.fit(np.arange(len(columns.scale) - 1))
    rows = split.held_out / columns.scale
    kept, aliased = rows[:, fit.kept], rows[:, fit.aliased]
    error = float(norms(rows[:, -1] - kept @ (fit.inverse @ fit.effects)) * columns.scale[-1])
    if not len(fit.aliased):
        return error, fit.aliased
    # Each aliased column repeats a combination of the others in training. Does it in the fold too?
    departure = norms(aliased - kept @ fit.combinations)
    size = norms(aliased) + norms(kept) @ np.abs(fit.combinations)
    # The training rows' rounding reaches a fold in proportion to the root of its leverage.
    noise = columns.noise[fit.aliased] + columns.noise[fit.kept] @ np.abs(fit.combinations)
    noise *= 1 + np.linalg.norm(kept @ fit.inverse)
    return error, fit.aliased[departure > noise + _NEGLIGIBLE_SHARE * size]


def cross_validate(triangles: FoldTriangles, forward: bool = False) -> CrossValidation:
    """With `forward`, each fold is predicted from those before it, and the first is not predicted."""
    results = {split.fold: _predicted(split) for split in triangles.splits(forward)}
    folds = np.array(list(results))
    return CrossValidation(
        folds,
        triangles.rows[folds],
        triangles.weights[folds],
        np.array([error for error, _ in results.values()]),
        frozendict({fold: missing for fold, (_, missing) in results.items() if len(missing)}),
        int(triangles.rows.sum()),
    )
