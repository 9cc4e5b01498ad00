"""Tables for a terminal or a plain pipe. Nothing is ever cut: long names get a line, and wide tables fold."""

import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from rich.cells import cell_len

from lmcli.render.screen import Screen
from lmcli.render.table import Table, TableColumn, spans

_GAP = "  "
_NARROWEST_NAMES = 11
_WHOLE_PART = re.compile(r"[a-z]+|[(<-]*[\d,]*")


class Line(NamedTuple):
    text: str
    style: str = ""


def _padded(text: str, width: int, right: bool = False) -> str:
    fill = " " * (width - cell_len(text))
    return fill + text if right else text + fill


def _aligned(column: TableColumn) -> list[str]:
    cells = column.cells
    if column.kind == "number":
        wholes = [match.end() if (match := _WHOLE_PART.match(cell)) else 0 for cell in cells]
        widest = max(wholes, default=0)
        indents = [widest - whole for whole in wholes]
        # A number with an exponent has no point worth lining up, if that would widen the column.
        width = max(
            (len(c) + (0 if "e-" in c or "e+" in c else i) for i, c in zip(indents, cells, strict=True)), default=0
        )
        cells = [" " * min(indent, width - len(cell)) + cell for indent, cell in zip(indents, cells, strict=True)]
    width = max(map(cell_len, cells), default=0)
    return [_padded(cell, width, right=column.kind == "p") for cell in cells]


def _strips(columns: list[TableColumn]) -> list[list[str]]:
    """Each heading over its columns, as lines of equal width. Stars stay with what they mark."""
    strips: list[list[str]] = []
    for span in spans(columns):
        first = span[0]
        cells = [_GAP.join(row) for row in zip(*map(_aligned, span), strict=True)]
        width = max(map(cell_len, [first.heading, *cells]))
        # A column with errors in brackets has a ragged right edge, so its heading is centred too.
        centred = len(span) > 1 or (first.numeric and any(cell.endswith(")") for cell in first.cells))
        top = first.heading.center(width) if centred else first.heading
        lines = [_padded(line, width, right=first.numeric) for line in (top, *cells)]
        if first.kind != "stars":
            strips.append(lines)
        elif width:
            strips[-1] = [f"{before} {line}" for before, line in zip(strips[-1], lines, strict=True)]
    return strips


def _folds(strips: list[list[str]], room: int) -> Iterator[list[list[str]]]:
    fold: list[list[str]] = []
    for strip in strips:
        if fold and sum(cell_len(lines[0]) + len(_GAP) for lines in (*fold, strip)) > room:
            yield fold
            fold = []
        fold.append(strip)
    yield fold


def _wrapped(text: str, width: int, indent: str = "") -> list[str]:
    """Break at runs of three spaces if that is enough, and else between words."""
    lines: list[str] = []
    for piece in re.split(r"(?<=\S)(?=   )", text):
        if lines and cell_len(lines[-1] + piece) <= width:
            lines[-1] += piece
        else:
            lines += textwrap.wrap(
                indent + piece.strip() if lines else piece,
                width,
                subsequent_indent=indent,
                break_long_words=False,
                break_on_hyphens=False,
            )
    return lines or [""]


def _grid(table: Table, width: int) -> Iterator[Line]:
    names, *others = table.columns
    labels = [names.heading, *names.cells]
    for index, fold in enumerate(_folds(_strips(others), width - _NARROWEST_NAMES)):
        rests = ["".join(_GAP + cell for cell in row) for row in zip(*fold, strict=True)]
        room = max(_NARROWEST_NAMES, width - cell_len(rests[0]))
        indent = max((size for size in map(cell_len, labels) if size <= room), default=0)
        if index:
            yield Line("")
        for row, (label, rest) in enumerate(zip(labels, rests, strict=True)):
            if row - 1 in table.rules:
                yield Line("")
            if cell_len(label) > indent:
                yield from map(Line, _wrapped(label, width, _GAP))
                label = ""
            if line := (_padded(label, indent) + rest).rstrip():
                yield Line(line, "" if row else "dim")


def _lines(table: Table, width: int) -> Iterator[Line]:
    grid = list(_grid(table, width)) if table.columns else []
    if table.title:
        *first, last = _wrapped(table.title, width, _GAP)
        edge = max([cell_len(f"{last}   {table.aside}"), *(cell_len(line.text) for line in grid)])
        closing = [_padded(last, edge - cell_len(table.aside)) + table.aside] if edge <= width else [last, table.aside]
        yield from (Line(text.rstrip(), "bold") for text in [*first, *closing] if text)
        if grid and table.aside:
            yield Line("")
    yield from grid
    if grid and table.lines:
        yield Line("")
    for line in table.lines:
        yield from map(Line, _wrapped(line, width, _GAP * (2 if line.startswith(" ") else 1)))


def render(tables: list[Table], screen: Screen) -> str:
    # Spelled before it is measured, so that columns stay straight.
    tables = tables if screen.unicode else [table.spelled(screen.spell) for table in tables]
    lines = [line for table in tables for line in (Line(""), *_lines(table, screen.width))][1:]
    if not screen.colour:
        return "".join(line.text + "\n" for line in lines)
    from rich.console import Console
    from rich.text import Text

    styled = Text("\n").join(Text(*line) for line in lines)
    styled.highlight_regex(r"(?m)(?<=[\d ])\*{1,3}(?=$|  )", "green")
    styled.highlight_regex(r"(?m)^! ", "bold yellow")
    console = Console(force_terminal=True, soft_wrap=True)
    with console.capture() as capture:
        console.print(styled)
    return capture.get()
