"""The keys of `lmfit columns`: a record for each column, and a formula to start from."""

import re

import numpy as np

from lmcli.formula.tree import written_name
from lmcli.readers.frame import Kind
from lmcli.readers.labels import collation_key
from lmcli.reports import Record
from lmcli.sample.profiles import Profile

_BARS = 10
_MOST_LEVELS = 20
_MOST_TERMS = 4
_RESPONSES = ("y", "target", "response", "outcome")
_KEY = re.compile(r"(?i:(^|[\W_])(id|key|index|code|zip|row|rownames|no|number))$|[a-z]I[Dd]$")
_CALENDAR = re.compile(r"(?i)(^|[\W_])(year|quarter|month|week|day|date|time)s?$")


def _value(value: float, kind: Kind | None) -> float | str:
    """Dates and times are written as in ISO 8601."""
    if kind == "date":
        return str(np.datetime64(round(value), "D"))
    return str(np.datetime64(round(value), "s")) + "Z" if kind == "timestamp" else value


def column_record(name: str, kind: Kind | None, profile: Profile | None, problems: list[str]) -> Record:
    """A column that could not be read has no profile."""
    record: Record = dict.fromkeys(("name", "type", "missing", "distinct", "min", "max", "mean", "levels", "histogram"))
    record |= {"name": name.encode(errors="backslashreplace").decode(), "problems": problems}
    if profile is None:
        return record
    record |= {"type": kind, "missing": profile.missing, "distinct": profile.distinct}
    if profile.histogram and profile.range:
        low, high = profile.range
        # Small whole numbers get a bar each.
        bars = int(min(high - low + 1, _BARS)) if profile.whole else _BARS
        values = {"min": low, "max": high, "mean": profile.histogram.mean}
        record |= {key: _value(value, kind) for key, value in values.items()}
        record["histogram"] = profile.histogram.bars(bars)
    elif kind == "text" and profile.distinct is not None:
        ranked = sorted(profile.counts.items(), key=lambda entry: (-entry[1], collation_key(entry[0])))
        record["levels"] = [{"level": level, "rows": rows} for level, rows in ranked[:_BARS]]
    return record


def _is_variable(record: Record, profile: Profile, rows: int) -> bool:
    """Whether it varies, is mostly there, and does not just name or number the rows."""
    distinct = len(profile.counts)
    if record["problems"] or distinct < 2 or 2 * profile.missing > rows or _KEY.search(record["name"]):
        return False
    if record["type"] == "text":
        return distinct <= min(_MOST_LEVELS, rows / 4)
    counter = record["type"] == "number" and profile.range in ((0, rows - 1), (1, rows))
    return not (counter and profile.whole and profile.distinct in (None, rows) and rows > _BARS)


def formula_to_try(records: list[Record], profiles: dict[str, Profile], rows: int) -> str | None:
    """The first measurement, or a column that is named as a response, on the first few other variables."""
    known = [(record, profiles[record["name"]]) for record in records if record["type"]]
    kinds = {record["name"]: record["type"] for record, profile in known if _is_variable(record, profile, rows)}

    def merit(name: str) -> tuple[bool, bool, bool]:
        continuous = len(profiles[name].counts) > _MOST_LEVELS or not profiles[name].whole
        return name.lower() in _RESPONSES, not _CALENDAR.search(name), continuous

    if (response := max((n for n, kind in kinds.items() if kind == "number"), key=merit, default=None)) is None:
        return None
    terms, complete, width = list[str](), rows - profiles[response].missing, 1
    for name, kind in kinds.items():
        columns = len(profiles[name].counts) - 1 if kind == "text" else 1
        if name != response and len(terms) < _MOST_TERMS and width + columns < complete - profiles[name].missing:
            terms.append(written_name(name))
            complete, width = complete - profiles[name].missing, width + columns
    return f"{written_name(response)} ~ {' + '.join(terms) or '1'}"
