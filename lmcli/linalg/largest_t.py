"""The distribution of the largest |t| in a family of comparisons, behind Tukey's and Dunnett's methods.

An adjusted p-value is the plain one times a multiplier between 1 and the size of the family. The multiplier is
smooth, so it is tabulated once and interpolated, and even a p-value of 1e-300 keeps its digits. It is found
first for a known sigma, where the statistics are normal, and then averaged over the estimate of sigma.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
lazy from scipy import special

from lmcli.arrays import Floats
from lmcli.linalg.distributions import t_critical, t_p_value

# The table's points are normal deviates, closest together where the multiplier bends most.
_POINTS = 320
_STEP = np.arcsinh(37.5 / 2) / (_POINTS - 1)
_DEVIATES = 2 * np.sinh(_STEP * np.arange(_POINTS))
_STENCIL = 8
_LARGEST_LOADING = 0.99
_LATTICE_WORK = 2**24


def _interpolated(table: Floats, deviates: Floats) -> Floats:
    """Lagrange's polynomial through the nearest points."""
    place = (np.arcsinh(np.nan_to_num(deviates, posinf=99) / 2) / _STEP).clip(max=_POINTS - 1)
    first = (place.astype(np.intp) - _STENCIL // 2 + 1).clip(0, _POINTS - _STENCIL)
    result: Floats = np.zeros(place.shape)
    for order in reversed(range(_STENCIL)):
        result = np.diff(table, order)[first] + result * (place - first - order) / (order + 1)
    return result


@dataclass(frozen=True, eq=False)
class LargestT:
    df: int
    # The log of the multiplier, for a plain p-value equal to that of each of _DEVIATES.
    log_multipliers: Floats

    def p_value(self, statistic: Floats) -> Floats:
        plain = t_p_value(statistic, self.df)
        p: Floats = plain * np.exp(_interpolated(self.log_multipliers, -special.ndtri(plain / 2)))
        return p.clip(max=1)

    def critical(self, level: float) -> float:
        """The |t| that the whole family stays below with this chance."""
        low = t_critical(level, self.df)
        high = 2 * t_critical(1 - (1 - level) / float(np.exp(self.log_multipliers.max())), self.df)
        for _ in range(8):
            points = np.geomspace(low, high, 65)
            below = np.count_nonzero(self.p_value(points[1:-1]) > 1 - level)
            low, high = points[below : below + 2]
        return float(low)


def _studentized(known_sigma: Floats, df: int) -> LargestT:
    """Averages the multiplier over the log of s, the estimated over the true sigma, about the integrand's peak."""
    if not df:
        return LargestT(df, known_sigma)
    t = np.fmin(np.abs(special.stdtrit(df, special.ndtr(-_DEVIATES))), 1e100)[:, None]
    steps = np.arange(-(40 / df + 9 / df**0.5), min(3, 9 / df**0.5), min(0.04, 0.3 / df**0.5))
    logs = steps - np.log1p(t**2 / df) / 2
    deviates = t * np.exp(logs)
    log_weights = df * (logs - np.expm1(2 * logs) / 2) + special.log_ndtr(-deviates)
    weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
    return LargestT(df, np.log(np.average(np.exp(_interpolated(known_sigma, deviates)), axis=1, weights=weights)))


@cache
def tukey(groups: int, df: int) -> LargestT:
    """For all pairs among independent means with equal variances: an integral over the largest mean."""
    if groups <= 2:
        return LargestT(df, np.zeros(_POINTS))
    spacing, ranges = 0.1, np.sqrt(2) * _DEVIATES[:, None]
    largest = ranges / 2 + np.arange(-9, 9, spacing)
    below = special.log_ndtr(largest)
    far = np.exp(special.log_ndtr(largest - ranges) - below)
    some_far = -np.expm1(special.xlog1py(groups - 1, -far))
    terms = np.exp((groups - 1) * below - largest**2 / 2 - special.log_ndtr(-_DEVIATES[:, None])) * some_far
    return _studentized(np.log(terms.sum(axis=1) * groups * spacing / np.sqrt(8 * np.pi)), df)


def _loadings(correlation: Floats) -> Floats:
    """Loadings whose products come close to the correlations, by principal axes."""
    others = correlation - np.diag(correlation.diagonal())
    values, vectors = np.linalg.eigh(others)
    loadings: Floats = vectors[:, -1] * np.sqrt(max(values[-1], 0))
    for _ in range(500):
        rest = (loadings @ loadings - loadings**2).clip(min=1e-12)
        loadings = ((loadings + others @ loadings / rest) / 2).clip(-_LARGEST_LOADING, _LARGEST_LOADING)
    return loadings


def _one_factor_multipliers(loadings: Floats) -> Floats:
    """Normals that share one factor are independent given it, which leaves an integral in one dimension."""
    nodes, deviates = 160, _DEVIATES[:, None]
    spacing = (deviates + 9) / nodes
    factor = spacing * (np.arange(nodes) + 0.5)
    log_inside = np.zeros(factor.shape)
    for loading, count in zip(*np.unique(np.abs(loadings).round(12), return_counts=True), strict=True):
        scale = np.sqrt(1 - loading**2)
        outside = sum(special.ndtr((sign * loading * factor - deviates) / scale) for sign in (1, -1))
        log_inside += special.xlog1py(count, -np.minimum(outside, 1))
    terms = -np.expm1(log_inside) * np.exp(-(factor**2) / 2 - special.log_ndtr(-deviates)) * spacing
    multipliers: Floats = terms.sum(axis=1) / np.sqrt(2 * np.pi)
    return multipliers


def _lattice(size: int) -> Floats:
    """Standard normal vectors, as columns, from multiples of the square roots of the primes."""
    primes = [n for n in range(2, 10 * size) if all(n % d for d in range(2, int(n**0.5) + 1))][:size]
    multiples = np.sqrt(primes)[:, None] * np.arange(1, np.clip(_LATTICE_WORK // size**2, 256, 2**15) + 1)
    points: Floats = special.ndtri(np.abs(2 * (multiples % 1) - 1).clip(1e-12, 1 - 1e-12))
    return points


def _sampled_multipliers(correlation: Floats, lattice: Floats) -> Floats:
    """Sums, over the statistics, the chance that one is both beyond the deviate and the largest.

    Given what the others do not share with it, a statistic is the largest once it passes a threshold. So only
    the thresholds are sampled and the tail beyond them is exact, which keeps the relative error small.
    """
    size, count = lattice.shape
    # Two copies of one statistic would tie for the largest.
    correlation = correlation + 1e-9 * (np.eye(size) - correlation)
    values, vectors = np.linalg.eigh(correlation)
    normals = (vectors * np.sqrt(values.clip(min=0))) @ vectors.T @ lattice
    passed, tails = np.zeros(_POINTS + 1), np.zeros(_POINTS + 1)
    for index in range(size):
        shared = np.delete(correlation[index], index)[:, None]
        own = np.delete(normals, index, axis=0) - shared * normals[index]
        thresholds = np.maximum(own / (1 - shared), -own / (1 + shared)).max(axis=0)
        bins = np.searchsorted(_DEVIATES, thresholds)
        passed += np.bincount(bins, minlength=_POINTS + 1)
        tails += np.bincount(bins, special.ndtr(-thresholds), minlength=_POINTS + 1)
    multipliers: Floats = (np.cumsum(passed)[:-1] + np.cumsum(tails[:0:-1])[::-1] / special.ndtr(-_DEVIATES)) / count
    return multipliers


def dunnett(correlation: Floats, df: int) -> LargestT:
    """For any correlation among the statistics, with the same answer on every run.

    Comparisons with a control share one factor, the control's mean, and that case is integrated exactly.
    Covariates or robust errors depart from it a little. That change alone is sampled, on a fixed lattice.
    """
    size = len(correlation)
    if size <= 1:
        return LargestT(df, np.zeros(_POINTS))
    loadings, lattice = _loadings(correlation), _lattice(size)
    nearest = np.outer(loadings, loadings) + np.diag(1 - loadings**2)
    exact = _one_factor_multipliers(loadings)
    change = np.log(_sampled_multipliers(correlation, lattice) / _sampled_multipliers(nearest, lattice))
    # At a deviate of zero the p-value is 1 in both, so all of the change there is sampling error.
    change -= change[0] * exact * 2 * special.ndtr(-_DEVIATES)
    return _studentized((np.log(exact) + change).clip(0, np.log(size)), df)
