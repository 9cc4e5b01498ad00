"""Functions that look at one row at a time."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce

import numpy as np

from lmcli.arrays import Floats
from lmcli.formula import operators
from lmcli.formula.scope import Call, Function
from lmcli.formula.values import Factor, Numeric, Value, derived
from lmcli.readers.frame import Labels

_PLAIN: dict[str, Callable[[Floats], Floats]] = {
    "log2": np.log2, "log10": np.log10, "log1p": np.log1p, "exp": np.exp, "expm1": np.expm1, "sqrt": np.sqrt,
    "abs": np.abs, "sign": np.sign, "sin": np.sin, "cos": np.cos, "tan": np.tan, "tanh": np.tanh,
    "asinh": np.arcsinh, "floor": np.floor, "ceiling": np.ceil, "trunc": np.trunc,
}  # fmt: skip


def _plain(function: Callable[[Floats], Floats]) -> Function:
    def apply(call: Call) -> Numeric:
        x = call.x
        return derived(function(x.values), [x])

    return Function(("x",), apply)


def _log(call: Call) -> Numeric:
    x = call.x
    if "base" not in call:
        return derived(np.log(x.values), [x])
    base = call.scope.number(call["base"])
    exact = {2.0: np.log2, 10.0: np.log10}.get(base)
    return derived(exact(x.values) if exact else np.log(x.values) / np.log(base), [x])


def _round(call: Call) -> Numeric:
    """To the nearer of the two candidates as doubles, and to the even one in a tie, as R has it."""
    x, scale = call.x, 10.0 ** call.whole("digits", 0, -300, 300)
    scaled = x.values * scale
    floor = np.floor(scaled)
    down, up = floor / scale, np.ceil(scaled) / scale
    below, above = x.values - down, up - x.values
    nearer = np.where((below < above) | ((below == above) & (floor % 2 == 0)), down, up)
    return derived(np.where(np.abs(scaled) < 2.0**52, nearer, x.values), [x])


def _extreme(keeping: np.ufunc, skipping: np.ufunc) -> Function:
    def apply(call: Call) -> Numeric:
        values = [call.x, *map(call.scope.numeric, call.rest)]
        function = skipping if call.flag("na.rm", False) else keeping
        return derived(reduce(function, (value.values for value in values)), values)

    return Function(("x", "...", "na.rm"), apply)


def _ifelse(call: Call) -> Value:
    scope = call.scope
    test = scope.numeric(call["test"])
    unknown, true = np.isnan(test.values), test.values != 0
    branches = [(node, scope.evaluate(node)) for node in (call["yes"], call["no"])]
    if any(isinstance(value, Factor) for _, value in branches):
        yes, no = (scope.factor(*branch).labels for branch in branches)
        both = Labels.concatenate([yes, no])
        codes = np.where(true, *np.split(both.codes, [len(yes.codes)]))
        return Factor(Labels(np.where(unknown, -1, codes), both.names), declared=True)
    a, b = (scope.numeric(*branch) for branch in branches)
    gaps = [False if value.missing is None else value.missing for value in (test, a, b)]
    values = np.where(unknown, np.nan, np.where(true, a.values, b.values))
    missing = np.where(unknown, gaps[0], np.where(true, gaps[1], gaps[2])) & np.isnan(values)
    return Numeric(values, missing, "logical" if a.kind == b.kind == "logical" else "number")


def _is_na(call: Call) -> Numeric:
    value = call.scope.evaluate(call["x"])
    missing = value.missing if isinstance(value, Factor) else np.isnan(call.scope.numeric(call["x"], value).values)
    return Numeric(missing.astype(float), kind="logical", finite=True)


def _list(call: Call) -> Value:
    if len(call.rest) != 1:
        raise call.node.error("c() lists constants, after %in% or as knots, breaks or levels.")
    return call.scope.evaluate(call.rest[0])


def _row_number(call: Call) -> Numeric:
    numbers = call.scope.row_numbers()
    return Numeric(numbers, np.isnan(numbers))


def _power(call: Call) -> Numeric:
    return operators.arithmetic("^", call.x, call.scope.numeric(call["power"]), call.scope.precise)


FUNCTIONS = {
    **{name: _plain(function) for name, function in _PLAIN.items()},
    "I": Function(("x",), lambda call: call.scope.evaluate(call["x"])),
    "offset": Function(("x",), lambda call: replace(call.x, kind="number")),
    "log": Function(("x", "base"), _log),
    "round": Function(("x", "digits"), _round),
    "pmin": _extreme(np.minimum, np.fmin),
    "pmax": _extreme(np.maximum, np.fmax),
    "ifelse": Function(("test", "yes", "no"), _ifelse),
    "is.na": Function(("x",), _is_na),
    "row_number": Function((), _row_number),
    "c": Function(("...",), _list),
    "np.power": Function(("x", "power"), _power),
}
_NUMPY_NAMES = {"ceiling": "ceil", "asinh": "arcsinh", "pmin": "minimum", "pmax": "maximum", "ifelse": "where"}
FUNCTIONS |= {
    f"np.{_NUMPY_NAMES.get(name, name)}": FUNCTIONS[name] for name in [*_PLAIN, *_NUMPY_NAMES, "log", "round"]
}
