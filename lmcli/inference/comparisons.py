"""A family of differences between means: its adjusted p-values and intervals, and the letters that sum it up."""

import string

import numpy as np

from lmcli.arrays import Floats, Integers, Mask
from lmcli.inference.grid import Functions, Grid
from lmcli.linalg.covariance import Covariance
from lmcli.linalg.distributions import t_critical, t_p_value
from lmcli.linalg.largest_t import dunnett, tukey

_PAIRS_AT_ONCE = 1024


def _holm(p_values: Floats, count: int) -> Floats:
    """NaN sorts last, and stays."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * (count - np.arange(len(order))))
    return adjusted


def _correlation(loadings: Floats, covariance: Covariance) -> Floats:
    unit = loadings / covariance.errors(loadings)[:, None] * covariance.sigma
    correlation: Floats = unit @ unit.T if covariance.meat is None else unit @ covariance.meat @ unit.T
    return correlation


def differences(
    grid: Grid, means: Functions, first: Integers, second: Integers, covariance: Covariance, adjust: str, level: float
) -> dict[str, Floats]:
    """Each mean in `first` less the one in `second`. Those that cannot be estimated do not count in the family."""

    def between(pairs: Integers | Mask) -> Functions:
        return means.take(first[pairs]).minus(means.take(second[pairs]))

    pieces = np.array_split(np.arange(len(first)), 1 + len(first) // _PAIRS_AT_ONCE)
    estimates, errors = np.hstack([grid.estimated(between(pairs), covariance) for pairs in pieces])
    statistics, df = estimates / errors, covariance.df
    tested = np.isfinite(statistics)
    p_values, count = t_p_value(statistics, df), max(1, int(tested.sum()))
    if adjust in ("tukey", "dunnett"):
        if adjust == "tukey":
            largest = tukey(len(np.union1d(first[tested], second[tested])), df)
        else:
            largest = dunnett(_correlation(grid.loadings(between(tested))[1], covariance), df)
        p_values, critical = largest.p_value(statistics), largest.critical(level) if df else np.nan
    elif adjust == "none":
        critical = t_critical(level, df)
    else:
        p_values = (_holm(p_values, count) if adjust == "holm" else p_values * count).clip(max=1)
        critical = t_critical(1 - (1 - level) / count, df)
    return {
        "estimate": estimates,
        "std_error": errors,
        "statistic": statistics,
        "p_value": p_values,
        "conf_low": estimates - critical * errors,
        "conf_high": estimates + critical * errors,
    }


def letters(means: Floats, p_values: Floats, alpha: float) -> list[str | None]:
    """Two means share a letter just when they do not differ. The largest has `a`.

    `p_values` are those of all pairs, in order. Each letter starts from a pair that has none yet, and takes in
    every further mean that is like all of its members.
    """
    size = len(means)
    p = np.ones((size, size))
    p[np.triu_indices(size, 1)] = p_values
    order = np.argsort(-means, kind="stable")[: np.isfinite(means).sum()]
    p = np.minimum(p, p.T)[np.ix_(order, order)]
    alike, groups = p >= alpha, list[Mask]()
    unlettered = alike.copy()
    while unlettered.any() and len(groups) <= len(string.ascii_letters):
        members, candidates = np.zeros(len(order), dtype=bool), np.ones(len(order), dtype=bool)
        start = np.unravel_index(unlettered.argmax(), alike.shape)
        for place in (*start, *np.roll(np.arange(len(order)), -start[0])):
            if candidates[place]:
                members[place], candidates = True, candidates & alike[place]
        groups.append(members)
        unlettered[np.ix_(members, members)] = False
    found: list[str | None] = [None] * size
    if len(groups) <= len(string.ascii_letters) and not np.isnan(p).any():
        for place, index in enumerate(order):
            found[index] = "".join(
                letter for letter, group in zip(string.ascii_letters, groups, strict=False) if group[place]
            )
    return found
