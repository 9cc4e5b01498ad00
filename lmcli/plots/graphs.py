"""One panel of a figure as shapes: its title, legend, axes and data."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from lmcli.arrays import Floats
from lmcli.figure import Curve, Intervals, Panel, Scatter, Series
from lmcli.plots import layout
from lmcli.plots.axis import Axis, Tick
from lmcli.plots.labels import labelled
from lmcli.plots.legend import Entry, Style, legend
from lmcli.plots.shapes import (
    GREY,
    HEADING,
    INK,
    LEADING,
    NORMAL,
    SMALL,
    Area,
    Box,
    Line,
    Marks,
    Shape,
    Text,
    paragraph,
    runs,
    text_height,
    text_width,
    wrapped,
)

_GRID, _AXIS = "#ececec", "#999999"
_REFERENCE, _CONTOUR = Style(GREY, (), (4.0, 3.0)), Style("#7d5ba6", (), (2.0, 2.0))
# A line through the only series of points stands out from them in a second colour.
_LONE_LINE = Style.of(1)._replace(dashes=())
_CURVES = {"trend": (_LONE_LINE, 1.5), "reference": (_REFERENCE, 0.8), "contour": (_CONTOUR, 0.9)}
_ENDS = np.array([0.0, 1.0])
_RIGHT_MARGIN = 16
_SERIES_STEP = 7


def _ticks(axis: Axis, characters: float = math.inf) -> list[Tick]:
    ticks = axis.ticks(9, characters)
    if axis.names or axis.scale in ("date", "timestamp"):
        return ticks
    return [tick._replace(text=tick.text.replace("-", "−")) for tick in ticks]


def _frame(cell: Box, panel: Panel, entries: Sequence[Entry], x_axis: Axis, margin: float) -> tuple[list[Shape], Box]:
    """The title, the legend and the x axis, and the area that they leave. `margin` is kept for the y axis."""
    left, width = cell.left + margin, cell.width - margin - _RIGHT_MARGIN
    title = wrapped(panel.title, width, HEADING, bold=True, most=2)
    x_label = wrapped(panel.x_label, width, NORMAL, most=3)
    under_title = cell.top - 8 - text_height(title, HEADING)
    shapes, key_height = legend(panel.legend_title, entries, left, under_title - 1, width)
    bottom = cell.bottom + 26 + text_height(x_label, NORMAL)
    area = Box(left, bottom, width, under_title - key_height - 5 - bottom)
    shapes += paragraph(left, cell.top - 8, title, HEADING, bold=True)
    shapes += paragraph(left + width / 2, bottom - 18, x_label, NORMAL, anchor="middle")
    for text, share in _ticks(x_axis, width / text_width("0", SMALL)):
        x, half = left + width * share, text_width(text, SMALL) / 2
        shapes += [
            Line(area.place(share, _ENDS), _GRID, 0.6),
            Line(np.array([[x, bottom], [x, bottom - 3]]), _AXIS, 0.6),
        ]
        inside = min(max(x, cell.left + half), cell.left + cell.width + 8 - half)
        shapes.append(Text(inside, bottom - 13, text, colour=GREY, anchor="middle"))
    shapes.append(Line(area.place(np.array([0.0, 0.0, 1.0]), np.array([1.0, 0.0, 0.0])), _AXIS, 0.6))
    return shapes, area


def _y_tick(area: Box, share: float, lines: list[str], colour: str) -> list[Shape]:
    y = area.bottom + area.height * share
    texts = paragraph(area.left - 6, y + text_height(lines, SMALL) / 2, lines, SMALL, colour, "end")
    tick = Line(np.array([[area.left - 3, y], [area.left, y]]), _AXIS, 0.6)
    return [Line(area.place(_ENDS, share), _GRID, 0.6), tick, *texts]


def _inside(curve: Curve, x_axis: Axis, y_axis: Axis) -> tuple[Floats, Floats]:
    """The corners of a curve as shares, cut off where it enters and leaves the axes."""
    x, y = layout.visible(curve, x_axis, y_axis)
    if not x.size:
        return x, y
    own_x, own_y = x_axis.share(curve.x), y_axis.share(curve.y).clip(0, 1)
    between = (own_x > x[0]) & (own_x < x[-1])
    return np.r_[x[0], own_x[between], x[-1]], np.r_[y[0], own_y[between], y[-1]]


def _series(panel: Scatter, area: Box, x_axis: Axis, y_axis: Axis) -> Iterator[tuple[int, Shape]]:
    """Each shape with its layer, so that no series' points cover another's line."""
    every = layout.series_of(panel)
    crowding = math.log10(max(1, sum(series.x.size for series in every)))
    radius, opacity = (float(np.interp(crowding, [1.5, 3.6], ends)) for ends in ([2.5, 1.15], [0.8, 0.3]))
    for index, (series, step) in enumerate(zip(every, layout.side_steps(every, x_axis), strict=True)):
        style = Style.of(index)
        line = _LONE_LINE if len(every) == 1 and series.x.size and not series.joined else style

        def placed(x: Floats, y: Floats, step: float = step) -> Floats:
            return area.place(x_axis.share(x) + step, y_axis.share(y))

        if band := series.band:
            for run in runs(np.hstack([placed(band.x, band.low), placed(band.x, band.high)])):
                yield 0, Area(np.vstack([run[:, :2], run[::-1, 2:]]), line.colour, 0.18 if len(every) < 4 else 0.1)
        if bars := series.bars:
            ends = np.stack([placed(bars.x, bars.low), placed(bars.x, bars.high)], axis=1)
            yield from ((4, Line(bar, style.colour, 1.2)) for bar in ends if np.isfinite(bar).all())
        for run in runs(placed(series.curve.x, series.curve.y)) if series.curve else []:
            if crowding > 2.5:
                yield 2, Line(run, "#ffffff", 3.2)
            yield 3, Line(run, line.colour, 1.6, line.dashes)
        points = placed(series.x, series.y)
        finite = points[np.isfinite(points).all(axis=1)]
        if series.joined:
            yield from ((3, Line(run, style.colour, 1.0, style.dashes)) for run in runs(points))
        if series.joined or series.bars:
            yield 5, Marks(finite, style.colour, 2.7 if len(finite) < 50 else 1.6, style.outline)
        else:
            yield 1, Marks(finite, style.colour, radius, style.outline, opacity)


def _entry(index: int, series: Series) -> Entry:
    return Entry(series.name, Style.of(index), bool(series.x.size), series.joined or series.curve is not None)


def scatter(cell: Box, panel: Scatter) -> list[Shape]:
    x_axis, y_axis = layout.scatter_axes(panel)
    traces = [(curve, *_inside(curve, x_axis, y_axis)) for curve in panel.curves]
    traces = [(curve, x, y) for curve, x, y in traces if x.size]
    entries = [_entry(index, series) for index, series in enumerate(panel.series) if series.name]
    y_ticks, y_label = _ticks(y_axis), wrapped(panel.y_label, cell.height - 70, NORMAL, most=3)
    # The least width lines up the panels of a grid, whose numerals are usually short.
    numerals = max([24.0, *(text_width(tick.text, SMALL) for tick in y_ticks)])
    frame, area = _frame(cell, panel, entries, x_axis, text_height(y_label, NORMAL) + numerals + 12)
    shapes = [*(shape for text, share in y_ticks for shape in _y_tick(area, share, [text], GREY)), *frame]
    for index, line in enumerate(y_label):
        baseline = cell.left + NORMAL * (1 + LEADING * index)
        shapes.append(Text(baseline, area.bottom + area.height / 2, line, NORMAL, anchor="middle", upright=True))

    layers = list(_series(panel, area, x_axis, y_axis))
    named = [(area.place(x_axis.share(at.x), y_axis.share(at.y))[0], at.text, INK) for at in panel.labels]
    layers += [(6, Marks(point[None], Style.of(0).colour, 2.4, edge=INK)) for point, _, _ in named]
    for curve, x, y in traces:
        style, width = _CURVES[curve.role]
        layers.append((3 if curve.role == "trend" else 2, Line(area.place(x, y), style.colour, width, style.dashes)))
        if curve.role == "contour":
            named.append((area.place(x[-1], y[-1])[0], curve.label, style.colour))
    if any(curve.role == "contour" for curve, _, _ in traces):
        shapes.append(Text(area.left + area.width, area.top + 5, layout.CONTOUR_NAME, SMALL, _CONTOUR.colour, "end"))
    for rule in panel.rules:
        ends = area.place(x_axis.share(rule.x), _ENDS)
        layers.append((0, Line(ends, GREY, 0.8, (1.5, 2.0))))
        named += [(ends[1] - [0, 7], rule.text, GREY)] if rule.text else []
    data = [shape for _, shape in sorted(layers, key=lambda layer: layer[0])]
    marks = np.vstack([np.zeros((0, 2)), *(shape.points for shape in data if isinstance(shape, Marks | Line))])
    return [*shapes, *data, *labelled(area, named, marks)]


def _names(panel: Intervals, width: float) -> tuple[list[list[str]], Floats]:
    """Each name's lines, and the height that it takes."""
    names = [wrapped(name, 0.45 * width, SMALL, most=4) for name in panel.names]
    least = _SERIES_STEP * len(panel.series) + (9 if len(names) > 12 else 16)
    return names, np.array([max(text_height(lines, SMALL) + 4, least) for lines in names])


