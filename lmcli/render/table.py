"""The one table that every format for people is made from, and how its numbers are written."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from lmcli.errors import printable

MISSING = "-"
_FRACTION = re.compile(r"\.\d+")


@dataclass(frozen=True, eq=False)
class TableColumn:
    """Numbers line up at the decimal point, and p-values at the right. Stars stay with the column before them.

    A `model` column has a model's estimates over their errors in brackets, and may have words among them.
    """

    heading: str
    cells: list[str]
    kind: Literal["number", "model", "p", "text", "stars"] = "number"
    # Whether the heading of the column before spans this one too.
    joined: bool = False
    # The unrounded numbers, for a format that gives all cells the same decimal places.
    values: Sequence[float | None] = ()

    @property
    def numeric(self) -> bool:
        return self.kind in ("number", "model", "p")

    def paddings(self) -> list[str]:
        """What, set unseen after each cell of a right-aligned column, lines up the decimal points."""
        plain = [cell if self.kind != "p" and not re.search("[a-z]", cell) else "" for cell in self.cells]
        sizes = [len(match[0]) if (match := _FRACTION.search(cell)) else 0 for cell in plain]
        fraction = ".".ljust(widest, "0") if (widest := max(sizes, default=0)) else ""
        bracket = ")" if any(")" in cell for cell in plain) else ""
        return [
            fraction[size:] + ("" if ")" in cell else bracket) if cell else ""
            for cell, size in zip(plain, sizes, strict=True)
        ]


@dataclass(frozen=True, eq=False)
class Table:
    """A rule comes before each row in `rules`. Lines may break at runs of three spaces."""

    title: str
    columns: list[TableColumn]
    aside: str = ""
    lines: list[str] = field(default_factory=list)
    rules: tuple[int, ...] = ()

    @property
    def caption(self) -> str:
        return f"{self.title} ({self.aside})" if self.aside else self.title

    def spelled(self, spell: Callable[[str], str] = printable) -> Table:
        """With each text in a form that is safe to show."""
        columns = [
            TableColumn(spell(c.heading), list(map(spell, c.cells)), c.kind, c.joined, c.values) for c in self.columns
        ]
        return Table(spell(self.title), columns, spell(self.aside), list(map(spell, self.lines)), self.rules)


def spans(columns: list[TableColumn]) -> list[list[TableColumn]]:
    """The columns under each heading."""
    found: list[list[TableColumn]] = []
    for column in columns:
        if column.joined:
            found[-1].append(column)
        else:
            found.append([column])
    return found


def in_prose(line: str) -> str:
    """A line for formats that do not keep runs of spaces."""
    line = re.sub(r"^([A-Za-z ]+?) {3,}", r"\1: ", line.strip())
    return re.sub(r",? {3,}", "; ", line)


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
    return number(value, digits + 1 if value is not None and 10 <= abs(value) < 100 else digits)


def statistic(value: float | None, digits: int) -> str:
    return f"{value:.{max(1, digits - 2)}f}" if value is not None and abs(value) < 1e6 else number(value, digits)


def p_value(value: float | None, digits: int) -> str:
    if value is None:
        return MISSING
    if value < 1e-300:
        return "<1e-300"
    digits = max(2, digits - 2)
    return f"{value:.{digits - 1}e}" if value < 1e-4 else f"{value:.{digits - 1 - math.floor(math.log10(value))}f}"


def share(value: float | None, digits: int) -> str:
    return MISSING if value is None else f"{value:.{max(2, digits - 1)}f}"


def stars(value: float | None, bounds: Sequence[float]) -> str:
    return "" if value is None else "*" * len([bound for bound in bounds if value < bound])
