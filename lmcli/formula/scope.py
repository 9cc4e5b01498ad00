"""What functions and operators can ask of the rows that they are evaluated on."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lmcli.arrays import Floats
from lmcli.errors import LmfitError, suggestion
from lmcli.formula.tree import Node
from lmcli.formula.values import Factor, Numeric, TextAsNumber, Value
from lmcli.readers.frame import Column, Frame

# What stateful calls have learned from whole columns, by the call's label. JSON can hold it.
State = dict[str, Any]
NAMED_CONSTANTS = {"pi": math.pi, "T": 1.0, "F": 0.0}
_LONGEST_LIST = 100_000
# Stands for a column's name in a `Shifted` that holds row numbers.
ROW_NUMBER = ""


class Shifted(NamedTuple):
    """A column as it was this many periods earlier, in the same panel unit."""

    name: str
    periods: int

    @property
    def key(self) -> str:
        """Its name in a frame, which no column of a file can have."""
        return f"{self.name}\0{self.periods}"

    @property
    def label(self) -> str:
        return f"{'lag' if self.periods > 0 else 'lead'}({self.name}, {abs(self.periods)})"


@dataclass(frozen=True, eq=False)
class Scope(ABC):
    frame: Frame
    state: State
    # Whether sums, products and powers should keep what rounding takes from them.
    precise: bool = False
    # Inside lag(), how many periods earlier the columns are read.
    shift: int = 0

    @abstractmethod
    def evaluate(self, node: Node) -> Value: ...

    @abstractmethod
    def factor(self, node: Node, value: Value | None = None) -> Factor: ...

    def column(self, node: Node, as_factor: bool = False) -> Value:
        """A value for every row, even if the expression is constant."""
        value = self.factor(node) if as_factor else self.evaluate(node)
        size = len(value.labels.codes if isinstance(value, Factor) else value.values)
        return value if size == self.frame.size else value.take(np.zeros(self.frame.size, dtype=int))

    def stored(self, name: str) -> Column:
        """The frame's column of this name, or inside lag() its shifted copy."""
        key = Shifted(name, self.shift).key if self.shift and self.frame.size else name
        if key not in self.frame.columns:
            raise LmfitError("lag(), lead() and diff() need rows in time order, which are not here.", "unsupported")
        return self.frame.columns[key]

    def row_numbers(self) -> Floats:
        """Inside lag(), NaN where the period has no row."""
        if not (self.shift and self.frame.size):
            return self.frame.positions + (self.frame.start + 1.0)
        numbers = self.stored(ROW_NUMBER).values
        assert numbers is not None
        return numbers

    def numeric(self, node: Node, value: Value | None = None) -> Numeric:
        """Pass the node's `value` if it is known: evaluating it again would double the work at each level."""
        value = value or self.evaluate(node)
        if isinstance(value, Factor):
            error = node.error(f"{node.label} is text, but numbers are needed here.", "not_numbers")
            raise TextAsNumber(error.message, error.code, node.bare.text) if node.bare.kind == "name" else error
        if value.values.ndim > 1:
            raise node.error(f"{node.label} has several columns, so it can only be a term of its own.")
        return value

    def constants(self, node: Node) -> list[float | str]:
        """A single value, a range such as 1:5, or several of these in c()."""
        node = node.bare
        if node.is_call("c"):
            values: list[float | str] = []
            for arg in node.args:
                values += self.constants(arg)
                if len(values) > _LONGEST_LIST:
                    raise node.error(f"The limit for a list is {_LONGEST_LIST:,} values.", "limit")
            return values
        if node.is_chain(":") and len(node.args) == 2:
            first, last = map(self.number, node.args)
            if not abs(last - first) < _LONGEST_LIST:
                raise node.error(f"The limit for a range is {_LONGEST_LIST:,} values.", "limit")
            return [first + math.copysign(step, last - first) for step in range(int(abs(last - first)) + 1)]
        if node.kind == "text":
            return [node.text]
        if node.kind == "name" and node.text in NAMED_CONSTANTS:
            return [NAMED_CONSTANTS[node.text]]
        if _varies(node):
            raise node.error("A constant is needed here, not a column. Text goes in quotes.")
        return [float(self.numeric(node).values[0])]

    def numbers(self, node: Node) -> list[float]:
        found = self.constants(node)
        numbers = [value for value in found if isinstance(value, float) and not math.isnan(value)]
        if len(numbers) < len(found):
            raise node.error("Numbers are needed here.")
        return numbers

    def number(self, node: Node) -> float:
        if len(numbers := self.numbers(node)) != 1:
            raise node.error("One number is needed here.")
        return numbers[0]


SUMMARIES = ("mean", "sd", "min", "max", "median", "np.mean", "np.std", "np.min", "np.max", "np.median")


def _varies(node: Node) -> bool:
    if node.kind == "name":
        return node.text not in NAMED_CONSTANTS
    if node.is_call("row_number", "lag", "lead", "diff"):
        return True
    return not node.is_call(*SUMMARIES) and any(map(_varies, node.args))


class Probe(NamedTuple):
    """A request for a mergeable summary of an expression over all rows."""

    node: Node
    summarise: Callable[[Any], Any]
    as_factor: bool = False


Learning = Generator[Probe, Any, Any]


class Call:
    """A call's arguments, matched to its parameters as R does: by name, by a name's start, then by position."""

    def __init__(self, node: Node, parameters: tuple[str, ...], scope: Scope) -> None:
        self.node, self.scope = node, scope
        self.given, self.rest = self.arguments(node, parameters)

    @staticmethod
    def arguments(node: Node, parameters: tuple[str, ...]) -> tuple[dict[str, Node], list[Node]]:
        """Those that match a parameter, and the rest."""
        given: dict[str, Node] = {}
        rest = [arg for tag, arg in zip(node.tags, node.args, strict=True) if not tag]
        named = [name for name in parameters if name not in ("...", "*")]
        for tag, arg in zip(node.tags, node.args, strict=True):
            if tag:
                matches = [tag] if tag in named else [name for name in named if name.startswith(tag)]
                if len(matches) != 1 or matches[0] in given:
                    advice = "It is given twice." if len(matches) == 1 else suggestion(tag, named, "arguments")
                    raise node.error(f"{node.text}() cannot take the argument {tag}. {advice}")
                given[matches[0]] = arg
        for name in parameters:
            if name in ("...", "*"):
                break
            if name not in given and rest:
                given[name] = rest.pop(0)
        if rest and "..." not in parameters:
            raise rest[0].error(f"{node.text}() has too many arguments.")
        return given, rest

    def __contains__(self, name: str) -> bool:
        return name in self.given

    def __getitem__(self, name: str) -> Node:
        if name not in self.given:
            raise self.node.error(f"{self.node.text}() needs the argument {name}.")
        return self.given[name]

    @cached_property
    def x(self) -> Numeric:
        return self.scope.numeric(self["x"])

    @property
    def learned(self) -> Any:
        return self.scope.state[self.node.label]

    def flag(self, name: str, default: bool) -> bool:
        return bool(self.scope.number(self[name])) if name in self else default

    def whole(self, name: str, default: int, least: int, most: int) -> int:
        value = self.scope.number(self[name]) if name in self else default
        if not least <= value <= most or value != np.floor(value):
            raise self[name].error(f"The {name} must be a whole number from {least} to the limit of {most:,}.")
        return int(value)


class Function(NamedTuple):
    """`learn`, if there is one, gives what `Call.learned` will hold. Parameters after * are given by name."""

    parameters: tuple[str, ...]
    apply: Callable[[Call], Value]
    learn: Callable[[Call], Learning] | None = None
