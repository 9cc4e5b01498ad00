"""Which format a column of text cells has: the first that fits every cell, unless another reads them differently."""

import re
import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from lmcli.arrays import Floats
from lmcli.errors import ColumnError, quoted
from lmcli.options import Reading
from lmcli.readers.cells.dates import DATE_LIKE, Date, common_dates, stated_dates
from lmcli.readers.cells.numbers import (
    PLAIN,
    WHOLE,
    Logical,
    Number,
    are_plain,
    column_unit,
    may_have_decimal_comma,
    number_formats,
)
from lmcli.readers.cells.shapes import TextCells
from lmcli.readers.frame import Arrow

type CellFormat = Number | Logical | Date
# What a saved model keeps of a column's format.
type Remembered = Mapping[str, Any]

_REMEMBERED_TYPES = {
    "decimal": str,
    "thousands": str,
    "unit": str,
    "date_format": str,
    "first_year": int,
    "as_stored": bool,
}


class Ambiguous(ColumnError):
    """Two formats fit a column, and give different values."""


@dataclass(frozen=True, eq=False)
class Formats:
    """The formats that a column may have, in the order in which they are tried."""

    possible: tuple[CellFormat, ...]
    # Those named by an option or a saved model, which win wherever they fit.
    stated: tuple[CellFormat, ...]
    na: tuple[str, ...]
    # Whether 1.234 may mean a thousand.
    continental: bool

    @classmethod
    def allowed(cls, reading: Reading, continental: bool, saved: Remembered) -> Formats:
        first_year = reading.first_year or saved.get("first_year")
        dates = stated_dates(reading.date_format or saved.get("date_format"), first_year)
        numbers = []
        if reading.decimal is None and reading.thousands is None and saved.keys() & {"decimal", "thousands"}:
            numbers = number_formats(saved.get("decimal"), saved.get("thousands", ""))
        # --date-format settles the order of day and month, but ISO dates in other columns still read.
        common = [
            date
            for date in common_dates(first_year)
            if not reading.date_format or date.format.startswith("%Y") or "%b" in date.format
        ]
        allowed = [*([WHOLE] if continental else []), *number_formats(reading.decimal, reading.thousands), *numbers]
        possible: list[CellFormat] = [*allowed, Logical(), *dates, *common]
        return cls(tuple(dict.fromkeys(possible)), (*numbers, *dates), reading.na, continental)

    @property
    def chosen(self) -> CellFormat | None:
        """None for text."""
        return self.possible[0] if self.possible else None

    def among(self, possible: Iterable[CellFormat]) -> Formats:
        return replace(self, possible=tuple(possible))

    def _is_stated(self, format: CellFormat) -> bool:
        return (replace(format, unit=None) if isinstance(format, Number) else format) in self.stated

    def _fitting(self, formats: Iterable[CellFormat], cells: TextCells) -> tuple[dict[CellFormat, Floats], bool]:
        """The values under each format that fits, and whether the last of these needs no comparing with others."""
        parsed: dict[CellFormat, Floats] = {}
        for format in sorted(formats, key=self._is_stated, reverse=True):
            stated = self._is_stated(format)
            if isinstance(format, Date) and not stated and cells.matches(DATE_LIKE) is None:
                break
            if (values := format.parse(cells)) is not None:
                parsed[format] = values
                usual = isinstance(format, Number) and format.is_usual(self.continental)
                if usual or (stated and not np.isnan(values).all()):
                    return parsed, True
        return parsed, False

    def settled(self, name: str, seen: Arrow, blocks: Callable[[], Iterable[Arrow]]) -> Formats:
        """Those that are left after the cells `seen`, and as many of the column's blocks as it takes to choose."""
        left = self._narrowed(name, seen, blocks())
        if isinstance(date := left.chosen, Date) and date not in self.stated:
            _refuse_year_first(name, date, (TextCells(texts, self.na) for texts in chain([seen], blocks())))
        return left

    def revised(self, name: str, seen: Arrow, blocks: Callable[[], Iterable[Arrow]]) -> Formats:
        """The same, after cells that the chosen format does not fit. It may yet do so with their unit."""
        plain = isinstance(self.chosen, Number) and self.chosen.unit is None
        retried = plain and column_unit(TextCells(seen, self.na)) is not None
        return self.among(self.possible[0 if retried else 1 :]).settled(name, seen, blocks)

    def _narrowed(self, name: str, seen: Arrow, blocks: Iterable[Arrow]) -> Formats:
        first = TextCells(seen, self.na)
        # Nearly every column is plain numbers, and a file may have thousands of columns.
        if not self.stated and self.chosen == PLAIN and not self.continental and are_plain(first):
            return self
        # A checksum of the values so far shows which formats have agreed on every cell.
        checksums = dict.fromkeys(self.possible, 0)
        example = ""
        for cells in chain([first], (TextCells(texts, self.na) for texts in blocks)):
            checksums = _with_unit(checksums, column_unit(cells))
            parsed, decided = self._fitting(checksums, cells)
            if decided:
                return self.among(dict.fromkeys([list(parsed)[-1], *checksums]))
            checksums = {f: zlib.crc32(parsed[f].tobytes(), crc) for f, crc in checksums.items() if f in parsed}
            rivals = _rivals(checksums)
            if len(rivals) < 2 or (not isinstance(rivals[0], Date) and len({checksums[r] for r in rivals}) == 1):
                return self.among(checksums)
            differ = np.logical_or.reduce([np.abs(parsed[rival] - parsed[rivals[0]]) > 0 for rival in rivals])
            if differ.any() and not example:
                example = cells.texts[int(differ.argmax())].as_py().decode().strip()
        readings = {checksums[rival]: rival for rival in reversed(_rivals(checksums))}.values()
        if len(readings) > 1:
            raise _ambiguous(name, example, [format for format in readings if not isinstance(format, Logical)])
        return self.among(checksums)


