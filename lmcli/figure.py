"""What a plot shows, as a bounded amount of plain data that any back end can draw."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from lmcli.arrays import Floats

# Dates are days since 1970, and timestamps seconds. An axis of whole numbers has no ticks between them.
type Scale = Literal["number", "whole", "date", "timestamp"]
# More series than this cannot be told apart by colour and mark.
MOST_SERIES = 12


def _nothing() -> Floats:
    return np.zeros(0)


@dataclass(frozen=True, eq=False)
class Curve:
    """A line from left to right, with a gap where y is NaN. References and contours may run past the panel."""

    role: Literal["trend", "fit", "reference", "contour"]
    x: Floats
    y: Floats
    label: str = ""


@dataclass(frozen=True, eq=False)
class Band:
    """Lower and upper limits at each x, which are NaN where there are none."""

    x: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class PointLabel:
    x: float
    y: float
    text: str


@dataclass(frozen=True, eq=False)
class Rule:
    """An upright line, such as at the reference period or the chosen model."""

    x: float
    text: str = ""


@dataclass(frozen=True, eq=False)
class Series:
    """What has one colour and one mark, and an entry in the legend if it has a name.

    The points are rows of data, unless they are `joined` by a line: then they are estimates, in the order of x.
    """

    name: str
    x: Floats = field(default_factory=_nothing)
    y: Floats = field(default_factory=_nothing)
    curve: Curve | None = None
    band: Band | None = None
    bars: Band | None = None
    joined: bool = False


@dataclass(frozen=True, eq=False)
class Scatter:
    """Points with lines over them. The axes cover the points, the series and the rules, but not `curves`."""

    title: str
    x_label: str
    y_label: str
    x: Floats = field(default_factory=_nothing)
    y: Floats = field(default_factory=_nothing)
    curves: tuple[Curve, ...] = ()
    labels: tuple[PointLabel, ...] = ()
    series: tuple[Series, ...] = ()
    legend_title: str = ""
    rules: tuple[Rule, ...] = ()
    x_scale: Scale = "number"
    # Names for x = 0, 1, 2 and so on, where x is not a quantity.
    x_names: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Intervals:
    """Named estimates with their intervals, the first on top.

    With `series`, the arrays have a row for each, and NaN where a series has no estimate for a name.
    """

    title: str
    x_label: str
    names: tuple[str, ...]
    estimate: Floats
    low: Floats
    high: Floats
    reference: float | None = None
    series: tuple[str, ...] = ()
    legend_title: str = ""


type Panel = Scatter | Intervals


@dataclass(frozen=True, eq=False)
class Figure:
    title: str
    caption: str
    panels: tuple[Panel, ...]

    @classmethod
    def of(cls, panels: Iterable[Panel], *sentences: str, title: str = "") -> Figure:
        return cls(title, " ".join(dict.fromkeys(filter(None, sentences))), tuple(panels))
