"""What `lmfit columns` learns of each column. Each part gives a profile, and they merge in order."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from lmcli.arrays import Floats, Integers
from lmcli.readers.frame import Column, Labels, as_printed

MOST_DISTINCT = 1000
# A histogram has between half and all of 2 ** _BIN_BITS bins.
_BIN_BITS = 10


def _bin_power(low: float, high: float) -> int:
    """It never falls as the range grows, and is never so low that a bin's number is not exact."""
    for_range = math.frexp(high / 2 - low / 2)[1] + 1 - _BIN_BITS if low < high else -1000
    return max(for_range, math.frexp(max(-low, high) or 1e-300)[1] - 52, -1000)


@dataclass(frozen=True, eq=False)
class Histogram:
    """Finite values, in bins of width 2 ** power. Neighbours can be joined, so the range need not be known at first."""

    low: float
    high: float
    mean: float
    power: int
    # Bin `first` starts at first * 2 ** power.
    first: int
    counts: Integers

    @classmethod
    def of(cls, values: Floats) -> Histogram:
        low, high = float(values.min()), float(values.max())
        power = _bin_power(low, high)
        first, scaled = math.floor(low * 2.0**-power), values * 2.0**-power
        bins = np.floor(scaled, out=scaled).astype(np.intp)
        bins -= first
        mean = float(values.mean())
        mean = mean if math.isfinite(mean) else float((values / len(values)).sum())
        return cls(low, high, min(max(mean, low), high), power, first, np.bincount(bins))

    @property
    def size(self) -> int:
        return int(self.counts.sum())

    def _bins(self, power: int) -> Integers:
        return (self.first + np.arange(len(self.counts))) >> min(power - self.power, 63)

    def merge(self, later: Histogram) -> Histogram:
        low, high = min(self.low, later.low), max(self.high, later.high)
        power, share = _bin_power(low, high), later.size / (self.size + later.size)
        bins = np.concatenate([self._bins(power), later._bins(power)])
        counts = np.bincount(bins - bins.min(), np.concatenate([self.counts, later.counts])).astype(np.int64)
        mean = self.mean + (later.mean * share - self.mean * share)
        return Histogram(low, high, mean, power, int(bins.min()), counts)

    def bars(self, count: int) -> list[int]:
        """The rows in so many equal stretches of the range, whose ends are right to a 500th of it."""
        if self.low == self.high:
            return [self.size]
        starts = self._bins(self.power) * 2.0**self.power
        shares = (starts / 2 - self.low / 2) / (self.high / 2 - self.low / 2 or 1)
        bars = (shares * count).astype(np.intp).clip(0, count - 1)
        return list(map(int, np.bincount(bars, self.counts, count)))


def _label_counts(labels: Labels) -> dict[Any, int]:
    counts = np.bincount(labels.codes + 1, minlength=1)[1:]
    used = np.flatnonzero(counts)[: MOST_DISTINCT + 1]
    return dict(zip(labels.names.take(used).to_pylist(), counts[used].tolist(), strict=True))


def _value_counts(values: Floats) -> dict[Any, int]:
    # For a measurement, the first rows already have too many.
    for some in (values[: 2 * MOST_DISTINCT], values):
        distinct, counts = np.unique(some, return_counts=True)
        if len(distinct) > MOST_DISTINCT:
            break
    return dict(islice(zip(distinct.tolist(), counts.tolist(), strict=True), MOST_DISTINCT + 1))


@dataclass(frozen=True, eq=False)
class Profile:
    missing: int
    infinite: int
    # The rows of each value. Once there are too many values, it holds only some of them.
    counts: Counter[Any]
    histogram: Histogram | None = None
    float32: bool = False
    # Whether the file lists the levels in an order.
    ordered: bool = False

    @classmethod
    def of(cls, column: Column) -> Profile:
        missing = column.missing()
        gaps = 0 if missing is None else int(missing.sum())
        counts = None if column.labels is None else _label_counts(column.labels)
        if column.kind == "text" or column.values is None:
            return cls(gaps, 0, Counter(counts), ordered=bool(column.labels and column.labels.ordered))
        present = column.values if missing is None else column.values[~missing]
        finite = present if column.finite else present[np.isfinite(present)]
        histogram = Histogram.of(finite) if len(finite) else None
        return cls(
            gaps, len(present) - len(finite), Counter(counts or _value_counts(present)), histogram, column.float32
        )

    def merge(self, later: Profile) -> Profile:
        ours, theirs = self.histogram, later.histogram
        return Profile(
            self.missing + later.missing,
            self.infinite + later.infinite,
            self.counts if self.distinct is None else self.counts + later.counts,
            ours.merge(theirs) if ours and theirs else ours or theirs,
            self.float32 or later.float32,
            self.ordered or later.ordered,
        )

    @property
    def distinct(self) -> int | None:
        return len(self.counts) if len(self.counts) <= MOST_DISTINCT else None

    @property
    def range(self) -> tuple[float, float] | None:
        if not self.histogram:
            return None
        ends = np.array([self.histogram.low, self.histogram.high])
        low, high = (as_printed(ends) if self.float32 else ends).tolist()
        return low, high

    @property
    def whole(self) -> bool:
        """Whether the values that were counted are all whole numbers."""
        return all(float(value).is_integer() for value in self.counts)
