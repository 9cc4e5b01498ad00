"""Mergeable summaries of columns."""

import math
from dataclasses import dataclass

import numpy as np

from lmcli.arrays import Floats
from lmcli.linalg.triangle import norms


@dataclass(frozen=True, eq=False)
class Moments:
    count: int
    # The mean is kept as a step from a first estimate, so that a large offset rounds it only once.
    origin: float
    step: float
    # The length of the column about its mean.
    centred_length: float
    minimum: float
    maximum: float

    @classmethod
    def of(cls, values: Floats) -> Moments:
        origin = float(values[0] + (values - values[0]).mean())
        steps = values - origin
        step = float(steps.mean())
        return cls(len(values), origin, step, float(norms(steps - step)), float(values.min()), float(values.max()))

    @property
    def mean(self) -> float:
        return self.origin + self.step

    def merge(self, later: Moments) -> Moments:
        count, gap = self.count + later.count, (later.origin - self.origin) + (later.step - self.step)
        between = gap * (self.count * later.count / count) ** 0.5
        return Moments(
            count,
            self.origin,
            self.step + gap * (later.count / count),
            math.hypot(self.centred_length, later.centred_length, between),
            min(self.minimum, later.minimum),
            max(self.maximum, later.maximum),
        )

    def sd(self, ddof: int = 1) -> float:
        return self.centred_length / (self.count - ddof) ** 0.5 if self.count > ddof else np.nan


def orthogonal_polynomials(points: Floats, weights: Floats, size: int) -> tuple[Floats, Floats, Floats]:
    """Lanczos: the first `size` orthonormal polynomials at the points (rows), and their recurrence."""
    reach = np.abs(points).max()
    basis = np.empty((size, len(points)))
    basis[0] = np.sqrt(weights / weights.sum())
    centres, scales = [], []
    for degree in range(1, size + 1):
        following = points * basis[degree - 1]
        centres.append(following @ basis[degree - 1])
        if degree == size:
            break
        for _ in range(2):
            following -= (basis[:degree] @ following) @ basis[:degree]
        if (scale := float(norms(following))) <= 1e-13 * reach:
            break
        scales.append(scale)
        basis[degree] = following / scale
    return basis[: len(centres)], np.array(centres), np.array(scales)


@dataclass(frozen=True, eq=False)
class Recurrence:
    """The three-term recurrence of a column's orthogonal polynomials, which is its Jacobi matrix.

    That matrix's eigenvalues are a few weighted points with the same moments as the column, so two
    recurrences merge by running Lanczos again on their points. There are fewer than `size` terms when the
    column has fewer distinct values.
    """

    size: int
    count: float
    origin: float
    centres: Floats
    scales: Floats

    @classmethod
    def of(cls, values: Floats, size: int) -> Recurrence:
        origin = float(values.mean())
        return cls._lanczos(values - origin, np.ones(len(values)), origin, size)

    @classmethod
    def _lanczos(cls, points: Floats, weights: Floats, origin: float, size: int) -> Recurrence:
        _, centres, scales = orthogonal_polynomials(points, weights, size)
        return cls(size, float(weights.sum()), origin, centres, scales)

    def _points(self, origin: float) -> tuple[Floats, Floats]:
        points, vectors = np.linalg.eigh(np.diag(self.centres) + np.diag(self.scales, -1))
        return points + (self.origin - origin), self.count * vectors[0] ** 2

    def merge(self, later: Recurrence) -> Recurrence:
        points, weights = np.hstack([self._points(self.origin), later._points(self.origin)])
        return self._lanczos(points, weights, self.origin, self.size)
