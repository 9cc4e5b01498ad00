"""Evaluates a tree on a frame. Only the functions listed here exist."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from lmcli.errors import suggestion
from lmcli.formula import calendar, categories, comparisons, elementwise, lags, operators, splines, transforms
from lmcli.formula.parser import COMPARISONS
from lmcli.formula.scope import NAMED_CONSTANTS, Call, Function, Scope
from lmcli.formula.tree import Node
from lmcli.formula.values import Factor, Numeric, Value
from lmcli.readers.frame import Labels, Need, as_printed
from lmcli.readers.labels import value_labels

FUNCTIONS: dict[str, Function] = {
    **module.FUNCTIONS for module in (elementwise, transforms, splines, categories, calendar, lags)
}
# What other programs call our functions.
_OTHER_NAMES = {
    "ln": "log", "L": "lag", "l": "lag", "shift": "lag", "f": "lead", "F": "lead", "d": "diff", "D": "diff",
    "wday": "weekday", "weekdays": "weekday", "months": "month", "lower": "tolower", "upper": "toupper",
    "if_else": "ifelse",
}  # fmt: skip
_LITERALS = {"TRUE": 1.0, "True": 1.0, "FALSE": 0.0, "False": 0.0, "NA": np.nan, "Inf": np.inf}


def function_of(node: Node) -> Function:
    if node.text not in FUNCTIONS:
        known = [name for name in FUNCTIONS if name.startswith("np.") == node.text.startswith("np.")]
        advice = "Write a power as in I(x^2)." if node.text == "pow" else suggestion(node.text, known, "functions")
        if node.text == "Error":
            advice = "Error strata are not supported. Add blocks as terms, as in y ~ block + treatment."
        if node.text in _OTHER_NAMES:
            advice = f"Write {replace(node, text=_OTHER_NAMES[node.text]).label}."
        raise node.error(f"There is no function {node.text}. {advice}")
    return FUNCTIONS[node.text]


@dataclass(frozen=True, eq=False)
class Evaluator(Scope):
    # Inside a comparison, a float32 column is the decimals that it prints as.
    comparing: bool = False

    def evaluate(self, node: Node) -> Value:
        match node.kind:
            case "name":
                return self._named(node.text)
            case "number":
                return Numeric(np.array([float(node.text)]))
            case "constant":
                missing = np.array([True]) if node.text == "NA" else None
                return Numeric(np.array([_LITERALS[node.text]]), missing, "number" if node.text == "Inf" else "logical")
            case "text":
                return Factor(Labels.of(pa.array([node.text])))
            case "group":
                return self.evaluate(node.args[0])
            case "unary":
                return operators.unary(node.text, self.numeric(node.args[0]))
            case "call":
                function = function_of(node)
                scope = replace(self, comparing=True) if node.is_call("cut") else self
                return function.apply(Call(node, function.parameters, scope))
            case "chain":
                return self._chain(node)
            case "index":
                raise node.error("Square brackets give slopes for an absorbed factor, as in y ~ x | firm[year].")
        raise node.error("A dot stands for the other columns only among a formula's terms.")

    def _named(self, name: str) -> Value:
        if name not in self.frame.columns:
            return Numeric(np.array([NAMED_CONSTANTS[name]]), kind="number" if name == "pi" else "logical")
        column = self.stored(name)
        if column.values is not None and column.kind != "text":
            values = as_printed(column.values) if column.float32 and self.comparing else column.values
            offsets = column.utc_offsets
            return Numeric(values, column.missing(), column.kind, finite=column.finite, utc_offsets=offsets)
        assert column.labels is not None
        return Factor(column.labels, column.kind)

    def _chain(self, node: Node) -> Numeric:
        if node.is_chain(*COMPARISONS):
            return comparisons.compare(replace(self, comparing=True), node)
        if "%in%" in node.tags:
            return comparisons.member(replace(self, comparing=True), node)
        if node.is_chain(":", "~"):
            raise node.error(f"{node.tags[0]} has no meaning here. To multiply, write *.")
        result = self.numeric(node.args[0])
        for operator, operand in zip(node.tags, node.args[1:], strict=True):
            if operator in "&|":
                result = operators.connective(operator, result, self.numeric(operand))
            else:
                a, b = calendar.in_days(result, self.numeric(operand))
                result = calendar.as_moved_time(operators.arithmetic(operator, a, b, self.precise), operator, a, b)
        return result

    def factor(self, node: Node, value: Value | None = None) -> Factor:
        named = node.bare.kind == "name" and node.bare.text in self.frame.columns
        column = self.stored(node.bare.text) if named else None
        if column is not None and column.labels is not None:
            return Factor(column.labels, column.kind)
        value = value or self.evaluate(node)
        if isinstance(value, Factor):
            return value
        value = self.numeric(node, value)
        return Factor(value_labels(value.values, value.kind), value.kind)


def references(node: Node, as_factor: bool = False) -> Iterator[tuple[Node, Need]]:
    """Each name in an expression, with what is needed of its column."""
    if node.kind == "name":
        yield node, Need(labels=True) if as_factor else Need(values=True)
        return
    if node.kind == "call":
        function_of(node)
    codes = node.is_chain("==", "!=", "%in%") and any(map(comparisons.matches_by_label, node.walk()))
    subject = node.tags.index("x") if "x" in node.tags else node.tags.index("") if "" in node.tags else None
    for place, arg in enumerate(node.args):
        if node.is_call("C") and place and arg.text in categories.CONTRASTS:
            continue
        if node.is_call("i", "relevel") and node.tags[place] == "ref" and arg.kind == "name":
            if arg.text not in NAMED_CONSTANTS:
                raise arg.error(f'Name the level in quotes: ref = "{arg.text}".')
            continue
        labelled = node.is_call(*categories.OF_LABELS) and place == subject
        yield from references(arg, labelled or (as_factor and node.kind == "group"))
        if codes and arg.bare.kind == "name":
            yield arg.bare, Need(labels=True)


def needs_of(found: Iterable[tuple[Node, Need]], is_column: Callable[[str], bool]) -> dict[str, Need]:
    """`pi`, `T` and `F` are constants unless a column has just that name."""
    needs: dict[str, Need] = {}
    for node, need in found:
        if node.text not in NAMED_CONSTANTS or not node.source or is_column(node.text):
            needs[node.text] = needs.get(node.text, need) | need
    return needs
