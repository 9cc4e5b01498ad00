"""What a plot shows, as a bounded amount of plain data that either back end can draw."""

from typing import Literal

from lmcli.arrays import Floats
from lmcli.frozen import frozen


@frozen
class Curve:
    """A line through finite points. References and contours may run past the panel's points."""

    role: Literal["trend", "fit", "reference", "contour"]
    x: Floats
    y: Floats
    label: str = ""


@frozen
class Band:
    x: Floats
    low: Floats
    high: Floats


@frozen
class Label:
    x: float
    y: float
    text: str


@frozen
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


@frozen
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


@frozen
class Figure:
    title: str
    caption: str
    panels: tuple[Panel, ...]
