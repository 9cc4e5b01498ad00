"""How a text file is laid out: its separator, and which line is its header."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise

from lmcli.errors import LmfitError
from lmcli.options import Reading
from lmcli.readers.delimited import records
from lmcli.readers.header import Header
from lmcli.readers.margins import units_rows

ALIGNED, WIDELY_ALIGNED = " ", "  "
# Commas come late because they also stand inside numbers.
_DELIMITERS = ("\t", ";", "|", ",", ALIGNED, WIDELY_ALIGNED)
MOST_LINES_ABOVE = 500
_ROWS_SEEN = 20
_NUMBER = re.compile(r"\s*[+-]?(\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?\s*")
_DECIMAL = r"\s*[+-]?(0{0}\d+|\d[\d{1}]*{0}(\d\d?|\d{{4,}}))\s*"
_DECIMAL_POINT, _DECIMAL_COMMA = re.compile(_DECIMAL.format(r"\.", ",")), re.compile(_DECIMAL.format(",", "."))

csv.field_size_limit(records.LONGEST_ROW)


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    names: tuple[str, ...]
    # The bytes above the first row, and how many lines of them are neither header nor asked to be skipped.
    preamble: bytes
    lines_above: int
    # The text of the rows of units under the header, which are part of the preamble.
    units: str
    # Whether every row ends in a separator that the header lacks.
    trailing: bool
    # Whether every row starts with a name that the header lacks.
    row_names: bool
    # Whether 1.234 may be a thousand here.
    continental: bool

    @property
    def aligned(self) -> bool:
        return self.delimiter in (ALIGNED, WIDELY_ALIGNED)

    @property
    def decimal(self) -> str:
        """The likelier decimal mark."""
        return "," if self.continental else "."

    @property
    def separators(self) -> bytes:
        return b" \t" if self.aligned else self.delimiter.encode()

    @property
    def parsed_separator(self) -> bytes:
        """Aligned columns are turned into tab-separated ones before they are parsed."""
        return b"\t" if self.aligned else self.separators

    def fields(self, row: bytes) -> list[str]:
        return next(_split(row.splitlines(keepends=True), self.delimiter), ([], 0))[0]


def _split(lines: Sequence[bytes], delimiter: str) -> Iterator[tuple[list[str], int]]:
    """Each record's fields, with the number of lines used up to its end."""
    if delimiter in (ALIGNED, WIDELY_ALIGNED):
        tabbed = (records.spaces_to_tabs(line.rstrip(b"\r\n"), len(delimiter)) for line in lines)
        reader = csv.reader((line.decode(errors="surrogateescape") for line in tabbed), delimiter="\t")
    else:
        texts = (line.decode(errors="surrogateescape") for line in lines)
        reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=True)
    try:
        for fields in reader:
            yield fields, reader.line_num
    except csv.Error:
        return


@dataclass(frozen=True, eq=False)
class _Candidate:
    delimiter: str
    names: list[str]
    end_line: int
    rows: list[list[str]]
    # The line on which each of the rows ends.
    row_ends: list[int]
    above: list[list[str]]
    found: int
    commented: bool

    @property
    def width(self) -> int:
        """The number of fields that most rows have."""
        counts = Counter(map(len, self.rows))
        return max(counts, key=lambda n: (counts[n], n == len(self.names)), default=len(self.names))

    @property
    def named(self) -> int:
        return max((i + 1 for i, name in enumerate(self.names) if name.strip()), default=0)

    @property
    def regular(self) -> bool:
        return self.named <= self.width <= len(self.names) + 1

    def merit(self) -> tuple[object, ...]:
        even = all(len(row) == len(self.names) for row in self.rows)
        filled = sum(bool(name.strip()) for name in self.names)
        # Spaces also split titles and text, so they must do better than a real separator to win.
        separated = filled > 1 and self.delimiter.strip(" ") != ""
        # With no names to look for, a row of data must not win by being fuller than the header. Years may be names.
        numbers = any(_NUMBER.fullmatch(name) and not re.fullmatch(r" *(19|20)\d\d *", name) for name in self.names)
        return self.found, self.regular, not self.commented, separated, filled > 1 and even, not numbers, filled


def _candidates(lines: list[bytes], delimiter: str, wanted: Sequence[str], most: int) -> Iterator[_Candidate]:
    reader = (record for record in _split(lines, delimiter) if any(field.strip() for field in record[0]))
    seen: list[tuple[list[str], int]] = []
    for place in range(most):
        seen.extend(islice(reader, place + 1 + _ROWS_SEEN - len(seen)))
        if place >= len(seen):
            return
        names, end_line = seen[place]
        commented = names[0].lstrip().startswith("#")
        if commented and names[0] not in wanted and (len(names[0]) > 1 or delimiter.isspace()):
            bare = names[0].lstrip("# ")
            names = [bare, *names[1:]] if bare else names[1:]
        header = Header(names)
        found = sum(bool(header.matches(name)) for name in wanted)
        if found or place < _ROWS_SEEN:
            rows, above = ([fields for fields, _ in part] for part in (seen[place + 1 :], seen[:place]))
            yield _Candidate(
                delimiter, names, end_line, rows, [end for _, end in seen[place + 1 :]], above, found, commented
            )


