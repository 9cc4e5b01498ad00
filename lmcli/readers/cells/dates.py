"""The ways in which people write dates and times."""

import re
from dataclasses import dataclass
from functools import cache

import numpy as np

from lmcli.arrays import Floats, Integers
from lmcli.errors import LmfitError
from lmcli.readers.cells.shapes import TextCells
from lmcli.readers.frame import Kind

_MONTHS = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
_MONTH_NUMBERS = {"sept": 9} | {text: number for number, name in enumerate(_MONTHS, 1) for text in (name, name[:3])}
_MONTH_NAME = f"(?P<b>{'|'.join(_MONTH_NUMBERS)})\\.?"
_ZONE = r"(?:Z|UTC|GMT|(?P<sign>[+-])(?P<zH>99)(?::?(?P<zM>99))?)"
_DIRECTIVES = {
    "Y": "(?P<Y>9999)", "y": "(?P<y>99)", "m": "(?P<m>99?)", "d": "(?P<d>99?)(?:st|nd|rd|th)?",
    "b": _MONTH_NAME, "B": _MONTH_NAME, "a": "[a-z]+", "A": "[a-z]+",
    "H": "(?P<H>99?)", "I": "(?P<H>99?)", "M": "(?P<M>99)", "S": "(?P<S>99)", "f": "(?P<f>9{1,9})",
    "p": "(?P<p>[ap]m)", "z": _ZONE, "%": "%",
}  # fmt: skip
_TIME = rf"(?:(?:T|,? +)(?P<H>99?):(?P<M>99)(?::(?P<S>99)(?:[.,](?P<f>9{{1,9}}))?)? ?(?P<p>[ap]m)? ?{_ZONE}?)?"
_COMMON = (
    *(f"%Y{mark}%m{mark}%d" for mark in "-/."),
    *(f"{a}{mark}{b}{mark}{year}" for mark in "/-." for year in ("%Y", "%y") for a, b in (("%d", "%m"), ("%m", "%d"))),
    "%y-%m-%d", "%Y-%b-%d",
    *(f"%d{mark}%b{mark}{year}" for mark in (" ", "-", "/", "") for year in ("%Y", "%y")),
    "%b %d %Y", "%b-%d-%Y", "%a %b %d %Y", "%a %d %b %Y",
)  # fmt: skip
_FIELDS = ("Y", "y", "m", "d", "H", "M", "S", "f")
SECONDS_A_DAY = 86_400
# Without --first-year, 69 to 99 are in the 1900s and 00 to 40 in the 2000s. The years between could be in either.
DOUBTFUL_YEARS = range(1941, 1969)


@dataclass(frozen=True)
class Date:
    """A strptime format. A timestamp's format may leave out the time, which then takes any usual form."""

    format: str
    kind: Kind
    # The start of the hundred years that %y stands for.
    first_year: int | None = None

    @property
    def is_iso(self) -> bool:
        return self.format == "%Y-%m-%d"

    @property
    def short_year(self) -> bool:
        return "%Y" not in self.format

    def year_of(self, value: float) -> int:
        days = value // SECONDS_A_DAY if self.kind == "timestamp" else value
        return int(np.datetime64(int(days), "D").astype("datetime64[Y]").astype(int)) + 1970

    def parse(self, cells: TextCells) -> Floats | None:
        """Days or seconds since 1970, or None if any cell is not a real date written this way."""
        matches = cells.matches(_pattern(self))
        if matches is None:
            return None
        if not any(matches):
            return np.full(len(cells), np.nan)
        found = [match.groupdict() if match else {} for match in matches]
        field = {name: _field(cells, matches, name) for name in _FIELDS}
        first_year = self.first_year or DOUBTFUL_YEARS.start
        year = first_year + (field["y"] - first_year) % 100 if self.short_year else field["Y"]
        month = field["m"] + cells.by_shape([_MONTH_NUMBERS.get((f.get("b") or "").lower(), 0) for f in found])
        month = month if re.search("%[mbB]", self.format) else month + 1
        day = field["d"] if "%d" in self.format else field["d"] + 1
        months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
        first, following = ((months + np.timedelta64(i, "M")).astype("datetime64[D]").astype(np.int64) for i in (0, 1))
        valid = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
        valid &= (field["H"] <= 24) & (field["M"] < 60) & (field["S"] <= 60)
        present = cells.present(matches)
        if not valid[present].all():
            return None
        days = first + day - 1
        if self.kind == "date":
            dates: Floats = np.where(present, days, np.nan)
            return dates
        return np.where(present, _seconds(cells, found, field, days, _utc_offsets(cells, matches)), np.nan)

    def utc_offsets(self, cells: TextCells) -> Floats | None:
        """For cells that fit, the seconds by which each clock is ahead of UTC. None if no cell has an offset."""
        matches = cells.matches(_pattern(self)) or []
        zoned = any(match and match.groupdict().get("sign") for match in matches)
        return _utc_offsets(cells, matches).astype(float) if zoned else None

    def describe(self) -> str:
        return f"--date-format '{self.format}'"


