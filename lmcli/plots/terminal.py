"""Draw a Figure as text."""

import textwrap
from dataclasses import dataclass
from itertools import groupby, zip_longest

import numpy as np
from rich.cells import cell_len, chop_cells
from uniplot import plot_to_string

from lmcli.arrays import Floats
from lmcli.figure import Figure, Intervals, Label, Scatter
from lmcli.plots.layout import CONTOUR_NAME, Axis, heights, in_rows, interval_axis, scatter_axes, visible

_GUTTER = 3
_PAIR_WIDTH = 110  # Narrower than this, two panels side by side are too coarse to read.
_PANEL_WIDTH = 100
_MANY_POINTS = 200


@dataclass(frozen=True, eq=False)
class _Ink:
    unicode: str
    ascii: str
    style: str = ""


# Every role has a shape of its own, so that colour is a help and not a need.
_INKS = {
    "point": _Ink("•", "o", "34"),
    "extreme": _Ink("◆", "@", "1;33"),
    "trend": _Ink("⠒", "*", "31"),
    "fit": _Ink("⠒", "*", "31"),
    "reference": _Ink("╌", "-", "2"),
    "contour": _Ink("~", "~", "35"),
    "level": _Ink("", "", "35"),
    "band": _Ink("░", ":", "2"),
    "interval": _Ink("─", "-", "34"),
    "estimate": _Ink("●", "o", "1;34"),
    "null": _Ink("┊", ":", "2"),
    "frame": _Ink("─│┤┬┌┐└┘", "-|++++++", "2"),
    "title": _Ink("", "", "1"),
    "text": _Ink("", ""),
}


@dataclass(frozen=True, eq=False)
class _Pen:
    colour: bool
    unicode: bool

    def mark(self, role: str) -> str:
        return _INKS[role].unicode if self.unicode else _INKS[role].ascii

    def paint(self, text: str, role: str) -> str:
        style = _INKS[role].style
        return f"\x1b[{style}m{text}\x1b[0m" if self.colour and style else text


# A line is a list of pieces, each a text and its role; escape codes come last, so widths stay measurable.
_Line = list[tuple[str, str]]
_BLANK = (" ", "text")


