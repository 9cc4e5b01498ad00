"""The ways in which people write numbers and logicals."""

import re
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmcli.arrays import Floats
from lmcli.readers.cells.shapes import TextCells, binary_array, bytes_of
from lmcli.readers.frame import Arrow, Kind

_SPACES = " \xa0\u202f\u2009"
_APOSTROPHES = "'’"
_MINUS = "−–-"
_PLAIN = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_PLAIN_CELLS = re.compile(rb"(?:-?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?\0)*+")
SHARES = ("%", "‰")
# Those who write these currencies use a decimal point, so $1,200 has only one meaning.
_POINT_CURRENCIES = ("$", "US$", "£", "¥", "￥", "₹", "₩", "USD", "GBP", "JPY", "CNY", "INR", "AUD")
UNIT = re.compile(
    r"[%‰€£¥￥₹₩₽₺₪₫₱₦₴฿¢]|(?:US|AU?|CA?|NZ|HK|MX|NT|R|S)?\$"
    r"|\b(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR|kr|zł|Kč)\b"
)


@dataclass(frozen=True)
class Number:
    """`decimal` is empty for whole numbers. `thousands` lists the marks that may group digits.

    A `unit` makes it an amount, which may be negative as (5) or 5-. It is empty for amounts that have only such signs.
    """

    decimal: str
    thousands: str = ""
    unit: str | None = None
    kind: ClassVar[Kind] = "number"

    def parse(self, cells: TextCells) -> Floats | None:
        """The values, or None if any cell is not written this way."""
        if self.unit is None and (self.decimal == "." or b"." not in cells.data):
            try:
                # A cast that fails is slow, since it words an error for every cell.
                cells.texts[:32].cast(pa.float64())
                values: Floats = cells.texts.cast(pa.float64()).to_numpy()
                return values
            except pa.ArrowInvalid:
                pass
        matches = cells.matches(_pattern(self))
        if matches is None:
            return None
        values = self._magnitudes(cells, matches)
        negative = [bool(match and re.match(f"[^9]*[({_MINUS}]|.*[{_MINUS}][^9]*$", match[0])) for match in matches]
        if any(negative):
            values = np.where(cells.by_shape(negative), 0.0 - np.abs(values), values)
        # 0,125 has the shape of a thousand, but no one writes a thousand that way.
        grouped = cells.by_shape([bool(match and match["grouped"]) for match in matches])
        if (grouped & (np.abs(values) < 1000)).any():
            return None
        if self.unit in SHARES:
            # Beside 5%, a bare 0.05 could be either.
            bare = cells.by_shape([bool(match and self.unit not in match[0]) for match in matches])
            return None if values[bare].any() else values
        return values

    def _magnitudes(self, cells: TextCells, matches: list[re.Match[str] | None]) -> Floats:
        """Delete every byte that Arrow's parser would refuse, in all the cells at once."""
        table, dropped = _translation(self)
        lengths = [len(shape.translate(table, dropped)) for shape in cells.shapes.names.to_pylist()]
        offsets = np.concatenate([[0], np.cumsum(cells.by_shape(lengths))])
        plain = binary_array(offsets, cells.data.translate(table, dropped))
        if not all(matches) or not all(lengths):
            # An amount with no digits is the dash that spreadsheets show for zero.
            plain = pc.if_else(cells.by_shape(lengths) > 0, plain, pa.scalar(b"0", pa.binary()))
            plain = pc.if_else(cells.present(matches), plain, pa.scalar(None, pa.binary()))
        values: Floats = plain.cast(pa.float64()).to_numpy(zero_copy_only=False)
        return values

    def is_usual(self, continental: bool) -> bool:
        """Whether cells that fit this format mean what it says, even if another format fits them too."""
        if not self.decimal:
            return True
        if continental or self.decimal != ".":
            return False
        return self.unit in _POINT_CURRENCIES or (not self.thousands and not may_have_decimal_comma(self.unit))

    def describe(self) -> str:
        return f"--thousands '{self.thousands[0]}'" if self.thousands else f"--decimal '{self.decimal}'"


PLAIN = Number(".")
WHOLE = Number("")


def may_have_decimal_comma(unit: str | None) -> bool:
    """Whether 1.200 may be a thousand in this currency, whatever the rest of the file is like."""
    return bool(unit) and unit not in (*SHARES, *_POINT_CURRENCIES)


def _amount(digits: str, unit: str) -> str:
    gap, minus = f"[{_SPACES}]*", f"[{_MINUS}]"
    before, after = f"(?:(?:{unit}){gap})?", f"(?:{gap}(?:{unit}))?"
    opening = rf"(?:(?P<bracket>\(){gap}|(?P<sign>[+{_MINUS}]){gap})?"
    closing = rf"(?(bracket){gap}\)|(?(sign)|{minus}?))"
    zero = f"(?:{unit}){gap}{minus}|{minus}{gap}(?:{unit})"
    return f"{before}{opening}{before}(?:{digits}){after}{closing}{after}|{zero}"


