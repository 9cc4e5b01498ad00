"""Arithmetic, comparison and three-valued logic, with R's meaning."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmcli.arrays import Floats, Mask
from lmcli.errors import quoted
from lmcli.formula.scope import Scope
from lmcli.formula.tree import Node
from lmcli.formula.values import Factor, Numeric, Value, derived, logical
from lmcli.linalg import compensated
from lmcli.readers.cells.dates import ISO_TIMESTAMP, SECONDS_A_DAY
from lmcli.readers.cells.numbers import Logical, plain_numbers
from lmcli.readers.cells.shapes import TextCells
from lmcli.readers.frame import Labels
from lmcli.readers.labels import collation_key

_ISO_DATE = r"\d{4}-\d\d-\d\d"
_ARITHMETIC: dict[str, Callable[[Floats, Floats], Floats]] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power,
    "%%": np.mod, "%/%": np.floor_divide,
}  # fmt: skip
_PRECISE = {"+": compensated.add, "-": compensated.subtract, "*": compensated.multiply, "/": compensated.divide}
_COMPARISONS: dict[str, Callable[..., Mask]] = {
    "<": np.less, ">": np.greater, "<=": np.less_equal, ">=": np.greater_equal, "==": np.equal, "!=": np.not_equal,
}  # fmt: skip


def arithmetic(operator: str, a: Numeric, b: Numeric, precise: bool) -> Numeric:
    whole_power = operator == "^" and b.values.shape == (1,) and abs(b.values[0]) <= 256 and b.values[0] % 1 == 0
    if whole_power and not precise and b.values[0] > 0:
        return derived(_power(a.values, int(b.values[0])), [a])
    values = _ARITHMETIC[operator](a.values, b.values)
    if not precise or not (whole_power or operator in _PRECISE):
        return derived(values, [a, b])
    exact = compensated.power(a.pair, int(b.values[0])) if whole_power else _PRECISE[operator](a.pair, b.pair)
    # The plain result stays the value, so that comparisons and levels do not depend on the precision.
    values = _power(a.values, int(b.values[0])) if whole_power and b.values[0] > 0 else values
    low = (exact.high - values) + exact.low
    return derived(values, [a, b], low=np.where(np.isfinite(low), low, 0.0))


def _power(base: Floats, exponent: int) -> Floats:
    """By squaring, as R does: pow() is many times slower."""
    if exponent == 1:
        return base
    square = np.square(_power(base, exponent // 2))
    return square * base if exponent % 2 else square


def unary(operator: str, value: Numeric) -> Numeric:
    if operator == "!":
        return logical(value.values == 0, np.isnan(value.values), [value])
    sign = -1.0 if operator == "-" else 1.0
    return derived(sign * value.values, [value], low=None if value.low is None else sign * value.low)


def connective(operator: str, a: Numeric, b: Numeric) -> Numeric:
    settles = [v.values == 0 if operator == "&" else np.abs(v.values) > 0 for v in (a, b)]
    settled = settles[0] | settles[1]
    unknown = ~settled & (np.isnan(a.values) | np.isnan(b.values))
    return logical(settled == (operator == "|"), unknown, [a, b])


def is_code(node: Node) -> bool:
    """Whether a literal is digits that a double would not keep apart: "02134", or a 19-digit id."""
    pattern = {"text": r"0\d+|\d{16,}", "number": r"\d{16,}"}.get(node.kind)
    return bool(pattern and re.fullmatch(pattern, node.text))


def _text_as(node: Node, text: str, like: Numeric) -> float:
    """Quoted text that is compared with numbers, logicals or dates."""
    texts = pa.array([text])
    if like.kind == "number":
        values: Floats | None = plain_numbers(texts)
    else:
        values = (Logical() if like.kind == "logical" else ISO_TIMESTAMP).parse(TextCells(texts))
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
            f"{quoted(others[0])}. Use --na for cells that are missing, or --date-format."
        )


def compare(scope: Scope, node: Node) -> Numeric:
    operator, sides = node.tags[0], [arg.bare for arg in node.args]
    if operator in ("==", "!=") and any(map(is_code, sides)) and any(side.kind == "name" for side in sides):
        return _compare_labels(operator, *(_code_labels(scope, side) for side in sides))
    for side in sides:
        if side.kind == "chain" and re.fullmatch(_ISO_DATE, written := side.source[side.start : side.end]):
            raise side.error(f'This would be a subtraction. Put a date in quotes: "{written}".')
    values = [scope.evaluate(side) for side in sides]
    a, b = values
    if operator not in ("==", "!=") and any(map(_has_own_order, values)):
        raise node.error("Categories can be compared with == and !=, or with %in% c(...).")
    if isinstance(a, Factor) and isinstance(b, Factor):
        if operator not in ("==", "!=") and any(s.kind == "text" and re.match(_ISO_DATE, s.text) for s in sides):
            _refuse_other_dates(node, Labels.concatenate([a.labels.compacted(), b.labels.compacted()]))
        return _compare_labels(operator, a.labels, b.labels)
    numbers = []
    for side, value, other in zip(sides, values, reversed(values), strict=True):
        if side.kind == "text" and isinstance(other, Numeric):
            numbers.append(Numeric(np.array([_text_as(side, side.text, other)])))
        elif isinstance(value, Factor) and value.kind == "number":
            levels = value.labels.lookup(plain_numbers(value.labels.names), np.nan)
            numbers.append(Numeric(levels, value.missing))
        else:
            numbers.append(scope.numeric(side, value))
    if {number.kind for number in numbers} == {"date", "timestamp"}:
        numbers = [derived(n.values * SECONDS_A_DAY, [n]) if n.kind == "date" else n for n in numbers]
    return _compare_numbers(operator, *numbers)


def _code_labels(scope: Scope, node: Node) -> Labels:
    return Labels.of(pa.array([node.text])) if is_code(node) else scope.factor(node).labels


def member(scope: Scope, node: Node) -> Numeric:
    """`%in%`, which is never missing."""
    if len(node.args) > 2:
        raise node.error("Use brackets to say which comes first.")
    subject, choices = node.args
    value, wanted = scope.evaluate(subject), scope.constants(choices)
    has_na = any(choice != choice for choice in wanted)
    codes = [item.text for item in choices.walk() if is_code(item)]
    if isinstance(value, Factor) or (codes and subject.bare.kind == "name"):
        labels = scope.factor(subject, value).labels
        texts = [c if isinstance(c, str) else f"{c:.15g}" for c in wanted] + codes
        hits = np.asarray(pc.is_in(labels.names, pa.array(texts, pa.string())))
        found = labels.lookup(hits, has_na)
    else:
        value = scope.numeric(subject, value)
        numbers = [_text_as(choices, c, value) if isinstance(c, str) else c for c in wanted]
        found = np.isin(value.values, numbers) | (np.isnan(value.values) & has_na)
    return Numeric(found.astype(float), kind="logical", finite=True)
