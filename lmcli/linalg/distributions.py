"""Tail areas and critical values. scipy.special loads on first use, in a quarter of the time of scipy.stats."""

import numpy as np
import scipy

from lmcli.arrays import Floats


def t_p_value(statistic: Floats, df: int) -> Floats:
    p: Floats = 2 * scipy.special.stdtr(df or np.nan, -np.abs(statistic))
    return p


def t_critical(level: float, df: int) -> float:
    return float(-scipy.special.stdtrit(df or np.nan, (1 - level) / 2))


def f_p_value(statistic: float, df1: int, df2: int) -> float:
    return float(scipy.special.fdtrc(df1, df2, statistic)) if df1 > 0 and df2 > 0 else np.nan


def chi_squared_p_value(statistic: float, df: int) -> float:
    return float(scipy.special.chdtrc(df, statistic)) if df > 0 else np.nan


def normal_quantile(probability: Floats) -> Floats:
    quantile: Floats = scipy.special.ndtri(probability)
    return quantile


def tukey_p_value(statistic: Floats, groups: int, df: int) -> Floats:
    """The chance that the largest t among all pairs of `groups` means exceeds each statistic.

    scipy's studentized_range takes a double integral for each value and stops at 1e-11. This shares the
    inner integral among all pairs, and works with the upper tail throughout.
    """
    p = t_p_value(statistic, df)
    if groups <= 2 or not df:
        return p
    from scipy.interpolate import CubicSpline

    widths = np.linspace(0, 56, 2241)
    log_tail = CubicSpline(widths, _log_range_tail(widths, groups))
    # Integrate over the log of s, the estimated over the true sigma, about the peak of the integrand.
    spacing = min(0.04, 0.2 / df**0.5)
    steps = np.arange(-(40 / df + 9 / df**0.5), 9 / df**0.5, spacing)
    log_total = scipy.special.logsumexp(df * (steps - np.expm1(2 * steps) / 2))
    for chunk in np.array_split(np.flatnonzero(p > 0), 1 + len(p) // 1000):
        t = np.abs(statistic[chunk, None])
        logs = steps - np.log1p(t**2 / df) / 2
        ranges = np.sqrt(2) * t * np.exp(logs)
        terms = df * (logs - np.expm1(2 * logs) / 2) + np.where(ranges < 56, log_tail(ranges), -np.inf)
        p[chunk] = np.exp(scipy.special.logsumexp(terms, axis=1) - log_total).clip(max=1)
    return p


def _log_range_tail(widths: Floats, groups: int) -> Floats:
    """The log of the chance that the range of `groups` standard normals exceeds each width."""
    spacing = 0.1
    largest = widths[:, None] / 2 + np.arange(-9, 9, spacing)
    below = scipy.special.log_ndtr(largest)
    far = np.exp(scipy.special.log_ndtr(largest - widths[:, None]) - below)
    some_far = -np.expm1(scipy.special.xlog1py(groups - 1, -far))
    terms = (groups - 1) * below - largest**2 / 2 + np.log(some_far.clip(min=1e-320))
    tail: Floats = scipy.special.logsumexp(terms, axis=1) + np.log(groups * spacing / np.sqrt(2 * np.pi))
    return tail