def _utc_offsets(cells: TextCells, matches: list[re.Match[str] | None]) -> Integers:
    sign = cells.by_shape([-1 if match and match.groupdict().get("sign") == "-" else 1 for match in matches])
    offsets: Integers = sign * (_field(cells, matches, "zH") * 3600 + _field(cells, matches, "zM") * 60)
    return offsets


def _seconds(
    cells: TextCells, found: list[dict[str, str]], field: dict[str, Integers], days: Integers, utc_offsets: Integers
) -> Floats:
    half = cells.by_shape([{"am": 0, "pm": 12}.get((f.get("p") or "").lower(), -1) for f in found])
    hour = np.where(half < 0, field["H"], field["H"] % 12 + half)
    minutes = hour * 60 + field["M"]
    fraction = field["f"] / cells.by_shape([10.0 ** len(f.get("f") or "") for f in found])
    seconds: Floats = (days * SECONDS_A_DAY + minutes * 60 + field["S"] - utc_offsets) + fraction
    return seconds


def _field(cells: TextCells, matches: list[re.Match[str] | None], name: str) -> Integers:
    """The number that a group of the pattern covers in each cell, or 0."""
    spans = np.zeros((len(matches), 2), dtype=np.int32)
    for span, match in zip(spans, matches, strict=True):
        if match and match.groupdict().get(name):
            span[:] = len(match.string[: match.start(name)].encode()), len(match[name])
    value, digits = np.zeros(len(cells), dtype=np.int64), np.frombuffer(cells.data, np.uint8)
    if longest := spans[:, 1].max():
        starts, lengths = cells.offsets[:-1] + cells.by_shape(spans[:, 0]), cells.by_shape(spans[:, 1])
        for place in range(longest):
            longer = value * 10 + digits.take(starts + place, mode="clip") - ord("0")
            value = np.where(place < lengths, longer, value)
    return value


@cache
def _pattern(date: Date) -> re.Pattern[str]:
    pieces = []
    for directive, literal in re.findall("%(.?)|(.)", date.format):
        if not literal and directive not in _DIRECTIVES:
            known = " ".join(f"%{name}" for name in _DIRECTIVES)
            raise LmfitError(f"--date-format does not know %{directive}. It knows {known}.", "invalid_option")
        pieces.append(_DIRECTIVES[directive] if directive else "[.,]? +" if literal == " " else re.escape(literal))
    text = "".join(pieces)
    if "." in date.format and "%y" in date.format and date.format in _COMMON:
        # 1.2.10 is a version or a section.
        text = text.replace("99?", "99")
    timed = date.kind == "timestamp" and not _has_time(date.format)
    try:
        return re.compile(text + _TIME if timed else text, re.IGNORECASE)
    except re.error:
        raise LmfitError(f"--date-format gives a field twice: {date.format}", "invalid_option") from None


def _has_time(format: str) -> bool:
    return bool(re.search("%[HI]", format))


def _dates(formats: tuple[str, ...], first_year: int | None) -> list[Date]:
    dates = [Date(format, "date", first_year) for format in formats if not _has_time(format)]
    return dates + [Date(format, "timestamp", first_year) for format in formats]


def common_dates(first_year: int | None) -> list[Date]:
    return _dates(_COMMON, first_year)


def stated_dates(format: str | None, first_year: int | None) -> list[Date]:
    if format is None:
        return []
    if not re.search("%[Yy]", format):
        raise LmfitError(f"--date-format needs a year, as in '%d/%m/%Y', but is '{format}'.", "invalid_option")
    return _dates((format,), first_year)


ISO_TIMESTAMP = Date("%Y-%m-%d", "timestamp")
# Lets text columns skip compiling every pattern above.
DATE_LIKE = re.compile(r"(?=.*99)(?:9+[-/.]9+[-/.]9+|.*(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)).*", re.I)
