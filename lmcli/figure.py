"""What a plot shows, as a bounded amount of plain data that either back end can draw."""

from dataclasses import dataclass
from typing import Literal

from lmcli.arrays import Floats


@dataclass(frozen=True, eq=False)
class Curve:
    """A line through finite points. References and contours may run past the panel's points."""

    role: Literal["trend", "fit", "reference", "contour"]
    x: Floats
    y: Floats
    label: str = ""


@dataclass(frozen=True, eq=False)
class Band:
    x: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class Label:
    x: float
    y: float
    text: str


@dataclass(frozen=True, eq=False)
class Scatter:
    """Points with lines over them. The axes cover the points, the band and any fitted curve."""

    title: str
    x_label: str
    y_label: str
    x: Floats
    y: Floats
    curves: tuple[Curve, ...] = ()
    labels: tuple[Label, ...] = ()
    band: Band | None = None


@dataclass(frozen=True, eq=False)
class Intervals:
    """Named estimates with their intervals, drawn one to a line, the first on top."""

    title: str
    x_label: str
    names: tuple[str, ...]
    estimate: Floats
    low: Floats
    high: Floats
    reference: float | None = None


Panel = Scatter | Intervals


@dataclass(frozen=True, eq=False)
class Figure:
    title: str
    caption: str
    panels: tuple[Panel, ...]
