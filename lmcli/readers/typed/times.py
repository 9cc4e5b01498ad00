"""Dates, timestamps and pandas' periods, as days and seconds since 1970."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmcli.arrays import Floats
from lmcli.errors import ROW, ColumnError, RowError
from lmcli.readers.cells.dates import SECONDS_A_DAY
from lmcli.readers.frame import Arrow

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_MONTHS_IN = {"Y": 12, "A": 12, "Q": 3, "M": 1}
_SECONDS_IN = {"h": 3600, "H": 3600, "min": 60, "T": 60, "s": 1, "S": 1}


def _ticks(array: Arrow) -> np.ndarray:
    return np.asarray(array.view(pa.int64() if array.type.bit_width == 64 else pa.int32()).fill_null(0))


def time_values(array: Arrow) -> Floats:
    """Dates in days, and other times in seconds."""
    if pa.types.is_date(array.type):
        ticks = _ticks(array.cast(pa.date32(), safe=False))
        values = ticks.astype(float)
    else:
        ticks = _ticks(array)
        seconds, rest = np.divmod(ticks, _PER_SECOND[array.type.unit])
        values = seconds + rest / _PER_SECOND[array.type.unit]
    # DuckDB and PostgreSQL write infinity as the largest integer.
    largest = np.iinfo(ticks.dtype).max
    values[ticks == largest], values[ticks <= -largest] = np.inf, -np.inf
    return np.where(array.is_null(), np.nan, values) if array.null_count else values


def utc_offsets(name: str, array: Arrow) -> Floats | None:
    """The seconds from each timestamp to its local clock, if it has a zone."""
    if getattr(array.type, "tz", None) in (None, "", "UTC"):
        return None
    try:
        offsets: Floats = (_ticks(pc.local_timestamp(array)) - _ticks(array)) / _PER_SECOND[array.type.unit]
    except pa.ArrowInvalid:
        message = f"Column {name} has the time zone {array.type.tz}, which this computer does not know. Save it in UTC."
        raise ColumnError(message, "unusable_type", name) from None
    return offsets


def as_other_time_kind(name: str, array: Arrow) -> Floats:
    """Dates in seconds, or timestamps at local midnight in days."""
    values, offsets = time_values(array), utc_offsets(name, array)
    if pa.types.is_date(array.type):
        return values * SECONDS_A_DAY
    days = (values if offsets is None else values + offsets) / SECONDS_A_DAY
    if (timed := days % 1 > 0).any():
        message = f"Column {name} had dates when the model was fitted, but has a time of day in {ROW}. Take it off."
        raise RowError(message, "mixed_types", int(timed.argmax()), name)
    return days


def period_starts(ordinals: Arrow, frequency: str) -> Arrow | None:
    """pandas counts periods from the one around 1970, and names a year or a week by its end. None if it is unknown."""
    unit, _, end = re.sub(r"^\d+", "", frequency).partition("-")
    if unit in _MONTHS_IN:
        months = _ticks(ordinals) * _MONTHS_IN[unit] + _MONTHS.index(end or "DEC") - 11
        starts = months.astype("datetime64[M]").astype("datetime64[D]")
    elif unit == "W":
        starts = (_ticks(ordinals) * 7 - 10 + _WEEKDAYS.index(end or "SUN")).astype("datetime64[D]")
    elif unit == "D":
        starts = _ticks(ordinals).astype("datetime64[D]")
    elif unit in _SECONDS_IN:
        starts = (_ticks(ordinals) * _SECONDS_IN[unit]).astype("datetime64[s]")
    else:
        return None
    return pa.array(starts, mask=np.asarray(ordinals.is_null()))
