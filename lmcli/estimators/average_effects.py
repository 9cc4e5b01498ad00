"""A model with absorbed effects, restated with their average as its intercept.

Marginal means and plots of the fit need the level of the response, which the absorbed effects hold. Their average
is u'Wy for some column u that they span, and so u is orthogonal to all that they leave of the predictors. With u
as one more regressor, the average gets its standard error from any covariance, as a coefficient does.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lmcli.arrays import Floats
from lmcli.estimators.absorb import Effects
from lmcli.estimators.estimate import Blocks, Estimate
from lmcli.formula.design import Design
from lmcli.linalg.block import Block
from lmcli.linalg.compensated import Pair
from lmcli.linalg.fit import Fit
from lmcli.linalg.fixed_effects.equations import NormalEquations
from lmcli.linalg.fixed_effects.projection import subtract
from lmcli.reports import Note
from lmcli.sample.rows import Rows

# An average is estimable if the normal equations leave less than this share of it.
_ESTIMABLE = 1e-7
_BY_ROWS = Note(
    "effects_by_rows",
    "The absorbed effects are averaged over the rows. They have slopes or unconnected levels, "
    "so their levels cannot count alike.",
)


@dataclass(frozen=True, eq=False, kw_only=True)
class _BlocksWithAverage(Blocks):
    """Their last column before y is u, scaled to unit length. `unit` gives it as each factor's effects."""

    unit: Sequence[Floats]

    def _column(self, rows: Rows) -> Floats:
        assert self.effects
        column = np.zeros((rows.size, 1))
        subtract(column, self.unit, self.effects.factor_rows(rows))
        return -column[:, 0]

    def __call__(self, rows: Rows) -> Block:
        block = super().__call__(rows)
        return block.explaining(self._column(rows), block.values[:, -1])

    def absorbed_leverage(self, rows: Rows) -> Floats:
        squares = np.square(self._column(rows))
        return super().absorbed_leverage(rows) - (squares if rows.weights is None else squares * rows.weights)


@dataclass(frozen=True, eq=False)
class _WithAverage(Estimate):
    original: Estimate

    @property
    def design(self) -> Design:
        return replace(self.original.design, intercept=True)

    @property
    def block_fit(self) -> Fit:
        fit = self.original.block_fit
        high, low = (_bordered(np.broadcast_to(part, fit.transform.high.shape), 0.0) for part in fit.transform)
        high[0, 0] = 1.0
        order = [*range(1, len(high) - 1), 0, -1]
        return replace(self.fit, transform=Pair(high[order], low[order]), lengths=np.append(1.0, fit.lengths)[order])


def _bordered(matrix: Floats, first_row: Floats | float) -> Floats:
    """With a first column of zeros, and then this first row."""
    bordered = np.pad(matrix, ((1, 0), (1, 0)))
    bordered[0] = first_row
    return bordered


def _averaging(effects: Effects) -> tuple[list[Floats], list[Floats], tuple[Note, ...]]:
    """Each level's share in the average, and the effects that make up u. Levels count alike, as dummies would."""
    totals = [factor.basis.totals for factor in effects.factors]
    if not any(factor.slopes for factor in effects.factors):
        shares: list[Floats] = [np.full((1, *own.shape), 1 / own.size) for own in totals]
        length = np.sqrt([sum(float((1 / own).sum()) / own.size**2 for own in totals)])
        solved, residual = NormalEquations(effects.factors, effects.weights, map).solve(shares, length)
        if residual[0] <= _ESTIMABLE:
            return shares, solved, ()
    shares = [np.zeros((1, *own.shape)) for own in totals]
    solved = list(map(np.copy, shares))
    for share, own in zip(shares, totals, strict=True):
        share[0, 0] = own[0] / own[0].sum()
    solved[0][0, 0] = 1 / totals[0][0].sum()
    return shares, solved, (_BY_ROWS,)


def _with_intercept(fit: Fit, averages: Floats, length: float) -> Fit:
    """`averages` are those of the effects on each column of [X y], and `length` is that of u."""
    high, low = (np.broadcast_to(part, fit.transform.high.shape) for part in fit.transform)
    moved = averages[:-1] @ fit.null_space
    moved[np.abs(moved) / length <= 100 * fit.noise[:-1] @ np.abs(fit.null_space)] = 0.0
    return replace(
        fit,
        intercept=True,
        kept=np.append(0, fit.kept + 1),
        r=_bordered(fit.r, np.append(1.0, averages[fit.kept]) / length),
        transform=Pair(_bordered(high, np.append(length, -averages @ high)), _bordered(low, 0.0)),
        effects=np.append(averages[-1] / length, fit.effects),
        null_space=np.vstack([-moved, fit.null_space]),
        lengths=np.append(1 / length, fit.lengths),
        noise=np.append(0.0, fit.noise),
        absorbed_df=fit.absorbed_df - 1,
    )


def with_average_effects(model: Estimate) -> Estimate:
    """For covariances and linear functions of the coefficients. Its notes are only those on the average."""
    if not (effects := model.blocks.effects):
        return replace(model, notes=())
    shares, solved, notes = _averaging(effects)
    length = float(np.sqrt(sum(map(np.vdot, shares, solved, strict=True))))
    averages = effects.averages([share[0] for share in shares])[model.block_columns]
    layout = model.layout and replace(
        model.layout, dense_columns=np.append(model.layout.dense_columns, model.layout.width)
    )
    counted = replace(effects, cluster_df=effects.cluster_df - 1)
    blocks = _BlocksWithAverage(model.blocks.encoder, counted, unit=[own / length for own in solved])
    return _WithAverage(model.sample, blocks, layout, _with_intercept(model.fit, averages, length), notes, model)
