"""The recipe from a formula's variables to the columns of X. A row encodes the same in any block."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate, pairwise, product

import numpy as np
from patsy import Helmert, Sum, Treatment

from lmcli.arrays import Floats, Integers
from lmcli.errors import LmfitError, Unfittable
from lmcli.formula.categories import level_positions
from lmcli.formula.expansion import Terms
from lmcli.formula.levels import MOST_COLUMNS, level_place
from lmcli.formula.terms import Formula
from lmcli.formula.tree import Node
from lmcli.formula.values import Contrasts, Factor, Numeric, Value
from lmcli.linalg.moments import orthogonal_polynomials

LOGICAL_LEVELS = ("FALSE", "TRUE")

type Levels = Mapping[str, tuple[str, ...]]


@dataclass(frozen=True, eq=False)
class Coding:
    """How one variable enters a term: as numbers, or as a factor with contrasts or a column for each level."""

    node: Node
    levels: tuple[str, ...] | None = None
    contrasts: Contrasts | None = None
    reference: int = 0
    columns: tuple[str, ...] = ("",)

    @property
    def width(self) -> int:
        return len(self.columns) if self.levels is None else len(self.levels) - (self.contrasts is not None)

    @property
    def suffixes(self) -> Sequence[str]:
        if self.levels is None or self.contrasts is None:
            return self.levels or self.columns
        if self.contrasts == "treatment":
            return [level for place, level in enumerate(self.levels) if place != self.reference]
        if self.contrasts == "poly":
            return [(".L", ".Q", ".C")[i] if i < 3 else f"^{i + 1}" for i in range(self.width)]
        return [str(i + 1) for i in range(self.width)]

    @cached_property
    def matrix(self) -> Floats:
        """A row for each level."""
        count = len(self.levels or ())
        if self.contrasts is None:
            return np.eye(count)
        if self.contrasts == "poly":
            # patsy's Poly goes wrong from 23 levels.
            return orthogonal_polynomials(np.arange(count) - (count - 1) / 2, np.ones(count), count)[0][1:].T
        coder = {"treatment": Treatment(self.reference), "sum": Sum(self.reference), "helmert": Helmert()}
        matrix: Floats = coder[self.contrasts].code_without_intercept(list(range(count))).matrix
        return matrix

    def codes(self, value: Value) -> Integers:
        """Each row's level, or -1 for one that the design has not seen."""
        if isinstance(value, Numeric):
            return value.values.astype(np.intp)
        return level_positions(value.labels, self.levels or ())


@dataclass(frozen=True, eq=False)
class Term:
    """Its columns are all products of one column from each part, the first part varying fastest."""

    parts: tuple[Coding, ...]

    @cached_property
    def label(self) -> str:
        return ":".join(part.node.label for part in self.parts)

    @cached_property
    def width(self) -> int:
        return math.prod(part.width for part in self.parts)

    @property
    def variables(self) -> frozenset[str]:
        return frozenset(part.node.label for part in self.parts)

    def names(self) -> list[str]:
        choices = [[part.node.label + suffix for suffix in part.suffixes] for part in reversed(self.parts)]
        return [":".join(reversed(choice)) for choice in product(*choices)]

    def row(self, rows: Sequence[Floats]) -> Floats:
        """The term's columns, given one row of each part's."""
        return reduce(lambda earlier, later: np.kron(later, earlier), rows)


