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
