"""From the user's formulas and options to the columns to read, and the rule that picks the rows."""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from lmcli.engine.runner import Runner
from lmcli.errors import InvalidOption, LmfitError, listed
from lmcli.formula import terms
from lmcli.formula.backticks import expression, refuse_unquoted_names
from lmcli.formula.evaluate import needs_of, references
from lmcli.formula.keys import key_name, key_references, row_key
from lmcli.formula.lags import first_lag
from lmcli.formula.parser import parse
from lmcli.formula.scope import NAMED_CONSTANTS
from lmcli.formula.terms import Formula
from lmcli.formula.tree import Node, column
from lmcli.options import Specification
from lmcli.readers.frame import Need
from lmcli.readers.header import Header, UnknownColumn
from lmcli.readers.scan import Scan
from lmcli.readers.source import Source
from lmcli.reports import Note
from lmcli.sample.learn import learn
from lmcli.sample.rows import Selector
from lmcli.sample.text_columns import explaining_text
lazy from lmcli.sample.time.columns import all_time_columns, time_columns
lazy from lmcli.sample.time.order import TimeOrder
lazy from lmcli.sample.time.shifts import in_time_order

# A name in an expression, with what is needed of its column.
type Reference = tuple[Node, Need]


def _names(*nodes: Node | None) -> list[str]:
    return [name.text for node in nodes if node for name, _ in references(node) if name.text not in NAMED_CONSTANTS]


def _distinct(nodes: Iterable[Node]) -> tuple[Node, ...]:
    return tuple({node.label: node for node in nodes}.values())


def wanted_names(specification: Specification) -> list[str]:
    """The columns that the command names, by which a header is found. Faults of syntax show here, before any read."""
    names = _names(*[*terms.formula_references(text) for text in specification.formulas])
    names += _names(parse(specification.where)) if specification.where is not None else []
    texts = specification.weights, specification.time, specification.panel, specification.cv_by
    for text in (text for text in (*specification.by, *specification.errors.cluster, *texts) if text is not None):
        names += text.split(":") if text in (*specification.errors.cluster, specification.panel) else [text]
        with suppress(LmfitError):
            names += _names(parse(text))
    return list(dict.fromkeys(names))


def column_or_expression(text: str, header: Header) -> Node:
    """An option's value is a column's name if the file has such a column, whatever marks are in it."""
    return column(text) if header.matches(text) or text.isidentifier() else expression(text, header.names)


def _cell(text: str, header: Header) -> tuple[Node, ...]:
    """One column, or several as in state:year."""
    names = [text] if header.matches(text) else [name.strip() for name in text.split(":")]
    return tuple(map(column, names if all(names) else [text]))


def _cluster_cell(text: str, header: Header) -> tuple[Node, ...]:
    """As after a |, the factors may also be calls, as in state:year(date), and be joined by fixest's ^."""
    cell = _cell(text, header)
    if all(header.matches(node.text) for node in cell) or not re.search(r"\w\(|[`^,+]", text):
        return cell
    if len(names := re.split(r"\s*[,+]\s*", text)) == 2 and all(map(header.matches, names)):
        twice = " ".join(f"--cluster {shlex.quote(name)}" for name in names)
        raise InvalidOption(f"For two-way clusters, give {twice}. For their cells, join the names with a colon.")
    node = expression(text, header.names)
    return node.args if node.is_chain(":", "^") else (node,)


def _cluster_cells(names: Sequence[str], header: Header) -> tuple[tuple[Node, ...], ...]:
    cells = [_cluster_cell(name, header) for name in names]
    return (*cells, _distinct(cells[0] + cells[1])) if len(cells) == 2 else tuple(cells)