def _interval_entries(panel: Intervals) -> list[Entry]:
    return [Entry(name, Style.of(index)) for index, name in enumerate(panel.series)]


def intervals_height(panel: Intervals, width: float) -> float:
    _, key_height = legend(panel.legend_title, _interval_entries(panel), 0, 0, 0.7 * width)
    return 90 + key_height + float(_names(panel, width)[1].sum())


def intervals(cell: Box, panel: Intervals) -> list[Shape]:
    axis, (names, room) = layout.interval_axis(panel), _names(panel, cell.width)
    margin = max([48.0, *(text_width(line, SMALL) + 10 for lines in names for line in lines)])
    frame, area = _frame(cell, panel, _interval_entries(panel), axis, margin)
    levels = 1 - (room.cumsum() - room / 2 + 4) / (room.sum() + 8)
    shapes = [*(s for lines, y in zip(names, levels, strict=True) for s in _y_tick(area, y, lines, INK)), *frame]
    if panel.reference is not None:
        shapes.append(Line(area.place(axis.share(panel.reference), _ENDS), GREY, 0.8, _REFERENCE.dashes))
    for level, by_series in zip(levels, layout.interval_shares(panel, axis), strict=True):
        for index, shares in enumerate(by_series):
            style = Style.of(index)
            points = area.place(shares, level + ((len(by_series) - 1) / 2 - index) * _SERIES_STEP / area.height)
            shapes += [Line(points[1:], style.colour, 1.5)] if np.isfinite(points[1:]).all() else []
            shapes += [Marks(points[:1], style.colour, 2.8, style.outline)] if np.isfinite(points[0]).all() else []
    return shapes
