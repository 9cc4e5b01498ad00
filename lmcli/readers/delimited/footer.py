"""A row of totals at the end of a text file."""

import re
from dataclasses import dataclass, replace

import pyarrow as pa

from lmcli.errors import quoted
from lmcli.readers.cells.numbers import number_formats
from lmcli.readers.cells.shapes import TextCells
from lmcli.readers.delimited import records
from lmcli.readers.delimited.dialect import Dialect
from lmcli.readers.delimited.part import CsvPart
from lmcli.readers.frame import Arrow, Frame
from lmcli.reports import Note

_LABELS = r"(sub)?tota+l(s|e|es|t)?|sum(s|me|ma|a)?|somme|(ins)?gesamt\w*|razem|итого|всего|[合总總][計计]"
_TOTAL = re.compile(rf'\b({_LABELS})\b|(^|[,;|\t"])all($|[,;|\t"])', re.I | re.M)
_ONLY_TOTAL = re.compile(rf"\W*(grand )?({_LABELS})\W*", re.I)
_STATISTIC = re.compile(r"\b(average|avg|mean|median|min(imum)?|max(imum)?|count|std|stdev|sd)\b", re.I)
# Footnotes and further statistics may follow the total.
_LAST_ROWS = 6
_TAIL_BYTES = 1 << 16


@dataclass(frozen=True, kw_only=True)
class Footer(CsvPart):
    """A row that is labelled as a total, with any statistics under it. The sums above say whether it is one."""

    def frame(self) -> Frame:
        """No rows, unless it has proved to be data."""
        return CsvPart.frame(self if self.file in self.layout.decoder.kept_footers else replace(self, data=b""))

    def cells(self) -> Arrow:
        return CsvPart.cells(self if self.file in self.layout.decoder.kept_footers else replace(self, data=b""))

    def lines(self, separator: bytes) -> None:
        return None

    def texts(self, name: str) -> None:
        return None

    def _is_total(self, fields: list[str], sums: dict[str, float], rows: int) -> bool:
        for name, total in sums.items():
            text = "".join(fields[self.layout.positions[name] :][:1])
            cells = TextCells(pa.array([text.encode(errors="surrogateescape")]))
            # The rows and their total may each have been rounded to the digits shown.
            decimals = re.search(r"[.,](\d+)\s*$", text)
            rounding = 0.5 * 10.0 ** -len(decimals[1]) * rows**0.5 if decimals else 0.5
            slack = max(1e-9 * abs(total), min(rounding, 1e-2 * abs(total)))
            for spelling in number_formats(None, None):
                if (value := spelling.parse(cells)) is not None and total and abs(value[0] - total) <= slack:
                    return True
        return False

    def judged(self, sums: dict[str, float], rows: int) -> tuple[bool, list[Note]]:
        """Whether to leave it out, and what to tell the user."""
        fields, shown = self.layout.dialect.fields(self.data), quoted(self.data.decode(errors="replace").strip())
        if self._is_total(fields, sums, rows):
            return True, [Note("total_row", f"Left out the total at the end of {self.file}: {shown}.")]
        message = f"Kept {shown} in {self.file} as data, since it is not the sum of the rows above."
        return False, [Note("total_kept", message)] if any(map(_ONLY_TOTAL.fullmatch, fields)) else []


def footer_span(data: bytes, dialect: Dialect) -> tuple[int, int]:
    """Where the footer is in the last bytes of a file. It is empty, at their end, if there is none."""
    blank = dialect.separators + b" \t\r\n\x1a"
    # Most files have no such word near their end, which saves finding their rows.
    lines = data[-_TAIL_BYTES:].rstrip(blank).replace(b"\r", b"\n").rsplit(b"\n", 4 * _LAST_ROWS)[-4 * _LAST_ROWS :]
    if not _TOTAL.search(b"\n".join(lines).translate(None, b"0123456789.-").decode(errors="replace")):
        return len(data), len(data)
    rest, end = data, None
    for _ in range(_LAST_ROWS):
        filled = rest.rstrip(blank)
        start = records.last_row_start(filled, dialect.separators)
        row = filled[start:].decode(errors="replace")
        if _TOTAL.search(row):
            return start, end or len(rest)
        end = (end or len(rest)) if _STATISTIC.search(row) else None
        rest = filled[:start]
    return len(data), len(data)
