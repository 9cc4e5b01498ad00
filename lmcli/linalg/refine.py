"""One more pass that brings a fit to the accuracy of exact arithmetic on the parsed numbers.

The first fit gives T, close to R⁻¹, and coefficients b. B = X T and r = y - X b, formed in double-double, are
nearly orthonormal and nearly orthogonal however ill-conditioned X is, so plain QR of [B r] is accurate. Its
triangle corrects T, and B'r, which must itself be summed in double-double, corrects b.
"""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from lmcli.arrays import Floats
from lmcli.linalg import compensated
from lmcli.linalg.block import Block
from lmcli.linalg.compensated import Pair
from lmcli.linalg.fit import Fit
from lmcli.linalg.triangle import invert, norms, r_factor

_SMALL_WORK = 2e9
_ACCEPTABLE_ERROR = 1e-10
# Below this share of the terms that make it up, a double-double result is zero.
_NEGLIGIBLE = 1e-26


def worthwhile(fit: Fit, small: bool) -> bool:
    cheap = small and fit.rows * fit.width**2 <= _SMALL_WORK
    constant_response = not (fit.explained_norm or fit.residual_norm)
    return fit.rank > 0 and not constant_response and (cheap or fit.error > _ACCEPTABLE_ERROR)


@dataclass(frozen=True, eq=False)
class Correction:
    """The triangle of [B r], and B'r."""

    r: Floats
    gradient: Pair

    @classmethod
    def of(cls, block: Block, fit: Fit) -> Correction:
        bases, gradients = [], []
        for piece in block.slices():
            high, low = map(np.asarray, piece.precise_times(fit.transform))
            residual = Pair(high[:, -1:], low[:, -1:])
            if piece.weights is not None:
                residual = compensated.multiply(residual, Pair(piece.weights[:, None]))
            gradients.append(compensated.matmul(Pair(high[:, :-1].T, low[:, :-1].T), residual))
            bases.append(piece.weighted(high))
        return cls(r_factor(np.concatenate(bases)), reduce(compensated.add, gradients))

    def merge(self, later: Correction) -> Correction:
        return Correction(r_factor(np.concatenate([self.r, later.r])), compensated.add(self.gradient, later.gradient))


def refined(fit: Fit, correction: Correction) -> Fit:
    rank = fit.rank
    # With a positive diagonal this is close to the identity, and the basis keeps its signs.
    r = correction.r[:rank, :rank] * np.sign(correction.r.diagonal()[:rank, None])
    inverse = invert(r)
    remaining_effects = inverse.T @ correction.gradient.high[:, 0]
    step = np.eye(rank + 1)
    step[:rank, :rank] = inverse
    step[:rank, -1] = -inverse @ remaining_effects
    high, low = map(np.asarray, compensated.matmul(fit.transform, Pair(step)))

    terms = fit.lengths * np.abs(high[:, -1])
    residual_norm = float(norms(correction.r[rank:, -1]))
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
    effects = fit.effects
    for _ in range(3):
        mismatch = compensated.matmul(transform, Pair(np.append(effects, 1.0)[:, None]))
        effects = effects - fit.r @ mismatch.high[fit.kept, 0]
    return effects
