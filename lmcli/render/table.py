"""The one table that every format for people is made from, and how its numbers are written."""

import math
from dataclasses import dataclass, field

from lmcli.errors import printable

MISSING = "-"
STAR_LEGEND = "*** p < 0.001   ** p < 0.01   * p < 0.05"


@dataclass
class Column:
    """Numbers line up at the decimal point. A column with no heading goes with the one before it."""

    heading: str
    cells: list[str]
    numeric: bool = True
    # Whether the heading of the column before spans this one too.
    joined: bool = False

    def __post_init__(self) -> None:
        self.heading = printable(self.heading)
        self.cells = self.cells if self.numeric else [printable(cell) for cell in self.cells]


@dataclass
class Table:
    """A rule comes before each row in `rules`. Lines may break at runs of three spaces."""

    title: str
    columns: list[Column]
    aside: str = ""
    lines: list[str] = field(default_factory=list)
    rules: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        self.title, self.aside = printable(self.title), printable(self.aside)
        self.lines = [printable(line) for line in self.lines]

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))


def headings(columns: list[Column]) -> list[tuple[str, int]]:
    """Each heading with the number of columns under it."""
    spans: list[tuple[str, int]] = []
    for column in columns:
        spans.append((spans[-1][0], spans.pop()[1] + 1) if column.joined else (column.heading, 1))
    return spans


def number(value: float | None, digits: int) -> str:
    """To significant digits, but never cutting into the whole part."""
    if value is None:
        return MISSING
    if isinstance(value, int) or value == 0:
        return f"{int(value):,}"
    scientific = f"{value:.{digits - 1}e}"
    exponent = int(scientific.partition("e")[2])
    return f"{value:.{max(0, digits - 1 - exponent)}f}" if -5 < exponent < max(9, digits) else scientific


def estimate(value: float | None, digits: int) -> str:
    """One digit more in the tens, so that a column of ordinary estimates ends evenly."""
    return number(value, digits + (value is not None and 10 <= abs(value) < 100))


def statistic(value: float | None, digits: int) -> str:
    return f"{value:.{max(1, digits - 2)}f}" if value is not None and abs(value) < 1e6 else number(value, digits)


def p_value(value: float | None, digits: int) -> str:
    if value is None:
        return MISSING
    if value < 1e-300:
        return "<1e-300"
    digits = max(2, digits - 2)
    return f"{value:.{digits - 1}e}" if value < 1e-4 else f"{value:.{digits - 1 - math.floor(math.log10(value))}f}"


def stars(value: float | None) -> str:
    return "" if value is None else "*" * sum(value < bound for bound in (0.05, 0.01, 0.001))
