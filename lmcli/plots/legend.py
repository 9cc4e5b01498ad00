"""The colour, mark and dashes of each series on a page, and the legend that names them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lmcli.plots.shapes import SMALL, Line, Marks, Outline, Shape, Text, text_width, wrapped

# Okabe and Ito's colours, which the colour-blind can tell apart, without the yellow that is lost on white.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
# A circle, a triangle, a square, a diamond and a triangle on its tip, all of about the same area.
_OUTLINES: tuple[Outline, ...] = (
    (),
    ((0, 1.4), (-1.25, -0.85), (1.25, -0.85)),
    ((-0.88, -0.88), (0.88, -0.88), (0.88, 0.88), (-0.88, 0.88)),
    ((0, 1.3), (-1.2, 0), (0, -1.3), (1.2, 0)),
    ((0, -1.4), (-1.25, 0.85), (1.25, 0.85)),
)
_DASHES = ((), (7.0, 2.5), (2.5, 2.0), (7.0, 2.0, 2.0, 2.0))
_SAMPLE, _GAP, ROW_HEIGHT = 24, 12, 13


class Style(NamedTuple):
    """Marks and dashes repeat at other intervals than colours do, and keep series apart in black and white."""

    colour: str
    outline: Outline
    dashes: tuple[float, ...]

    @classmethod
    def of(cls, index: int) -> Style:
        return cls(_COLOURS[index % len(_COLOURS)], _OUTLINES[index % len(_OUTLINES)], _DASHES[index % len(_DASHES)])


class Entry(NamedTuple):
    name: str
    style: Style
    mark: bool = True
    line: bool = False


def legend(title: str, entries: Sequence[Entry], left: float, top: float, width: float) -> tuple[list[Shape], float]:
    """The entries in as many rows as they need, and the height that those take."""
    if not entries:
        return [], 0.0
    title = "".join(wrapped(title, width / 2, SMALL, bold=True, most=1))
    x, y = left, top - ROW_HEIGHT / 2
    shapes: list[Shape] = [Text(x, y - 3, title, bold=True)] if title else []
    x += text_width(title, SMALL, bold=True) + 8 if title else 0
    for entry in entries:
        sample = _SAMPLE if entry.line else 8
        lines = wrapped(entry.name, width - sample - 4, SMALL, most=2)
        needed = sample + 4 + max((text_width(line, SMALL) for line in lines), default=0)
        if x > left and x + needed > left + width:
            x, y = left, y - ROW_HEIGHT
        if entry.line:
            shapes.append(Line(np.array([[x, y], [x + sample, y]]), entry.style.colour, 1.4, entry.style.dashes))
        if entry.mark:
            shapes.append(Marks(np.array([[x + sample / 2, y]]), entry.style.colour, 2.8, entry.style.outline))
        shapes += [Text(x + sample + 4, y - 3 - ROW_HEIGHT * i, line) for i, line in enumerate(lines)]
        x, y = x + needed + _GAP if len(lines) < 2 else left + width, y - ROW_HEIGHT * max(0, len(lines) - 1)
    return shapes, top - y + ROW_HEIGHT / 2
