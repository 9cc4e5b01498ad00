"""A drawing as plain shapes on a page. Lengths are in points, from the bottom left corner."""

import textwrap
import unicodedata
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from lmcli.arrays import Floats

INK, GREY = "#222222", "#595959"
SMALL, NORMAL, HEADING, TITLE = 8.5, 9.5, 10.5, 12.5
LEADING = 1.3

type Anchor = Literal["start", "middle", "end"]
type Outline = tuple[tuple[float, float], ...]


class Box(NamedTuple):
    left: float
    bottom: float
    width: float
    height: float

    @property
    def top(self) -> float:
        return self.bottom + self.height

    def place(self, x: Floats | float, y: Floats | float) -> Floats:
        """Shares of the width and height as points on the page, one to a row."""
        return np.column_stack(np.broadcast_arrays(self.left + self.width * x, self.bottom + self.height * y))


@dataclass(frozen=True, eq=False)
class Line:
    points: Floats
    colour: str
    width: float
    dashes: tuple[float, ...] = ()


@dataclass(frozen=True, eq=False)
class Area:
    points: Floats
    colour: str
    opacity: float


@dataclass(frozen=True, eq=False)
class Marks:
    """The same mark at each point: a circle, or else `outline` times the radius."""

    points: Floats
    colour: str
    radius: float
    outline: Outline = ()
    opacity: float = 1.0
    edge: str | None = None


@dataclass(frozen=True, eq=False)
class Text:
    """One line, placed by its baseline."""

    x: float
    y: float
    text: str
    size: float = SMALL
    colour: str = INK
    anchor: Anchor = "start"
    bold: bool = False
    upright: bool = False


type Shape = Line | Area | Marks | Text


@dataclass(frozen=True, eq=False)
class Drawing:
    """Later shapes cover earlier ones. The description is for those who cannot see it."""

    width: float
    height: float
    shapes: list[Shape]
    description: str


def _character_width(character: str) -> float:
    for characters, width in ((" ijlI.,:;'|", 0.31), ("frt()[]-/!", 0.4), ("mwMW%@~+=<>^−", 0.9)):
        if character in characters:
            return width
    return 1.0 if unicodedata.east_asian_width(character) in "WF" else 0.7 if character.isupper() else 0.62


def text_width(text: str, size: float, bold: bool = False) -> float:
    """An estimate for a wide sans-serif font, since the reader's browser chooses the font of an SVG file."""
    return sum(map(_character_width, text)) * size * (1.14 if bold else 1.0)


def wrapped(text: str, width: float, size: float, bold: bool = False, most: int | None = None) -> list[str]:
    lines, characters = [text] if text else [], len(text)
    while characters > 2 and (widest := max(text_width(line, size, bold) for line in lines)) > width:
        characters = max(2, min(characters - 1, int(characters * width / widest)))
        lines = textwrap.wrap(text, characters, max_lines=most, placeholder="…") or [""]
    return lines


def paragraph(
    x: float, top: float, lines: list[str], size: float, colour: str = INK, anchor: Anchor = "start", bold: bool = False
) -> list[Text]:
    return [Text(x, top - size * (1 + LEADING * i), line, size, colour, anchor, bold) for i, line in enumerate(lines)]


def text_height(lines: list[str], size: float) -> float:
    return len(lines) * size * LEADING


def runs(points: Floats) -> list[Floats]:
    """The stretches of rows that hold only finite numbers."""
    finite = np.isfinite(points).all(axis=1)
    pieces = np.split(points, np.flatnonzero(np.diff(finite)) + 1)
    return [piece for piece in pieces if piece.size and np.isfinite(piece[0]).all()]
