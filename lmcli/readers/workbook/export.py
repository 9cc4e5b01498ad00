"""A script that writes one sheet as CSV. It reads the workbook on standard input, and its request from its argument.

calamine holds a sheet whole, blank cells included, and aborts the process if memory runs out. One stray cell far
from the table is enough for that. So it runs in a process of its own, under a cap, and imports nothing of lmcli.

The first line of the output is JSON: the names of the sheets and the one that follows, or else a failure.
"""

import csv
import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from itertools import islice
from typing import Any

import python_calamine as calamine

_EXACT_BELOW = 1e15
_FIRST_ROWS = 1000


def _cap_memory(most: int) -> None:
    if sys.platform == "linux":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
        resource.setrlimit(resource.RLIMIT_DATA, (most if soft < 0 else min(most, soft), hard))


def _sheet_names(book: Any) -> list[str]:
    """Hidden sheets come last."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
    return [
        sheet.name for sheet in sorted(sheets, key=lambda sheet: sheet.visible != calamine.SheetVisibleEnum.Visible)
    ]


def _load(book: Any, name: str) -> tuple[Any, list[Any]]:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        return sheet, sheet.merged_cell_ranges
    except calamine.MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False), []


def _rows(sheet: Any, merged: list[Any]) -> Iterator[list[Any]]:
    """A cell that is merged with those under it holds for each of their rows, as it does on the screen."""
    continued = defaultdict(list)
    for (top, left), (bottom, right) in merged:
        if left == right and 0 <= (column := left - sheet.start[1]) < sheet.width:
            for row in range(top + 1, min(bottom, sheet.end[0]) + 1):
                continued[row].append(column)
    above: list[Any] = []
    for number, cells in enumerate(sheet.iter_rows()):
        for column in continued.get(number, ()):
            cells[column] = above[column]
        yield (above := cells)


def _is_continental(sheet: Any) -> bool:
    """Whether numbers that were pasted as text have decimal commas, and points that may then mark thousands."""
    texts = [cell.strip() for row in islice(sheet.iter_rows(), _FIRST_ROWS) for cell in row if type(cell) is str]
    return all(any(re.fullmatch(p, text) for text in texts) for p in (r"-?[\d.]+,\d+", r"-?[1-9]\d{0,2}\.\d{3}"))


def _spelled(cell: Any, decimal: str) -> Any:
    if type(cell) is bool:
        return "TRUE" if cell else "FALSE"
    if type(cell) is timedelta:
        cell = cell.total_seconds()
    if type(cell) is not float:
        return cell
    return int(cell) if cell.is_integer() and abs(cell) < _EXACT_BELOW else repr(cell).replace(".", decimal)


def main(index: int, name: str | None, decimal: str, most_bytes: int, most_cells: int) -> None:
    _cap_memory(most_bytes)
    sys.stdin.buffer.seek(0)
    try:
        book = calamine.CalamineWorkbook.from_filelike(sys.stdin.buffer)
        names = _sheet_names(book)
        named = [known for known in names if known == name] or [k for k in names if k.lower() == str(name).lower()]
        chosen = next(iter(names[index:] if name is None else named), None)
        sheet, merged = _load(book, chosen) if chosen else (None, [])
    except calamine.CalamineError as error:
        failure = "password" if isinstance(error, calamine.PasswordError) else "damaged"
        print(json.dumps({"failure": "limit" if "limit exceeded" in str(error) else failure, "detail": str(error)}))
        return
    if sheet and sheet.height * sheet.width > most_cells:
        print(json.dumps({"failure": "limit"}))
        return
    with open(sys.stdout.fileno(), "w", encoding="utf-8", newline="", buffering=1 << 16, closefd=False) as out:
        continental = bool(sheet and sheet.start and _is_continental(sheet))
        print(json.dumps({"sheets": names, "sheet": chosen, "continental": continental}), file=out)
        if sheet and sheet.start:
            csv.writer(out).writerows([_spelled(cell, decimal) for cell in row] for row in _rows(sheet, merged))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
