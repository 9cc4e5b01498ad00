"""The range of an axis, and its ticks: round numbers, dates, times or names."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lmcli.arrays import Floats
from lmcli.figure import Scale

_DAY = 86_400
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_CLOCK_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200)
_LONGEST_NAME = 24


class Tick(NamedTuple):
    text: str
    share: float


type _Candidates = Iterator[tuple[list[str], list[float]]]


@dataclass(frozen=True)
class Axis:
    """A range of values. The back ends draw shares of it, so no library meets 1e150 or an empty range."""

    low: float
    high: float
    scale: Scale = "number"
    names: tuple[str, ...] = ()

    @classmethod
    def covering(cls, *parts: ArrayLike, scale: Scale = "number", names: tuple[str, ...] = ()) -> Axis:
        values = np.concatenate([np.asarray(part, dtype=float).ravel() for part in parts])
        values = values[np.isfinite(values)]
        low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
        size = max(abs(low), abs(high))
        # A range that is only rounding error counts as none.
        margin = 0.05 * (high - low) if high - low > 1e-13 * size else 0.1 * size or 1.0
        return cls(low - margin, high + margin, scale, names)

    def share(self, values: ArrayLike) -> Floats:
        """Where values fall, from 0 at the low end to 1 at the high end."""
        return np.asarray((np.asarray(values, dtype=float) - self.low) / (self.high - self.low))

    def ticks(self, most: int, characters: float = math.inf) -> list[Tick]:
        """The finest round values: no more than `most`, and few enough to be written in `characters`."""
        candidates = self._candidates(most)
        while True:
            texts, values = next(candidates)
            ticks = list(map(Tick, texts, self.share(values).tolist(), strict=True))
            fits = all(
                (len(a.text) + len(b.text)) / 2 + 2 <= characters * (b.share - a.share) for a, b in pairwise(ticks)
            )
            if fits and (len(ticks) <= most or self.names):
                return ticks

    def _candidates(self, most: int) -> _Candidates:
        if self.names:
            return _named(self.names)
        if self.scale in ("date", "timestamp"):
            return _calendar(self.low, self.high, _DAY if self.scale == "date" else 1, most)
        return _numbers(self.low, self.high, most, whole=self.scale == "whole")


def _multiples(low: float, high: float, step: float) -> range:
    return range(math.ceil(low / step), math.floor(high / step) + 1)


def _named(names: tuple[str, ...]) -> _Candidates:
    short = [name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 3] + "..." for name in names]
    for step in count(1):
        yield short[::step], list(range(0, len(names), step))


def _numbers(low: float, high: float, most: int, whole: bool) -> _Candidates:
    finest = math.floor(math.log10((high - low) / most))
    for power in count(max(0, finest) if whole else finest):
        for step in (Decimal(digit).scaleb(power) for digit in (1, 2, 5)):
            first, last = math.ceil(Decimal(low) / step), math.floor(Decimal(high) / step)
            values = [step * index for index in range(first, last + 1)]
            yield _numerals(values), list(map(float, values))


def _numerals(values: list[Decimal]) -> list[str]:
    plain = [f"{value:f}" for value in values]
    if all(len(text) <= 10 for text in plain):
        return plain
    scientific = [f"{value:e}".replace("+", "") if value else "0" for value in values]
    return min(plain, scientific, key=lambda texts: max(map(len, texts)))


def _calendar(low: float, high: float, unit: int, most: int) -> _Candidates:
    """Ever coarser ticks, from seconds to centuries. `unit` is the number of seconds in one of the axis's values."""
    low, high = low * unit, high * unit
    for step in (*_CLOCK_STEPS, _DAY, 2 * _DAY, 7 * _DAY, 14 * _DAY):
        # Weeks start on Monday, and 1970 started on a Thursday.
        origin = 4 * _DAY if step >= 7 * _DAY else 0
        if step >= unit and len(indices := _multiples(low - origin, high - origin, step)) <= most:
            seconds = [origin + step * index for index in indices]
            yield _times(seconds, step), [second / unit for second in seconds]
    first, last = (int(np.datetime64(int(end), "s").astype("datetime64[M]").astype(int)) for end in (low, high))
    years = (12 * digit * 10**power for power in range(12) for digit in (1, 2, 5))
    for step in (1, 2, 3, 6, *years):
        # Months are counted from year 0 here, so that the years are round.
        if len(indices := _multiples(first + 1 + 1970 * 12, last + 1970 * 12, step)) <= most:
            months = [step * index for index in indices]
            starts = (np.array(months, int) - 1970 * 12).astype("datetime64[M]").astype("datetime64[s]").astype(int)
            texts = [f"{_MONTHS[month % 12]} {month // 12}" if step < 12 else str(month // 12) for month in months]
            yield texts, (starts / unit).tolist()


def _times(seconds: list[int], step: int) -> list[str]:
    """The date at midnight, and otherwise the time. The first tick has both if no other gives the date."""
    stamps = [str(np.datetime64(second, "s")).split("T") for second in seconds]
    clocks = [clock[:5] if step >= 60 else clock for _, clock in stamps]
    texts = [clock if second % _DAY else day for second, (day, _), clock in zip(seconds, stamps, clocks, strict=True)]
    if texts and texts == clocks:
        texts[0] = f"{stamps[0][0]} {clocks[0]}"
    return texts
