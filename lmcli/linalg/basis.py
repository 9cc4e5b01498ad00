"""Rows in the fit's orthonormal basis Q = X R⁻¹, where sandwiches and leverages keep QR's accuracy.

With large factors, Q would have a number for each level in each row. It is held as U lift instead, where U is the
sparse indicators beside a few orthonormal dense columns. Sums over rows are taken of U, and lifted once at the end.
"""

import operator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
lazy from scipy import sparse

from lmcli.arrays import Floats, Mask
from lmcli.linalg import compensated
from lmcli.linalg.block import Block, CellCoding
from lmcli.linalg.compensated import Pair
from lmcli.linalg.fit import Fit
from lmcli.linalg.indicators import CellLayout, Indicators
from lmcli.linalg.row_lengths import CellForm, Split

# A product of two sparse entries costs as much as this many in a dense Gram matrix.
SPARSE_COST = 200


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

    def with_residual(self, sigma: float) -> Floats:
        """The weighted [dense, residual], with the residual in units of sigma."""
        columns = np.concatenate([self.dense.T, [self.residual / sigma]])
        if np.ndim(self.weights):
            columns *= np.sqrt(self.weights)
        return columns.T

    def gram(self, factor: Floats) -> Any:
        """The Gram matrix of U with each row multiplied by its factor. It is sparse if there are indicators."""
        scaled = self.dense * factor[:, None]
        gram: Floats = scaled.T @ scaled
        if self.indicators is None:
            return gram
        cross = self.indicators.sums(scaled, factor)
        return sparse.block_array([[self.indicators.gram(factor**2), cross], [cross.T, gram]], format="csr")


def _stays_sparse(step: Any, rank: int) -> bool:
    """Whether sums are quicker to take through the step that takes out absorbed effects than straight to Q."""
    return bool(step.shape[1] <= 2 * rank and SPARSE_COST / 2 * (step.nnz / step.shape[0]) ** 2 < rank**2)


def netted(products: Any, netting: Any) -> Any:
    """Sparse inner products of the columns of U, as those of U times a `Basis.netting`."""
    if netting is None:
        return products
    used = np.flatnonzero(np.diff(products.indptr))
    own, right = netting[used].T, products[used] @ netting
    return (own.tocsr() @ right).toarray() if sparse.issparse(netting) else own @ right


@dataclass(frozen=True, eq=False)
class Basis:
    # [X y] times this is the dense part of U, then the residual.
    transform: Pair
    # Whether that needs extra precision, or which columns of [X y] do.
    precise: bool | Mask
    # With large factors, Q is U times `netting` and then `lift`. Where there is none, that step changes nothing.
    layout: CellLayout | None = None
    lift: Floats | None = None
    # Absorbed levels are far more than the coefficients, so this takes them out of any sum before it is kept.
    # It is either sparse, and leads to the cells and a few levels, or dense, and leads all the way to Q.
    netting: Any = None

    @classmethod
    def of(cls, fit: Fit, layout: CellLayout | None, precise: bool = False) -> Basis:
        """`precise` asks for extra precision even if few digits cancel."""
        precise = precise or fit.cancels
        if layout is None:
            return cls(fit.transform, precise and fit.cancelling(fit.transform))
        inverse, residual = (fit.transform.at((slice(None), columns)) for columns in (slice(-1), slice(-1, None)))
        *steps, last = layout.steps
        apart = bool(layout.absorbing) and _stays_sparse(last, fit.rank)
        split = Split.of(inverse, layout.dense_columns, steps if apart else layout.steps, precise)
        lift = np.concatenate([split.by_cell.high, split.directions])
        transform = compensated.concatenate([split.transform, residual], axis=1)
        columns = precise and fit.cancelling(transform, [coding.columns for coding in layout.codings])
        if apart:
            netting = sparse.block_diag([last, sparse.eye_array(len(split.directions))], format="csr")
            return cls(transform, columns, layout, lift, netting)
        if layout.absorbing:
            return cls(transform, columns, layout, netting=lift)
        return cls(transform, columns, layout, lift)

    def project(self, block: Block) -> Projected:
        product = block.times(self.transform, self.precise)
        indicators = self.layout.indicators(block) if self.layout else None
        weights = 1.0 if block.weights is None else block.weights
        return Projected(product[:, :-1], indicators, product[:, -1], weights)

    @cached_property
    def _form(self) -> CellForm:
        assert self.layout
        whole = reduce(operator.matmul, [step for step in (self.netting, self.lift) if step is not None])
        absorbed = (
            CellCoding(levels, sparse.coo_array((slots * levels, 0)), np.zeros(0, int))
            for slots, levels in self.layout.absorbed
        )
        return CellForm.of(Pair(whole), (*self.layout.codings, *absorbed), precise=False)

    def leverage(self, rows: Projected, absorbed: Floats | float = 0.0) -> Floats:
        """`absorbed` is the rows' leverage on any absorbed effects."""
        squares: Floats = np.einsum("ij,ij->i", rows.dense, rows.dense)
        if rows.indicators is not None:
            squares += self._form(
                [(s.codes, None if s.slope is None else Pair(s.slope)) for s in rows.indicators.slots]
            )
        leverage = squares * rows.weights + absorbed
        leverage[leverage > 1 - 1e-10] = 1.0
        return leverage

    def lifted(self, gram: Any) -> Floats:
        """A Gram matrix of U after any `netting`, which may be sparse, as one of Q."""
        lifted: Floats = gram if self.lift is None else self.lift.T @ (gram @ self.lift)
        return lifted
