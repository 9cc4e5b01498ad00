"""Draw a Figure as a PNG, SVG or PDF file. All lengths are in points."""

import io
import math
import textwrap
import warnings
from typing import Any

import matplotlib.figure
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Bbox

from lmcli.arrays import Floats
from lmcli.figure import Figure, Intervals, Panel, Scatter
from lmcli.plots.layout import CONTOUR_NAME, Axis, in_rows, interval_axis, scatter_axes, visible

_BLUE, _RED, _PURPLE, _INK, _GREY = "#2b6a9e", "#d1492e", "#7d5ba6", "#222222", "#666666"
_CURVES: dict[str, dict[str, Any]] = {
    "trend": {"color": _RED, "linewidth": 1.5, "zorder": 4},
    "fit": {"color": _RED, "linewidth": 1.5, "zorder": 4},
    "reference": {"color": _GREY, "linewidth": 0.8, "linestyle": (0, (4, 3)), "zorder": 3},
    "contour": {"color": _PURPLE, "linewidth": 0.9, "linestyle": (0, (2, 2)), "zorder": 3},
}
_SMALL, _NORMAL, _HEADING, _TITLE = 8, 9, 10.5, 12.5
_LEADING = 1.3
_MARGIN = 12
_STYLE = {
    "text.parse_math": False,
    "text.color": _INK,
    "font.size": _NORMAL,
    "axes.edgecolor": "#999999",
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#ececec",
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "legend.fontsize": _SMALL,
    "legend.labelcolor": _PURPLE,
    "legend.borderaxespad": 0,
    "svg.fonttype": "none",
    "svg.hashsalt": "lmfit",  # Otherwise element ids are random.
    "pdf.fonttype": 42,  # Journals refuse the default Type 3 fonts.
}
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def draw(figure: Figure, kind: str) -> bytes:
    """The contents of a "png", "svg" or "pdf" file. The same figure always gives the same bytes."""
    # Starting from "default" keeps a user's matplotlibrc, which may turn on TeX, out of the picture.
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        file = io.BytesIO()
        _compose(figure).savefig(file, format=kind, dpi=180, metadata=_UNDATED.get(kind))
    return file.getvalue()


def _compose(figure: Figure) -> matplotlib.figure.Figure:
    """Lay the page out directly: it is faster than a layout engine, and labels need the final sizes."""
    rows = in_rows(figure.panels, map(_needs_own_row, figure.panels))
    paired = any(len(row) == 2 for row in rows)
    inner, scatter_height = (660, 250) if paired else (480, 320)
    title = _wrap(figure.title, inner, _TITLE, bold=True)
    caption = _wrap(figure.caption, inner, _SMALL)
    row_heights = [max(_panel_height(panel, inner, scatter_height) for panel in row) for row in rows]
    top = _MARGIN + _height(caption, _SMALL) + sum(row_heights)
    width, height = inner + 2 * _MARGIN, top + _height(title, _TITLE) + _MARGIN

    page = matplotlib.figure.Figure(figsize=(width / 72, height / 72))
    _write(page, _MARGIN, height - _MARGIN, title, size=_TITLE, weight="bold", va="top")
    _write(page, _MARGIN, _MARGIN, caption, size=_SMALL, color=_GREY, va="bottom")
    for row, row_height in zip(rows, row_heights, strict=True):
        each = inner / 2 if paired and not _needs_own_row(row[0]) else inner
        top -= row_height
        for index, panel in enumerate(row):
            left = (width - each * len(row)) / 2 + each * index
            cell = Bbox.from_bounds(left, top, each, row_height)
            if isinstance(panel, Scatter):
                _scatter(page, cell, panel)
            else:
                _intervals(page, cell, panel)
    return page


def _needs_own_row(panel: Panel) -> bool:
    return isinstance(panel, Intervals) and (
        len(panel.names) > 12 or any(_width(name, _SMALL) > 130 for name in panel.names)
    )


