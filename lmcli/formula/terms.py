"""The parts of a formula: `response ~ terms | absorbed | instrumented ~ instruments`, as in fixest."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from lmcli.formula.categories import indicator_arguments
from lmcli.formula.expansion import FORMS, Terms, expanded, variable_key
from lmcli.formula.parser import parse
from lmcli.formula.tree import Node


def term_label(term: Sequence[Node]) -> str:
    return ":".join(variable.label for variable in term)


def _variables(terms: Iterable[Sequence[Node]]) -> list[Node]:
    """Each variable once. The x of i(g, x) is a variable of its own."""
    found: dict[str, Node] = {}
    for variable in (*term for term in terms):
        found.setdefault(variable.label, variable)
        if variable.is_call("i") and (multiplier := indicator_arguments(variable)[1]):
            found.setdefault(multiplier.label, multiplier)
    return list(found.values())


@dataclass(frozen=True, eq=False)
class AbsorbedTerm:
    """An intercept for each cell of the `factors`, and in each cell a slope on each of the `slopes`."""

    factors: tuple[Node, ...]
    slopes: tuple[Node, ...] = ()

    @property
    def label(self) -> str:
        slopes = ", ".join(slope.label for slope in self.slopes)
        return term_label(self.factors) + (slopes and f"[{slopes}]")


@dataclass(frozen=True, eq=False)
class Formula:
    """A term is a tuple of variables. `terms` are the exogenous ones, which for least squares is all."""

    text: str
    response: Node
    intercept: bool
    terms: Terms
    offsets: tuple[Node, ...]
    absorbed: tuple[AbsorbedTerm, ...]
    instrumented: Terms
    instruments: Terms
    # Every variable that was written, also those that were taken out again.
    mentioned: tuple[Node, ...]
    dot: tuple[str, ...]

    @property
    def predictors(self) -> list[Node]:
        """The variables of the terms that get coefficients."""
        return _variables([*self.instrumented, *self.terms])

    @property
    def absorbed_slopes(self) -> list[Node]:
        return _variables(term.slopes for term in self.absorbed)

    @property
    def equation_variables(self) -> list[Node]:
        """The response, and then what a prediction needs beside the absorbed factors."""
        return [self.response, *_variables([self.predictors, self.offsets, self.absorbed_slopes])]

    @property
    def variables(self) -> list[Node]:
        return _variables([self.equation_variables, *self.instruments])


class Parts(NamedTuple):
    """A formula as it is written, before its terms are expanded."""

    response: Node
    terms: Node
    absorbed: Node | None = None
    instrumented: Node | None = None
    instruments: Node | None = None


@lru_cache
def split(text: str) -> Parts:
    node = parse(text)
    if not node.is_chain("~"):
        raise node.error('A formula has one ~ after the response, as in "y ~ x + z".')
    response, right, *instruments = node.args
    terms, *after_bar = right.args if right.is_chain("|") else (right,)
    if len(instruments) > min(1, len(after_bar)) or len(after_bar) > 1 + len(instruments):
        raise node.error(FORMS)
    instrumented = after_bar.pop() if instruments else None
    return Parts(response, terms, after_bar[0] if after_bar else None, instrumented, *instruments)


def formula_references(text: str) -> list[Node]:
    """Expressions that between them hold every name in a formula. No file is needed."""
    return [part for part in split(text) if part]


def _refuse_constant_response(parts: Parts, text: str) -> None:
    """2014 ~ 1960 is meant to name two columns, and the advice mends both."""
    if (response := parts.response.bare).kind not in ("number", "text", "constant"):
        return
    terms = parts.terms.args if parts.terms.is_chain("+", "-") else (parts.terms,)
    constants = [term for term in terms if term.kind in ("number", "text") and term.text not in ("0", "1")]
    for node in reversed([response, *constants]):
        text = f"{text[: node.start]}`{node.text}`{text[node.end :]}"
    raise response.error(f"{response.label} is a constant. Write a column's name in backticks: '{text}'.")


def _refuse_inner_indicators(formula: Formula) -> None:
    inner = [*node.args for node in formula.mentioned]
    for node in (*outer.walk() for outer in [formula.response, *inner, *[*term.factors for term in formula.absorbed]]):
        if node.is_call("i"):
            raise node.error("i() makes several columns, so it can only be a term. Write factor() here.")


def _absorbed_term(node: Node) -> AbsorbedTerm:
    if node.kind == "index":
        inner = _absorbed_term(node.args[0].bare)
        for slope in node.args[1:]:
            if slope.kind not in ("name", "call") or slope.is_call("c"):
                raise slope.error("Name the columns that get a slope in each group, as in firm[year].")
        return AbsorbedTerm(inner.factors, (*inner.slopes, *node.args[1:]))
    if node.is_chain(":", "^"):
        crossed = [_absorbed_term(arg.bare) for arg in node.args]
        return AbsorbedTerm(tuple([*term.factors for term in crossed]), tuple([*term.slopes for term in crossed]))
    if node.kind not in ("name", "call"):
        raise node.error(
            "After | come factors joined by +, or their cells, as in firm:year. "
            "Instruments are written y ~ exogenous | instrumented ~ instruments."
        )
    return AbsorbedTerm((node,))


def _absorbed(node: Node, known: dict[str, Node]) -> tuple[AbsorbedTerm, ...]:
    """Terms with the same factors become one, so that firm + firm[t] is firm[t]."""
    terms: dict[frozenset[str], AbsorbedTerm] = {}
    for written in node.args if node.kind == "chain" and set(node.tags) == {"+"} else (node,):
        term = _absorbed_term(written.bare)
        cell = frozenset(map(variable_key, term.factors))
        earlier = terms.get(cell, AbsorbedTerm(term.factors))
        slopes = [known.setdefault(variable_key(slope), slope) for slope in term.slopes]
        terms[cell] = AbsorbedTerm(earlier.factors, tuple(_variables([earlier.slopes, slopes])))
    return tuple(terms.values())


def _terms(node: Node | None, dot: Sequence[str], known: dict[str, Node]) -> tuple[Terms, bool]:
    """One part's terms and intercept. `known` makes a variable the same node in every part."""
    if node is None:
        return (), True
    found = expanded(node, dot)
    same = {variable: known.setdefault(variable_key(variable), variable) for variable in found.mentioned}
    terms = tuple(tuple(same[variable] for variable in term) for term in found.terms)
    for term in terms:
        if len(term) > 1 and (offsets := [variable for variable in term if variable.is_call("offset")]):
            raise offsets[0].error("An offset cannot be part of an interaction. Add it on its own.")
    return terms, found.intercept