def _time_order(specification: Specification, header: Header, lag: Node | None) -> TimeOrder | None:
    time, panel, se = specification.time, specification.panel, specification.errors.se
    if time is None and (lag or se == "dk"):
        message = (
            f"{f'{lag.text}()' if lag else '--se dk'} needs the order of the rows: give --time COLUMN, and --panel "
            "COLUMN if the file holds several units. For the file's own order, give --time 'row_number()'."
        )
        raise lag.error(message, "needs_time") if lag else LmfitError(message, "needs_time")
    if time is None and panel is None and se != "hac":
        return None
    order = TimeOrder(
        time=None if time is None else column_or_expression(time, header),
        panel=() if panel is None else _cell(panel, header),
        watching=time is None and se == "hac",
        pooled=panel is None and (se == "dk" or (se != "hac" and specification.cv is not None)),
    )
    if order.counts_rows and se == "hac" and not (lag or panel or specification.cv):
        # As without --time, the rows in use follow each other: one that is dropped leaves no gap.
        return replace(order, time=None)
    return order


def _refuse_cross_validation(formulas: Iterable[Formula]) -> None:
    for formula in formulas:
        if formula.instruments:
            message = "Cross-validation judges predictions, which instruments do not improve. Leave them out."
            raise LmfitError(message, "unsupported")
        if formula.absorbed:
            message = "Cross-validation cannot absorb effects. Write them as terms, as in y ~ x + factor(firm)."
            raise LmfitError(message, "unsupported")


@dataclass(frozen=True, eq=False)
class Plan:
    formulas: tuple[Formula, ...]
    # What all formulas share. `selector` adds their variables.
    shared: Selector
    by: tuple[Node, ...]
    own_rows: bool
    notes: tuple[Note, ...]
    # For cross-validation: the number of folds, or what names each row's fold.
    folds: int | Node | None = None
    seed: int = 1

    @classmethod
    def of(cls, specification: Specification, header: Header) -> Plan:
        by = _distinct(row_key(column_or_expression(text, header), "--by") for text in specification.by)
        formulas, notes = zip(*(_expanded(t, by, header) for t in specification.formulas), strict=True)
        for formula in formulas:
            if not (formula.terms or formula.instrumented or formula.intercept):
                message = f"{formula.text} has nothing to fit. Add a term, or keep the intercept."
                raise LmfitError(message, "invalid_formula")
        clusters = _cluster_cells(specification.errors.cluster, header)
        fold_key = None if specification.cv_by is None else column_or_expression(specification.cv_by, header)
        if folds := fold_key or specification.cv:
            _refuse_cross_validation(formulas)
        shared = Selector(
            variables=(),
            groups=_distinct([*[*cell for cell in clusters], *filter(None, [fold_key])]),
            clusters=clusters,
            where=None if specification.where is None else expression(specification.where, header.names),
            weights=None if specification.weights is None else column_or_expression(specification.weights, header),
        )
        all_notes, seed = tuple([*found for found in notes]), specification.errors.seed
        plan = cls(formulas, shared, by, specification.own_rows, all_notes, folds, seed)
        order = _time_order(specification, header, first_lag(plan.selector.expressions))
        return replace(plan, shared=replace(shared, order=order))

    @property
    def selector(self) -> Selector:
        """It picks the rows that every formula can use."""
        absorbed = [*term.factors for formula in self.formulas for term in formula.absorbed]
        variables = _distinct([*formula.variables for formula in self.formulas])
        return replace(self.shared, variables=variables, groups=_distinct([*absorbed, *self.shared.groups]))

    def by_sample(self) -> list[Plan]:
        """One plan for each set of formulas that share their rows."""
        return [replace(self, formulas=(formula,)) for formula in self.formulas] if self.own_rows else [self]

    def scan(self, source: Source) -> Scan:
        found = [*selector_references(self.selector), *[*key_references(key) for key in self.by]]
        if self.shared.order and self.shared.order.watching:
            found += [(column(name), Need(values=True)) for name in all_time_columns(source)]
        mentioned = [*formula.mentioned for formula in self.formulas]
        return scan_for(source, found, source.header.names.__contains__, mentioned, self.shared.where)

    def started(self, runner: Runner) -> tuple[Runner, Plan]:
        """After the passes that must see every row, before any is left out or put in a group."""
        runner, found = started(runner, self.selector, self.by)
        shared = replace(self.shared, where_state=found.where_state, order=found.order)
        notes = found.order.notes(self.by if first_lag(found.expressions) else ()) if found.order else []
        return runner, replace(self, shared=shared, notes=(*self.notes, *notes))