def _panel_height(panel: Panel, width: float, scatter_height: float) -> float:
    if isinstance(panel, Scatter):
        return scatter_height
    return 100 + sum(_height(name, _SMALL) + 4 for name in _names(panel, width))


def _names(panel: Intervals, width: float) -> list[str]:
    return [_wrap(name, 0.45 * width, _SMALL) or " " for name in panel.names]


def _width(text: str, size: float, bold: bool = False) -> float:
    font = FontProperties(size=size, weight="bold" if bold else "normal")
    measure = text_to_path.get_text_width_height_descent
    return max((measure(line, font, ismath=False)[0] for line in text.splitlines()), default=0)


def _height(text: str, size: float) -> float:
    return len(text.splitlines()) * size * _LEADING


def _wrap(text: str, width: float, size: float, bold: bool = False, lines: int | None = None) -> str:
    wrapped, characters = text, len(text)
    while (actual := _width(wrapped, size, bold)) > width:
        characters = min(characters - 1, int(characters * width / actual))
        wrapped = textwrap.fill(text, characters, max_lines=lines, placeholder="…")
    return wrapped


def _write(page: matplotlib.figure.Figure, x: float, y: float, text: str, **style: Any) -> None:
    page.text(x / 72, y / 72, text, transform=page.dpi_scale_trans, **style)


def _frame(
    page: matplotlib.figure.Figure, cell: Bbox, panel: Panel, x_axis: Axis, margin: float
) -> tuple[Axes, Floats]:
    """Axes from 0 to 1 with the panel's title and x axis, and their size. `margin` is left for the y axis."""
    left, width = cell.x0 + margin, cell.width - margin - 16
    title = _wrap(panel.title, width, _HEADING, bold=True, lines=2)
    x_label = _wrap(panel.x_label, width, _NORMAL, lines=3)
    bottom = cell.y0 + 26 + _height(x_label, _NORMAL)
    height = cell.y1 - 16 - _height(title, _HEADING) - bottom
    _write(page, left, bottom + height + 5, title, size=_HEADING, weight="bold", va="bottom")
    _write(page, left + width / 2, bottom - 20, x_label, ha="center", va="top")

    across, up = page.get_size_inches() * 72
    axes = page.add_axes((left / across, bottom / up, width / across, height / up), xlim=(0, 1), ylim=(0, 1))
    axes.tick_params(length=2.5, width=0.6, color="#999999", labelsize=_SMALL, labelcolor="#444444")
    axes.set_xticks(*_ticks(x_axis, width / _width("0", _SMALL)))
    return axes, np.array([width, height])


def _ticks(axis: Axis, characters: float = math.inf) -> tuple[list[float], list[str]]:
    ticks = axis.ticks(8, characters)
    return list(ticks.values()), [text.replace("-", "−") for text in ticks]


def _scatter(page: matplotlib.figure.Figure, cell: Bbox, panel: Scatter) -> None:
    x_axis, y_axis = scatter_axes(panel)
    shares, numerals = _ticks(y_axis)
    y_label = _wrap(panel.y_label, cell.height - 70, _NORMAL, lines=3)
    # The floor lines up the panels of a grid, whose numerals are usually short.
    numerals_width = max(24, _width("\n".join(numerals), _SMALL))
    axes, size = _frame(page, cell, panel, x_axis, _height(y_label, _NORMAL) + numerals_width + 12)
    axes.set_yticks(shares, numerals)
    _write(page, cell.x0, cell.y0 + cell.height / 2 + 4, y_label, rotation=90, va="center", ma="center")

    if band := panel.band:
        edges = x_axis.share(band.x), y_axis.share(band.low), y_axis.share(band.high)
        axes.fill_between(*edges, color=_RED, alpha=0.16, linewidth=0)
    x, y = x_axis.share(panel.x), y_axis.share(panel.y)
    crowding = math.log10(max(1, x.size))
    diameter = np.interp(crowding, [1.5, 3.7], [4.8, 2.2])
    alpha = float(np.interp(crowding, [1.5, 3.7], [0.8, 0.35]))
    # Thousands of vector markers make a file large and slow to open.
    axes.plot(x, y, "o", color=_BLUE, ms=diameter, mew=0, alpha=alpha, rasterized=x.size > 1000)

    labeller = _Labeller(axes, size, np.column_stack([x, y]))
    contours = []
    for curve in panel.curves:
        lines = axes.plot(x_axis.share(curve.x), y_axis.share(curve.y), **_CURVES[curve.role])
        trace = np.column_stack(visible(curve, x_axis, y_axis))
        labeller.avoid(trace[::40])
        if curve.role == "contour" and trace.size:
            contours.append((trace[-1], curve.label))
            axes.legend(lines, [CONTOUR_NAME], loc="lower right", bbox_to_anchor=(1, 1))
    extremes = [np.array([x_axis.share(label.x), y_axis.share(label.y)]) for label in panel.labels]
    for point in extremes:
        axes.plot(*point, "o", color=_BLUE, ms=max(diameter, 3.6), mec=_INK, mew=0.7, zorder=5)
        labeller.reserve(point)
    for point, label in zip(extremes, panel.labels, strict=True):
        labeller.write(point, label.text, _INK)
    for point, level in contours:
        labeller.write(point, level, _PURPLE)


