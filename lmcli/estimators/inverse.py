"""Calibration: the x at which a fitted curve gives a response, and the x at which its limits do.

The curve can be any formula of one column, so it is searched and not solved. A grid finds where the curve crosses
the response, and finer grids narrow each crossing to the last digit. For a straight line the limits are Fieller's.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lmcli.arrays import Floats

# At each x: the prediction less the response, and half the width of its interval. NaN outside the formula's domain.
type Curve = Callable[[Floats], tuple[Floats, Floats]]
_POINTS = 2001
# Each round cuts a bracket into 256, and eight of them leave less than its rounding.
_CUTS, _ROUNDS = np.linspace(0, 1, 257), 8


class InversePrediction(NamedTuple):
    """NaN for what does not exist."""

    estimate: float = np.nan
    lower: float = np.nan
    upper: float = np.nan
    # Every x in the fitted range that gives the response.
    inside: tuple[float, ...] = ()
    # Whether the interval also holds the response somewhere in the fitted range that is not between the limits.
    elsewhere: bool = False


def _grid(low: float, high: float) -> Floats:
    """Even within the fitted range, ever wider outside it, and ever closer near zero, where logarithms are steep."""
    steps = np.exp2(np.arange(-40, 40, 1 / 16))
    outward, small = (high - low) * steps[steps > 1e-4], max(abs(low), abs(high)) * steps[steps < 1]
    return np.unique(np.concatenate([np.linspace(low, high, _POINTS), low - outward, high + outward, small, -small]))


def _narrowed(gap: Callable[[Floats], Floats], near: Floats, far: Floats) -> tuple[Floats, Floats]:
    """Where the gap stops having the sign that it has at `near`, and how far it jumps there."""
    if not len(near):
        return near, near
    above, each = gap(near)[:, None] > 0, np.arange(len(near))
    for _ in range(_ROUNDS):
        x = np.column_stack([near[:, None] + (far - near)[:, None] * _CUTS[:-1], far])
        found = gap(x.ravel()).reshape(x.shape)
        same = ((found > 0) == above) & ~np.isnan(found)
        same[:, 0], same[:, -1] = True, False
        changed = same.argmin(axis=1)
        near, far = x[each, changed - 1], x[each, changed]
    return near, np.abs(gap(near) - gap(far))


def _crossings(curve: Curve, x: Floats, gap: Floats, tolerance: float) -> Floats:
    """A step, a pole or the edge of the domain also changes the sign, but with a jump."""
    sign = np.where(np.isnan(gap), 2, gap > 0)
    changes = np.flatnonzero(np.diff(sign))
    undefined = sign[changes] == 2
    roots, jumps = _narrowed(lambda at: curve(at)[0], x[changes + undefined], x[changes + ~undefined])
    return roots[jumps <= tolerance]


def _excess(gap: Floats, margin: Floats) -> Floats:
    return np.abs(gap) - margin


def _limit(curve: Curve, estimate: float, outward: Floats, excess: Floats) -> float:
    """The first x, going outward from the estimate, whose interval no longer holds the response."""
    if (held := excess <= 0).all():
        return np.nan
    place = int(held.argmin())
    near, far = np.append(estimate, outward)[[place]], outward[[place]]
    if (start := _excess(*curve(near))[0]) > 0 or np.isnan(start):
        # An exact fit has an interval of no width.
        return estimate if start > 0 else np.nan
    (limit,), (jump,) = _narrowed(lambda at: _excess(*curve(at)), near, far)
    return np.nan if np.isnan(jump) else float(limit)


def solve(curve: Curve, response: float, low: float, high: float) -> InversePrediction:
    """`low` and `high` are the fitted range. With no solution there, it takes the nearest outside."""
    x = _grid(low, high)
    (gap, margin), fitted = curve(x), (x >= low) & (x <= high)
    if not len(seen := gap[fitted & ~np.isnan(gap)]):
        return InversePrediction()
    roots = _crossings(curve, x, gap, 1e-7 * float(np.ptp(seen)) + 1e-12 * abs(response))
    if not len(roots):
        return InversePrediction()
    beyond = np.maximum(low - roots, roots - high)
    estimate, excess = float(roots[beyond.argmin()]), _excess(gap, margin)
    below, above = np.flatnonzero(x < estimate)[::-1], np.flatnonzero(x > estimate)
    lower, upper = (_limit(curve, estimate, x[side], excess[side]) for side in (below, above))
    elsewhere = bool((fitted & (excess < 0) & ((x < lower) | (x > upper))).any())
    return InversePrediction(estimate, lower, upper, tuple(roots[beyond <= 1e-9 * (high - low)].tolist()), elsewhere)
