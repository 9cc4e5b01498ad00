"""Double-double arithmetic in float64 alone: a number is the unevaluated sum of two doubles."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from lmcli.arrays import Floats, Integers


class Pair(NamedTuple):
    high: Floats
    low: Floats | float = 0.0

    def each(self, rearrange: Callable[[Floats], Floats]) -> Pair:
        """Select or move the entries of both parts alike."""
        return Pair(rearrange(self.high), rearrange(self.low) if isinstance(self.low, np.ndarray) else self.low)

    def at(self, index: Any) -> Pair:
        return self.each(lambda part: part[index])

    @property
    def transposed(self) -> Pair:
        return self.each(np.transpose)


def concatenate(pairs: Sequence[Pair], axis: int = 0) -> Pair:
    lows = [np.broadcast_to(low, high.shape) for high, low in pairs]
    return Pair(np.concatenate([pair.high for pair in pairs], axis), np.concatenate(lows, axis))


def two_sum(a: Floats, b: Floats | float) -> Pair:
    total = a + b
    from_b = total - a
    return Pair(total, (a - (total - from_b)) + (b - from_b))


def _halves(a: Floats) -> tuple[Floats, Floats]:
    larger = a * (2.0**27 + 1)
    high = larger - (larger - a)
    return high, a - high


def _two_product(a: Floats, b: Floats) -> Pair:
    product = a * b
    (a1, a2), (b1, b2) = _halves(a), _halves(b)
    return Pair(product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2)


def _normalized(high: Floats, low: Floats | float) -> Pair:
    # Splitting overflows from 1e300, and infinities have no remainder: the plain result stands there.
    finite = np.isfinite(low)
    return two_sum(high, low if finite.all() else np.where(finite, low, 0.0))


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


def _above(magnitudes: Floats) -> Floats:
    """A power of two above each."""
    bounds: Floats = np.ldexp(1.0, np.frexp(magnitudes)[1])
    return bounds


def bounds(matrix: Floats) -> Floats:
    """A power of two above each column's largest magnitude."""
    return _above(np.maximum(matrix.max(axis=0, initial=0.0), -matrix.min(axis=0, initial=0.0)))


def scaled(a: Pair, powers_of_two: Floats) -> Pair:
    return a.each(lambda part: part * powers_of_two)


def slice_bits(terms: int) -> int:
    """Slices this short have exact products, and so many of those have an exact sum."""
    return (52 - terms.bit_length()) // 2


def slices(a: Pair, scale: Floats, bits: int) -> Floats:
    """`a * scale`, which must be below 1, as a stack of two slices of so many bits and the rest."""
    first, second, rest = stack = np.empty((3, *a.high.shape))
    np.multiply(a.high, scale, out=rest)
    for level, cut in enumerate((first, second), 1):
        grid = 1.5 * 2.0 ** (52 - level * bits)
        np.add(rest, grid, out=cut)
        cut -= grid
        rest -= cut
    if np.ndim(a.low) or a.low:
        rest += a.low * scale
    return stack


def partners(b: Floats) -> list[list[Floats]]:
    """A product of two sets of slices has three parts, of which the first two are exact.

    For each part, this lists what the other factor's first, second and third slice are multiplied by.
    """
    first, second, rest = b
    return [[first], [second, first], [rest, second + rest, first + second + rest]]


def total(parts: Sequence[Floats] | Floats) -> Pair:
    """Of the three parts of a product."""
    high, low = two_sum(parts[0], parts[1])
    return two_sum(high, low + parts[2])


def _product_of_slices(a: Sequence[Any] | Floats, b: Floats) -> Pair:
    return total([reduce(np.add, map(operator.matmul, a, own, strict=False)) for own in partners(b)])


def matmul(a: Pair, b: Pair) -> Pair:
    """The product to about 28 digits of each column's largest terms, at the speed of six BLAS calls."""
    inner = bounds(a.high)
    b = scaled(b, inner[:, None])
    outer, bits = bounds(b.high), slice_bits(len(inner))
    # Transposed, so that each column of a tall result is contiguous.
    left, right = slices(a.transposed, 1 / inner[:, None], bits), slices(b.transposed, 1 / outer[:, None], bits)
    high, low = _product_of_slices(right, left)
    return Pair(high * outer[:, None], low * outer[:, None]).transposed


def sparse_matmul(a: Any, b: Pair) -> Pair:
    """The same for a scipy.sparse array on the left, to 28 digits of each row's largest terms."""
    a, columns = a.tocsr(), bounds(b.high)
    largest = np.abs(b.high / columns).max(axis=1, initial=0.0)
    inner, counts = _above(largest), np.diff(a.indptr)
    # An entry that meets only zeros must not set its row's scale.
    entries, rows = a.data * (inner * (largest > 0))[a.indices], np.repeat(np.arange(len(counts)), counts)
    by_row = np.zeros(len(counts))
    np.maximum.at(by_row, rows, np.abs(entries))
    outer, bits = _above(by_row), slice_bits(int(counts.max(initial=0)))
    left = [type(a)((part, a.indices, a.indptr), a.shape) for part in slices(Pair(entries), 1 / outer[rows], bits)]
    high, low = _product_of_slices(left, slices(b, 1 / inner[:, None] / columns, bits))
    scale = outer[:, None] * columns
    return Pair(high * scale, low * scale)


def sums_by_code(codes: Integers, values: Pair, size: int) -> Pair:
    """`np.bincount`, to about 27 digits of the largest value."""
    scale = bounds(values.high)
    cuts = slices(values, 1 / scale, 51 - len(codes).bit_length())
    first, second, rest = (np.bincount(codes, part, size) * scale for part in cuts)
    return add(two_sum(first, second), Pair(rest))


def row_products(a: Pair, b: Pair) -> Pair:
    """The inner product of each row of `a` with the same row of `b`."""
    return matmul(Pair(np.ones((1, a.high.shape[1]))), multiply(a, b).transposed).at(0)


class Arithmetic(NamedTuple):
    """The operations in one precision, so that a formula is written once for both."""

    add: Callable[[Pair, Pair], Pair]
    multiply: Callable[[Pair, Pair], Pair]
    matmul: Callable[[Pair, Pair], Pair]
    sparse_matmul: Callable[[Any, Pair], Pair]
    row_products: Callable[[Pair, Pair], Pair]


def arithmetic(precise: bool) -> Arithmetic:
    return _PRECISE if precise else _PLAIN


_PRECISE = Arithmetic(add, multiply, matmul, sparse_matmul, row_products)
_PLAIN = Arithmetic(
    add=lambda a, b: Pair(a.high + b.high),
    multiply=lambda a, b: Pair(a.high * b.high),
    matmul=lambda a, b: Pair((b.high.T @ a.high.T).T),
    sparse_matmul=lambda a, b: Pair(a @ b.high),
    row_products=lambda a, b: Pair(np.einsum("ij,ij->i", a.high, b.high)),
)
