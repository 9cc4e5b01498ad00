"""Writes a Figure as PNG or PDF. matplotlib only paints the shapes, which are laid out already."""

import io
import warnings
from typing import Any

import matplotlib.figure
import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.font_manager import findfont, get_font
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.text import Text as PaintedText

from lmcli.errors import printable
from lmcli.figure import Figure
from lmcli.plots.page import laid_out
from lmcli.plots.shapes import Area, Line, Marks, Shape, Text

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "lines.scale_dashes": False,
    "pdf.fonttype": 42,  # Journals refuse the default Type 3 fonts.
}
_ALIGNMENTS: dict[str, Any] = {"start": "left", "middle": "center", "end": "right"}
_POINTS_PER_INCH, _DOTS_PER_INCH = 72, 200


def _marks(marks: Marks) -> Line2D:
    # matplotlib scales an outline so that its largest coordinate is half the mark's size.
    reach = max((abs(coordinate) for corner in marks.outline for coordinate in corner), default=1.0)
    marker: Any = [*marks.outline, marks.outline[0]] if marks.outline else "o"
    return Line2D(
        *(marks.points / _POINTS_PER_INCH).T,
        linestyle="none",
        marker=marker,
        markersize=2 * marks.radius * reach,
        markerfacecolor=marks.colour,
        markeredgecolor=marks.edge or "none",
        markeredgewidth=0.7 if marks.edge else 0,
        alpha=marks.opacity,
    )


def _artist(shape: Shape) -> Artist:
    match shape:
        case Marks():
            return _marks(shape)
        case Area():
            return Polygon(shape.points / _POINTS_PER_INCH, facecolor=shape.colour, alpha=shape.opacity, linewidth=0)
        case Line():
            dashes: Any = (0, shape.dashes) if shape.dashes else "-"
            x, y = (shape.points / _POINTS_PER_INCH).T
            return Line2D(x, y, color=shape.colour, linewidth=shape.width, linestyle=dashes, solid_capstyle="butt")
        case Text():
            return PaintedText(
                shape.x / _POINTS_PER_INCH,
                shape.y / _POINTS_PER_INCH,
                printable(shape.text),
                size=shape.size,
                color=shape.colour,
                weight="bold" if shape.bold else "normal",
                horizontalalignment=_ALIGNMENTS[shape.anchor],
                rotation=90 * shape.upright,
                rotation_mode="anchor",
            )


def missing_characters(figure: Figure) -> list[str]:
    """Those that matplotlib's own font, the only one used, would paint as boxes."""
    font = get_font(findfont("DejaVu Sans"))
    text = "".join(printable(shape.text) for shape in laid_out(figure).shapes if isinstance(shape, Text))
    return [character for character in dict.fromkeys(text) if not font.get_char_index(ord(character))]


def draw(figure: Figure, kind: str) -> bytes:
    """The contents of a "png" or "pdf" file. The same figure always gives the same bytes."""
    drawing, file = laid_out(figure), io.BytesIO()
    # Starting from "default" keeps a user's matplotlibrc, which may turn on TeX, out of the picture.
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        page = matplotlib.figure.Figure(figsize=(drawing.width / _POINTS_PER_INCH, drawing.height / _POINTS_PER_INCH))
        for order, artist in enumerate(map(_artist, drawing.shapes)):
            artist.set(transform=page.dpi_scale_trans, zorder=order)
            page.add_artist(artist)
        page.savefig(file, format=kind, dpi=_DOTS_PER_INCH, metadata={"CreationDate": None} if kind == "pdf" else None)
    return file.getvalue()
