"""Limits, ticks and the order of panels, which both back ends take from here so that they agree."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from itertools import count

import numpy as np
from numpy.typing import ArrayLike

from lmcli.arrays import Floats
from lmcli.figure import Curve, Intervals, Panel, Scatter

CONTOUR_NAME = "Cook's distance"


@dataclass(frozen=True)
class Axis:
    """A range of values. The back ends draw shares of it, so no library meets 1e150 or an empty range."""

    low: float
    high: float

    @classmethod
    def covering(cls, *parts: ArrayLike) -> Axis:
        values = np.concatenate([np.asarray(part, dtype=float) for part in parts])
        values = values[np.isfinite(values)]
        low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
        size = max(abs(low), abs(high))
        # A spread that is only rounding error counts as none.
        margin = 0.05 * (high - low) if high - low > 1e-13 * size else 0.1 * size or 1.0
        return cls(low - margin, high + margin)

    def share(self, values: ArrayLike) -> Floats:
        """Where values fall, from 0 at the low end to 1 at the high end."""
        return np.asarray((np.asarray(values, dtype=float) - self.low) / (self.high - self.low))

    def ticks(self, most: int, characters: float = math.inf) -> dict[str, float]:
        """Round numbers and their shares: no more than `most`, and few enough to fit in `characters`."""
        span = self.high - self.low
        powers = count(math.floor(math.log10(span / most)))
        steps = (Decimal(digit).scaleb(power) for power in powers for digit in (1, 2, 5))
        while True:
            step = next(steps)
            first, last = math.ceil(Decimal(self.low) / step), math.floor(Decimal(self.high) / step)
            values = [step * index for index in range(first, last + 1)]
            texts = _numerals(values)
            room = characters * (float(step) / span)
            if len(texts) < 2 or (len(texts) <= most and max(map(len, texts)) + 2 <= room):
                return {text: float(self.share(float(v))) for text, v in zip(texts, values, strict=True)}


def _numerals(values: list[Decimal]) -> list[str]:
    plain = [f"{value:f}" for value in values]
    if all(len(text) <= 10 for text in plain):
        return plain
    scientific = [f"{value:e}".replace("+", "") if value else "0" for value in values]
    return min(plain, scientific, key=lambda texts: max(map(len, texts)))


def scatter_axes(panel: Scatter) -> tuple[Axis, Axis]:
    covered = [(panel.x, panel.y), *((curve.x, curve.y) for curve in panel.curves if curve.role == "fit")]
    if panel.band:
        covered += [(panel.band.x, panel.band.low), (panel.band.x, panel.band.high)]
    return Axis.covering(*(x for x, _ in covered)), Axis.covering(*(y for _, y in covered))


def interval_axis(panel: Intervals) -> Axis:
    reference = [] if panel.reference is None else [panel.reference]
    return Axis.covering(panel.estimate, panel.low, panel.high, reference)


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
