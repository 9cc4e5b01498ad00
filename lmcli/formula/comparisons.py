"""Comparisons and %in%: of numbers, dates, categories, and quoted text that stands for any of these."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmcli.arrays import Floats, Mask
from lmcli.errors import quoted
from lmcli.formula import calendar
from lmcli.formula.scope import Scope
from lmcli.formula.tree import Node
from lmcli.formula.values import Factor, Numeric, Value, derived, logical
from lmcli.readers.cells.dates import SECONDS_A_DAY
from lmcli.readers.cells.numbers import Logical, plain_numbers
from lmcli.readers.cells.shapes import TextCells
from lmcli.readers.frame import Labels
from lmcli.readers.labels import collation_key

_ISO_DATE = r"\d{4}-\d\d-\d\d"
_COMPARISONS: dict[str, Callable[..., Mask]] = {
    "<": np.less, ">": np.greater, "<=": np.less_equal, ">=": np.greater_equal, "==": np.equal, "!=": np.not_equal,
}  # fmt: skip


def _is_code(node: Node) -> bool:
    """Whether a literal is digits that a double would not keep apart: "02134", or a 19-digit id."""
    pattern = {"text": r"0\d+|\d{16,}", "number": r"\d{16,}"}.get(node.kind)
    return bool(pattern and re.fullmatch(pattern, node.text))


def _has_unit(node: Node) -> bool:
    """Whether a literal is text such as "5%" or "$3", which a column of numbers may have been written as."""
    if node.kind != "text" or not re.search(r"\d", node.text) or re.match(_ISO_DATE, node.text):
        return False
    return not re.fullmatch(r"\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*", node.text)


def matches_by_label(node: Node) -> bool:
    """Whether a literal is compared with the text of a column's cells, and not with their values."""
    return _is_code(node) or _has_unit(node)


def _by_label(scope: Scope, name: Node, literal: Node) -> bool:
    if name.kind != "name" or name.text not in scope.frame.columns:
        return False
    return _is_code(literal) or (_has_unit(literal) and scope.stored(name.text).kind == "number")


def _clock_for(text: str, value: Numeric) -> Floats:
    """A time that is written with no offset is on the local clock."""
    return value.values if calendar.has_offset(text) else value.local_clock


def _calendar_part(node: Node, value: Value, others: list[float | str]) -> Value:
    """month() and the like are compared with their own levels, or month() and quarter() with numbers."""
    if not node.is_call(*calendar.LEVELS) or not isinstance(value, Factor):
        return value
    levels = calendar.LEVELS[node.text]
    if node.text != "weekday" and not any(isinstance(other, str) for other in others):
        return Numeric(np.where(value.missing, np.nan, value.labels.codes + 1), value.missing)
    if any(other not in levels for other in others):
        raise node.error(f"The levels of {node.label} are {', '.join(map(quoted, levels))}.", "unknown_level")
    return value


def _text_as(node: Node, text: str, like: Numeric) -> float:
    """Quoted text that is compared with numbers, logicals or dates."""
    texts = pa.array([text])
    if like.kind == "number":
        values: Floats | None = plain_numbers(texts)
    else:
        values = Logical().parse(TextCells(texts)) if like.kind == "logical" else np.array([calendar.seconds_of(text)])
    if values is None or np.isnan(values[0]):
        advice = {"number": "a number", "logical": "TRUE or FALSE"}.get(like.kind, 'a date such as "2024-12-31"')
        raise node.error(f'"{text}" is compared with a column of another kind. Write {advice}.')
    return float(values[0]) / (SECONDS_A_DAY if like.kind == "date" else 1)


def _compare_labels(operator: str, a: Labels, b: Labels) -> Numeric:
    both = Labels.concatenate([a, b])
    ranks = np.arange(len(both.names), dtype=float)
    if operator not in ("==", "!="):
        names = both.names.to_pylist()
        ranks[sorted(range(len(names)), key=lambda i: collation_key(names[i]))] = ranks.copy()
    left, right = (Numeric(side, np.isnan(side)) for side in np.split(both.lookup(ranks, np.nan), [len(a.codes)]))
    return _compare_numbers(operator, left, right)


def _compare_numbers(operator: str, a: Numeric, b: Numeric) -> Numeric:
    return logical(_COMPARISONS[operator](a.values, b.values), np.isnan(a.values) | np.isnan(b.values), [a, b])


def _has_own_order(value: Value) -> bool:
    """Whether < on its labels could disagree with the order of its levels."""
    if isinstance(value, Numeric):
        return False
    return value.labels.ordered or value.stated is not None or (value.declared and value.kind != "number")


