"""--estimate: any function of the coefficients, with its standard error by the delta method.

An expression is evaluated together with its gradient, by the chain rule, so no derivative is approximate.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from lmcli.arrays import Floats
from lmcli.errors import LmfitError, Unfittable, listed
from lmcli.formula.parser import parse
from lmcli.formula.tree import Node
from lmcli.inference.hypotheses import refuse_aliased, with_placeholders
from lmcli.inference.summary import estimate_columns
from lmcli.linalg.covariance import Covariance
from lmcli.linalg.fit import Fit
from lmcli.reports import Record, records

type _Curve = Callable[[np.float64], np.float64]
# Each function with its derivative.
FUNCTIONS: dict[str, tuple[_Curve, _Curve]] = {
    "exp": (np.exp, np.exp),
    "expm1": (np.expm1, np.exp),
    "log": (np.log, lambda x: 1 / x),
    "log2": (np.log2, lambda x: 1 / (x * math.log(2))),
    "log10": (np.log10, lambda x: 1 / (x * math.log(10))),
    "log1p": (np.log1p, lambda x: 1 / (1 + x)),
    "sqrt": (np.sqrt, lambda x: 0.5 / np.sqrt(x)),
    "abs": (np.abs, np.sign),
    "sin": (np.sin, np.cos),
    "cos": (np.cos, lambda x: -np.sin(x)),
    "tan": (np.tan, lambda x: 1 / np.cos(x) ** 2),
    "atan": (np.arctan, lambda x: 1 / (1 + x * x)),
    "tanh": (np.tanh, lambda x: 1 / np.cosh(x) ** 2),
}


class _Dual(NamedTuple):
    value: np.float64
    gradient: Floats


def _operated(operator: str, a: _Dual, b: _Dual) -> _Dual:
    match operator:
        case "+":
            return _Dual(a.value + b.value, a.gradient + b.gradient)
        case "-":
            return _Dual(a.value - b.value, a.gradient - b.gradient)
        case "*":
            return _Dual(a.value * b.value, a.gradient * b.value + b.gradient * a.value)
        case "/":
            return _Dual(a.value / b.value, (a.gradient - b.gradient * (a.value / b.value)) / b.value)
        case "^":
            power = a.value**b.value
            through_exponent = power * np.log(a.value) * b.gradient if b.gradient.any() else 0.0
            return _Dual(power, b.value * a.value ** (b.value - 1) * a.gradient + through_exponent)
    raise ValueError


def _evaluated(node: Node, coefficients: Floats) -> _Dual:
    gradient = np.zeros(len(coefficients))
    if node.kind == "number" or node.text == "pi":
        return _Dual(np.float64(math.pi if node.text == "pi" else node.text), gradient)
    if node.kind == "name":
        gradient[place := int(node.text[1:])] = 1.0
        return _Dual(coefficients[place], gradient)
    found, *others = (_evaluated(arg, coefficients) for arg in node.args)
    if node.kind == "chain":
        for operator, other in zip(node.tags, others, strict=True):
            found = _operated(operator, found, other)
        return found
    if node.is_call(*FUNCTIONS) and not others:
        function, derivative = FUNCTIONS[node.text]
        return _Dual(function(found.value), derivative(found.value) * found.gradient)
    if node.kind not in ("group", "unary"):
        raise ValueError
    return _Dual(-found.value, -found.gradient) if node.text == "-" else found


def estimate(text: str, names: Sequence[str], fit: Fit, covariance: Covariance, level: float) -> Record:
    swapped = with_placeholders(text, names, [*FUNCTIONS, "pi"])
    try:
        tree = parse(swapped)
        value, gradient = _evaluated(tree, fit.coefficients)
        if not (used := [int(n.text[1:]) for n in tree.walk() if n.kind == "name" and n.text != "pi"]):
            raise ValueError
    except ValueError, LmfitError:
        raise LmfitError(
            f'--estimate "{text}" is not a function of the coefficients. Join them with + - * / ^ and '
            f'{listed(FUNCTIONS, 20)}, as in "-x / (2 * I(x^2))".',
            "invalid_hypothesis",
        ) from None
    refuse_aliased(f'--estimate "{text}"', used, names, fit)
    if not np.isfinite([value, *gradient]).all():
        raise Unfittable(f'--estimate "{text}" has no finite value or slope at the estimates.', "not_finite")
    errors = covariance.errors(fit.functions(gradient[None])[1])
    return records(expression=[text], **estimate_columns(np.array([value]), errors, covariance.df, level))[0]