@cache
def any_amount() -> re.Pattern[str]:
    """Matches the shape of any number, with or without a unit. It does not check how the digits are grouped."""
    return re.compile(_amount(f"[.,]?9(?:[9.,{_APOSTROPHES}{_SPACES}]*9)?[.,]?", UNIT.pattern))


@cache
def _pattern(number: Number) -> re.Pattern[str]:
    mark = f"[{re.escape(number.thousands)}]" if number.thousands else "(?!)"
    point = re.escape(number.decimal) or "(?!)"
    # Groups of three, or India's lakhs and crores.
    grouped = f"9{{1,3}}(?:{mark}999)+|99?(?:{mark}99)+{mark}999"
    digits = f"(?:(?P<grouped>{grouped})|9+)(?:{point}9*)?|{point}9+"
    if number.unit is not None:
        return re.compile(_amount(digits, re.escape(number.unit) or "(?!)"))
    return re.compile(f"[+{_MINUS}]?(?:(?:{digits})(?:e[+-]?9+)?|inf|infinity)", re.IGNORECASE)


@cache
def _translation(number: Number) -> tuple[bytes, bytes]:
    point = (number.decimal or ".").encode()
    kept = b"0123456789" + number.decimal.encode() + (b"+-einftyEINFTY" if number.unit is None else b"")
    return bytes.maketrans(point, b"."), bytes(range(256)).translate(None, kept)


def unit_of(text: str) -> str | None:
    """An amount's currency or percent sign. It is empty for (5) and 5-, and None for a plain number."""
    if unit := UNIT.search(text):
        return unit[0]
    return "" if text.endswith((")", *_MINUS)) else None


def column_unit(cells: TextCells) -> str | None:
    """The unit of the cells, as `unit_of` gives it, if all of them are numbers. Of several, it is one."""
    units = [unit_of(match[0]) for match in cells.matches(any_amount()) or () if match]
    return max((unit for unit in units if unit is not None), default=None)


def number_formats(decimal: str | None, thousands: str | None) -> list[Number]:
    """Those that the options allow, the plainest first."""
    points = [point for point in ([decimal] if decimal else ".,") if point != thousands]
    marks = [_SPACES, _APOSTROPHES, ",", "."]
    if thousands is not None:
        marks = [next((known for known in marks if thousands in known), thousands)] if thousands else []
    return [Number(point, mark) for mark in ["", *marks] for point in points if point != mark]


def loose_numbers(texts: Arrow, decimal: str, na: tuple[str, ...]) -> Floats:
    """The value of each cell that is a number in any style with this decimal mark, and NaN for the others."""
    cells = TextCells(texts, na, lenient=True)
    marks = _SPACES + _APOSTROPHES + ".,".replace(decimal, "")
    values = Number(decimal, marks).parse(cells)
    if values is not None and np.isnan(values).any() and (unit := column_unit(cells)) is not None:
        amounts = Number(decimal, marks, unit).parse(cells)
        values = values if amounts is None else amounts
    return np.full(len(cells), np.nan) if values is None else values


def are_plain(cells: TextCells) -> bool:
    """Whether a few cells are all such as -1.5. It spares a small fit the loading of pyarrow.compute."""
    return not cells.texts.null_count and bool(_PLAIN_CELLS.fullmatch(_ended(cells.texts)))


def _ended(texts: Arrow) -> bytes:
    """The cells, each followed by a zero byte."""
    offsets, data = bytes_of(texts)
    return np.insert(np.frombuffer(data, np.uint8), offsets[1:], 0).tobytes()


def has_gaps(texts: Arrow) -> bool:
    offsets, data = bytes_of(texts)
    return b"NA" in data or not np.diff(offsets).all()


def has_leading_zeros(texts: Arrow) -> bool:
    """Whether a column of digits alone looks like codes."""
    return b"." not in bytes_of(texts)[1] and bool(re.search(rb"\0\s*0\d+\s*\0", b"\0" + _ended(texts)))


def are_date_digits(texts: Arrow) -> bool:
    """Whether numbers look like 20240316, which steps by 70 from one month to the next."""
    date = rb"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
    offsets, data = bytes_of(texts)
    return bool(re.fullmatch(b"(?:%s)+" % date, data)) and int(np.diff(offsets).max()) == 8


def plain_numbers(texts: Arrow) -> Floats:
    """The value of each text that is a plain number, and NaN for the others."""
    numeric = pc.if_else(pc.match_substring_regex(texts, _PLAIN), texts, None)
    values: Floats = numeric.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return values


@dataclass(frozen=True)
class Logical:
    kind: ClassVar[Kind] = "logical"

    def parse(self, cells: TextCells) -> Floats | None:
        matches = cells.matches(_LOGICAL)
        if matches is None:
            return None
        return cells.by_shape([np.nan if match is None else float(match[0][0] in "Tt") for match in matches])


_LOGICAL = re.compile("TRUE|True|true|T|FALSE|False|false|F")
