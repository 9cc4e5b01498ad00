"""Rows in the fit's orthonormal basis Q = X R⁻¹, where sandwiches and leverages keep QR's accuracy."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from lmcli.arrays import Floats
from lmcli.linalg.block import Block
from lmcli.linalg.compensated import Pair
from lmcli.linalg.fit import Fit
from lmcli.linalg.triangle import invert

if TYPE_CHECKING:
    from lmcli.linalg.indicators import CellLayout, Indicators


@dataclass(frozen=True, eq=False)
class Projected:
    """One block's unweighted residuals and rows U = [indicators, dense]. Q is the weighted U times a lift."""

    dense: Floats
    indicators: Indicators | None
    residual: Floats
    weights: Floats | float

    def score_factor(self, sigma: float) -> Floats:
        """What each row of U is multiplied by to give its score."""
        return self.weights * (self.residual / sigma)

    def scaled(self, factor: Floats) -> Floats:
        """Multiply each row of `dense` by its factor, in place."""
        return np.multiply(self.dense, factor[:, None], out=self.dense)

    def gram(self, factor: Floats) -> Floats:
        """The Gram matrix of U with each row multiplied by its factor."""
        scaled = self.dense * factor[:, None]
        gram = scaled.T @ scaled
        if self.indicators is None:
            return gram
        cross = self.indicators.sums(scaled, factor)
        whole: Floats = np.block([[self.indicators.gram(factor**2).toarray(), cross], [cross.T, gram]])
        return whole


@dataclass(frozen=True, eq=False)
class Basis:
    transform: Pair
    precise: bool
    # With large factors: Q = U lift, and the indicators' share of the leverage is s' form s.
    layout: CellLayout | None = None
    lift: Floats | None = None
    form: Floats | None = None

    @classmethod
    def of(cls, fit: Fit, layout: CellLayout | None) -> Basis:
        if layout is None or fit.cancels:
            return cls(fit.transform, fit.cancels)
        is_dense = np.isin(fit.kept, layout.dense_columns)
        order, coded = np.argsort(is_dense, kind="stable"), int((~is_dense).sum())
        rotation, r = np.linalg.qr(fit.r[:, order])
        inverse = np.zeros((fit.width + 1, fit.rank))
        inverse[fit.kept[order]] = invert(r)
        cells = layout.coding @ inverse[:, :coded]
        lift = np.concatenate([cells @ rotation[:, :coded].T, rotation[:, coded:].T])
        transform = np.hstack([inverse[:, coded:], fit.transform.high[:, -1:]])
        return cls(Pair(transform), False, layout, lift, cells @ cells.T)

    def project(self, block: Block) -> Projected:
        product = block.times(self.transform, self.precise)
        indicators = self.layout.indicators(block) if self.layout else None
        weights = 1.0 if block.weights is None else block.weights
        return Projected(product[:, :-1], indicators, product[:, -1], weights)

    def leverage(self, rows: Projected) -> Floats:
        squares: Floats = np.einsum("ij,ij->i", rows.dense, rows.dense)
        if rows.indicators is not None and self.form is not None:
            squares += rows.indicators.quadratic(self.form)
        leverage = squares * rows.weights
        leverage[leverage > 1 - 1e-10] = 1.0
        return leverage

    def lifted(self, gram: Floats) -> Floats:
        """A Gram matrix of U as one of Q."""
        return gram if self.lift is None else self.lift.T @ gram @ self.lift