def _refuse_year_first(name: str, date: Date, blocks: Iterable[TextCells]) -> None:
    """24/03/01 is taken to end in its year, unless the dates would lie closer together if it began with it."""
    if not (fields := re.fullmatch(r"%[dm]([/.])%[dm]\1%y", date.format)):
        return
    rival = replace(date, format=fields[1].join(["%y", "%m", "%d"]))
    lows, highs, example = np.full(2, np.inf), np.full(2, -np.inf), ""
    for cells in blocks:
        values, others = date.parse(cells), rival.parse(cells)
        if values is None or others is None:
            return
        if (present := ~np.isnan(values)).any():
            both = np.array([values[present], others[present]])
            lows, highs = np.minimum(lows, both.min(axis=1)), np.maximum(highs, both.max(axis=1))
            example = example or cells.texts[int(present.argmax())].as_py().decode().strip()
    span, rival_span = highs - lows
    if rival_span < span:
        raise _ambiguous(name, example, [date, rival])


def _ambiguous(name: str, example: str, formats: Iterable[Number | Date]) -> Ambiguous:
    flags = " or ".join(sorted(format.describe() for format in formats))
    message = f"Column {name} can be read in more than one way, as in {quoted(example)}. Use {flags}."
    return Ambiguous(message, "ambiguous", name)


def _rivals(checksums: dict[CellFormat, int]) -> list[CellFormat]:
    return [format for format in checksums if format.kind == next(iter(checksums)).kind]


def _with_unit(checksums: dict[CellFormat, int], unit: str | None) -> dict[CellFormat, int]:
    """Number formats take the first unit that they meet. A second unit then fits none of them."""
    numbers = {format: crc for format, crc in checksums.items() if isinstance(format, Number) and not format.unit}
    if unit is None or not numbers:
        return checksums
    # Whole amounts come first, so that a later 1.200 is judged when it is met.
    whole = {WHOLE: 0} if may_have_decimal_comma(unit) else {}
    return {replace(format, unit=unit): crc for format, crc in (whole | numbers).items()}


def remembered(format: CellFormat | None, reading: Reading) -> dict[str, str | int]:
    """What new rows, which may be too few to show it, need to be read as these were."""
    found: dict[str, str | int | None] = {}
    if isinstance(format, Date):
        found = {
            "date_format": reading.date_format if format.is_iso else format.format,
            "first_year": format.first_year,
        }
    elif isinstance(format, Number):
        thousands = format.thousands[:1] or reading.thousands
        decimal = format.decimal if thousands or format.decimal == "," else None
        found = {"decimal": decimal or reading.decimal, "thousands": thousands, "unit": format.unit}
    return {key: value for key, value in found.items() if value}


def is_remembered(saved: Remembered) -> bool:
    """Whether a saved model can hold this."""
    return (
        all(type(value) is _REMEMBERED_TYPES.get(key) for key, value in saved.items())
        and 1 <= saved.get("first_year", 1) <= 9900
        and saved.get("decimal", ".") in (".", ",")
        and len(mark := saved.get("thousands", "")) <= 1
        and not mark.isalnum()
    )