def draw(figure: Figure, *, width: int, colour: bool, unicode: bool) -> str:
    """The figure as lines of at most `width` columns, with no final newline."""
    pen = _Pen(colour, unicode)
    alone = (width < _PAIR_WIDTH or isinstance(panel, Intervals) for panel in figure.panels)
    blocks = [_wrap(figure.title, width, "title")]
    for row in in_rows(figure.panels, alone):
        each = min(_PANEL_WIDTH, (width + _GUTTER) // len(row) - _GUTTER)
        drawn = [_scatter(p, each, pen) if isinstance(p, Scatter) else _intervals(p, each, pen) for p in row]
        blocks.append(
            [
                [piece for part in parts for piece in (*part, _space(each + _GUTTER - _length(part)))]
                for parts in zip_longest(*drawn, fillvalue=[_BLANK])
            ]
        )
    blocks.append(_wrap(figure.caption, width))
    return "\n\n".join("\n".join(_render(line, width, pen) for line in block) for block in blocks if block)


def _render(line: _Line, width: int, pen: _Pen) -> str:
    painted = ""
    for role, pieces in groupby(line, key=lambda piece: piece[1]):
        text = "".join(text for text, _ in pieces)
        # Only padding is cut here, unless the terminal is too narrow for any plot.
        while text and cell_len(text) > width:
            text = text[:-1]
        width -= cell_len(text)
        painted += pen.paint(text, role)
    return painted.rstrip()


def _space(columns: int) -> tuple[str, str]:
    return " " * columns, "text"


def _length(line: _Line) -> int:
    return sum(cell_len(text) for text, _ in line)


def _wrap(text: str, width: int, role: str = "text") -> list[_Line]:
    # textwrap counts characters, and some take two columns.
    return [[(part, role)] for line in textwrap.wrap(text, width) for part in chop_cells(line, width)]


def _index(share: float, cells: int) -> int:
    return min(cells - 1, int(share * cells))


class _Canvas:
    """A grid of cells on which later marks hide earlier ones."""

    def __init__(self, columns: int, rows: int, pen: _Pen) -> None:
        self.columns, self.rows, self.pen = columns, rows, pen
        self.cells = [[_BLANK] * columns for _ in range(rows)]

    def locate(self, x: float, y: float) -> tuple[int, int]:
        return self.rows - 1 - _index(y, self.rows), _index(x, self.columns)

    def stamp(self, x: Floats, y: Floats, role: str) -> None:
        for row, column in map(self.locate, x.tolist(), y.tolist(), strict=False):
            self.cells[row][column] = self.pen.mark(role), role

    def plot(self, x: Floats, y: Floats, role: str, characters: str) -> None:
        """Draw finer than a cell, with uniplot's "braille" or "block" characters if Unicode is allowed."""
        if not (self.pen.unicode and x.size):
            self.stamp(x, y, role)
            return
        # uniplot puts its limits at the centres of the outer dots, where ours are the edges of the cells.
        dx, dy = 0.25 / self.columns, (0.125 if characters == "braille" else 0.25) / self.rows
        limits = {"x_min": dx, "x_max": 1 - dx, "y_min": dy, "y_max": 1 - dy}
        bare = {"x_labels": False, "y_labels": False, "x_gridlines": [], "y_gridlines": [], "color": False}
        framed = plot_to_string(y, x, width=self.columns, height=self.rows, character_set=characters, **limits, **bare)
        for cells, line in zip(self.cells, framed.splitlines()[1:-1], strict=True):
            for column, character in enumerate(line[1:-1]):
                if character != " ":
                    cells[column] = character, role

    def write(self, row: int, column: int, text: str, role: str) -> bool:
        """Put text next to a cell, where it hides least and touches no other text, if there is a place."""
        size = cell_len(text)
        after, before, centred = column + 1, column - size, column - size // 2
        places = [(row, after), (row, before)]
        places += [(row + step, start) for start in (centred, after, before) for step in (-1, 1)]
        costs = {}
        for line, start in places:
            if 0 <= line < self.rows and 0 <= start <= self.columns - size:
                first = max(0, start - 1)
                near = [
                    cell
                    for at, cell in enumerate(self.cells[line][first : start + size + 1], first)
                    if (line, at) != (row, column)
                ]
                if not any(used in ("extreme", "level") for _, used in near):
                    costs[line, start] = sum(used == "point" for _, used in near)
        if not costs:
            return False
        line, start = min(costs, key=costs.__getitem__)
        self.cells[line][start : start + size] = [(text, role), *[("", role)] * (size - 1)][:size]
        return True


def _scatter(panel: Scatter, width: int, pen: _Pen) -> list[_Line]:
    x_axis, y_axis = scatter_axes(panel)
    rows = min(17, max(11, width // 5))
    y_ticks = {rows - 1 - _index(share, rows): text for text, share in y_axis.ticks(rows // 2).items()}
    margin = max(map(len, y_ticks.values()), default=0) + 1
    canvas = _Canvas(max(1, width - margin - 2), rows, pen)
    key = _draw_data(canvas, panel, x_axis, y_axis)
    unplaced = _draw_labels(canvas, panel, x_axis, y_axis)

    lines = _wrap(panel.title, width, "title") + _wrap(panel.y_label, width)
    margins = [y_ticks.get(row, "") for row in range(rows)]
    lines += _framed(canvas, margins, list(map(bool, margins)), x_axis, panel.x_label)
    for index, (mark, role, name) in enumerate(key):
        entry = [(mark * 2, role), (f" {name}   ", "text")]
        if not index or _length(lines[-1] + entry) > width:
            lines.append([_space(margin + 1)])
        lines[-1] += entry
    return lines + _wrap(unplaced, width)


def _draw_data(canvas: _Canvas, panel: Scatter, x_axis: Axis, y_axis: Axis) -> list[tuple[str, str, str]]:
    """Draw the band, curves and points; return the mark, role and name of each kind of line in view."""
    pen, names = canvas.pen, {}
    if band := panel.band:
        names["band"] = "band"
        at = (np.arange(canvas.columns) + 0.5) / canvas.columns
        low, high = (heights(x_axis.share(band.x), y_axis.share(edge), at) for edge in (band.low, band.high))
        levels = (np.arange(canvas.rows) + 0.5) / canvas.rows
        row, column = np.nonzero((levels[:, None] >= low) & (levels[:, None] <= high))
        canvas.stamp(at[column], levels[row], "band")

    traces = [(curve, *visible(curve, x_axis, y_axis)) for curve in panel.curves]
    traces = [(curve, x, y) for curve, x, y in traces if x.size]
    for curve, x, y in traces:
        names[curve.role] = CONTOUR_NAME if curve.role == "contour" else curve.label or curve.role
        if curve.role in ("reference", "contour"):
            canvas.stamp(x, y, curve.role)

    # A few points stand out over a thin line; a cloud of fine dots needs a thick line over it.
    crowded = panel.x.size > _MANY_POINTS
    points = x_axis.share(panel.x), y_axis.share(panel.y)
    if crowded:
        canvas.plot(*points, "point", "braille")
    marks = {role: pen.mark(role) for role in names}
    for curve, x, y in traces:
        if curve.role in ("trend", "fit"):
            canvas.plot(x, y, curve.role, "block" if crowded else "braille")
            if crowded and pen.unicode:
                marks[curve.role] = "▄"
    if not crowded:
        canvas.stamp(*points, "point")

    for curve, x, y in traces:
        if curve.role == "contour":
            canvas.write(*canvas.locate(x[-1], y[-1]), curve.label, "level")
    return [(marks[role], role, name) for role, name in names.items()]


def _draw_labels(canvas: _Canvas, panel: Scatter, x_axis: Axis, y_axis: Axis) -> str:
    """Mark and name the extreme rows; return in words those that there was no room to name."""
    sharing: dict[tuple[int, int], list[Label]] = {}
    for label in panel.labels:
        row, column = canvas.locate(float(x_axis.share(label.x)), float(y_axis.share(label.y)))
        canvas.cells[row][column] = canvas.pen.mark("extreme"), "extreme"
        sharing.setdefault((row, column), []).append(label)
    unplaced = []
    for cell, labels in sharing.items():
        if not canvas.write(*cell, ",".join(label.text for label in labels), "extreme"):
            unplaced += [f"{label.text} at ({label.x:.4g}, {label.y:.4g})" for label in labels]
    return "; ".join(unplaced)


def _intervals(panel: Intervals, width: int, pen: _Pen) -> list[_Line]:
    axis = interval_axis(panel)
    # A long name runs over several rows, and its interval is on the first.
    names = [[line[0][0] for line in _wrap(name, max(1, width // 2))] or [""] for name in panel.names]
    margins = [part for name in names for part in name]
    canvas = _Canvas(max(1, width - max(map(cell_len, margins), default=0) - 3), len(margins), pen)

    def fill(row: int, low: float, high: float, role: str) -> None:
        if np.isfinite([low, high]).all():
            first, last = (_index(share, canvas.columns) for share in axis.share([low, high]))
            canvas.cells[row][first : last + 1] = [(pen.mark(role), role)] * (last + 1 - first)

    row = 0
    for name, estimate, low, high in zip(names, panel.estimate, panel.low, panel.high, strict=True):
        fill(row, low, high, "interval")
        if panel.reference is not None:
            for step in range(len(name)):
                fill(row + step, panel.reference, panel.reference, "null")
        fill(row, estimate, estimate, "estimate")
        row += len(name)
    ticked = [part == 0 for name in names for part in range(len(name))]
    return _wrap(panel.title, width, "title") + _framed(canvas, margins, ticked, axis, panel.x_label)


def _framed(canvas: _Canvas, margins: list[str], ticked: list[bool], axis: Axis, name: str) -> list[_Line]:
    """The canvas in a box, with a text to the left of each row and the x axis underneath."""
    across, down, left_tick, tick, top_left, top_right, low_left, low_right = list(canvas.pen.mark("frame"))
    margin = max(map(cell_len, margins), default=0) + 1
    width = margin + canvas.columns + 2
    lines = [[_space(margin), (top_left + across * canvas.columns + top_right, "frame")]]
    for text, has_tick, cells in zip(margins, ticked, canvas.cells, strict=True):
        edge = left_tick if has_tick else down
        label = [_space(margin - 1 - cell_len(text)), (text, "text"), _BLANK]
        lines.append([*label, (edge, "frame"), *cells, (down, "frame")])

    rule, numbers = [across] * canvas.columns, ""
    for text, share in axis.ticks(max(5, canvas.columns // 8), canvas.columns).items():
        column = _index(share, canvas.columns)
        start = margin + 1 + column - len(text) // 2
        if len(numbers) < start <= width - len(text):
            rule[column] = tick
            numbers = numbers.ljust(start) + text
    lines += [[_space(margin), (low_left + "".join(rule) + low_right, "frame")], [(numbers, "text")]]
    for line in _wrap(name, canvas.columns):
        lines.append([_space(margin + 1 + (canvas.columns - _length(line)) // 2), *line])
    return lines
