"""The recipe from a formula's variables to the columns of X. A row encodes the same in any block."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate, pairwise, product
from typing import NamedTuple

import numpy as np
from patsy import Helmert, Sum

from lmcli.arrays import Floats, Integers
from lmcli.errors import LmfitError, Unfittable
from lmcli.formula.categories import indicator_arguments, level_positions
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
    # With treatment contrasts, further levels that have no column, as in i(t, ref = c(-1, -99)).
    also_omitted: tuple[int, ...] = ()
    # Whether this is the x of i(g, x), which the label of i() already names.
    multiplier: bool = False

    @property
    def width(self) -> int:
        if self.levels is None:
            return len(self.columns)
        return len(self.levels) - (self.contrasts is not None) - len(self.also_omitted)

    @property
    def kept(self) -> list[int]:
        """With treatment contrasts or none, the place of each level that has a column."""
        omitted = {self.reference, *self.also_omitted} if self.contrasts else set()
        return [place for place in range(len(self.levels or ())) if place not in omitted]

    @property
    def names(self) -> list[str]:
        prefix = f"{indicator_arguments(self.node)[0].label}::" if self.node.is_call("i") else self.node.label
        return [prefix + suffix for suffix in self.suffixes]

    @property
    def suffixes(self) -> Sequence[str]:
        if self.levels is None or self.contrasts is None:
            return self.levels or self.columns
        if self.contrasts == "treatment":
            return [self.levels[place] for place in self.kept]
        if self.contrasts == "poly":
            return [(".L", ".Q", ".C")[i] if i < 3 else f"^{i + 1}" for i in range(self.width)]
        return [str(i + 1) for i in range(self.width)]

    @cached_property
    def matrix(self) -> Floats:
        """A row for each level."""
        count = len(self.levels or ())
        if self.contrasts in (None, "treatment"):
            return np.equal.outer(np.arange(count), self.kept).astype(float)
        if self.contrasts == "poly":
            # patsy's Poly goes wrong from 23 levels.
            return orthogonal_polynomials(np.arange(count) - (count - 1) / 2, np.ones(count), count)[0][1:].T
        coder = Sum(self.reference) if self.contrasts == "sum" else Helmert()
        matrix: Floats = coder.code_without_intercept(list(range(count))).matrix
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
        return ":".join(part.node.label for part in self.parts if not part.multiplier)

    @cached_property
    def width(self) -> int:
        return math.prod(part.width for part in self.parts)

    @property
    def variables(self) -> frozenset[str]:
        return frozenset(part.node.label for part in self.parts)

    def names(self) -> list[str]:
        choices = [part.names for part in reversed(self.parts)]
        return [":".join(reversed(choice)) for choice in product(*choices)]

    def row(self, rows: Sequence[Floats]) -> Floats:
        """The term's columns, given one row of each part's."""
        return reduce(lambda earlier, later: np.kron(later, earlier), rows)


class EventTerm(NamedTuple):
    """What an event-study plot needs of an i() term."""

    term: str
    variable: str
    # Every value in order, with the design's column for it, or None if it is a reference.
    columns: dict[str, int | None]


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
    def indicators(self) -> list[EventTerm]:
        """The i() terms that are not crossed with anything else."""
        found = []
        for term, span in zip(self.terms, self.spans, strict=True):
            coding, *others = term.parts
            if coding.node.is_call("i") and all(other.multiplier for other in others):
                places = dict(zip(coding.kept, range(span.start, span.stop), strict=True))
                columns = {level: places.get(place) for place, level in enumerate(coding.levels or ())}
                found.append(EventTerm(term.label, indicator_arguments(coding.node)[0].label, columns))
        return found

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
        raise Unfittable(
            f"{node.label} has only one level in the rows used, {levels[0]}. Take it out of the formula.", "one_level"
        )
    contrasts = "sum" if sum_to_zero else value.contrasts if isinstance(value, Factor) else "treatment"
    reference = value.reference if isinstance(value, Factor) else None
    default = -1 if contrasts == "sum" else 0
    return Coding(node, levels, contrasts, level_place(node, default if reference is None else reference, levels))


def _indicator_codings(
    node: Node, values: Mapping[str, Value], levels: tuple[str, ...], spans_constant: bool
) -> list[Coding]:
    """As in fixest, i() leaves out just its references. With none, dummies beside an intercept lose the first."""
    factor, multiplier = values[node.label], indicator_arguments(node)[1]
    assert isinstance(factor, Factor)
    omitted = [level_place(node, level, levels) for level in factor.omitted]
    if not omitted and spans_constant and multiplier is None:
        omitted = [0]
    if len(omitted) == len(levels):
        raise Unfittable(f"{node.label} has no level but its reference in the rows used. Take it out.", "one_level")
    coding = (
        Coding(node, levels, "treatment", omitted[0], also_omitted=tuple(omitted[1:]))
        if omitted
        else Coding(node, levels)
    )
    if multiplier is None:
        return [coding]
    value = values[multiplier.label]
    if isinstance(value, Factor) or value.suffixes:
        advice = f'For a category, write a condition, as in {multiplier.label} == "yes".'
        raise multiplier.error(f"i() multiplies its dummies by one column of numbers. {advice}", "not_numbers")
    return [coding, Coding(multiplier, multiplier=True)]


def _coded(
    terms: Terms, values: Mapping[str, Value], levels: Levels, spans_constant: bool, sum_to_zero: bool
) -> dict[tuple[Node, ...], Term]:
    """R's rule: a factor has contrasts only if its term without that factor is in the model already."""
    plain = dict.fromkeys(node for term in terms for node in term if not node.is_call("i"))
    codings = {node: _coding(node, values[node.label], levels.get(node.label), sum_to_zero) for node in plain}
    coded: dict[tuple[Node, ...], Term] = {}
    earlier: list[frozenset[Node]] = []
    for variables in sorted(terms, key=len):
        parts: list[Coding] = []
        for node in variables:
            if node.is_call("i"):
                parts += _indicator_codings(node, values, levels[node.label], spans_constant)
                spans_constant |= len(variables) == len(parts) == 1 and parts[0].contrasts is None
                continue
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
    coded = _coded(formula.terms + formula.instrumented, values, levels, formula.intercept, sum_to_zero)
    if any(term not in coded for term in order):
        coded = _coded(formula.terms + formula.instruments, values, levels, formula.intercept, sum_to_zero) | coded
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