def _refuse_other_dates(node: Node, labels: Labels) -> None:
    """Text sorts as dates do only if all of it is in ISO form."""
    if others := labels.names.filter(pc.invert(pc.match_substring_regex(labels.names, f"^{_ISO_DATE}")))[
        :1
    ].to_pylist():
        raise node.error(
            f"A date is compared with a column that is text, since no one date format fits all of it: it has "
            f"{quoted(others[0])}. Use --na for cells that are missing, or --date-format.",
            "not_dates",
        )


def compare(scope: Scope, node: Node) -> Numeric:
    operator, sides = node.tags[0], [arg.bare for arg in node.args]
    if operator in ("==", "!=") and (_by_label(scope, *sides) or _by_label(scope, *reversed(sides))):
        return _compare_labels(operator, *(_code_labels(scope, side) for side in sides))
    for side in sides:
        if side.kind == "chain" and re.fullmatch(_ISO_DATE, written := side.source[side.start : side.end]):
            raise side.error(f'This would be a subtraction. Put a date in quotes: "{written}".')
    values = [scope.evaluate(side) for side in sides]
    for place, literal in enumerate(reversed(sides)):
        if literal.kind in ("text", "number"):
            values[place] = _calendar_part(sides[place], values[place], scope.constants(literal))
    a, b = values
    if operator not in ("==", "!=") and any(map(_has_own_order, values)):
        raise node.error("Categories can be compared with == and !=, or with %in% c(...).")
    if isinstance(a, Factor) and isinstance(b, Factor):
        if operator not in ("==", "!=") and any(s.kind == "text" and re.match(_ISO_DATE, s.text) for s in sides):
            _refuse_other_dates(node, Labels.concatenate([a.labels.compacted(), b.labels.compacted()]))
        return _compare_labels(operator, a.labels, b.labels)
    numbers = []
    for side, value, other_side, other in zip(sides, values, sides[::-1], values[::-1], strict=True):
        if side.kind == "text" and isinstance(other, Numeric):
            numbers.append(Numeric(np.array([_text_as(side, side.text, other)])))
        elif isinstance(value, Numeric) and value.kind == "timestamp" and other_side.kind == "text":
            numbers.append(derived(_clock_for(other_side.text, value), [value]))
        elif isinstance(value, Factor) and value.kind == "number":
            levels = value.labels.lookup(plain_numbers(value.labels.names), np.nan)
            numbers.append(Numeric(levels, value.missing))
        else:
            numbers.append(scope.numeric(side, value))
    return _compare_numbers(operator, *calendar.in_days(*numbers))


def _code_labels(scope: Scope, node: Node) -> Labels:
    return Labels.of(pa.array([node.text])) if matches_by_label(node) else scope.factor(node).labels


def _refuse_codes(scope: Scope, node: Node, labels: Labels) -> None:
    """Numbers would match none of a Stata column's labels."""
    coded = node.kind == "name" and node.text in scope.frame.columns and scope.stored(node.text).values is not None
    if coded and len(labels.names) and np.isnan(plain_numbers(labels.names)).all():
        advice = f"Give them in quotes, or write as.numeric({node.label}) for its codes."
        raise node.error(f"Column {node.text} has value labels. {advice}", "not_numbers")


def member(scope: Scope, node: Node) -> Numeric:
    """`%in%`, which is never missing."""
    if len(node.args) > 2:
        raise node.error("Use brackets to say which comes first.")
    subject, choices = node.args
    value, wanted = scope.evaluate(subject), scope.constants(choices)
    value = _calendar_part(subject.bare, value, wanted)
    has_na = any(choice != choice for choice in wanted)
    codes = [item.text for item in choices.walk() if _is_code(item)]
    if isinstance(value, Factor) or any(_by_label(scope, subject.bare, item) for item in choices.walk()):
        labels = scope.factor(subject, value).labels
        if labels.ordered and not any(isinstance(c, str) or c != c for c in wanted):
            _refuse_codes(scope, subject.bare, labels)
        texts = [c if isinstance(c, str) else f"{c:.15g}" for c in wanted] + codes
        hits = np.asarray(pc.is_in(labels.names, pa.array(texts, pa.string())))
        found = labels.lookup(hits, has_na)
    else:
        value = scope.numeric(subject, value)
        if value.kind == "timestamp" and any(item.is_call("as.Date") for item in choices.walk()):
            value = derived(calendar.local_days(value), [value], "date")
        numbers = np.array([_text_as(choices, c, value) if isinstance(c, str) else c for c in wanted])
        local = np.array([isinstance(c, str) and not calendar.has_offset(c) for c in wanted], dtype=bool)
        found = np.isin(value.values, numbers[~local]) | np.isin(value.local_clock, numbers[local])
        found |= np.isnan(value.values) & has_na
    return Numeric(found.astype(float), kind="logical", finite=True)
