"""Tail areas and critical values. scipy.special loads on first use, in a quarter of the time of scipy.stats."""

from importlib import import_module
from typing import Any

import numpy as np
import scipy

from lmcli.arrays import Floats, Integers


def load() -> None:
    import_module("scipy.special")


def t_p_value(statistic: Floats, df: int | Integers) -> Floats:
    p: Floats = 2 * scipy.special.stdtr(df, -np.abs(statistic))
    return p


def t_critical(level: float, df: int | Integers) -> Any:
    """It is slow to find, so many degrees of freedom are first reduced to the distinct ones."""
    distinct, places = np.unique(df, return_inverse=True)
    return -scipy.special.stdtrit(distinct, (1 - level) / 2)[places]


def f_p_value(statistic: float | Floats, df1: int, df2: int | Integers) -> Any:
    return scipy.special.fdtrc(df1, df2, statistic)


def chi_squared_p_value(statistic: float, df: int) -> float:
    return float(scipy.special.chdtrc(df, statistic)) if df > 0 else np.nan


def normal_quantile(probability: Floats) -> Floats:
    quantile: Floats = scipy.special.ndtri(probability)
    return quantile
