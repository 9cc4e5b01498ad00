"""Tables for a terminal or a plain pipe. Nothing is cut: a wide table closes up, and then folds."""

import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

lazy from rich.cells import cell_len
lazy from rich.console import Console
lazy from rich.text import Text

from lmcli.render.screen import Screen
from lmcli.render.table import Table, TableColumn, spans

_GAP = "  "
_NARROWEST_NAMES = 11
_WHOLE_PART = re.compile(r"[^\W\d]|[(\[<-]*[\d,]*")
_LETTER = re.compile(r"[^\W\d]")
_SHORT_HEADINGS = frozendict({"Std. Error": "SE", "Partial η²": "η²p", "Partial eta2": "eta2p"})


class PrintedLine(NamedTuple):
    text: str
    style: str = ""


class _Density(NamedTuple):
    gap: str
    # Whether numbers line up at the decimal point, which takes more room than at the right.
    at_point: bool


_DENSITIES = (_Density(_GAP, True), _Density(" ", True), _Density(_GAP, False), _Density(" ", False))


def _width(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)


def _padded(text: str, width: int, right: bool = False) -> str:
    fill = " " * (width - _width(text))
    return fill + text if right else text + fill


def _at_point(cells: list[str]) -> list[str]:
    """Words and numbers with an exponent have no point worth lining up, if that would widen the column."""
    wholes = [match.end() if (match := _WHOLE_PART.match(cell)) else 0 for cell in cells]
    widest = max(wholes, default=0)
    indented = [" " * (widest - whole) + cell for whole, cell in zip(wholes, cells, strict=True)]
    if not _LETTER.search("".join(cells)):
        return indented
    width = max(_width(cell if _LETTER.search(cell) else wide) for cell, wide in zip(cells, indented, strict=True))
    return [wide[max(0, _width(wide) - width) :] for wide in indented]


def _aligned(column: TableColumn, density: _Density) -> list[str]:
    at_point = density.at_point and column.kind in ("number", "model")
    cells = _at_point(column.cells) if at_point else column.cells
    width, right = max(map(_width, cells), default=0), column.numeric and not at_point
    if right and column.kind == "model":
        return [_padded(" " * ((width - _width(cell)) // 2) + cell, width) for cell in cells]
    return [_padded(cell, width, right) for cell in cells]


def _strips(columns: list[TableColumn], density: _Density) -> list[list[str]]:
    """Each heading over its columns, as lines of equal width, with the gap before. Stars stay with what they mark."""
    strips: list[list[str]] = []
    for span in spans(columns):
        first = span[0]
        cells = list(map(density.gap.join, zip(*[_aligned(column, density) for column in span], strict=True)))
        heading = _SHORT_HEADINGS.get(first.heading, first.heading) if density != _DENSITIES[0] else first.heading
        width, right = max(map(_width, [heading, *cells[:1]])), first.numeric
        top = heading.center(width) if len(span) > 1 or first.kind == "model" else heading
        lines = [_padded(line, width, right) for line in (top, *cells)]
        if first.kind != "stars":
            strips.append([density.gap + line for line in lines])
        elif width:
            strips[-1] = [f"{before} {line}" for before, line in zip(strips[-1], lines, strict=True)]
    return strips


def _folds(strips: list[list[str]], room: int) -> Iterator[list[str]]:
    """The rows of as many strips as fit in the room, and then of the next ones."""
    rows, *others = strips
    for strip in others:
        if _width(rows[0] + strip[0]) > room:
            yield rows
            rows = strip
        else:
            rows = [row + cell for row, cell in zip(rows, strip, strict=True)]
    yield rows


def _best_folds(columns: list[TableColumn], name_widths: list[int], width: int) -> list[list[str]]:
    """The roomiest layout among those with the fewest folds, and then the fewest names on lines of their own."""
    layouts: list[tuple[int, int, int, list[list[str]]]] = []
    for density in _DENSITIES:
        folds = list(_folds(_strips(columns, density), width - min(_NARROWEST_NAMES, max(name_widths))))
        room = width - _width(folds[0][0])
        if len(folds) == 1 and max(name_widths) <= room:
            return folds
        layouts.append((len(folds), sum(size > room for size in name_widths), len(layouts), folds))
    return min(layouts)[-1]


def _wrapped(text: str, width: int, indent: str = "") -> list[str]:
    """Break at runs of three spaces if that is enough, and else between words."""
    if _width(text) <= width:
        return [text.rstrip()]
    lines: list[str] = []
    for piece in re.split(r"(?<=\S)(?=   )", text):
        if lines and _width(lines[-1] + piece) <= width:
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


def _grid(table: Table, width: int) -> Iterator[PrintedLine]:
    names, *others = table.columns
    labels = [names.heading, *names.cells]
    sizes = list(map(_width, labels))
    for index, rests in enumerate(_best_folds(others, sizes, width)):
        room = max(_NARROWEST_NAMES, width - _width(rests[0]))
        indent = max((size for size in sizes if size <= room), default=0)
        if index:
            yield PrintedLine("")
        for row, (label, size, rest) in enumerate(zip(labels, sizes, rests, strict=True)):
            if row - 1 in table.rules:
                yield PrintedLine("")
            if size > indent:
                yield from map(PrintedLine, _wrapped(label, width, _GAP))
                label = ""
            if line := (_padded(label, indent) + rest).rstrip():
                yield PrintedLine(line, "" if row else "dim")


def _lines(table: Table, width: int) -> Iterator[PrintedLine]:
    grid = list(_grid(table, width)) if table.columns else []
    if table.title:
        *first, last = _wrapped(table.title, width, _GAP)
        edge = max([_width(f"{last}   {table.aside}"), *(_width(line.text) for line in grid)])
        closing = [_padded(last, edge - _width(table.aside)) + table.aside] if edge <= width else [last, table.aside]
        yield from (PrintedLine(text.rstrip(), "bold") for text in [*first, *closing] if text)
        if grid and table.aside:
            yield PrintedLine("")
    yield from grid
    if grid and table.lines:
        yield PrintedLine("")
    for line in table.lines:
        yield from map(PrintedLine, _wrapped(line, width, _GAP * (2 if line.startswith(" ") else 1)))


def render(tables: list[Table], screen: Screen) -> str:
    # Spelled before it is measured, so that columns stay straight.
    tables = tables if screen.unicode else [table.spelled(screen.spell) for table in tables]
    lines = [line for table in tables for line in (PrintedLine(""), *_lines(table, screen.width))][1:]
    if not screen.colour:
        return "".join(line.text + "\n" for line in lines)
    styled = Text("\n").join(Text(*line) for line in lines)
    styled.highlight_regex(r"(?m)(?<=[\d ])\*+(?=$|  )", "green")
    styled.highlight_regex(r"(?m)^! ", "bold yellow")
    console = Console(force_terminal=True, soft_wrap=True)
    with console.capture() as capture:
        console.print(styled)
    return capture.get()