def _stage_terms(node: Node | None, known: dict[str, Node], others: Terms) -> Terms:
    """The instrumented terms or the instruments, none of which may be among the `others`."""
    terms, intercept = _terms(node, (), known)
    if node is None:
        return terms
    special = any(inner.kind == "dot" or inner.is_call("offset") for inner in node.walk())
    if special or not terms or not intercept:
        raise node.error("Name the terms here. A dot, an offset or a change of intercept goes before the first |.")
    if twice := [term for term in terms if set(term) in map(set, others)]:
        raise node.error(
            f"{term_label(twice[0])} stands in two parts of the formula. Write each term once: "
            "exogenous | instrumented ~ instruments. The exogenous terms are their own instruments."
        )
    return terms


def with_instruments(formula: Formula, instruments: Sequence[str]) -> str:
    """In this notation, what ivreg would mean by the formula with these terms after its |."""
    terms = [term_label(term) for term in formula.terms]
    exogenous = [*(term for term in terms if term in instruments), *(offset.label for offset in formula.offsets)]
    instrumented = [term for term in terms if term not in instruments] or ["x"]
    excluded = [term for term in instruments if term not in terms] or ["z"]
    sums = (" + ".join(part) for part in (exogenous or ["1"], instrumented, excluded))
    return "{} ~ {} | {} ~ {}".format(formula.response.label, *sums)


def _refuse_ivreg_notation(formula: Formula) -> None:
    """ivreg repeats the exogenous terms after the |. Here that would absorb them, and the instruments too."""
    crossed = [term for term in formula.terms if len(term) > 1]
    crossed += [(*term.factors, *term.slopes) for term in formula.absorbed if len(term.factors) > 1 or term.slopes]
    indicators = [term[0] for term in formula.terms if term[0].is_call("i")]
    in_interaction = {variable_key(inner) for node in [*_variables(crossed), *indicators] for inner in node.walk()}
    alone = {variable_key(term[0]) for term in formula.terms if len(term) == 1}
    for term in formula.absorbed:
        if variable_key(term.factors[0]) in alone - in_interaction:
            advice = with_instruments(formula, [term.label for term in formula.absorbed])
            raise term.factors[0].error(
                f"{term.label} stands on both sides of |, and what follows | is absorbed. "
                f'For instruments, write "{advice}". To absorb {term.label}, take it out before the |.',
                "ambiguous",
            )


@lru_cache
def expand(text: str, columns: tuple[str, ...]) -> Formula:
    """`.` stands for these columns, less the instrumented terms and the instruments."""
    parts = split(text)
    response = parts.response
    _refuse_constant_response(parts, text)
    staged = {node.text for part in parts[3:] if part for node in part.walk() if node.kind == "name"}
    dot = [name for name in columns if name not in staged]
    known = {variable_key(response): response}
    terms, intercept = _terms(parts.terms, dot, known)
    instrumented = _stage_terms(parts.instrumented, known, terms)
    instruments = _stage_terms(parts.instruments, known, terms + instrumented)
    if (response,) in terms + instrumented + instruments:
        raise parts.terms.error(f"The response {response.label} is also a predictor. Take it out of one side.")
    absorbed = _absorbed(parts.absorbed, known) if parts.absorbed else ()
    formula = Formula(
        text=" ".join(text.split()) if "\n" in text else text.strip(),
        response=response,
        intercept=intercept or bool(absorbed),
        terms=tuple(term for term in terms if not term[0].is_call("offset")),
        offsets=tuple(term[0] for term in terms if term[0].is_call("offset")),
        absorbed=absorbed,
        instrumented=instrumented,
        instruments=instruments,
        mentioned=tuple(known.values()),
        dot=tuple(dot) if any(node.kind == "dot" for node in parts.terms.walk()) else (),
    )
    _refuse_inner_indicators(formula)
    if not instruments:
        _refuse_ivreg_notation(formula)
    return formula
