"""Least squares on some of a triangle's columns, by the same rule for aliasing as the whole fit."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lmcli.arrays import Floats, Integers
from lmcli.errors import LmfitError
from lmcli.linalg.rank import echelon, rounding_noise
from lmcli.linalg.reflections import householder
from lmcli.linalg.triangle import Triangle, norms


class Submodel(NamedTuple):
    """A fit on the scale of its `ScaledColumns`."""

    kept: Integers
    aliased: Integers
    # R⁻¹ of the kept columns, and y in their orthonormal basis.
    inverse: Floats
    effects: Floats
    # Each aliased column as a combination of the kept ones.
    combinations: Floats
    rss: float

    @property
    def rank(self) -> int:
        return len(self.kept)


@dataclass(frozen=True, eq=False)
class ScaledColumns:
    """A few rows with the inner products of [X y] / `scale`. `noise` is the length of each column's rounding."""

    r: Floats
    noise: Floats
    scale: Floats

    @classmethod
    def of(cls, triangle: Triangle) -> ScaledColumns:
        """The columns as the triangle holds them, still shifted."""
        r = triangle.r
        shifted, lengths = norms(r), norms(r + np.outer(r[:, 0], triangle.shift))
        if not np.isfinite(lengths).all():
            message = "The fit needs numbers beyond 1e308. Rescale the largest columns, as in I(x / 1e100)."
            raise LmfitError(message, "not_finite")
        noise = rounding_noise(lengths, shifted, triangle.rows) + triangle.noise
        return cls(r, noise, np.ones(len(noise))).rescaled()

    def rescaled(self) -> ScaledColumns:
        """With lengths near 1. Powers of two round nothing."""
        scale = np.ldexp(1.0, np.frexp(norms(self.r))[1])
        return ScaledColumns(self.r / scale, self.noise / scale, self.scale * scale)

    def centred(self) -> ScaledColumns:
        """What the first column, the constant, leaves of the others. One that is only rounding becomes zero."""
        r, noise = self.r[1:, 1:], self.noise[1:]
        varies = norms(r) > noise
        return ScaledColumns(r * varies, noise * varies, self.scale[1:]).rescaled()

    def unshifted(self, shift: Floats) -> ScaledColumns:
        r = self.r + np.outer(self.r[:, 0], shift / self.scale * self.scale[0])
        return ScaledColumns(r, self.noise, self.scale).rescaled()

    def fit(self, columns: Integers) -> Submodel:
        """The regression of y on these columns. Of two that repeat each other, the later is aliased."""
        chosen = np.append(columns, -1)
        square = np.zeros((len(chosen), len(chosen)))
        square[: len(self.r)] = householder(self.r[:, chosen])
        kept, r, inverse = echelon(square, self.noise[chosen])
        rank, aliased = len(kept), np.delete(np.arange(len(columns)), kept)
        rss = float(r[rank:, -1] @ r[rank:, -1])
        return Submodel(columns[kept], columns[aliased], inverse, r[:rank, -1], inverse @ r[:rank, aliased], rss)
