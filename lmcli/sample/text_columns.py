"""Stops for text columns that would give a plausible but wrong table as factors."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from lmcli.engine.runner import Runner
from lmcli.errors import LmfitError, Unfittable, quoted
from lmcli.formula.levels import Seen
from lmcli.formula.tree import Node, column
from lmcli.formula.values import TextAsNumber
from lmcli.readers.cells.numbers import SHARES, UNIT, plain_numbers, unit_of
from lmcli.readers.cells.shapes import USUAL_MISSING
from lmcli.readers.frame import Frame
from lmcli.readers.labels import tidy_name

_DIGITS = r"(?:\d+(?:[.,]\d*)?|\d{1,3}(?:[,.'’ ]\d{2,3})*[,.'’ ]\d{3}(?:[.,]\d*)?|[.,]\d+)"
_NUMBER = rf"[+−-]?(?:{_DIGITS}(?:[eE][+-]?\d+)?|[Ii]nf)"
_DATE = r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d?[ -][A-Za-z]{3,9}[ -]\d{2,4}|[A-Za-z]{3,9} \d\d?, \d{4})(?:[ T]\d.*)?"  # noqa: E501
_MEASURE = rf"{_NUMBER}\s*((?![-_:.])[^\d\s]\D{{0,11}}(?:(?<=m)[23])?)"
# A small group of --by may have a row for each of so few levels, and the column still not be an id.
FEW_LEVELS = 64
_MOST_MEASURES = 20


def _amount(unit: str) -> str:
    """A number that may have this currency or percent sign, and brackets."""
    marks = f"(?:[ \xa0\u202f()+−-]|{unit})*"
    return marks + _NUMBER + marks


_AMOUNT = _amount(UNIT.pattern)
# Money that is not read as numbers: $1.2m, or Rs. 500.
_OTHER_MONEY = rf"-?(?:{UNIT.pattern}) ?{_NUMBER} ?(?i:k|m|mn|bn?)|(?:Rs|kr|Fr)\.? ?{_NUMBER}|{_NUMBER} ?kr\."


class _Stray(NamedTuple):
    value: str
    place: str
    # Whether its part has no cell that does fit.
    typical: bool


def _find_stray(name: str, pattern: str, frame: Frame) -> tuple[str, int, bool] | None:
    labels = frame.columns[name].labels
    assert labels is not None
    usual = "(?i)" + "|".join(map(re.escape, USUAL_MISSING))
    fits, missing = (np.asarray(pc.match_substring_regex(labels.names, f"^(?:{p})$")) for p in (pattern, usual))
    if not (strays := labels.lookup(~fits & ~missing, False)).any():
        return None
    row = int(strays.argmax())
    return labels.names[labels.codes[row]].as_py(), int(frame.positions[row]), not fits.any() and strays.sum() > 1


def _first_stray(runner: Runner, name: str, pattern: str) -> _Stray | None:
    """The first cell that does not fit a pattern."""
    for place, found in runner.placed(partial(_find_stray, name, pattern)):
        if found:
            value, position, typical = found
            return _Stray(value, place.row(position), typical)
    return None


def _has_codes(name: str, frame: Frame) -> bool:
    return frame.columns[name].values is not None


def not_numbers(runner: Runner, name: str, predictor: bool, dates: bool = False) -> LmfitError:
    """Why a column that should hold numbers or dates was read as text."""
    label, kind = column(name).label, "dates" if dates else "numbers"
    code = "not_dates" if dates else "not_numbers"
    categories = f" If the values are categories, write factor({label})." if predictor else ""
    if not (dates or predictor) and next(runner.map(partial(_has_codes, name)), False):
        message = f"Column {name} has value labels, so it is a factor. For its codes, write as.numeric({label})."
        return LmfitError(message, code)
    if stray := _first_stray(runner, name, _DATE if dates else _AMOUNT):
        value, place, typical = stray
        if tidy_name(value).casefold() == name.casefold():
            return LmfitError(
                f"The header is repeated in {place}: column {name} has {quoted(value)}. Remove that row.",
                "repeated_header",
            )
        if not dates and re.fullmatch(_MEASURE, value):
            return LmfitError(
                f"Column {name} should hold numbers, but has {quoted(value)} in {place}. "
                f"Write plain numbers, without units, or use --na for a missing value.{categories}",
                code,
            )
        if typical and place.startswith("row 1 "):
            return LmfitError(
                f"Column {name} is text, such as {quoted(value)} in {place}, but {kind} are needed.", code
            )
        units = " If that row holds units, remove it." if place.startswith("row 1 ") else ""
        return LmfitError(
            f"Column {name} should hold {kind}, but has the text {quoted(value)} in {place}.{units} "
            f"If that means a missing value, add --na '{value[:60]}'.{categories}",
            code,
        )
    if dates:
        return LmfitError(
            f"Column {name} looks like dates, but one does not exist, or no one format fits them all. "
            f"Mend them, or name the format with --date-format.{categories}",
            code,
        )
    if first := _first_stray(runner, name, _amount(" ")):
        unit = unit_of(first.value) or ""
        # A bare number may stand beside a currency, but beside 5% it could be a fraction.
        alike = f"0|.*{unit}.*" if unit in SHARES else _amount(re.escape(unit))
        if other := _first_stray(runner, name, alike):
            return LmfitError(
                f"Column {name} mixes units: {quoted(first.value)} in {first.place}, and {quoted(other.value)} in "
                f"{other.place}. Convert them to one.{categories}",
                "mixed_units",
            )
    if odd := _first_stray(runner, name, r"[+-]?\d*\.?\d*(?:[eE][+-]?\d+)?"):
        return LmfitError(
            f"Column {name} writes its numbers in more than one way, or not as --decimal and --thousands say: "
            f"it has {quoted(odd.value)} in {odd.place}. Write them all alike.{categories}",
            code,
        )
    return LmfitError(
        f"Column {name} holds numbers that are stored as text, or are not as --decimal says. "
        f"Write as.numeric({label}) to use them as numbers.{categories}",
        code,
    )


@contextmanager
def explaining_text(runner: Runner) -> Iterator[None]:
    """Follow "this column is text" with the cell that made it so."""
    try:
        yield
    except TextAsNumber as error:
        raise not_numbers(runner, error.column, predictor=False) from None


def _text_rows(name: str, frame: Frame) -> tuple[int, int]:
    labels = frame.columns[name].labels
    assert labels is not None
    numeric = labels.lookup(~np.isnan(plain_numbers(labels.names)), False)
    return int(numeric.sum()), int(((labels.codes >= 0) & ~numeric).sum())


def _refuse_numeric_part(runner: Runner, name: str) -> None:
    """Among several files, one in which a text column holds only numbers."""
    numbers: Counter[str] = Counter()
    texts: Counter[str] = Counter()
    for place, (numeric, textual) in runner.placed(partial(_text_rows, name)):
        numbers[place.file()[1]] += numeric
        texts[place.file()[1]] += textual
    if odd := [file for file in +numbers if not texts[file]]:
        raise LmfitError(
            f"Column {name} holds numbers in {odd[0]}, but text in {texts.most_common(1)[0][0]}. "
            f"Save the parts with one type, or write factor({column(name).label}) if all are categories.",
            "mixed_types",
        )


def refuse_misread(runner: Runner, node: Node, seen: Seen, rows: int) -> None:
    """For a text column that is a predictor without factor() around it."""
    if seen.orders:
        # The file itself lists the levels, as value labels or ordered categories.
        return
    names = sorted(seen.names)
    for pattern in (_AMOUNT, _DATE):
        if 2 * sum(map(bool, map(re.compile(pattern).fullmatch, names))) >= len(names):
            raise not_numbers(runner, node.text, predictor=True, dates=pattern == _DATE)
    if len(runner.scan.source.origins) > 1 and not runner.subset and any(map(re.compile(_NUMBER).fullmatch, names)):
        _refuse_numeric_part(runner, node.text)
    amounts = {name: match[1] for name in names if (match := re.fullmatch(_MEASURE, name))}
    amounts |= {name: "money" for name in names if re.fullmatch(_OTHER_MONEY, name)}
    for unit, count in Counter(amounts.values()).most_common(1):
        if count > _MOST_MEASURES or 2 * count > (len(names) if unit == "money" else rows):
            example = next(name for name in amounts if amounts[name] == unit)
            raise LmfitError(
                f"Column {node.text} holds amounts with a unit, such as {quoted(example)}. "
                f"Remove the unit to use them as numbers, or write factor({node.label}) for categories.",
                "not_numbers",
            )
    if 2 * len(names) > rows and not seen.too_many and not (runner.subset and len(names) <= FEW_LEVELS):
        raise Unfittable(
            f"Column {node.text} is text with {len(names):,} different values in {rows:,} rows, such as "
            f"{quoted(names[0])}. Take it out of the formula, or write factor({node.label}) if they are categories.",
            "too_many_levels",
        )