class _Labeller:
    """Writes each text near its point, inside the axes, clear of other texts and over the fewest marks."""

    _DIRECTIONS = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1))
    _GAPS = (4, 12, 22, 34)

    def __init__(self, axes: Axes, size: Floats, marks: Floats) -> None:
        self.axes, self.size, self.marks = axes, size, marks * size
        self.taken: list[Bbox] = []

    def avoid(self, marks: Floats) -> None:
        self.marks = np.vstack([self.marks, marks * self.size])

    def reserve(self, point: Floats) -> None:
        self.taken.append(Bbox([point * self.size] * 2).padded(2))

    def write(self, point: Floats, text: str, colour: str) -> None:
        half = np.array([_width(text, _SMALL), _SMALL]) / 2
        options = []
        for gap in self._GAPS:
            for direction in self._DIRECTIONS:
                centre = point * self.size + (half + gap / math.hypot(*direction)) * direction
                centre = np.clip(centre, half + 2, self.size - half - 2)
                box = Bbox([centre - half, centre + half]).padded(1)
                hidden = min(box.padded(2).count_contains(self.marks), 8)
                # Close to a second labelled point, a text could be read as belonging to either.
                cost = hidden + gap / 2 + box.padded(5).count_overlaps(self.taken)
                options.append((box.count_overlaps(self.taken), cost, gap, centre, box))
        *_, gap, centre, box = min(options, key=lambda option: option[:2])
        self.taken.append(box)
        leader = {"arrowstyle": "-", "color": colour, "linewidth": 0.4, "shrinkA": 0, "shrinkB": 2}
        self.axes.annotate(
            text,
            tuple(point),
            tuple(centre / self.size),
            size=_SMALL,
            color=colour,
            ha="center",
            va="center_baseline",
            zorder=6,
            bbox={"boxstyle": "round,pad=0.1", "facecolor": "white", "alpha": 0.7, "linewidth": 0},
            arrowprops=leader if gap > self._GAPS[0] else None,
        )


def _intervals(page: matplotlib.figure.Figure, cell: Bbox, panel: Intervals) -> None:
    axis, names = interval_axis(panel), _names(panel, cell.width)
    axes, _ = _frame(page, cell, panel, axis, max(48, _width("\n".join(names), _SMALL) + 10))
    room = np.array([_height(name, _SMALL) + 4 for name in names])
    y = 1 - (room.cumsum() - room / 2 + 4) / (room.sum() + 8)
    axes.set_yticks(y, names)
    if panel.reference is not None:
        axes.axvline(float(axis.share(panel.reference)), **_CURVES["reference"])
    axes.hlines(y, axis.share(panel.low), axis.share(panel.high), color=_BLUE, linewidth=1.5, zorder=4)
    axes.plot(axis.share(panel.estimate), y, "o", color=_BLUE, ms=5, mew=0, zorder=5)
