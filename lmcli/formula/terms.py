"""From a formula's tree to its terms.

patsy expands the operators, but it would run the variables as Python, and its ^, 0 and 1 are not R's. So it is
given only placeholders: `y ~ (a + log(b))^2 - 1` becomes `((v0+v1):(v0+v1))`, with the intercept kept aside.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from patsy import ModelDesc

from lmcli.errors import LmfitError
from lmcli.formula.parser import parse
from lmcli.formula.tree import Node, column

MOST_TERMS = 10_000
_MOST_PRODUCTS = 500_000


@dataclass(frozen=True, eq=False)
class Formula:
    """A term is a tuple of variables. `mentioned` also has those that were taken out again."""

    text: str
    response: Node
    intercept: bool
    terms: tuple[tuple[Node, ...], ...]
    offsets: tuple[Node, ...]
    absorbed: tuple[tuple[Node, ...], ...]
    mentioned: tuple[Node, ...]
    dot: tuple[str, ...]

    @property
    def predictors(self) -> list[Node]:
        return list(dict.fromkeys(variable for term in self.terms for variable in term))

    @property
    def variables(self) -> list[Node]:
        return [self.response, *self.predictors, *self.offsets]


def term_label(term: Sequence[Node]) -> str:
    return ":".join(variable.label for variable in term)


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
        key = column(node.text).label if node.kind == "name" else node.label
        if (number := self._numbers.setdefault(key, len(self.variables))) == len(self.variables):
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
            raise node.error("A formula has one ~, and at most one | with the absorbed factors after it.")
        if node.kind in ("number", "constant", "text"):
            advice = "Write a column's name in `backticks`" if node.kind == "text" else "Put arithmetic inside I()"
            raise node.error(f"{node.label} is not a term. {advice}.")
        if node.is_call("offset") and not adding:
            raise node.error("An offset cannot be subtracted. Put the sign inside, as in + offset(-x).")
        return self.variable(node)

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
        raise node.error(f"The limit is {MOST_TERMS:,} terms, and this makes more. Cross fewer variables.")
    return _Code(text, count, variables)


def split(text: str) -> tuple[Node, Node, Node | None]:
    """The response, the terms, and what follows a |."""
    node = parse(text)
    if not node.is_chain("~") or len(node.args) != 2:
        raise node.error('A formula has one ~, as in "y ~ x + z".')
    response, right = node.args
    if right.is_chain("|") and len(right.args) == 2:
        return response, right.args[0], right.args[1]
    return response, right, None


def _absorbed(node: Node) -> tuple[tuple[Node, ...], ...]:
    terms = node.args if node.kind == "chain" and set(node.tags) == {"+"} else (node,)
    cells = [term.args if term.is_chain(":", "^") else (term,) for term in (term.bare for term in terms)]
    for variable in (variable for cell in cells for variable in cell):
        if variable.kind not in ("name", "call"):
            raise variable.error("After | come factors joined by +, or their cells, as in firm:year.")
    return tuple({frozenset(variable.label for variable in cell): cell for cell in cells}.values())


def expand(text: str, dot: Sequence[str]) -> Formula:
    """`dot` are the columns that `.` stands for."""
    response, right, after_bar = split(text)
    expansion = _Expansion(dot)
    expansion.variable(response)
    code = expansion.code(right, adding=True)
    try:
        expanded = ModelDesc.from_formula(f"0+{code.text}").rhs_termlist if code else []
    except RecursionError:
        raise LmfitError("Too many operators follow one another. Cross fewer terms, and remove terms last.") from None
    numbered = sorted((sorted(int(factor.code[1:]) for factor in term.factors) for term in expanded), key=len)
    if [0] in numbered:
        raise right.error(f"The response {response.label} is also a predictor. Take it out of one side.")
    terms = [tuple(expansion.variables[number] for number in term) for term in numbered]
    for term in terms:
        if len(term) > 1 and (offsets := [variable for variable in term if variable.is_call("offset")]):
            raise offsets[0].error("An offset cannot be part of an interaction. Add it on its own.")
    return Formula(
        text=" ".join(text.split()) if "\n" in text else text.strip(),
        response=response,
        intercept=expansion.intercept or after_bar is not None,
        terms=tuple(term for term in terms if not term[0].is_call("offset")),
        offsets=tuple(term[0] for term in terms if term[0].is_call("offset")),
        absorbed=_absorbed(after_bar) if after_bar else (),
        mentioned=tuple(expansion.variables),
        dot=tuple(dot) if any(node.kind == "dot" for node in right.walk()) else (),
    )
