"""Rows at the top and bottom of a table that are not data: units under the header, and notes under the last row.

Both are known by how they differ from the table's first rows. A row here is a list of its cells' text.
"""

import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from lmcli.readers.cells.numbers import any_amount
from lmcli.readers.cells.shapes import is_usual_missing, shape_of

type Row = Sequence[str]

_MOST_UNITS_ROWS = 3
# A line drawn under a header or a table, by Markdown or a database's shell.
_RULE = r"[-=+|:\s]*(?:---|===|:-|-:)[-=+|:\s]*"
_UNIT = (
    r"[(\[].+[)\]]|.*[%°µμ²³$€£].*|[^\W\d]+\d?/\w+|[kcmnGM]?(?:g|m|s|[lL]|Pa|W|Wh|J|V|Hz|mol)[23]?|[kM]?(?:USD|EUR|GBP)"
    r"|(?i:years?|days?|hours?|min|sec|ft|in|lbs?|pp[mb]|mmHg|percent|count|units?|deg ?[CF]?)"
)
_HEADING = r"(?i)(?:data )?(?:sources?|notes?|footnotes?|quellen?|fuentes?|fontes?|legend)\s*\d*\s*:|©"
_NOTE = (
    rf"{_HEADING}|```|~~~|[*†‡]+ ?\w|#(?: |[a-z]+ )|\(?\d[\d,]* (?:rows?|records?)\b|(?:completion )?time: "
    r"|[\[(]?\w[\])] [^\W\d]+ |[\w .]+: \S|https?://|www\.|(?:(?:grand )?total|(?:row )?count|rows):? \W?\d|end$"
)


def _is_value(cell: str) -> bool:
    """Whether it is a number, a date or a time."""
    shape = shape_of(cell)
    plain = r"-?9+\.?9*|[+-]?[9.,]+[eE][+-]?9+|9+[-/.:]9+[-/.:]9.*"
    return "9" in shape and bool(re.fullmatch(plain, shape) or any_amount().fullmatch(shape))


def _is_word(cell: str, na: Sequence[str]) -> bool:
    return not (is_usual_missing(cell) or cell in na or _is_value(cell))


class _Column(NamedTuple):
    numeric: bool
    cells: list[str]


def _columns(rows: Sequence[Row], na: Sequence[str]) -> list[_Column]:
    columns = [[cell.strip() for cell in cells] for cells in zip_longest(*rows, fillvalue="")]
    return [_Column(sum(map(_is_value, cells)) > 2 * sum(_is_word(c, na) for c in cells), cells) for cells in columns]


def _is_rule(row: Row) -> bool:
    return bool(re.fullmatch(_RULE, " ".join(row)))


def _holds_units(row: Row, below: Sequence[Row], na: Sequence[str]) -> bool:
    # Nearly every first row has a number in it, and a file may have thousands of columns.
    if any(_is_value(cell.strip()) and cell.strip() != "1" for cell in row):
        return False
    cells = [(cell.strip(), column) for cell, column in zip(row, _columns(below, na), strict=False)]
    units = [(cell, column) for cell, column in cells if column.numeric and _is_word(cell, na)]
    if not any(re.search(r"[^\W\d]|[%°$€£]", cell) and cell not in column.cells for cell, column in units):
        return False
    if any(cell == "1" for cell, _ in cells) and len(units) < 2:
        return False
    if any(not column.numeric and re.search(r"\w\w", cell) and cell in column.cells for cell, column in cells):
        return False
    # A row of data has a name in it too, but seldom several different words where numbers belong.
    named = any(not column.numeric and re.search(r"\w", cell) and cell[0] not in "([" for cell, column in cells)
    known = any(re.fullmatch(_UNIT, cell) for cell, _ in units)
    stray = not known and any(re.match(r"[<>~≤≥]? ?\d", cell) for cell, _ in units)
    return not stray and (known or len(set(dict(units))) > 1 or (not named and len(cells) > 1))


def units_rows(rows: Sequence[Row], na: Sequence[str]) -> int:
    """How many of the rows under a header hold units, or are a ruled line."""
    for count, row in enumerate(rows[:_MOST_UNITS_ROWS]):
        if not (_is_rule(row) or _holds_units(row, rows[count + 1 :], na)):
            return count
    return min(len(rows), _MOST_UNITS_ROWS)


def _could_be_data(cells: Row, columns: Sequence[_Column], na: Sequence[str]) -> bool:
    """Whether it is more like a row of the table than a line of text, even if it is damaged."""
    pairs = list(zip(cells, columns, strict=False))
    if not any(column.numeric and _is_value(cell) for cell, column in pairs):
        return False
    return len(cells) >= len(columns) or not any(column.numeric and _is_word(cell, na) for cell, column in pairs)


def is_plainly_data(row: Row, width: int) -> bool:
    """A quick look at the last row, which for most tables settles that there are no notes."""
    return len(row) >= width and any(_is_value(cell.strip()) for cell in row[1:]) and not re.match(_HEADING, row[0])


def _is_marked(mark: str, cells: Row, columns: Sequence[_Column]) -> bool:
    return bool(re.match(mark, " ".join(cells))) and not any(re.match(mark, cell) for cell in columns[0].cells)


def _starts_notes(cells: Row, columns: Sequence[_Column], na: Sequence[str], set_apart: bool) -> bool:
    if set_apart or _is_rule(cells) or _is_marked(_NOTE, cells, columns):
        return True
    if len(cells) >= len(columns) and sum(map(bool, cells)) > 1:
        return False
    return any(_is_prose(cell, column, len(columns)) for cell, column in zip(cells, columns, strict=False))


def _is_prose(cell: str, column: _Column, width: int) -> bool:
    """Whether it cannot be what is left of one of the column's cells, as N is of NA, or 2024-03 of a date."""
    if column.numeric:
        return width > 1 and bool(re.match(r"(?:\S+ )*\W?[^\W\d]{5}|(?:\S+ ){2}", cell))
    return len(cell.split()) > max(2, *(len(other.split()) + 1 for other in column.cells))


def note_rows(first_rows: Sequence[Row], last_rows: Sequence[Row], na: Sequence[str]) -> int:
    """How many of a table's last rows, blank ones included, are sources, footnotes or a row count."""
    rows = [[cell.strip() for cell in row] for row in last_rows]
    rows = [row[: max((i + 1 for i, cell in enumerate(row) if cell), default=0)] for row in rows]
    # In a short table, the notes are among the first rows too.
    width = max((len(row) for row in first_rows[:1]), default=0)
    sample = [row for row in first_rows if len(row) == width and any(_is_value(cell.strip()) for cell in row)]
    columns = _columns([row for row in sample if not re.match(_HEADING, row[0]) or row is sample[0]], na)
    if not columns:
        return 0
    start = len(rows)
    for place in reversed(range(len(rows))):
        if not (cells := rows[place]):
            continue
        if _could_be_data([cell.strip() for cell in last_rows[place]], columns, na) and not _is_marked(
            _HEADING, cells, columns
        ):
            break
        # A blank row sets notes apart, unless the rows above have such gaps too.
        gap = place > 2 and not rows[place - 1] and sum(not row for row in rows[:place]) <= place // 3 + 1
        if _starts_notes(cells, columns, na, gap and len(columns) > 1 and not _is_value(cells[0])):
            start = place
    return len(rows) - start
