"""Writes a Figure as SVG. It needs no library, and uses no ids, so that any number can stand in one HTML page."""

from collections.abc import Iterator
from html import escape

from lmcli.arrays import Floats
from lmcli.errors import printable
from lmcli.figure import Figure
from lmcli.plots.page import laid_out
from lmcli.plots.shapes import Area, Line, Marks, Shape, Text

_FONTS = "Helvetica, Arial, 'Liberation Sans', sans-serif"


def _places(points: Floats, height: float) -> Iterator[tuple[str, str]]:
    return ((f"{x:.1f}", f"{height - y:.1f}") for x, y in points.tolist())


def _marks(marks: Marks, height: float) -> str:
    places, radius = _places(marks.points, height), marks.radius
    if marks.outline:
        corners = [(x * radius, -y * radius) for x, y in marks.outline]
        steps = [f"{x - a:.2f} {y - b:.2f}" for (a, b), (x, y) in zip([(0.0, 0.0), *corners], corners, strict=False)]
        outline = f"m{steps[0]}l{' '.join(steps[1:])}z"
        each = (f'<path d="M{x} {y}{outline}"/>' for x, y in places)
    else:
        each = (f'<circle cx="{x}" cy="{y}" r="{radius:.2g}"/>' for x, y in places)
    edge = f' stroke="{marks.edge}" stroke-width="0.7"' if marks.edge else ""
    return f'<g fill="{marks.colour}" fill-opacity="{marks.opacity:.2g}"{edge}>{"".join(each)}</g>'


def _text(text: Text, height: float) -> str:
    x, y = f"{text.x:.1f}", f"{height - text.y:.1f}"
    style = f'font-size="{text.size}" fill="{text.colour}" text-anchor="{text.anchor}"'
    style += ' font-weight="bold"' * text.bold + f' transform="rotate(-90 {x} {y})"' * text.upright
    return f'<text x="{x}" y="{y}" {style}>{escape(printable(text.text), quote=False)}</text>'


def _element(shape: Shape, height: float) -> str:
    match shape:
        case Text():
            return _text(shape, height)
        case Marks():
            return _marks(shape, height)
    points = " ".join(map(",".join, _places(shape.points, height)))
    match shape:
        case Area():
            return f'<polygon points="{points}" fill="{shape.colour}" fill-opacity="{shape.opacity}"/>'
        case Line():
            dashes = f' stroke-dasharray="{" ".join(map(str, shape.dashes))}"' if shape.dashes else ""
            return f'<polyline points="{points}" stroke="{shape.colour}" stroke-width="{shape.width}"{dashes}/>'


def draw(figure: Figure, narrow: bool = False) -> str:
    """An `svg` element, which is also a whole file."""
    drawing = laid_out(figure, narrow)
    width, height = f"{drawing.width:.1f}", f"{drawing.height:.1f}"
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}pt" height="{height}pt" viewBox="0 0 {width} {height}"'
        f' role="img" font-family="{_FONTS}" fill="none" stroke-linejoin="round">',
        f"<title>{escape(printable(drawing.description), quote=False)}</title>",
        f'<rect width="{width}" height="{height}" fill="#ffffff"/>',
        *(_element(shape, drawing.height) for shape in drawing.shapes),
        "</svg>\n",
    ]
    return "\n".join(lines)
