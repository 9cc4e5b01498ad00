"""Functions of dates and timestamps. They read a timestamp's local clock, and not UTC."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from lmcli.arrays import Floats, Integers
from lmcli.formula.scope import Call, Function
from lmcli.formula.tree import Node
from lmcli.formula.values import Factor, Numeric, derived
from lmcli.readers.cells.dates import ISO_TIMESTAMP, SECONDS_A_DAY
from lmcli.readers.cells.shapes import TextCells
from lmcli.readers.frame import Labels

LEVELS = frozendict(
    month=("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
    weekday=("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    quarter=("Q1", "Q2", "Q3", "Q4"),
)


def local_days(value: Numeric) -> Floats:
    """Days since 1970, with the time of day as a fraction."""
    return value.values if value.kind == "date" else value.local_clock / SECONDS_A_DAY


def months_since_1970(days: Integers) -> Integers:
    return days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)


def first_days(months: Integers) -> Integers:
    """The first day of each month, both counted from 1970."""
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)


def weekdays(days: Integers) -> Integers:
    """Monday is 0. The first of January 1970 was a Thursday."""
    return (days + 3) % 7


def seconds_of(text: str) -> float:
    """A date or time in ISO form as seconds since 1970, or NaN if it is not one."""
    values = ISO_TIMESTAMP.parse(TextCells(pa.array([text])))
    return np.nan if values is None else float(values[0])


def has_offset(text: str) -> bool:
    return bool(re.search(r":\d\d.*(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)\s*$", text, re.IGNORECASE))


def _dates(call: Call) -> Numeric:
    node = call["x"]
    if node.kind == "text":
        if np.isnan(seconds := seconds_of(node.text)) or has_offset(node.text):
            raise node.error(f'{node.label} is not a date. Write one as "2024-12-31".')
        return Numeric(np.array([seconds]), kind="timestamp")
    value = call.scope.evaluate(node)
    if isinstance(value, Factor) or value.kind not in ("date", "timestamp"):
        held = "text that no one date format fits" if isinstance(value, Factor) else "numbers"
        raise node.error(
            f"{call.node.text}() needs dates, but {node.label} holds {held}. Say how they are written with "
            "--date-format, as in --date-format '%Y%m%d', and name cells that are missing with --na.",
            "not_dates",
        )
    return value


def _part(of_days: Callable[[Integers], Integers]) -> Function:
    """A function of the day: a number, or a factor if it has LEVELS."""

    def apply(call: Call) -> Numeric | Factor:
        days = np.floor(local_days(_dates(call)))
        missing = ~np.isfinite(days)
        found = of_days(np.where(missing, 0, days).astype(np.int64))
        if levels := LEVELS.get(call.node.text):
            return Factor(Labels(np.where(missing, -1, found), pa.array(levels)), stated=levels, declared=True)
        return Numeric(np.where(missing, np.nan, found), missing)

    return Function(("x",), apply)


def _hour(call: Call) -> Numeric:
    times = _dates(call)
    if times.kind == "date":
        raise call["x"].error(f"{call['x'].label} holds dates with no time of day, so it has no hour.", "not_dates")
    return derived(times.local_clock // 3600 % 24, [times])


def _as_date(call: Call) -> Numeric:
    dates = _dates(call)
    return derived(np.floor(local_days(dates)), [dates], "date")


def in_days(a: Numeric, b: Numeric) -> tuple[Numeric, Numeric]:
    """A date that meets a timestamp is midnight on that timestamp's local clock."""
    if {a.kind, b.kind} != {"date", "timestamp"}:
        return a, b
    return derived(local_days(a), [a], "date"), derived(local_days(b), [b], "date")


def as_moved_time(result: Numeric, operator: str, a: Numeric, b: Numeric) -> Numeric:
    """A date plus or minus a number is a date again, and so for timestamps. Other arithmetic gives numbers."""
    times = [value for value in (a, b) if value.kind in ("date", "timestamp")]
    if len(times) == 1 and (operator == "+" or (operator == "-" and times[0] is a)):
        return replace(result, kind=times[0].kind, utc_offsets=times[0].utc_offsets)
    return result


FUNCTIONS = {
    "year": _part(lambda days: months_since_1970(days) // 12 + 1970),
    "quarter": _part(lambda days: months_since_1970(days) % 12 // 3),
    "month": _part(lambda days: months_since_1970(days) % 12),
    "day": _part(lambda days: days - first_days(months_since_1970(days)) + 1),
    "weekday": _part(weekdays),
    "hour": Function(("x",), _hour),
    "as.Date": Function(("x",), _as_date),
}


def counted_from_1970(node: Node) -> Iterator[str]:
    """The names in a variable whose values, if they are dates, enter the model as a count since 1970."""
    since = node.is_chain("-") and node.args[1].bare.is_call("as.Date", "min", "max", "mean", "median")
    compared = node.is_chain("<", ">", "<=", ">=", "==", "!=", "%in%")
    if node.kind == "name":
        yield node.text
    elif not (since or compared or node.is_call(*FUNCTIONS.keys() - {"as.Date"}, "diff", "factor", "i", "is.na")):
        yield from (*counted_from_1970(arg) for arg in node.args)
