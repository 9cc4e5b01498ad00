"""Limits and the order of panels, which the terminal and the page both take from here so that they agree."""

from collections.abc import Iterable

import numpy as np

from lmcli.arrays import Floats
from lmcli.figure import Curve, Intervals, Panel, Scatter, Series
from lmcli.plots.axis import Axis

CONTOUR_NAME = "Cook's distance"


def series_of(panel: Scatter) -> tuple[Series, ...]:
    """A panel without series has one of its own points."""
    return panel.series or (Series("", panel.x, panel.y),)


def scatter_axes(panel: Scatter) -> tuple[Axis, Axis]:
    covered: list[tuple[Floats, Floats]] = [(np.array([rule.x for rule in panel.rules]), np.zeros(0))]
    for series in series_of(panel):
        covered += [(series.x, series.y), *([(series.curve.x, series.curve.y)] if series.curve else [])]
        covered += [(band.x, edge) for band in (series.band, series.bars) if band for edge in (band.low, band.high)]
    # Names stand in the middle of equal stretches of the axis.
    covered += [(np.array([-0.35, len(panel.x_names) - 0.65]), np.zeros(0))] if panel.x_names else []
    xs, ys = zip(*covered, strict=True)
    return Axis.covering(*xs, scale=panel.x_scale, names=panel.x_names), Axis.covering(*ys)


def interval_axis(panel: Intervals) -> Axis:
    reference = [] if panel.reference is None else [panel.reference]
    return Axis.covering(panel.estimate, panel.low, panel.high, reference)


def interval_shares(panel: Intervals, axis: Axis) -> Floats:
    """By name, then by series: the estimate and its two limits, as shares of the axis."""
    return axis.share([np.atleast_2d(part) for part in (panel.estimate, panel.low, panel.high)]).T


def side_steps(series: tuple[Series, ...], x_axis: Axis) -> Floats:
    """How far to move each series sideways, as a share of the axis, so that error bars do not hide each other."""
    barred = [each.bars.x for each in series if each.bars]
    if len(barred) < 2:
        return np.zeros(len(series))
    gap = float(np.diff(x_axis.share(np.unique(np.concatenate(barred)))).min(initial=0.1))
    return (np.arange(len(series)) - (len(series) - 1) / 2) * min(0.016, 0.6 * gap / len(series))


def heights(x: Floats, y: Floats, at: Floats) -> Floats:
    """The line through the points, read off at other places; NaN beyond its ends."""
    if not x.size:
        return np.full(at.shape, np.nan)
    order = np.argsort(x)
    return np.interp(at, x[order], y[order], left=np.nan, right=np.nan)


def visible(curve: Curve, x_axis: Axis, y_axis: Axis) -> tuple[Floats, Floats]:
    """Closely spaced points, as shares, along the part of a curve that is inside the axes."""
    x = np.linspace(0, 1, 2000)
    y = heights(x_axis.share(curve.x), y_axis.share(curve.y), x)
    inside = (y >= 0) & (y <= 1)
    return x[inside], y[inside]


def in_rows(panels: Iterable[Panel], alone: Iterable[bool]) -> list[list[Panel]]:
    """The panels in order, two to a row except for those that need a row of their own."""
    rows: list[list[Panel]] = []
    vacancy = False
    for panel, single in zip(panels, alone, strict=True):
        if single or not vacancy:
            rows.append([])
        rows[-1].append(panel)
        vacancy = not single and len(rows[-1]) == 1
    return rows
