"""--at: rows that are typed and not read, as in `wt = 3, cyl = c("four", "six")`."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from lmcli.errors import InvalidOption, quoted, suggestion
from lmcli.formula import calendar
from lmcli.formula.parser import parse
from lmcli.readers.cells.dates import SECONDS_A_DAY
from lmcli.readers.cells.numbers import Logical, plain_numbers
from lmcli.readers.cells.shapes import TextCells
from lmcli.readers.frame import Column, Kind, Labels
from lmcli.readers.header import Header
from lmcli.readers.labels import number_names, value_names

MOST_ROWS = 100_000
_QUOTED = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_VALUE = rf"""(?:{_QUOTED}|[^,=()"'\s](?:[^,=()"']*[^,=()"'\s])?)"""
_SETTING = re.compile(
    rf"\s*(?P<name>`(?:\\.|[^`\\])*`|[^,=`\s](?:[^,=`]*[^,=`\s])?)\s*=\s*"
    rf"(?:(?:c|as\.Date)\(\s*(?P<list>{_VALUE}(?:\s*,\s*{_VALUE})*)\s*\)|(?P<one>{_VALUE}))\s*(?:,|\Z)"
)
_EXAMPLES = frozendict(
    number="a number",
    logical="TRUE or FALSE",
    date="a date such as 2024-12-31",
    timestamp="a time such as 2024-12-31 18:00",
)


def _cells(value: str) -> list[str]:
    if value[0] in "\"'":
        return [parse(value).text]
    if not (ends := re.fullmatch(r"(-?\d{1,15})\s*:\s*(-?\d{1,15})", value)):
        return [value]
    first, last = map(int, ends.groups())
    if abs(last - first) >= MOST_ROWS:
        raise InvalidOption(f"The limit for --at is {MOST_ROWS:,} rows. Put more in a file.", "limit")
    return list(map(str, range(first, last + 1) if first <= last else range(first, last - 1, -1)))


def settings(text: str, known: Iterable[str]) -> dict[str, list[str]]:
    """The values that one --at gives each column, as text. Names are matched to `known` as to a file's header."""
    names = list(known)
    found: dict[str, list[str]] = {}
    place = 0
    while not found or text[place:].strip():
        if not (match := _SETTING.match(text, place)):
            example = """--at 'x = 10, g = "a"', or x = c(10, 20) for several values"""
            raise InvalidOption(f"--at cannot read {quoted(text[place:].strip())}. Write it as in {example}.")
        typed = parse(match["name"]).text if match["name"][0] == "`" else match["name"]
        if not (places := Header(names).matches(typed)):
            advice = suggestion(typed, names, "columns that it uses")
            raise InvalidOption(f"--at sets {typed}, which the model does not use. {advice}", "unknown_column")
        if (name := names[places[0]]) in found:
            raise InvalidOption(f"--at sets {name} twice. For several values, write {name} = c(1, 2).")
        found[name] = [*_cells(value) for value in re.findall(_VALUE, match["list"] or match["one"])]
        place = match.end()
    return found


def _values(cells: Sequence[str], kind: Kind) -> np.ndarray:
    texts = pa.array(cells, pa.string())
    if kind == "number":
        return plain_numbers(texts)
    if kind == "logical":
        found = Logical().parse(TextCells(texts))
        return np.full(len(cells), np.nan) if found is None else found
    seconds = np.array(list(map(calendar.seconds_of, cells)))
    return np.floor(seconds / SECONDS_A_DAY) if kind == "date" else seconds


def _utc_offset(cell: str) -> float:
    local = re.sub(r"(?i)\s*(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)\s*$", "", cell) if calendar.has_offset(cell) else cell
    return calendar.seconds_of(local) - calendar.seconds_of(cell)


def column_of(name: str, cells: Sequence[str], kind: Kind) -> Column:
    """Typed values as a column of this kind. It has labels and, unless it is text, values too."""
    rows = Labels.of(pa.array(cells, pa.string()))
    if kind == "text":
        return Column(kind, None, rows, finite=True)
    distinct = rows.names.to_pylist()
    if not np.isfinite(values := _values(distinct, kind)).all():
        wrong = next(cell for cell in distinct if not np.isfinite(_values([cell], kind)).all())
        raise InvalidOption(f"--at sets {name} to {quoted(wrong)}. Write {_EXAMPLES[kind]}.")
    names = number_names(rows.names, values) if kind == "number" else value_names(values, kind)
    offsets = rows.lookup(np.array(list(map(_utc_offset, distinct))), 0.0) if kind == "timestamp" else None
    return Column(kind, rows.lookup(values, np.nan), rows.renamed(names), finite=True, utc_offsets=offsets)
