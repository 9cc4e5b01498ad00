"""What the bootstrap needs of absorbed factors whose levels cross clusters, as years cross states.

Flipping the sign of one cluster's residuals leaves them orthogonal to the factors nested in clusters, but not to the
others. So each draw must estimate those effects again. Here they become a few more orthonormal regressors.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from lmcli.arrays import Floats
from lmcli.errors import LmfitError
from lmcli.estimators.absorb import Effects
from lmcli.estimators.estimate import Estimate
from lmcli.formula.tree import Node
from lmcli.linalg.basis import Projected
from lmcli.linalg.fixed_effects.equations import NormalEquations
from lmcli.linalg.fixed_effects.projection import FactorRows, Summands
from lmcli.sample.rows import Rows

# The clusters, times the levels that cross them, times the coefficients.
MOST_SUMS = 10_000_000
_ROUNDING = 1e-9


def _cells(
    effects: Effects, sigma: float, cell: Sequence[Node], projected: Projected, rows: Rows
) -> tuple[Floats, list[FactorRows]]:
    """The rows of W [Q e], and each crossing factor with a level for each cluster and level."""
    clusters, factors = rows.key(cell).codes.astype(np.intp), effects.factor_rows(rows)
    cells = [
        factors[i]._replace(codes=clusters * effects.factors[i].basis.levels + factors[i].codes)
        for i in effects.crossing
    ]
    return projected.with_residual(sigma) * np.sqrt(np.reshape(projected.weights, (-1, 1))), cells


def crossing_effects(model: Estimate, cell: Sequence[Node], clusters: int) -> Floats | None:
    """For each cluster, the inner products of those regressors (rows) with its part of [Q e] (columns)."""
    effects, width = model.blocks.effects, model.fit.rank + 1
    if not effects or not effects.crossing:
        return None
    shapes = [effects.factors[i].basis.totals.shape for i in effects.crossing]
    sizes = [parts * levels for parts, levels in shapes]
    if clusters * sum(sizes) * width > MOST_SUMS:
        raise LmfitError(
            "For --bootstrap, the clusters times the coefficients times the absorbed levels that cross clusters "
            f"must be at most {MOST_SUMS:,}. Choose clusters that the largest absorbed factor is nested in.",
            "limit",
        )
    sums = [np.zeros((width, parts, clusters * levels)) for parts, levels in shapes]
    for weighted, cells in model.scores(partial(_cells, effects, model.fit.sigma, cell)):
        for totals, factor in zip(sums, cells, strict=True):
            Summands.of(weighted, factor).add_to(totals)
    table = np.hstack(
        [
            found.reshape(width, len(found[0]), clusters, -1).swapaxes(1, 2).reshape(width * clusters, -1)
            for found in sums
        ]
    )
    # The normal equations can be solved only within the span of such sums, and a basis of that span is small.
    left, values, span = np.linalg.svd(table, full_matrices=False)
    used = values > _ROUNDING * np.sqrt(effects.factors[0].basis.totals[0].sum())
    if not used.any():
        return None
    targets = [np.zeros((int(used.sum()), *factor.basis.totals.shape)) for factor in effects.factors]
    for place, part in zip(
        effects.crossing, np.split(span[used], np.cumsum(sizes[:-1], dtype=int), axis=1), strict=True
    ):
        targets[place] = part.reshape(targets[place].shape)
    equations = NormalEquations(effects.factors, effects.weights, model.sample.runner.workers.map)
    solved = equations.solve(targets, np.ones(len(targets[0]))).effects
    inner = sum(np.tensordot(targets[i], solved[i], ([1, 2], [1, 2])) for i in effects.crossing)
    variances, vectors = np.linalg.eigh(inner)
    coordinates: Floats = (left * values)[:, used] @ (vectors * np.sqrt(variances.clip(min=0)))
    return coordinates.reshape(width, clusters, -1).transpose(1, 2, 0)
