"""What absorbed effects add to a marginal mean: their average, in which every level counts alike.

For a factor with slopes, the average is linear in the slope variables. So a function of the coefficients carries
one multiplier for the constant (1 in a mean, and 0 in a difference), and one for each variable with a slope.
"""

from dataclasses import dataclass

import numpy as np

from lmcli.arrays import Floats, Mask
from lmcli.estimators.absorb import Effects
from lmcli.formula.terms import Formula
from lmcli.linalg.fixed_effects.equations import NormalEquations

# An average is estimable if the normal equations leave less than this share of it.
_ESTIMABLE = 1e-7


@dataclass(frozen=True, eq=False)
class AverageEffects:
    """Each array has a row for each multiplier."""

    # The average effect on each column of [X y].
    columns: Floats
    # The covariance of those on y, over the variance of a row.
    covariance: Floats
    estimable: Mask

    @classmethod
    def of(cls, effects: Effects, formula: Formula) -> AverageEffects:
        labels = [node.label for node in formula.absorbed_slopes]
        # The constant alone, then the constant with each slope variable at 1.
        points = np.eye(1 + len(labels))[:, 1:]
        shares = []
        for coded in effects.terms:
            basis, codes = coded.factor.basis, np.arange(coded.factor.basis.levels)
            own = points[:, [labels.index(node.label) for node in coded.term.slopes]]
            share = np.array([[np.ones(basis.levels), *basis.columns(codes, list(at))[1:]] for at in own])
            share[1:] -= share[0]
            shares.append(share / basis.levels)
        totals = [factor.basis.totals for factor in effects.factors]
        pairs = list(zip(shares, totals, strict=True))
        lengths = np.sqrt(sum((np.square(share) / np.where(t > 0, t, np.inf)).sum(axis=(1, 2)) for share, t in pairs))
        solved, residual = NormalEquations(effects.factors, effects.weights, map).solve(shares, lengths)
        # A level whose slope variable never changes has no effect at other values.
        no_slope = np.any([share[:, total == 0].any(axis=1) for share, total in pairs], axis=0)

        def averaged(found: list[Floats]) -> Floats:
            return np.asarray(sum(np.einsum("isl,jsl->ij", *pair) for pair in zip(shares, found, strict=True)))

        columns = np.sum([averaged(list(found)) for found in effects.rounds], axis=0)
        return cls(columns, averaged(solved), (residual <= _ESTIMABLE) & ~no_slope)

    def at(self, multipliers: Floats) -> Floats:
        """For each row of multipliers, the average effect on each column. NaN if the data do not settle it."""
        return np.where(multipliers[:, ~self.estimable].any(axis=1)[:, None], np.nan, multipliers @ self.columns)

    def variance(self, multipliers: Floats) -> Floats:
        return np.asarray(np.vecdot(multipliers @ self.covariance, multipliers)).clip(min=0)
