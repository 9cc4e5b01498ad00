"""A grid of characters for the terminal, and the mark and colour of everything drawn on it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len
from uniplot import plot_to_string

from lmcli.arrays import Floats


class Ink(NamedTuple):
    """A mark, what stands for it without Unicode, and its colour as an escape code."""

    unicode: str
    ascii: str
    style: str = ""


# Everything has a shape of its own, so that colour is a help and not a need.
TEXT, TITLE = Ink("", ""), Ink("", "", "1")
FRAME = Ink("─│┤┬┌┐└┘", "-|++++++", "2")
EXTREME, LINE = Ink("◆", "@", "1;33"), Ink("⠒", "*", "31")
REFERENCE, CONTOUR, RULE = Ink("╌", "-", "2"), Ink("~", "~", "35"), Ink("┊", ":", "2")
BAND = Ink("░", ":", "2")
# Red and green, which many cannot tell apart, come last.
_SERIES_STYLES = ("34", "33", "35", "36", "31", "32")
_SERIES_MARKS = tuple(zip("•▲■×○▽□+◇★▼△", "o^#x=v%+&$?!", strict=True))

# A line is a list of pieces, each a text and its ink; escape codes come last, so widths stay measurable.
type Piece = tuple[str, Ink]
BLANK: Piece = (" ", TEXT)


def series_ink(index: int) -> Ink:
    return Ink(*_SERIES_MARKS[index % len(_SERIES_MARKS)], _SERIES_STYLES[index % len(_SERIES_STYLES)])


@dataclass(frozen=True, eq=False)
class Pen:
    colour: bool
    unicode: bool

    def mark(self, ink: Ink) -> str:
        return ink.unicode if self.unicode else ink.ascii

    def paint(self, text: str, ink: Ink) -> str:
        return f"\x1b[{ink.style}m{text}\x1b[0m" if self.colour and ink.style else text


def cell_index(share: float, cells: int) -> int:
    return min(cells - 1, max(0, int(share * cells)))


class Canvas:
    """Later marks hide earlier ones. Places are shares of the width and of the height."""

    def __init__(self, columns: int, rows: int, pen: Pen) -> None:
        self.columns, self.rows, self.pen = columns, rows, pen
        self.cells = [[BLANK] * columns for _ in range(rows)]
        # The cells that hold a name or a named point, which no other name may touch.
        self.named: set[tuple[int, int]] = set()

    def locate(self, x: float, y: float) -> tuple[int, int]:
        return self.rows - 1 - cell_index(y, self.rows), cell_index(x, self.columns)

    def stamp(self, x: Floats, y: Floats, ink: Ink) -> None:
        finite = np.isfinite(x) & np.isfinite(y)
        for row, column in map(self.locate, x[finite].tolist(), y[finite].tolist(), strict=True):
            self.cells[row][column] = self.pen.mark(ink), ink

    def upright(self, x: float, low: float, high: float, ink: Ink) -> None:
        y = np.linspace(low, high, 2 * self.rows)
        self.stamp(np.full(y.shape, x), y, ink)

    def plot(self, x: Floats, y: Floats, ink: Ink, characters: str) -> None:
        """Draw finer than a cell, with uniplot's "braille" or "block" characters if Unicode is allowed."""
        if not (self.pen.unicode and x.size):
            self.stamp(x, y, ink)
            return
        # uniplot puts its limits at the centres of the outer dots, where ours are the edges of the cells.
        dx, dy = 0.25 / self.columns, (0.125 if characters == "braille" else 0.25) / self.rows
        limits = {"x_min": dx, "x_max": 1 - dx, "y_min": dy, "y_max": 1 - dy}
        bare = {"x_labels": False, "y_labels": False, "x_gridlines": [], "y_gridlines": [], "color": False}
        framed = plot_to_string(y, x, width=self.columns, height=self.rows, character_set=characters, **limits, **bare)
        for cells, line in zip(self.cells, framed.splitlines()[1:-1], strict=True):
            for column, character in enumerate(line[1:-1]):
                if character != " ":
                    cells[column] = character, ink

    def write(self, row: int, column: int, text: str, ink: Ink) -> bool:
        """Put text next to a cell, where it hides least and touches no other text, if there is a place."""
        size = cell_len(text)
        after, before, centred = column + 1, column - size, column - size // 2
        places = [(row, after), (row, before)]
        places += [(row + step, start) for start in (centred, after, before) for step in (-1, 1)]
        costs = {}
        for line, start in places:
            if 0 <= line < self.rows and 0 <= start <= self.columns - size:
                near = {(line, at) for at in range(max(0, start - 1), min(self.columns, start + size + 1))}
                near.discard((row, column))
                if not near & self.named:
                    costs[line, start] = sum(self.cells[line][at][1] not in (TEXT, BAND, REFERENCE) for _, at in near)
        if not costs:
            return False
        line, start = min(costs, key=costs.__getitem__)
        self.cells[line][start : start + size] = [(text, ink), *[("", ink)] * (size - 1)][:size]
        self.named |= {(line, at) for at in range(start, start + size)}
        return True