def _expanded(text: str, by: Sequence[Node], header: Header) -> tuple[Formula, list[Note]]:
    refuse_unquoted_names(text, header.names)
    response, right, *after_bar = terms.split(text)
    if not any(node.kind == "dot" for node in right.walk()):
        return terms.expand(text, ()), []
    taken = {i for name in [*_names(response, *after_bar), *map(key_name, by)] for i in header.matches(name)}
    # A column keeps the name that the formula gives it, so that `. - size` also removes `Size`.
    typed = {i: name for name in _names(right) for i in header.matches(name)[:1]}
    # Unnamed columns at the end come from trailing separators.
    left_out = [i for i in sorted(header.left_out - taken) if any(header.names[i:])]
    names = listed(header.names[i] or f"unnamed column {i + 1}" for i in left_out)
    note = Note("left_out_of_dot", f"Left out of the dot, as row names or nested data: {names}.")
    skipped = taken | header.left_out
    dot = [typed.get(i, name) for i, name in enumerate(header.names) if i not in skipped]
    return terms.expand(text, tuple(dot)), [note] if left_out else []


def scan_for(
    source: Source,
    found: Sequence[Reference],
    is_column: Callable[[str], bool],
    mentioned: Sequence[Node] = (),
    where: Node | None = None,
) -> Scan:
    """Choose the columns that expressions refer to. One that the file lacks gets a caret."""
    others = [*references(node) for node in mentioned]
    try:
        for name in needs_of(others, is_column):
            if not source.header.matches(name):
                source.header.position(name, source.origins[0].name)
        return Scan.of(
            source, needs_of(found, is_column), frozenset(n.text for n in where.walk()) if where else frozenset()
        )
    except UnknownColumn as unknown:
        node = next(node for node, _ in [*found, *others] if node.text == unknown.column)
        raise node.error(unknown.message, unknown.code) from None


def selector_references(selector: Selector) -> Iterator[Reference]:
    for node in filter(None, [*selector.variables, selector.where, selector.weights]):
        yield from references(node)
    for node in selector.groups:
        yield from key_references(node)
    yield from selector.order.references() if selector.order else ()


def started(runner: Runner, selector: Selector, by: Sequence[Node] = ()) -> tuple[Runner, Selector]:
    """After the passes that number the rows, find their neighbours in time, and learn what --where needs."""
    nodes, order = selector.expressions, selector.order
    if any(inner.is_call("row_number") for node in nodes for inner in node.walk()):
        runner = runner.numbered()
    if order and first_lag(nodes):
        # A lag reaches the rows that --where leaves out, and --where itself may hold one.
        runner, order = in_time_order(runner, order, nodes, lambda frame: frame, by)
        return runner, _learn_where(runner, replace(selector, order=order))
    selector = _learn_where(runner, selector)
    if order and not order.is_file_order:
        runner, order = in_time_order(runner, order, nodes, selector.filtered, by)
    if order and order.watching:
        needs = runner.scan.decoder.needs
        order = replace(order, watched=tuple(name for name in time_columns(runner.scan) if needs[name].values))
    return runner, replace(selector, order=order)


def _learn_where(runner: Runner, selector: Selector) -> Selector:
    """A mean or the like inside --where is that of all rows, and is kept apart from the formula's own."""
    if selector.where is None:
        return selector
    with explaining_text(runner):
        selector = replace(selector, where_state=learn(runner, Selector(()), [selector.where]))
        selector.filtered(runner.scan.empty_frame())
    return selector
