"""The ends of a column's range, and whether one of them looks like a code for a missing value, such as -999."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lmcli.arrays import Floats

_NINES = re.compile(r"9+[6-9]?|(\d)\1{2,}|3276[78]|65535|214748364[78]")


# As days since 1970: the first of the year 1, the zeros of spreadsheets and SQL Server, and the last of 9999.
_DATE_CODES = (-719162, -79257, -25569, -25567, 2932896)
# In so small a frame, counting costs nothing.
_FEW_ROWS, _FEW_CELLS = 10_000, 100_000


def _digits(value: float) -> str:
    return f"{abs(value):.12e}".partition("e")[0].replace(".", "").rstrip("0")


def _may_be_code(value: float) -> bool:
    """Codes are round, or runs of one digit. This spares most columns a count of their extremes."""
    digits = _digits(value)
    return len(digits) <= 2 or abs(value) > 1e18 or value in _DATE_CODES or bool(_NINES.fullmatch(digits))


class _Lowest(NamedTuple):
    value: float
    # For a value that may be a code: its rows, and the lowest value that is not near it, as -888 is near -999.
    rows: int
    following: float

    def merge(self, later: _Lowest) -> _Lowest:
        if self.value == later.value:
            return _Lowest(self.value, self.rows + later.rows, min(self.following, later.following))
        low, high = sorted((self, later))
        following = high.value if high.value > _beyond(low.value) else high.following
        return _Lowest(low.value, low.rows, min(low.following, following))


def _beyond(value: float) -> float:
    return value + 0.15 * abs(value)


def _end(values: Floats, value: float, sign: int, small: bool) -> _Lowest:
    """With a sign of -1 this is the highest value, as the lowest of the negated ones."""
    if not math.isfinite(value) or -1 < value < 9 or not (small or _may_be_code(value)):
        return _Lowest(sign * value, 0, sign * value)
    signed = sign * values
    others = np.where(signed > _beyond(sign * value), signed, np.inf)
    return _Lowest(sign * value, int(np.count_nonzero(values == value)), float(others.min()))


class Extremes(NamedTuple):
    low: _Lowest
    negated_high: _Lowest

    @classmethod
    def of(cls, values: Floats, columns: int) -> Extremes:
        """`columns` is how many are read beside each other."""
        low, high = float(values.min(initial=np.inf)), float(values.max(initial=-np.inf))
        if math.isnan(low):
            low, high = float(np.fmin.reduce(values, initial=np.inf)), float(np.fmax.reduce(values, initial=-np.inf))
        small = len(values) <= _FEW_ROWS and len(values) * columns <= _FEW_CELLS
        return cls(_end(values, low, 1, small), _end(values, high, -1, small))

    def merge(self, later: Extremes) -> Extremes:
        return Extremes(self.low.merge(later.low), self.negated_high.merge(later.negated_high))

    @property
    def range(self) -> tuple[float, float]:
        return self.low.value, -self.negated_high.value

    def suspect_codes(self) -> Iterator[tuple[float, int]]:
        """Each value that is repeated, and far outside all the others, with its number of rows."""
        for sign, end, other in ((1, self.low, self.negated_high), (-1, self.negated_high, self.low)):
            value, gap = sign * end.value, end.following - end.value
            # The other end may be a code too.
            is_code = other.rows > 1 and -other.following > end.following and _NINES.fullmatch(_digits(other.value))
            spread = -(other.following if is_code else other.value) - end.following
            if end.rows < 2 or not 0 < spread < np.inf:
                continue
            # Round numbers are also the top of a scale, as in doses of 1, 10 and 100.
            times = 1.5 if value < 0 or _NINES.fullmatch(_digits(value)) else 20
            # A design of -10, 0 and 10 also has only one negative value.
            only_negative = sign == 1 and value <= -9 and end.following >= 0 and value != other.value
            if gap > times * spread or only_negative:
                yield value, end.rows
