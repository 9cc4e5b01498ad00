"""Arithmetic and three-valued logic, with R's meaning."""

from collections.abc import Callable

import numpy as np

from lmcli.arrays import Floats
from lmcli.formula.values import Numeric, derived, logical
from lmcli.linalg import compensated

_ARITHMETIC: dict[str, Callable[[Floats, Floats], Floats]] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power,
    "%%": np.mod, "%/%": np.floor_divide,
}  # fmt: skip
_PRECISE = {"+": compensated.add, "-": compensated.subtract, "*": compensated.multiply, "/": compensated.divide}


def arithmetic(operator: str, a: Numeric, b: Numeric, precise: bool) -> Numeric:
    whole_power = operator == "^" and b.values.shape == (1,) and abs(b.values[0]) <= 256 and b.values[0] % 1 == 0
    if whole_power and not precise and b.values[0] > 0:
        return derived(_power(a.values, int(b.values[0])), [a])
    values = _ARITHMETIC[operator](a.values, b.values)
    if not precise or not (whole_power or operator in _PRECISE):
        return derived(values, [a, b])
    exact = compensated.power(a.pair, int(b.values[0])) if whole_power else _PRECISE[operator](a.pair, b.pair)
    # The plain result stays the value, so that comparisons and levels do not depend on the precision.
    values = _power(a.values, int(b.values[0])) if whole_power and b.values[0] > 0 else values
    low = (exact.high - values) + exact.low
    return derived(values, [a, b], low=np.where(np.isfinite(low), low, 0.0))


def _power(base: Floats, exponent: int) -> Floats:
    """By squaring, as R does: pow() is many times slower."""
    if exponent == 1:
        return base
    square = np.square(_power(base, exponent // 2))
    return square * base if exponent % 2 else square


def unary(operator: str, value: Numeric) -> Numeric:
    if operator == "!":
        return logical(value.values == 0, np.isnan(value.values), [value])
    sign = -1.0 if operator == "-" else 1.0
    return derived(sign * value.values, [value], low=None if value.low is None else sign * value.low)


def connective(operator: str, a: Numeric, b: Numeric) -> Numeric:
    settles = [v.values == 0 if operator == "&" else np.abs(v.values) > 0 for v in (a, b)]
    settled = settles[0] | settles[1]
    unknown = ~settled & (np.isnan(a.values) | np.isnan(b.values))
    return logical(settled == (operator == "|"), unknown, [a, b])
