"""The length of a period, found from the times in the data.

It is the greatest common divisor of the gaps between them. Months differ in length, so monthly, quarterly and yearly
dates are counted in months. Trading days and irregular times have no such step, and each distinct time is a period.
"""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from lmcli.arrays import Floats, Integers
from lmcli.errors import counted
from lmcli.formula.calendar import first_days, months_since_1970, weekdays

# How times are written. Those from "date" on are turned into days.
type Notation = Literal["number", "seconds", "date", "yyyymmdd", "yyyymm", "yyyyq", "year_fraction"]
type TimeUnit = Literal["number", "day", "month", "distinct", "row"]

_SCALES = tuple(10**digits for digits in range(10))
# Where the usual gap is longer than this many steps, the step is only the precision that the times were stored with.
_LONGEST_USUAL_GAP = 10
_YEARS = (1600, 2300)


def _days(notation: Notation, times: Floats) -> Floats:
    """Days since 1970, and NaN for a number that is no date in this notation."""
    if notation == "date":
        return np.floor(times)
    day: Floats | float = 1.0
    if notation == "year_fraction":
        year, month = np.divmod(np.rint(times * 12), 12)
        month = np.where(np.abs(times * 12 - np.rint(times * 12)) < 0.05, month + 1, np.nan)
    elif notation == "yyyyq":
        year, quarter = np.divmod(times, 10)
        month = np.where(quarter % 1, np.nan, 3 * quarter - 2)
    elif notation == "yyyymm":
        year, month = np.divmod(times, 100)
    else:
        year, month, day = times // 10_000, times // 100 % 100, times % 100
    valid = (year >= _YEARS[0]) & (year <= _YEARS[1]) & (month >= 1) & (month <= 12) & (month % 1 + day % 1 == 0)
    months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(np.int64)
    days = first_days(months) + day - 1
    return np.where(valid & (day >= 1) & (days < first_days(months + 1)), days, np.nan)


def _whole(values: Floats) -> Floats:
    """The nearest whole numbers, and NaN where more than rounding is in the way."""
    nearest = np.rint(values)
    close = np.abs(values - nearest) <= np.minimum(1e-9 + 1e-15 * np.abs(nearest), 0.4)
    return np.where(close & (np.abs(nearest) < 2.0**53), nearest, np.nan)


@dataclass(frozen=True, eq=False)
class Step:
    """A period is `size` / `scale` of the unit."""

    notation: Notation
    unit: TimeUnit
    size: int = 1
    scale: int = 1

    def __post_init__(self) -> None:
        """A saved model's step comes from a file."""
        whole = all(type(number) is int and 0 < number < 2**53 for number in (self.size, self.scale))
        known = self.notation in get_args(Notation.__value__) and self.unit in get_args(TimeUnit.__value__)
        plain = self.notation in ("number", "seconds")
        if not (whole and known) or (self.unit in ("day", "month") if plain else self.unit in ("number", "row")):
            raise ValueError(f"{self!r} is no step")

    def ticks(self, times: Floats) -> Floats:
        """Times as whole numbers of which a period has `size`, and NaN for any that cannot be."""
        if self.unit == "number":
            return _whole(times * self.scale)
        days = _days(self.notation, times)
        if self.unit == "day":
            return days
        return np.where(np.isnan(days), np.nan, months_since_1970(np.nan_to_num(days).astype(np.int64)))

    def periods(self, times: Floats, distinct: Floats) -> Floats:
        """Counted from the first of the sorted `distinct` times, and NaN for a time that falls between periods."""
        if self.unit == "distinct":
            places = np.minimum(distinct.searchsorted(times), len(distinct) - 1)
            return np.where(distinct[places] == times, places, np.nan)
        periods = (self.ticks(times) - self.ticks(distinct[:1])) / self.size
        return np.where(periods == np.rint(periods), periods, np.nan)

    def __str__(self) -> str:
        if self.unit in ("distinct", "row"):
            return "one row" if self.unit == "row" else "from each distinct time in the data to the next"
        if self.notation == "number" or self.size % self.scale:
            return f"{self.size / self.scale:.15g}{' seconds' * (self.notation == 'seconds')}"
        names = {
            "month": ((12, "year"), (3, "quarter"), (1, "month")),
            "day": ((7, "week"), (1, "day")),
            "number": ((3600, "hour"), (60, "minute"), (1, "second")),
        }[self.unit]
        size = self.size // self.scale
        return next(counted(size // length, name) for length, name in names if not size % length)


def _divisor(ticks: Floats | Integers) -> int:
    return int(np.gcd.reduce(np.diff(ticks).astype(np.int64))) or 1


def _is_common(ticks: Floats | Integers) -> bool:
    return len(ticks) < 2 or bool(np.median(np.diff(ticks)) <= _LONGEST_USUAL_GAP * _divisor(ticks))


def _is_monthly(days: Integers, months: Integers) -> bool:
    """One date a month will do, such as its last trading day, unless the dates are 5 weeks apart or the like."""
    if len(days) < 2 or not np.diff(months).all():
        return False
    same_day = not np.ptp(days - first_days(months)) or not np.ptp(first_days(months + 1) - days)
    return same_day or _divisor(days) < 28


def _skips_weekends(days: Integers) -> bool:
    """Whether daily dates pass over the same day of the week every time, and that day is a weekend's or recurs."""
    passed = np.bincount(weekdays(np.arange(days[0], min(days[-1], days[0] + 21))), minlength=7)
    never = np.bincount(weekdays(days), minlength=7) == 0
    return _divisor(days) == 1 and bool((never & (passed > 2)).any() or (never & (passed > 0))[5:].all())


def _step_of_dates(notation: Notation, days: Integers) -> Step:
    months = months_since_1970(days)
    if _is_monthly(days, months) or notation not in ("date", "yyyymmdd"):
        return Step(notation, "month", _divisor(months)) if _is_common(months) else Step(notation, "distinct")
    if _skips_weekends(days) or not _is_common(days):
        return Step(notation, "distinct")
    return Step(notation, "day", _divisor(days))


def find_step(notation: Notation, distinct: Floats) -> Step:
    """`distinct` are sorted. Numbers such as 202401 may prove to be dates, and then get another notation."""
    if not len(distinct):
        return Step(notation, "distinct")
    as_dates: tuple[Notation, ...] = (notation,) if notation == "date" else ()
    if notation == "number":
        as_dates = ("year_fraction",) if (distinct % 1).any() else ("yyyymmdd", "yyyymm", "yyyyq")
    for candidate in as_dates:
        days = _days(candidate, distinct)
        if not np.isnan(days).any() and (candidate == "date" or np.diff(days).all()):
            return _step_of_dates(candidate, np.unique(days).astype(np.int64))
    for scale in _SCALES:
        if not np.isnan(ticks := _whole(distinct * scale)).any():
            return Step(notation, "number", _divisor(ticks), scale) if _is_common(ticks) else Step(notation, "distinct")
    return Step(notation, "distinct")
