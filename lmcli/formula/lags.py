"""lag(), lead() and diff().

A row's neighbours in time may be anywhere in the input, so these functions do not look for them. Before any
formula is evaluated, each frame is given shifted copies of the columns that they read: `x` as it was one period
earlier, and so on. `lag(log(x), 2)` is then `log(x)` evaluated on the copies that are shifted by 2.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from lmcli.formula import operators
from lmcli.formula.scope import ROW_NUMBER, Call, Function, Shifted
from lmcli.formula.tree import Node
from lmcli.formula.values import Factor, Numeric, Value
from lmcli.readers.frame import Column, Frame

MOST_SHIFTS = 1000
_FURTHEST = 10**9
_PARAMETERS = ("x", "k")


def _whole_numbers(node: Node) -> list[int]:
    node = node.bare
    if node.is_call("c") and node.args:
        return [*_whole_numbers(arg) for arg in node.args]
    if node.is_chain(":") and len(node.args) == 2:
        first, last = (_whole_numbers(end)[0] for end in node.args)
        if abs(last - first) >= MOST_SHIFTS:
            raise node.error(f"The limit is {MOST_SHIFTS:,} lags and leads.", "limit")
        return list(range(first, last + 1) if first <= last else range(first, last - 1, -1))
    if node.kind == "unary" and node.text == "-":
        return [-k for k in _whole_numbers(node.args[0])]
    if node.kind != "number" or not float(node.text).is_integer() or float(node.text) > _FURTHEST:
        raise node.error("Periods are counted in whole numbers, as in lag(x, 2) or lag(x, 1:3).")
    return [int(float(node.text))]


def one_for_each_period(node: Node) -> list[Node]:
    """lag(x, 1:3) as lag(x, 1), lag(x, 2) and lag(x, 3). Any other variable stands as it is."""
    given = Call.arguments(node, _PARAMETERS)[0] if node.is_call(*FUNCTIONS) else {}
    if "x" not in given or "k" not in given or given["k"].bare.kind in ("number", "unary"):
        return [node]
    periods = (replace(given["k"], kind="number", text=str(k), args=(), tags=()) for k in _whole_numbers(given["k"]))
    return [replace(node, args=(given["x"], k), tags=("", "")) for k in periods]


def _shifted(node: Node) -> tuple[Node, int]:
    """What a call shifts, and by how many periods into the past."""
    given = Call.arguments(node, _PARAMETERS)[0]
    if "x" not in given:
        raise node.error(f"{node.text}() needs a column, as in {node.text}(x).")
    k, *more = _whole_numbers(given["k"]) if "k" in given else [1]
    if more:
        raise node.error(f"{node.label} is several terms, so it cannot stand here. Give one number of periods.")
    return given["x"], -k if node.text == "lead" else k


def _reads(node: Node, shifts: frozenset[int]) -> Iterator[Shifted]:
    if node.kind == "name" or node.is_call("row_number"):
        yield from (Shifted(node.text if node.kind == "name" else ROW_NUMBER, shift) for shift in shifts)
    elif node.is_call(*FUNCTIONS):
        x, k = _shifted(node)
        moved = frozenset(shift + k for shift in shifts)
        if x.kind != "name":
            yield from (Shifted(ROW_NUMBER, shift) for shift in moved)
        if len(moved | shifts) > MOST_SHIFTS:
            raise node.error(f"The limit is {MOST_SHIFTS:,} lags and leads.", "limit")
        yield from _reads(x, moved | shifts if node.text == "diff" else moved)
    else:
        yield from (*_reads(arg, shifts) for arg in node.args)


def first_lag(nodes: Iterable[Node]) -> Node | None:
    return next((inner for node in nodes for inner in node.walk() if inner.is_call(*FUNCTIONS)), None)


def shifted_columns(nodes: Iterable[Node]) -> list[Shifted]:
    """The shifted copies that a frame must hold for these expressions."""
    # Inner calls count on their own too, since scale() and the like learn from their argument unshifted.
    calls = (inner for node in nodes for inner in node.walk() if inner.is_call(*FUNCTIONS))
    return sorted({found for call in calls for found in _reads(call, frozenset([0])) if found.periods})


def held_constant(frame: Frame, nodes: Iterable[Node]) -> Frame:
    """For made-up rows, such as the grid of a plot: each column has had its value in every period."""
    columns = frame.columns | {ROW_NUMBER: Column("number", np.ones(frame.size))}
    copies = {found.key: columns[found.name] for found in shifted_columns(nodes) if found.name in columns}
    return replace(frame, columns=frame.columns | copies)


def _lag(call: Call) -> Value:
    x, k = _shifted(call.node)
    scope = replace(call.scope, shift=call.scope.shift + k)
    value = scope.column(x)
    if x.kind == "name":
        return value
    # An expression such as is.na(x) has a value even where the period has no row.
    absent = np.isnan(scope.row_numbers())
    if isinstance(value, Factor):
        return replace(value, labels=replace(value.labels, codes=np.where(absent, -1, value.labels.codes)))
    values = np.where(absent, np.nan, value.values.T).T
    return replace(
        value, values=values, missing=absent if value.missing is None else absent | value.missing, finite=False
    )


def _diff(call: Call) -> Numeric:
    scope = call.scope
    return operators.arithmetic("-", call.x, scope.numeric(call["x"], _lag(call)), scope.precise)


FUNCTIONS = {
    "lag": Function(_PARAMETERS, _lag),
    "lead": Function(_PARAMETERS, _lag),
    "diff": Function(_PARAMETERS, _diff),
}
