"""Draws a Figure as text."""

import textwrap
from itertools import groupby, zip_longest

import numpy as np
from rich.cells import cell_len, chop_cells

from lmcli.errors import printable
from lmcli.figure import Curve, Figure, Intervals, PointLabel, Scatter
from lmcli.plots import layout
from lmcli.plots.axis import Axis
from lmcli.plots.canvas import (
    BAND,
    BLANK,
    CONTOUR,
    EXTREME,
    FRAME,
    LINE,
    REFERENCE,
    RULE,
    TEXT,
    TITLE,
    Canvas,
    Ink,
    Pen,
    Piece,
    cell_index,
    series_ink,
)

_GUTTER = 3
_PAIR_WIDTH = 110  # Narrower than this, two panels side by side are too coarse to read.
_PANEL_WIDTH = 100
_MANY_POINTS = 200

type _Line = list[Piece]
# A sample of a mark, and what it stands for.
type _Key = list[tuple[Piece, str]]


def draw(figure: Figure, *, width: int, colour: bool, unicode: bool) -> str:
    """The figure as lines of at most `width` columns, with no final newline."""
    pen = Pen(colour, unicode)
    alone = (width < _PAIR_WIDTH or isinstance(panel, Intervals) for panel in figure.panels)
    blocks = [_wrap(figure.title, width, TITLE)]
    for row in layout.in_rows(figure.panels, alone):
        each = min(_PANEL_WIDTH, (width + _GUTTER) // len(row) - _GUTTER)
        drawn = [_scatter(p, each, pen) if isinstance(p, Scatter) else _intervals(p, each, pen) for p in row]
        blocks.append(
            [
                [piece for part in parts for piece in (*part, _space(each + _GUTTER - _length(part)))]
                for parts in zip_longest(*drawn, fillvalue=[BLANK])
            ]
        )
    blocks.append(_wrap(figure.caption, width))
    return "\n\n".join("\n".join(_render(line, width, pen) for line in block) for block in blocks if block)


def _render(line: _Line, width: int, pen: Pen) -> str:
    painted = ""
    for ink, pieces in groupby(line, key=lambda piece: piece[1]):
        text = "".join(text for text, _ in pieces)
        # Only padding is cut here, unless the terminal is too narrow for any plot.
        while text and cell_len(text) > width:
            text = text[:-1]
        width -= cell_len(text)
        painted += pen.paint(text, ink)
    return painted.rstrip()


def _space(columns: int) -> Piece:
    return " " * columns, TEXT


def _length(line: _Line) -> int:
    return sum(cell_len(text) for text, _ in line)


def _wrap(text: str, width: int, ink: Ink = TEXT) -> list[_Line]:
    # textwrap counts characters, and some take two columns.
    return [[(part, ink)] for line in textwrap.wrap(printable(text), width) for part in chop_cells(line, width)]


def _legend(title: str, key: _Key, indent: int, width: int) -> list[_Line]:
    lines = [[_space(indent), *([(f"{printable(title)}:  ", TEXT)] if title else [])]] if key else []
    for sample, name in key:
        first, *rest = _wrap(name, max(1, width - indent - 3)) or [[]]
        if len(lines[-1]) > 1 and _length([*lines[-1], sample, BLANK, *first]) > width:
            lines.append([_space(indent)])
        lines[-1] += [sample, BLANK, *first]
        lines += [[_space(indent + 3), *line] for line in rest]
        lines[-1].append(_space(max(0, min(3, width - _length(lines[-1])))))
    return lines


def _scatter(panel: Scatter, width: int, pen: Pen) -> list[_Line]:
    x_axis, y_axis = layout.scatter_axes(panel)
    rows = min(17, max(11, width // 5))
    y_ticks = {rows - 1 - cell_index(share, rows): text for text, share in y_axis.ticks(rows // 2)}
    margin = max(map(len, y_ticks.values()), default=0) + 1
    canvas = Canvas(max(1, width - margin - 2), rows, pen)
    key = _draw_background(canvas, panel, x_axis, y_axis)
    key = _draw_series(canvas, panel, x_axis, y_axis, key)
    unplaced = _draw_labels(canvas, panel, x_axis, y_axis)

    margins = [y_ticks.get(row, "") for row in range(rows)]
    return [
        *_wrap(panel.title, width, TITLE),
        *_wrap(panel.y_label, width),
        *_framed(canvas, margins, list(map(bool, margins)), x_axis, panel.x_label),
        *_legend(panel.legend_title, key, margin + 1, width),
        *_wrap(unplaced, width),
    ]


def _draw_background(canvas: Canvas, panel: Scatter, x_axis: Axis, y_axis: Axis) -> _Key:
    """Bands, references, contours and rules."""
    names: dict[Ink, str] = {}
    at, levels = ((np.arange(cells) + 0.5) / cells for cells in (canvas.columns, canvas.rows))
    for band in filter(None, (series.band for series in layout.series_of(panel))):
        names[BAND] = "band"
        low, high = (layout.heights(x_axis.share(band.x), y_axis.share(edge), at) for edge in (band.low, band.high))
        row, column = np.nonzero((levels[:, None] >= low) & (levels[:, None] <= high))
        canvas.stamp(at[column], levels[row], BAND)
    for curve in panel.curves:
        x, y = layout.visible(curve, x_axis, y_axis)
        if x.size and (ink := {"reference": REFERENCE, "contour": CONTOUR}.get(curve.role)):
            names[ink] = layout.CONTOUR_NAME if ink == CONTOUR else curve.label or curve.role
            canvas.stamp(x, y, ink)
    key = [((canvas.pen.mark(ink) * 2, ink), name) for ink, name in names.items()]
    for rule in panel.rules:
        canvas.upright(float(x_axis.share(rule.x)), 0, 1, RULE)
        key += [((canvas.pen.mark(RULE), RULE), rule.text)] if rule.text else []
    return key


def _draw_series(canvas: Canvas, panel: Scatter, x_axis: Axis, y_axis: Axis, background: _Key) -> _Key:
    pen, every = canvas.pen, layout.series_of(panel)
    inks = [series_ink(index) for index in range(len(every))]
    # Sideways steps are of whole cells here, or they would not show.
    steps = np.unique(layout.side_steps(every, x_axis), return_inverse=True)[1] / canvas.columns
    points = [(x_axis.share(each.x) + step, y_axis.share(each.y)) for each, step in zip(every, steps, strict=True)]
    lines = [(curve, LINE) for curve in panel.curves if curve.role == "trend"]
    for series, ink in zip(every, inks, strict=True):
        if curve := Curve("fit", series.x, series.y) if series.joined else series.curve:
            lines.append((curve, LINE if len(every) == 1 and not series.joined else LINE._replace(style=ink.style)))

    # A few points stand out over a thin line; a cloud of fine dots needs a thick line over it.
    crowded = sum(series.x.size for series in every if not series.joined) > _MANY_POINTS
    for (x, y), ink in zip(points, inks, strict=True) if crowded else ():
        canvas.plot(x, y, ink._replace(ascii="."), "braille")
    for curve, ink in lines:
        thin = ink._replace(ascii=".") if any(series.joined for series in every) else ink
        canvas.plot(*layout.visible(curve, x_axis, y_axis), thin, "block" if crowded else "braille")
    for series, (x, y), ink, step in zip(every, points, inks, steps, strict=True):
        if bars := series.bars:
            for at, low, high in np.column_stack([x_axis.share(bars.x), *y_axis.share([bars.low, bars.high])]):
                canvas.upright(at + step, low, high, Ink("│", "|", ink.style))
        if not crowded:
            canvas.stamp(x, y, ink)
        if series.curve and series.name and (crowded or not x.size):
            # Without points, a curve would be known only by its colour.
            x, y = layout.visible(series.curve, x_axis, y_axis)
            spacing = max(1, len(x) // 6)
            canvas.stamp(x[::-spacing], y[::-spacing], ink)

    key = [((pen.mark(ink), ink), series.name) for series, ink in zip(every, inks, strict=True) if series.name]
    sample = ("▄" if crowded and pen.unicode else pen.mark(LINE)) * 2
    return key + background + [((sample, ink), curve.label or curve.role) for curve, ink in lines if ink == LINE]


def _draw_labels(canvas: Canvas, panel: Scatter, x_axis: Axis, y_axis: Axis) -> str:
    """Mark and name the extreme rows; return in words those that there was no room to name."""
    for curve in panel.curves:
        x, y = layout.visible(curve, x_axis, y_axis)
        if curve.role == "contour" and x.size:
            canvas.write(*canvas.locate(x[-1], y[-1]), curve.label, CONTOUR)
    sharing: dict[tuple[int, int], list[PointLabel]] = {}
    for label in panel.labels:
        row, column = canvas.locate(float(x_axis.share(label.x)), float(y_axis.share(label.y)))
        # A cell inside another text cannot be given up without breaking that text.
        if (row, column) not in canvas.named:
            canvas.cells[row][column] = canvas.pen.mark(EXTREME), EXTREME
        sharing.setdefault((row, column), []).append(label)
    canvas.named |= set(sharing)
    unplaced = []
    for cell, labels in sharing.items():
        if not canvas.write(*cell, printable(",".join(label.text for label in labels)), EXTREME):
            unplaced += [f"{label.text} at ({label.x:.4g}, {label.y:.4g})" for label in labels]
    return "; ".join(unplaced)


def _intervals(panel: Intervals, width: int, pen: Pen) -> list[_Line]:
    axis = layout.interval_axis(panel)
    shares = layout.interval_shares(panel, axis)
    # A name has a row for each series, and more if it is too long for one.
    names = [[line[0][0] for line in _wrap(name, max(1, width // 2))] or [""] for name in panel.names]
    names = [lines + [""] * (len(panel.series) - len(lines)) for lines in names]
    margins = [part for name in names for part in name]
    canvas = Canvas(max(1, width - max(map(cell_len, margins), default=0) - 3), len(margins), pen)
    inks = [series_ink(index) for index in range(len(panel.series))] or [Ink("●", "o", "34")]

    def fill(row: int, low: float, high: float, ink: Ink) -> None:
        if np.isfinite([low, high]).all():
            first, last = (cell_index(share, canvas.columns) for share in (low, high))
            canvas.cells[row][first : last + 1] = [(pen.mark(ink), ink)] * (last + 1 - first)

    starts = np.cumsum([0, *map(len, names)]).tolist()
    found = [
        (row, ink, each)
        for start, by_series in zip(starts, shares, strict=False)
        for row, (ink, each) in enumerate(zip(inks, by_series, strict=True), start)
    ]
    for row, ink, (_, low, high) in found:
        fill(row, low, high, Ink("─", "-", ink.style))
    if panel.reference is not None and margins:
        canvas.upright(float(axis.share(panel.reference)), 0, 1, RULE)
    for row, ink, (estimate, _, _) in found:
        fill(row, estimate, estimate, ink)
    key = [((pen.mark(ink), ink), name) for ink, name in zip(inks, panel.series, strict=False)]
    return [
        *_wrap(panel.title, width, TITLE),
        *_framed(canvas, margins, [row in starts for row in range(len(margins))], axis, panel.x_label),
        *_legend(panel.legend_title, key, 2, width),
    ]


def _framed(canvas: Canvas, margins: list[str], ticked: list[bool], axis: Axis, name: str) -> list[_Line]:
    """The canvas in a box, with a text to the left of each row and the x axis underneath."""
    across, down, left_tick, tick, top_left, top_right, low_left, low_right = list(canvas.pen.mark(FRAME))
    margin = max(map(cell_len, margins), default=0) + 1
    width = margin + canvas.columns + 2
    lines = [[_space(margin), (top_left + across * canvas.columns + top_right, FRAME)]]
    for text, has_tick, cells in zip(margins, ticked, canvas.cells, strict=True):
        edge = left_tick if has_tick else down
        label = [_space(margin - 1 - cell_len(text)), (text, TEXT), BLANK]
        lines.append([*label, (edge, FRAME), *cells, (down, FRAME)])

    rule, numbers = [across] * canvas.columns, ""
    for name_of_tick, share in axis.ticks(max(5, canvas.columns // 8), canvas.columns):
        text, column = printable(name_of_tick), cell_index(share, canvas.columns)
        start = min(max(1, margin + 1 + column - cell_len(text) // 2), width - cell_len(text))
        if cell_len(numbers) < start:
            rule[column] = tick
            numbers += " " * (start - cell_len(numbers)) + text
    lines += [[_space(margin), (low_left + "".join(rule) + low_right, FRAME)], [(numbers, TEXT)]]
    for line in _wrap(name, canvas.columns):
        lines.append([_space(margin + 1 + (canvas.columns - _length(line)) // 2), *line])
    return lines
