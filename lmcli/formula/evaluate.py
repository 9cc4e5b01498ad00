"""Evaluates a tree on a frame. Only the functions listed here exist."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lmcli.errors import suggestion
from lmcli.formula import categories, elementwise, operators, splines, transforms
from lmcli.formula.parser import COMPARISONS
from lmcli.formula.scope import NAMED_CONSTANTS, Call, Function, Scope
from lmcli.formula.tree import Node
from lmcli.formula.values import Factor, Numeric, Value
from lmcli.readers.frame import Labels, Need
from lmcli.readers.labels import value_labels

FUNCTIONS = elementwise.FUNCTIONS | transforms.FUNCTIONS | splines.FUNCTIONS | categories.FUNCTIONS
_LITERALS = {"TRUE": 1.0, "True": 1.0, "FALSE": 0.0, "False": 0.0, "NA": np.nan, "Inf": np.inf}


def function_of(node: Node) -> Function:
    if node.text not in FUNCTIONS:
        known = [name for name in FUNCTIONS if name.startswith("np.") == node.text.startswith("np.")]
        raise node.error(f"There is no function {node.text}. {suggestion(node.text, known, 'functions')}")
    return FUNCTIONS[node.text]


@dataclass(frozen=True, eq=False)
class Evaluator(Scope):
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
                return function.apply(Call(node, function.parameters, self))
            case "chain":
                return self._chain(node)
            case "index":
                raise node.error("Square brackets give slopes for an absorbed factor, as in y ~ x | firm[year].")
        raise node.error("A dot stands for the other columns only among a formula's terms.")

    def _named(self, name: str) -> Value:
        if name not in self.frame.columns:
            return Numeric(np.array([NAMED_CONSTANTS[name]]), kind="number" if name == "pi" else "logical")
        column = self.frame.columns[name]
        if column.values is not None:
            return Numeric(column.values, column.missing(), column.kind, finite=column.finite)
        assert column.labels is not None
        return Factor(column.labels, column.kind)

    def _chain(self, node: Node) -> Numeric:
        if node.is_chain(*COMPARISONS):
            return operators.compare(self, node)
        if "%in%" in node.tags:
            return operators.member(self, node)
        if node.is_chain(":", "~"):
            raise node.error(f"{node.tags[0]} has no meaning here. To multiply, write *.")
        result = self.numeric(node.args[0])
        for operator, operand in zip(node.tags, node.args[1:], strict=True):
            if operator in "&|":
                result = operators.connective(operator, result, self.numeric(operand))
            else:
                result = operators.arithmetic(operator, result, self.numeric(operand), self.precise)
        return result

    def factor(self, node: Node, value: Value | None = None) -> Factor:
        column = self.frame.columns.get(node.bare.text) if node.bare.kind == "name" else None
        if column is not None and column.labels is not None:
            return Factor(column.labels, column.kind)
        value = value or self.evaluate(node)
        if isinstance(value, Factor):
            return value
        value = self.numeric(node, value)
        return Factor(value_labels(value.values, value.kind), value.kind)

    def column(self, node: Node, as_factor: bool = False) -> Value:
        """A value for every row, even if the expression is constant."""
        value = self.factor(node) if as_factor else self.evaluate(node)
        size = len(value.labels.codes if isinstance(value, Factor) else value.values)
        return value if size == self.frame.size else value.take(np.zeros(self.frame.size, dtype=int))


def references(node: Node, as_factor: bool = False) -> Iterator[tuple[Node, Need]]:
    """Each name in an expression, with what is needed of its column."""
    if node.kind == "name":
        yield node, Need(labels=True) if as_factor else Need(values=True)
        return
    if node.kind == "call":
        function_of(node)
    codes = node.is_chain("==", "!=", "%in%") and any(map(operators.is_code, node.walk()))
    for place, arg in enumerate(node.args):
        if node.is_call("C") and place and arg.text in categories.CONTRASTS:
            continue
        labelled = node.is_call(*categories.OF_LABELS) and node.tags[place] in ("", "x")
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