@dataclass(frozen=True, eq=False)
class Design:
    formula: Formula
    terms: tuple[Term, ...]
    # Absorbed effects stand in for the intercept, so that it has no column.
    intercept: bool

    @cached_property
    def spans(self) -> list[slice]:
        """Each term's columns."""
        edges = list(accumulate((term.width for term in self.terms), initial=int(self.intercept)))
        return [slice(start, stop) for start, stop in pairwise(edges)]

    @cached_property
    def width(self) -> int:
        return self.intercept + sum(term.width for term in self.terms)

    @cached_property
    def names(self) -> list[str]:
        return ["(Intercept)"] * self.intercept + [name for term in self.terms for name in term.names()]

    @cached_property
    def baselines(self) -> dict[str, str]:
        """For each factor with treatment contrasts, the level that the others are compared with."""
        parts = (part for term in self.terms for part in term.parts)
        return {p.node.label: p.levels[p.reference] for p in parts if p.levels and p.contrasts == "treatment"}

    @cached_property
    def factors(self) -> dict[str, Coding]:
        """Each factor by its label, as it is first coded."""
        parts = (part for term in reversed(self.terms) for part in reversed(term.parts))
        found = {part.node.label: part for part in parts if part.levels is not None}
        return {node.label: found[node.label] for node in self.formula.predictors if node.label in found}


def _coding(node: Node, value: Value, levels: tuple[str, ...] | None, sum_to_zero: bool) -> Coding:
    if isinstance(value, Numeric) and value.kind != "logical":
        return Coding(node, columns=value.suffixes or ("",))
    levels = levels or LOGICAL_LEVELS
    if len(levels) < 2:
        raise Unfittable(f"{node.label} has only one level in the rows used, {levels[0]}. Take it out of the formula.")
    contrasts = "sum" if sum_to_zero else value.contrasts if isinstance(value, Factor) else "treatment"
    reference = value.reference if isinstance(value, Factor) else None
    default = -1 if contrasts == "sum" else 0
    return Coding(node, levels, contrasts, level_place(node, default if reference is None else reference, levels))


def _coded(terms: Terms, codings: Mapping[Node, Coding], spans_constant: bool) -> dict[tuple[Node, ...], Term]:
    """R's rule: a factor has contrasts only if its term without that factor is in the model already."""
    coded: dict[tuple[Node, ...], Term] = {}
    earlier: list[frozenset[Node]] = []
    for variables in sorted(terms, key=len):
        parts = []
        for node in variables:
            coding = codings[node]
            if coding.levels is not None:
                rest = frozenset(variables) - {node}
                if not spans_constant or (rest and not any(rest <= term for term in earlier)):
                    coding = Coding(node, coding.levels)
                spans_constant = True
            parts.append(coding)
        coded[variables] = Term(tuple(parts))
        earlier.append(frozenset(variables))
    return coded


def _design(formula: Formula, order: Terms, values: Mapping[str, Value], levels: Levels, sum_to_zero: bool) -> Design:
    nodes = dict.fromkeys(node for term in order for node in term)
    codings = {node: _coding(node, values[node.label], levels.get(node.label), sum_to_zero) for node in nodes}
    coded = _coded(formula.terms + formula.instrumented, codings, formula.intercept)
    if any(term not in coded for term in order):
        coded = _coded(formula.terms + formula.instruments, codings, formula.intercept) | coded
    result = Design(formula, tuple(coded[term] for term in order), formula.intercept and not formula.absorbed)
    if result.width > MOST_COLUMNS:
        widest = max(result.terms, key=lambda term: term.width)
        raise LmfitError(
            f"The model has {result.width:,} columns, and the limit is {MOST_COLUMNS:,}. Its widest term is "
            f"{widest.label}, with {widest.width:,}. Absorb large factors after a |, or cross fewer.",
            "limit",
        )
    return result


def design(formula: Formula, values: Mapping[str, Value], levels: Levels, sum_to_zero: bool = False) -> Design:
    """The columns that get coefficients. `values` show each variable's type, and may have no rows."""
    return _design(formula, formula.instrumented + formula.terms, values, levels, sum_to_zero)


def instrument_design(
    formula: Formula, values: Mapping[str, Value], levels: Levels, sum_to_zero: bool = False
) -> Design:
    """The columns of both stages: the intercept, exogenous terms, instruments, and then instrumented terms."""
    return _design(formula, formula.terms + formula.instruments + formula.instrumented, values, levels, sum_to_zero)
