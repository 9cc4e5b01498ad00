"""From the user's formulas and options to the columns to read."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from lmcli.errors import LmfitError, listed
from lmcli.formula import terms
from lmcli.formula.evaluate import needs_of, references
from lmcli.formula.parser import parse
from lmcli.formula.scope import NAMED_CONSTANTS
from lmcli.formula.terms import Formula
from lmcli.formula.tree import Node, column
from lmcli.options import Specification
from lmcli.readers.frame import Need
from lmcli.readers.header import UnknownColumn
from lmcli.readers.source import Source
from lmcli.report import Note
from lmcli.sample.rows import Selector


def _names(node: Node | None) -> list[str]:
    return [name.text for name, _ in references(node)] if node else []


def wanted_names(specification: Specification) -> list[str]:
    """The columns that the command line names. Faults of syntax show here, before any file is opened."""
    nodes: list[Node | None] = [node for text in specification.formulas for node in terms.formula_references(text)]
    nodes.append(parse(specification.where) if specification.where is not None else None)
    names = [name for node in nodes for name in _names(node) if name not in NAMED_CONSTANTS]
    names += [*specification.by, *specification.errors.cluster, *filter(None, [specification.weights])]
    return list(dict.fromkeys(names))


@dataclass(frozen=True, eq=False)
class Plan:
    specification: Specification
    formulas: tuple[Formula, ...]
    selector: Selector
    notes: tuple[Note, ...]


def _expanded(text: str, by: Sequence[str], source: Source, notes: list[Note]) -> Formula:
    header = source.header
    response, right, *after_bar = terms.split(text)
    if not any(node.kind == "dot" for node in right.walk()):
        return terms.expand(text, [])
    taken = {
        i for name in [*_names(response), *[*_names(part) for part in after_bar], *by] for i in header.matches(name)
    }
    # A column keeps the spelling that the formula gives it, so that `. - size` also removes `Size`.
    spelled = {i: name for name in _names(right) for i in header.matches(name)[:1]}
    left_out = sorted(header.left_out - taken)
    # Unnamed columns at the end come from trailing separators.
    if names := [header.names[i] or f"unnamed column {i + 1}" for i in left_out if any(header.names[i:])]:
        notes.append(Note("left_out_of_dot", f"Left out of the dot, as row names or nested data: {listed(names)}."))
    skipped = taken | header.left_out
    return terms.expand(text, [spelled.get(i, name) for i, name in enumerate(header.names) if i not in skipped])


def select(
    source: Source, found: Sequence[tuple[Node, Need]], is_column: Callable[[str], bool], mentioned: Sequence[Node] = ()
) -> None:
    """Read the columns that expressions refer to. One that the file lacks gets a caret."""
    others = [reference for node in mentioned for reference in references(node)]
    try:
        for name in needs_of(others, is_column):
            if not source.header.matches(name):
                source.header.position(name, source.origins[0].name)
        source.select(needs_of(found, is_column))
    except UnknownColumn as unknown:
        node = next(node for node, _ in [*found, *others] if node.text == unknown.name)
        raise node.error(unknown.message, unknown.code) from None


def selector_references(selector: Selector, absorbing: bool = False) -> Iterator[tuple[Node, Need]]:
    for node in filter(None, [*selector.variables, selector.where, selector.weights]):
        yield from references(node)
    for node in selector.groups:
        if absorbing and node.kind == "name":
            yield node, Need(labels=True, as_ids=True)
        else:
            yield from references(node, as_factor=True)


def _distinct(nodes: Iterator[Node] | list[Node]) -> tuple[Node, ...]:
    return tuple({node.label: node for node in nodes}.values())


def plan(specification: Specification, source: Source) -> Plan:
    notes: list[Note] = []
    formulas = tuple(_expanded(text, specification.by, source, notes) for text in specification.formulas)
    absorbed = [node for formula in formulas for term in formula.absorbed for node in term.factors]
    selector = Selector(
        variables=_distinct(node for formula in formulas for node in formula.variables),
        groups=_distinct([*absorbed, *map(column, specification.errors.cluster)]),
        where=None if specification.where is None else parse(specification.where),
        weights=None if specification.weights is None else column(specification.weights),
    )
    by = [(column(name), Need(labels=True)) for name in specification.by]
    mentioned = [node for formula in formulas for node in formula.mentioned]
    select(source, [*selector_references(selector, bool(absorbed)), *by], source.header.names.__contains__, mentioned)
    for formula in formulas:
        if not formula.terms and not formula.intercept:
            raise LmfitError(f"{formula.text} has nothing to fit. Add a term, or keep the intercept.")
    return Plan(specification, formulas, selector, tuple(notes))
