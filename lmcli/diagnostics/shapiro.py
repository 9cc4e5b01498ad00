"""The Shapiro-Wilk test, by Royston's approximations (1992, 1995).

scipy's takes longer to import than a whole run, and its rough normal quantiles cost half of the digits.
"""

import numpy as np
from scipy import special

from lmcli.arrays import Floats
from lmcli.linalg.distributions import normal_quantile

# Polynomials, highest power first. These two, in 1/√n, correct the weights of the two largest values.
_CORRECTIONS = (
    (-2.706056, 4.434685, -2.07119, -0.147981, 0.221157, 0.0),
    (-3.582633, 5.682633, -1.752461, -0.293762, 0.042981, 0.0),
)
# The mean and log sd of the normalized statistic: in n up to 11 values, and in log n from there on.
_FEW = ((-0.0006714, 0.025054, -0.39978, 0.544), (-0.0020322, 0.062767, -0.77857, 1.3822))
_MANY = ((0.0038915, -0.083751, -0.31082, -1.5861), (0.0030302, -0.082676, -0.4803))


def _weights(count: int) -> Floats:
    """Of the sorted values: odd about the middle, and of length 1."""
    weights = normal_quantile((np.arange(1, count + 1) - 3 / 8) / (count + 1 / 4))
    weights /= np.linalg.norm(weights)
    ends = 0 if count == 3 else 1 if count <= 5 else 2
    for place, correction in enumerate(_CORRECTIONS[:ends]):
        weights[-1 - place] += np.polyval(correction, count**-0.5)
        weights[place] = -weights[-1 - place]
    inner = weights[ends : count - ends]
    inner *= np.sqrt(1 - 2 * np.square(weights[:ends]).sum()) / np.linalg.norm(inner)
    return weights


def shapiro_wilk(values: Floats) -> tuple[float, float]:
    """W and its p-value, for 3 to 5,000 values that are not all equal."""
    count, centred = len(values), np.sort(values) - values.mean()
    statistic = min(1.0, float((_weights(count) @ centred) ** 2 / (centred @ centred)))
    if count == 3:
        return statistic, max(0.0, 6 / np.pi * np.arcsin(statistic**0.5) - 2)
    normalized = np.log1p(-statistic)
    if count <= 11:
        normalized = -np.log(0.459 * count - 2.273 - normalized)
    polynomials, size = (_FEW, count) if count <= 11 else (_MANY, np.log(count))
    mean, log_sd = (np.polyval(polynomial, size) for polynomial in polynomials)
    return statistic, float(special.ndtr((mean - normalized) / np.exp(log_sd)))