def _best(lines: list[bytes], delimiters: Sequence[str], wanted: Sequence[str], most: int) -> _Candidate | None:
    # Nearly every file has its header on the first line, which saves splitting the others six ways.
    for delimiter in delimiters:
        if delimiter.strip(" ") and lines and delimiter.encode() in lines[0]:
            for first in _candidates(lines, delimiter, wanted, 1):
                complete = first.found == len(wanted) > 0 and all(first.names[1:])
                if complete and first.regular and not first.commented:
                    return first
    candidates = (found for delimiter in delimiters for found in _candidates(lines, delimiter, wanted, most))
    return max(candidates, key=_Candidate.merit, default=None)


def _are_row_names(candidate: _Candidate, first_row: bytes) -> bool:
    """R leaves the header one field short. An unquoted decimal comma looks the same, and must not pass."""
    names = [row[0].strip() for row in candidate.rows]
    if len(set(names)) < len(names):
        return False
    if first_row.lstrip().startswith(b'"') or not any(map(_NUMBER.fullmatch, names)):
        return True
    if not all(name.isdecimal() for name in names):
        return False
    return candidate.delimiter != "," or all(int(a) < int(b) for a, b in pairwise(names))


def _refuse_data_above(best: _Candidate, file: str) -> None:
    def pattern(row: list[str]) -> tuple[bool, ...]:
        return tuple(bool(_NUMBER.fullmatch(field)) for field in row)

    if not best.above or best.above[-1][0].startswith("#"):
        return
    if any(above := pattern(best.above[-1])) and above in map(pattern, best.rows):
        raise LmfitError(
            f"The header of {file} is on line {best.end_line}, below lines that look like data. "
            f"Move it to the top, or leave those lines out with --skip {best.end_line - 1}.",
            "data_above_header",
        )


def sniff(head: bytes, complete: bool, wanted: Sequence[str], reading: Reading, file: str) -> Dialect:
    """Find the layout from the start of a file. The header is the line that has the wanted names."""
    bom = codecs.BOM_UTF8 if head.startswith(codecs.BOM_UTF8) else b""
    lines = head[len(bom) :].splitlines(keepends=True)
    lines = lines if complete else lines[:-1]
    skipped = reading.skip or 0
    delimiters: Sequence[str] = [reading.delimiter] if reading.delimiter else _DELIMITERS
    if stated := re.fullmatch(rb'"?sep=([^"\w])"?\W*', b"".join(lines[skipped : skipped + 1]), re.IGNORECASE):
        delimiters, skipped = [reading.delimiter or stated[1].decode("latin-1")], skipped + 1
    while reading.no_header and skipped < len(lines) and re.match(rb"\s*(#(?!N/A)|$)", lines[skipped]):
        skipped += 1
    body = lines[skipped:]
    searching = not reading.no_header and reading.skip is None
    best = _best(body, delimiters, [] if reading.no_header else wanted, MOST_LINES_ABOVE if searching else 1)
    if best is None:
        raise LmfitError(f"{file} is empty" + (f" after the {skipped} skipped lines." if skipped else "."), "empty")
    units = 0 if reading.no_header else units_rows(best.rows, reading.na)
    skipped_units = " ".join(
        field.strip() for row in best.rows[:units] for field in row if re.search(r"[^-=+|:\s]", field)
    )
    header_end = best.end_line
    best = replace(best, rows=best.rows[units:], end_line=[best.end_line, *best.row_ends][units])
    names, trailing, end_line = best.names, False, best.end_line
    if reading.no_header:
        filled = max(i + 1 for row in [names, *best.rows] for i, field in enumerate(row) if field.strip())
        names, end_line = [f"V{i + 1}" if i < filled else "" for i in range(len(names))], 0
    elif best.width == len(names) + 1:
        trailing = not any(row[-1].strip() for row in best.rows if len(row) == best.width)
        # A quote after a backslash can also make each row one field longer.
        escaped = not reading.escape and b'\\"' in b"".join(body[end_line : end_line + 1])
        if not trailing and not escaped and _are_row_names(best, b"".join(body[end_line : end_line + 2])):
            names = ["", *names]
    elif best.regular:
        names = names[: best.width]
    if best.found:
        _refuse_data_above(replace(best, end_line=header_end), file)
    fields = [field for row in [best.names, *best.rows] for field in row[:100]]
    continental = best.delimiter == ";" or any(map(_DECIMAL_COMMA.fullmatch, fields))
    length = len(bom) + sum(map(len, lines[: skipped + end_line]))
    return Dialect(
        delimiter=best.delimiter,
        names=tuple(names),
        preamble=head[:length],
        lines_above=len(best.above),
        units=skipped_units,
        trailing=trailing,
        row_names=len(names) > len(best.names),
        continental=continental and not any(map(_DECIMAL_POINT.fullmatch, fields)),
    )
