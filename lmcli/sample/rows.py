"""Which rows of a frame a model uses, and their variables' values."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from lmcli.arrays import Floats, Integers, Mask
from lmcli.errors import ROW, RowError, counted, listed
from lmcli.formula.evaluate import Evaluator, references
from lmcli.formula.lags import first_lag
from lmcli.formula.scope import State
from lmcli.formula.terms import term_label
from lmcli.formula.tree import Node, written_name
from lmcli.formula.values import Numeric, Value
from lmcli.readers.frame import Frame, Labels
from lmcli.reports import Note, Record
lazy from lmcli.sample.time.order import PERIOD

if TYPE_CHECKING:
    from lmcli.sample.time.order import TimeOrder

# The most numbers that one block may hold.
BLOCK_CELLS = 1 << 21
_DOMAINS = {"log": "> 0", "log2": "> 0", "log10": "> 0", "np.log": "> 0", "log1p": "> -1", "sqrt": ">= 0"}


@dataclass(frozen=True, eq=False)
class Counts:
    read: int = 0
    filtered: int = 0
    used: int = 0
    zero_weight: int = 0
    singletons: int = 0
    missing: Counter[str] = field(default_factory=Counter)

    def merge(self, later: Counts) -> Counts:
        return Counts(
            self.read + later.read,
            self.filtered + later.filtered,
            self.used + later.used,
            self.zero_weight + later.zero_weight,
            self.singletons + later.singletons,
            self.missing + later.missing,
        )

    @property
    def dropped(self) -> int:
        return self.read - self.filtered - self.used

    def record(self) -> Record:
        return {"read": self.read, "used": self.used, "filtered": self.filtered, "dropped": self.dropped}

    def notes(self) -> list[Note]:
        if not self.dropped:
            return []
        where = listed(f"{name} ({count:,})" for name, count in self.missing.most_common())
        causes = [
            ("rows_dropped", self.dropped - self.zero_weight - self.singletons, f"with missing values in {where}"),
            ("zero_weights", self.zero_weight, "with zero weight"),
            ("singletons", self.singletons, "alone in an absorbed group (singletons)"),
        ]
        return [Note(code, f"Dropped {counted(count, 'row')} {cause}.") for code, count, cause in causes if count]


@dataclass(frozen=True, eq=False)
class Rows:
    """The usable rows of a frame. `chosen` says which they are, if not all of them."""

    frame: Frame
    size: int
    values: dict[str, Value]
    # The keys of clusters, absorbed factors and folds, by label.
    groups: dict[str, Labels]
    weights: Floats | None = None
    chosen: Integers | None = None
    # For each absorbed term, codes that hold over all rows.
    absorbed: tuple[Integers, ...] = ()
    precise: bool = False

    @property
    def positions(self) -> Integers:
        """Each row's place in its part."""
        return self.frame.positions if self.chosen is None else self.frame.positions[self.chosen]

    def column(self, name: str) -> Floats:
        values = self.frame.columns[name].values
        assert values is not None
        return values if self.chosen is None else values[self.chosen]

    @property
    def periods(self) -> Floats:
        """With --time, each row's period, counted from 0."""
        return self.column(PERIOD)

    def key(self, cell: Sequence[Node]) -> Labels:
        """Which rows belong together, by one or more of the selector's groups."""
        return self.groups.get(term_label(cell)) or reduce(Labels.crossed, (self.groups[node.label] for node in cell))

    def take(self, rows: Integers | slice) -> Rows:
        chosen = (np.arange(self.size) if self.chosen is None else self.chosen)[rows]
        return Rows(
            self.frame,
            len(chosen),
            {label: value.take(rows) for label, value in self.values.items()},
            {label: labels.take(rows) for label, labels in self.groups.items()},
            None if self.weights is None else self.weights[rows],
            chosen,
            tuple(codes[rows] for codes in self.absorbed),
            self.precise,
        )

    def where(self, keep: Mask) -> Rows:
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def slices(self, width: int) -> Iterator[Rows]:
        """Pieces whose blocks stay small, however wide the design. None is empty."""
        count = -(-self.size // max(BLOCK_CELLS // width, 4 * width))
        for index in range(count):
            yield self if count == 1 else self.take(slice(index * self.size // count, (index + 1) * self.size // count))


def refuse_infinite(node: Node, value: Numeric, positions: Integers, frame: Frame) -> None:
    """`value` has no missing rows left, so any NaN was made by the formula."""
    if value.finite or (finite := np.isfinite(value.values)).all():
        return
    row = int(np.argmin(finite.reshape(len(finite), -1).all(axis=1)))
    what = "NaN" if np.isnan(value.values[row]).any() else "infinite"
    source = int(np.argmax(frame.positions == positions[row]))
    columns = {name.text: frame.columns[name.text] for name, _ in references(node) if name.text in frame.columns}
    inputs = {name: column.values[source] for name, column in columns.items() if column.values is not None}
    cause = "" if node.kind == "name" else listed(f"{name} = {number:g}" for name, number in inputs.items())
    conditions = [f"abs({written_name(name)}) < Inf" for name, number in inputs.items() if np.isinf(number)]
    calls = [call for call in node.walk() if call.is_call(*_DOMAINS)]
    if calls and (value.suffixes or (calls == [node] and node.args[0].kind == "name")):
        conditions.append(f"{calls[0].args[0].label} {_DOMAINS[calls[0].text]}")
    condition = conditions[0] if conditions else f"abs({node.label}) < Inf"
    advice = f"Leave such rows out with --where '{condition}'."
    message = f"{node.label} is {what} in {ROW}{cause and ', where ' + cause}. {advice}"
    raise RowError(message, "not_finite", int(positions[row]))


@dataclass(frozen=True, eq=False)
class Selector:
    """Rows are dropped once, over all formulas, weights and clusters together."""

    variables: tuple[Node, ...]
    groups: tuple[Node, ...] = ()
    where: Node | None = None
    weights: Node | None = None
    state: State = field(default_factory=dict)
    where_state: State = field(default_factory=dict)
    # The cells that errors are clustered by. With two, a third is their intersection.
    clusters: tuple[tuple[Node, ...], ...] = ()
    order: TimeOrder | None = None
    # With absorbed effects, it leaves out singletons and gives the other rows their codes.
    absorbed: Callable[[Rows], Rows] | None = None

    @property
    def expressions(self) -> list[Node]:
        return [*self.variables, *self.groups, *filter(None, [self.where, self.weights])]

    @property
    def evaluated(self) -> list[Node]:
        """The expressions that see only the rows that pass --where."""
        return [*self.variables, *self.groups, *filter(None, [self.weights])]

    @property
    def weights_text(self) -> str | None:
        """As the user typed it."""
        return (self.weights.source or self.weights.text) if self.weights else None

    def lag_advice(self) -> list[str]:
        """For when no row is usable: a period may be shorter than the user thinks."""
        return self.order.advice() if self.order and first_lag(self.expressions) else []

    def filtered(self, frame: Frame) -> Frame:
        if self.where is None:
            return frame
        condition = Evaluator(frame, self.where_state).column(self.where)
        if not isinstance(condition, Numeric) or condition.kind != "logical":
            raise self.where.error("--where needs a condition, as in 'x > 0' or 'city == \"Oslo\"'.")
        return frame.where(condition.values == 1)

    def candidates(self, frame: Frame, precise: bool = False) -> tuple[Rows, dict[str, Mask]]:
        """All the frame's rows, and which of them each column leaves incomplete."""
        scope = Evaluator(frame, self.state, precise)
        values = {node.label: scope.column(node) for node in self.variables}
        groups = {node.label: scope.factor(node) for node in self.groups}
        weights = None if self.weights is None else scope.numeric(self.weights)
        labels = {label: group.labels for label, group in groups.items()}
        rows = Rows(frame, frame.size, values, labels, weights.values if weights else None, precise=precise)
        needed: list[tuple[Node, Value]] = [(node, values[node.label]) for node in self.variables]
        needed += [(node, groups[node.label]) for node in self.groups]
        needed += [(self.weights, weights)] if self.weights and weights else []
        needed += self.order.needed(frame) if self.order else []
        return rows, _gaps(frame, needed)

    def rows(self, whole: Frame, precise: bool = False) -> tuple[Rows, Counts]:
        frame = self.filtered(whole)
        rows, gaps = self.candidates(frame, precise)
        missing = +Counter({name: int(np.count_nonzero(mask)) for name, mask in gaps.items()})
        rows = rows.where(~np.logical_or.reduce(list(gaps.values()))) if gaps else rows
        complete = rows.size
        if self.weights and rows.weights is not None:
            _refuse_bad_weights(self.weights, rows, rows.weights)
            rows = rows.where(rows.weights > 0)
        for node in self.variables:
            if isinstance(value := rows.values[node.label], Numeric) and not value.finite:
                refuse_infinite(node, value, rows.positions, frame)
        weighted = rows.size
        if self.absorbed is not None and rows.size:
            rows = self.absorbed(rows)
        filtered = whole.size - frame.size
        return rows, Counts(whole.size, filtered, rows.size, complete - weighted, weighted - rows.size, missing)


def _gaps(frame: Frame, needed: list[tuple[Node, Value]]) -> dict[str, Mask]:
    blame: dict[str, Mask] = {}
    for node, value in needed:
        if (gaps := value.missing) is None or not gaps.any():
            continue
        unexplained = gaps
        for name in (name.text for name, _ in references(node) if name.text in frame.columns):
            if (missing := frame.columns[name].missing()) is not None:
                blame[name] = blame.get(name, False) | (missing & gaps)
                unexplained = unexplained & ~missing
        blame[node.label] = blame.get(node.label, False) | unexplained
    return blame


def _refuse_bad_weights(node: Node, rows: Rows, weights: Floats) -> None:
    if (negative := weights < 0).any():
        row = int(negative.argmax())
        raise RowError(
            f"The weight {node.label} is negative in {ROW}: {weights[row]:g}. "
            f"Leave such rows out with --where '{node.label} >= 0'.",
            "negative_weight",
            int(rows.positions[row]),
        )
    refuse_infinite(node, Numeric(weights), rows.positions, rows.frame)
