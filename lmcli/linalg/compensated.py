"""Double-double arithmetic in float64 alone: a number is the unevaluated sum of two doubles."""

from typing import NamedTuple

import numpy as np

from lmcli.arrays import Floats


class Pair(NamedTuple):
    high: Floats
    low: Floats | float = 0.0


def two_sum(a: Floats, b: Floats | float) -> Pair:
    total = a + b
    from_b = total - a
    return Pair(total, (a - (total - from_b)) + (b - from_b))


def _halves(a: Floats) -> tuple[Floats, Floats]:
    spread = a * (2.0**27 + 1)
    high = spread - (spread - a)
    return high, a - high


def _two_product(a: Floats, b: Floats) -> Pair:
    product = a * b
    (a1, a2), (b1, b2) = _halves(a), _halves(b)
    return Pair(product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2)


def _normalized(high: Floats, low: Floats | float) -> Pair:
    # Splitting overflows from 1e300, and infinities have no remainder: the plain result stands there.
    return two_sum(high, np.where(np.isfinite(low), low, 0.0))


def negative(a: Pair) -> Pair:
    return Pair(-a.high, -a.low)


def add(a: Pair, b: Pair) -> Pair:
    high, low = two_sum(a.high, b.high)
    return _normalized(high, low + a.low + b.low)


def subtract(a: Pair, b: Pair) -> Pair:
    return add(a, negative(b))


def multiply(a: Pair, b: Pair) -> Pair:
    high, low = _two_product(a.high, b.high)
    return _normalized(high, low + a.high * b.low + a.low * b.high)


def divide(a: Pair, b: Pair) -> Pair:
    quotient = a.high / b.high
    remainder = subtract(a, multiply(Pair(quotient), b))
    return _normalized(quotient, remainder.high / b.high)


def power(a: Pair, exponent: int) -> Pair:
    if exponent <= 0:
        one = Pair(np.ones_like(a.high))
        return divide(one, power(a, -exponent)) if exponent else one
    if exponent == 1:
        return a
    half = power(a, exponent // 2)
    square = multiply(half, half)
    return multiply(square, a) if exponent % 2 else square


def _bounds(matrix: Floats) -> Floats:
    """A power of two above each column's largest magnitude."""
    bounds: Floats = np.ldexp(1.0, np.frexp(np.abs(matrix).max(axis=0, initial=0.0))[1])
    return bounds


def _slices(a: Pair, scale: Floats, bits: int) -> tuple[Floats, Floats, Floats]:
    rest = a.high * scale
    cuts = []
    for level in (1, 2):
        grid = 1.5 * 2.0 ** (52 - level * bits)
        cut = rest + grid
        cut -= grid
        rest -= cut
        cuts.append(cut)
    rest += a.low * scale
    return cuts[0], cuts[1], rest


def matmul(a: Pair, b: Pair) -> Pair:
    """The product to about 28 digits of its largest terms, at the speed of six BLAS calls.

    Each factor is cut into slices so short that their products, and the sums of those, are exact.
    """
    inner = _bounds(a.high)
    outer = _bounds(b.high * inner[:, None])
    bits = (52 - len(inner).bit_length()) // 2
    a1, a2, a3 = _slices(a, 1 / inner, bits)
    b1, b2, b3 = _slices(b, inner[:, None] / outer, bits)
    high, low = two_sum(a1 @ b1, a1 @ b2 + a2 @ b1)
    high, low = two_sum(high, low + (a1 @ b3 + a2 @ (b2 + b3) + a3 @ (b1 + b2 + b3)))
    return Pair(high * outer, low * outer)
