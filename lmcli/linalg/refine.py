"""One more pass that brings a fit to the accuracy of exact arithmetic on the parsed numbers.

The first fit gives T, close to R⁻¹, and coefficients b. B = X T and r = y - X b, formed in double-double, are
nearly orthonormal and nearly orthogonal however ill-conditioned X is, so B'B is accurate in plain doubles. Its
Cholesky factor corrects T, and X'r, which must itself be summed in double-double, corrects b. With large factors,
B is held as a `Basis` holds it, so that the pass costs by the nonzeros in a row.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
lazy from scipy import sparse

from lmcli.arrays import Floats
from lmcli.linalg import compensated
from lmcli.linalg.basis import Basis
from lmcli.linalg.block import Block
from lmcli.linalg.compensated import Pair
from lmcli.linalg.fit import Fit
from lmcli.linalg.reflections import invert
from lmcli.linalg.triangle import norms, r_factor

_SMALL_WORK = 2e9
ACCEPTABLE_ERROR = 1e-10
# Below this share of the terms that make it up, a double-double result is zero.
_NEGLIGIBLE = 1e-26
# Below this share of its terms, so is a difference of two squared lengths.
_NEGLIGIBLE_SQUARE = 1e-12
_ROWS_AT_ONCE = 256
# After a change this small, the next would be lost in rounding.
_LAST_CHANGE = 1e-12


def worthwhile(fit: Fit, small: bool) -> bool:
    cheap = small and fit.rows * fit.width**2 <= _SMALL_WORK
    constant_response = not (fit.explained_norm or fit.residual_norm)
    return fit.rank > 0 and not constant_response and (cheap or fit.error > ACCEPTABLE_ERROR)


def residual_unit(fit: Fit) -> float:
    """A power of two near the residuals' length. In this unit their products with X stay in range."""
    return float(np.ldexp(1.0, np.frexp(fit.residual_norm or 1e-16 * fit.lengths[-1])[1]))


@dataclass(frozen=True, eq=False)
class Correction:
    """With U = [S, dense] as in `Basis`: the triangle of [dense r], X'Wr, and S'WU if there is an S."""

    r: Floats
    gradient: Pair
    cells: Any = 0

    @classmethod
    def of(cls, block: Block, basis: Basis, unit: float) -> Correction:
        if np.all(basis.precise):
            product = (exact := block.precise_times(basis.transform)).high
        else:
            product = block.times(basis.transform, basis.precise)
            exact = block.precise_times(basis.transform.at((slice(None), [-1])))
        residual = exact.each(lambda part: part[:, -1] / unit)
        if block.weights is not None:
            residual = compensated.multiply(residual, Pair(block.weights))
        cells = 0
        if basis.layout:
            indicators = basis.layout.indicators(block)
            sums = sparse.csr_array(indicators.sums(product[:, :-1], block.weights))
            cells = sparse.hstack([indicators.gram(block.weights), sums], format="csr")
        return cls(r_factor(block.weighted(product)), block.inner_products(residual), cells)

    def merge(self, later: Correction) -> Correction:
        r = r_factor(np.concatenate([self.r, later.r]))
        return Correction(r, compensated.add(self.gradient, later.gradient), self.cells + later.cells)


def _triangle(basis: Basis, correction: Correction) -> Floats:
    """That of B. It is close to the identity, so the basis keeps its signs."""
    gram: Any = correction.r[:, :-1].T @ correction.r[:, :-1]
    if basis.layout:
        cross = correction.cells[:, correction.cells.shape[0] :]
        gram = sparse.vstack([correction.cells, sparse.hstack([cross.T, sparse.csr_array(gram)])], format="csr")
    triangle: Floats = np.linalg.cholesky(basis.lifted(gram)).T
    return triangle


def _residual_norm(basis: Basis, correction: Correction, remaining_effects: Floats) -> float:
    """The correction's triangle has r net of the dense part of U. What the cells explain of it is still to go."""
    dense = correction.r.shape[1] - 1
    norm = float(norms(correction.r[dense:, -1]))
    if basis.lift is None or not norm:
        return norm
    directions = basis.lift[len(basis.lift) - dense :]
    left = 1 - (float(norms(remaining_effects - (directions @ remaining_effects) @ directions)) / norm) ** 2
    return norm * left**0.5 if left > _NEGLIGIBLE_SQUARE else 0.0


def refined(fit: Fit, basis: Basis, correction: Correction) -> Fit:
    rank, r = fit.rank, _triangle(basis, correction)
    inverse = invert(r)
    gradient = compensated.matmul(correction.gradient.at(None), fit.transform.at((slice(None), slice(-1))))
    remaining_effects = residual_unit(fit) * (gradient.high[0] @ inverse)
    step = np.zeros((rank + 1, rank + 1))
    step[:rank, :rank] = inverse - np.eye(rank)
    step[:rank, -1] = -inverse @ remaining_effects
    high, low = map(np.asarray, compensated.add(fit.transform, fit.transform_times(step)))

    terms = fit.lengths * np.abs(high[:, -1])
    residual_norm = _residual_norm(basis, correction, remaining_effects)
    if residual_norm <= _NEGLIGIBLE * terms.sum() or not fit.df_residual:
        residual_norm = 0.0
        absent = terms <= _NEGLIGIBLE * terms.sum() * fit.lengths * norms(high[:, :-1], axis=1)
        high[absent, -1] = low[absent, -1] = 0.0
    transform = Pair(high, low)
    return replace(
        fit,
        r=r @ fit.r,
        transform=transform,
        effects=_effects(fit, transform),
        residual_norm=residual_norm,
        error=0.0,
    )


def _effects(fit: Fit, transform: Pair) -> Floats:
    """Solve R⁻¹ z = b for the refined R⁻¹ and b. The first fit's R is close enough to iterate with."""
    effects, runs = fit.effects, [fit.kept[i : i + _ROWS_AT_ONCE] for i in range(0, fit.rank, _ROWS_AT_ONCE)]
    for _ in range(3):
        column = Pair(np.append(effects, 1.0)[:, None])
        mismatch = np.concatenate([compensated.matmul(transform.at(rows), column).high[:, 0] for rows in runs])
        effects = effects - (change := fit.r @ mismatch)
        if (np.abs(change) <= _LAST_CHANGE * np.abs(effects)).all():
            break
    return effects
