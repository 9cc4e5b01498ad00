"""From a sum of crossed variables to its terms.

patsy expands the operators, but it would run the variables as Python, and its ^, 0 and 1 are not R's. So it is
given only placeholders: `y ~ (a + log(b))^2 - 1` becomes `((v0+v1):(v0+v1))`, with the intercept kept aside.
"""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from patsy import ModelDesc

from lmcli.errors import LmfitError
from lmcli.formula.lags import one_for_each_period
from lmcli.formula.tree import Node, column

MOST_TERMS = 10_000
_MOST_PRODUCTS = 500_000
FORMS = "A formula is y ~ x, y ~ x | absorbed, y ~ x | instrumented ~ instruments, or has both after a | each."

type Terms = tuple[tuple[Node, ...], ...]


def variable_key(node: Node) -> str:
    """The same for every way of writing a column's name."""
    return column(node.text).label if node.kind == "name" else node.label


def _not_a_variable(node: Node) -> LmfitError:
    arithmetic = "" if node.kind == "text" else " Put arithmetic inside I()."
    return node.error(f"{node.label} is a constant. Write a column's name in backticks: `{node.text}`.{arithmetic}")


class _Code(NamedTuple):
    """Text for patsy, with a bound on the number of terms that it will make."""

    text: str
    most: int
    variables: frozenset[int]


def _balanced(codes: Sequence[_Code], operator: str) -> str:
    """patsy recurses once for each operator in a row."""
    if len(codes) == 1:
        return codes[0].text
    half = len(codes) // 2
    return f"({_balanced(codes[:half], operator)}{operator}{_balanced(codes[half:], operator)})"


class _Expansion:
    def __init__(self, dot: Sequence[str]) -> None:
        self.dot = dot
        self.intercept = True
        self.variables: list[Node] = []
        self._numbers: dict[str, int] = {}

    def variable(self, node: Node) -> _Code:
        if (number := self._numbers.setdefault(variable_key(node), len(self.variables))) == len(self.variables):
            self.variables.append(node)
        return _Code(f"v{number}", 1, frozenset([number]))

    def code(self, node: Node, adding: bool) -> _Code | None:
        """None where there is no term, as in `1` or `-x`."""
        if node.kind == "group":
            if node.args[0].is_chain("|"):
                raise node.error("Random effects are not supported. For fixed effects, write y ~ x | group.")
            return self.code(node.args[0], adding)
        if node.kind == "dot":
            return self.sum(node, [self.variable(column(name)) for name in self.dot])
        if node.kind == "number" and float(node.text) in (0, 1):
            self.intercept = bool(float(node.text)) == adding
            return None
        if node.kind == "unary" and node.text != "!":
            inner = self.code(node.args[0], adding == (node.text == "+"))
            return inner if node.text == "+" else None
        if node.is_chain("+", "-"):
            return self.additive(node, adding)
        if node.is_chain("^"):
            return self.power(node, adding)
        if node.kind == "chain" and set(node.tags) <= {"*", "/", ":", "%in%"}:
            left = self.operand(node.args[0], adding)
            for operator, operand in zip(node.tags, node.args[1:], strict=True):
                left = self.product(node, left, operator, self.operand(operand, adding))
            return left
        if node.is_chain("|", "~"):
            raise node.error(FORMS)
        if node.kind in ("number", "constant", "text"):
            raise _not_a_variable(node)
        if node.is_call("offset") and not adding:
            raise node.error("An offset cannot be subtracted. Put the sign inside, as in + offset(-x).")
        return self.sum(node, [self.variable(variable) for variable in one_for_each_period(node)])

    def operand(self, node: Node, adding: bool) -> _Code:
        if (code := self.code(node, adding)) is None:
            raise node.error("This holds no term to combine. Put arithmetic inside I().")
        return code

    def sum(self, node: Node, codes: list[_Code]) -> _Code | None:
        if not codes:
            return None
        return _bounded(node, _balanced(codes, "+"), sum(code.most for code in codes), codes)

    def additive(self, node: Node, adding: bool) -> _Code | None:
        total: _Code | None = None
        for sign, run in groupby(zip(("+", *node.tags), node.args, strict=True), key=lambda pair: pair[0]):
            codes = [code for _, arg in run if (code := self.code(arg, adding == (sign == "+")))]
            if sign == "+":
                total = self.sum(node, [total, *codes] if total else codes)
            elif total and codes:
                total = total._replace(text=f"({total.text}-{_balanced(codes, '+')})")
        return total

    def product(self, node: Node, left: _Code, operator: str, right: _Code) -> _Code:
        a, b = left.most, right.most
        if operator == "%in%":
            cell = [_Code(f"v{number}", 1, frozenset()) for number in sorted(right.variables)]
            return _bounded(node, f"({left.text}:{_balanced(cell, ':')})", a, [left, right])
        count = {"*": a + b + a * b, ":": a * b, "/": a + b}[operator]
        return _bounded(node, f"({left.text}{operator}{right.text})", count, [left, right], work=count)

    def power(self, node: Node, adding: bool) -> _Code:
        base, exponent = self.operand(node.args[0], adding), node.args[1].bare
        if base.most == 1 and node.args[0].bare.kind != "dot":
            raise node.error(f"In a formula ^ crosses terms, and does not raise to a power. Write I({node.label}).")
        if exponent.kind != "number" or not float(exponent.text).is_integer() or float(exponent.text) < 1:
            raise exponent.error("Terms can only be crossed a whole number of times. Put arithmetic inside I().")
        times = int(min(float(exponent.text), base.most, len(base.variables)))
        count = sum(math.comb(base.most, k) for k in range(1, min(times, 20) + 1))
        crossed = _bounded(node, "", count, [base])
        text = f"({base.text}:" * (times - 1) + base.text + ")" * (times - 1)
        work = min(crossed.most, count - math.comb(base.most, times) + 1) * base.most
        return _bounded(node, text, count, [base], work + len(text))


def _bounded(node: Node, text: str, count: int, parts: Sequence[_Code], work: int = 0) -> _Code:
    variables = frozenset().union(*(part.variables for part in parts))
    count = min(count, 2 ** min(len(variables), 30) - 1)
    if count > MOST_TERMS or work > _MOST_PRODUCTS:
        raise node.error(f"The limit is {MOST_TERMS:,} terms, and this makes more. Cross fewer variables.", "limit")
    return _Code(text, count, variables)


class Expanded(NamedTuple):
    """A term is a tuple of variables. `mentioned` also has those that were taken out again."""

    terms: Terms
    intercept: bool
    mentioned: tuple[Node, ...]


def expanded(node: Node, dot: Sequence[str]) -> Expanded:
    """The terms in R's order: by their number of variables, and then as written."""
    expansion = _Expansion(dot)
    code = expansion.code(node, adding=True)
    try:
        found = ModelDesc.from_formula(f"0+{code.text}").rhs_termlist if code else []
    except RecursionError:
        message = "Too many operators follow one another. Cross fewer terms, and remove terms last."
        raise LmfitError(message, "limit") from None
    numbered = sorted((sorted(int(factor.code[1:]) for factor in term.factors) for term in found), key=len)
    terms = tuple(tuple(expansion.variables[number] for number in term) for term in numbered)
    return Expanded(terms, expansion.intercept, tuple(expansion.variables))
