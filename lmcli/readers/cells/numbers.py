"""The ways in which people write numbers and logicals."""

import re
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmcli.arrays import Floats
from lmcli.readers.cells.shapes import TextCells, any_match, binary_array, bytes_of, cast
from lmcli.readers.frame import Arrow, Kind

_SPACES = " \xa0\u202f\u2009"
_APOSTROPHES = "'’"
# The last byte of the typographic minus sign, which no other accepted character has.
_MINUS_BYTE = b"\x92"
_PLAIN = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"


@dataclass(frozen=True)
class Number:
    """`decimal` is empty for whole numbers. `thousands` lists the marks that may group digits."""

    decimal: str
    thousands: str = ""
    kind: ClassVar[Kind] = "number"

    def parse(self, cells: TextCells) -> Floats | None:
        """The values, or None if any cell is not written this way."""
        if self.decimal == "." or b"." not in cells.data:
            try:
                # A cast that fails is slow, since it words an error for every cell.
                cast(cells.texts[:32], pa.float64())
                values: Floats = cast(cells.texts, pa.float64()).to_numpy()
                return values
            except pa.ArrowInvalid:
                pass
        matches = cells.matches(_pattern(self))
        if matches is None:
            return None
        table, dropped = _translation(self)
        lengths = [len(shape.translate(table, dropped)) for shape in cells.shapes.names.to_pylist()]
        offsets = np.concatenate([[0], np.cumsum(cells.by_shape(lengths))])
        plain = binary_array(offsets, cells.data.translate(table, dropped))
        if None in matches:
            plain = pc.if_else(cells.present(matches), plain, None)
        values = plain.cast(pa.float64()).to_numpy(zero_copy_only=False)
        grouped = cells.by_shape([bool(match and match["grouped"]) for match in matches])
        # 0,125 has the shape of a thousand, but no one writes a thousand that way.
        return None if (grouped & (np.abs(values) < 1000)).any() else values

    def describe(self) -> str:
        return f"--thousands '{self.thousands[0]}'" if self.thousands else f"--decimal '{self.decimal}'"


PLAIN = Number(".")
WHOLE = Number("")


@cache
def _pattern(number: Number) -> re.Pattern[str]:
    mark = f"[{re.escape(number.thousands)}]" if number.thousands else "(?!)"
    point = re.escape(number.decimal) or "(?!)"
    # Groups of three, or India's lakhs and crores.
    grouped = f"9{{1,3}}(?:{mark}999)+|99?(?:{mark}99)+{mark}999"
    digits = f"(?:(?P<grouped>{grouped})|9+)(?:{point}9*)?|{point}9+"
    return re.compile(f"[+−-]?(?:(?:{digits})(?:e[+-]?9+)?|inf|infinity)", re.IGNORECASE)


@cache
def _translation(number: Number) -> tuple[bytes, bytes]:
    table = bytes.maketrans((number.decimal or ".").encode() + _MINUS_BYTE, b".-")
    beyond_ascii = bytes(range(128, 256)).replace(_MINUS_BYTE, b"")
    return table, b' \t\r\n"' + beyond_ascii + number.thousands.encode()


def number_formats(decimal: str | None, thousands: str | None) -> list[Number]:
    """Those that the options allow, the plainest first."""
    points = [point for point in ([decimal] if decimal else ".,") if point != thousands]
    marks = [_SPACES, _APOSTROPHES, ",", "."]
    if thousands is not None:
        marks = [next((known for known in marks if thousands in known), thousands)] if thousands else []
    return [Number(point, mark) for mark in ["", *marks] for point in points if point != mark]


def has_gaps(texts: Arrow) -> bool:
    offsets, data = bytes_of(texts)
    return b"NA" in data or not np.diff(offsets).all()


def has_leading_zeros(texts: Arrow) -> bool:
    """Whether a column of digits alone looks like codes."""
    return b"." not in bytes_of(texts)[1] and any_match(texts, r"^\s*0\d+\s*$")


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
