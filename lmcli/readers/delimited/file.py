"""A delimited text file: its header, and its rows cut into parts."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from lmcli.errors import LmfitError, RowError, counted, quoted
from lmcli.options import Reading
from lmcli.readers.decode import Decoder
from lmcli.readers.delimited import records
from lmcli.readers.delimited.dialect import MOST_LINES_ABOVE, Dialect, sniff
from lmcli.readers.delimited.footer import table_end
from lmcli.readers.delimited.part import CsvLayout, CsvPart
from lmcli.readers.frame import Arrow
from lmcli.readers.header import Header
from lmcli.readers.reader import Reader
from lmcli.readers.streams import Origin, WholeLines
from lmcli.reports import Note

PART_BYTES = 4 << 20
PART_ROWS = 1 << 17
_HEAD_BYTES = 1 << 16
_HEAD_LINES = 8


def _part_size(row_bytes: float, columns: int) -> int:
    """Each part costs something for each column, and more for its triangle, so wide files get larger parts."""
    usual = min(PART_BYTES, row_bytes * PART_ROWS)
    wide = min(3 * PART_BYTES, row_bytes * 32 * columns)
    very_wide = min(8 * PART_BYTES, row_bytes * 2 * columns)
    return int(max(1, usual, wide, very_wide))


def _notes(dialect: Dialect) -> Iterator[Note]:
    if dialect.lines_above:
        yield Note("lines_skipped", f"Skipped {counted(dialect.lines_above, 'line')} above the header.")
    if dialect.units:
        yield Note("units_row", f"Skipped the units under the header: {quoted(dialect.units)}.")
    if dialect.row_names:
        yield Note("row_names", "The header is one field short, so the first field of each row is taken as its name.")


def _notes_below(text: bytes) -> tuple[Note, ...]:
    lines = [bare for line in text.decode(errors="replace").splitlines() if (bare := line.strip(' \t,;"\x1a'))]
    if not lines:
        return ()
    return (
        Note("lines_skipped", f"Skipped {counted(len(lines), 'line')} under the table: {quoted(' '.join(lines))}."),
    )


class CsvFile:
    def __init__(self, origin: Origin, wanted: Sequence[str], reading: Reading, like: Reader | None) -> None:
        """`like` is an earlier file, whose layout this one has if it starts with the same bytes."""
        self.origin, self._reading = origin, reading
        head, complete = self._head(_HEAD_LINES + (reading.skip or 0))
        origin.refuse_binary(head)
        self._layouts: dict[tuple[Dialect, Decoder], CsvLayout] = like._layouts if isinstance(like, CsvFile) else {}
        if isinstance(like, CsvFile) and not reading.no_header and like.starts(head):
            self.dialect: Dialect = like.dialect
            self.header: Header = like.header
        else:
            self.dialect = sniff(head, complete, wanted, reading, origin.name)
            self.header = Header(self.dialect.names)
            if not complete and not any(map(self.header.matches, wanted)):
                self.dialect = sniff(*self._head(MOST_LINES_ABOVE + _HEAD_LINES), wanted, reading, origin.name)
                self.header = Header(self.dialect.names)
        self._start, self._complete = head[len(self.dialect.preamble) :], complete
        self.continental = self.dialect.continental
        self.schema = pa.schema((name.encode(errors="surrogateescape"), pa.binary()) for name in self.dialect.names)
        self.notes = tuple(_notes(self.dialect))

    def kind(self, name: str, position: int) -> None:
        return None

    def starts(self, head: bytes) -> bool:
        return head.startswith(self.dialect.preamble) and self.dialect.preamble.endswith((b"\n", b"\r"))

    @contextmanager
    def _text(self) -> Iterator[tuple[records.Readable, Any]]:
        with self.origin.text(self._reading.encoding) as (stream, raw):
            yield records.Unescaped(stream, escape.encode()) if (escape := self._reading.escape) else stream, raw

    def _head(self, lines: int) -> tuple[bytes, bool]:
        head = b""
        with self._text() as (stream, _):
            while more := stream.read(max(_HEAD_BYTES, len(head))):
                head += more
                breaks = records.count_lines(head)
                if len(more) >= _HEAD_BYTES and (breaks > lines or b"\0" in head[:1024]):
                    return head, False
                if len(head) > records.LONGEST_ROW * (breaks + 1):
                    limit = records.LONGEST_ROW >> 20
                    raise LmfitError(
                        f"The limit for a row is {limit} MiB, and {self.origin.name} has a longer one.", "limit"
                    )
        return head, True

    def _table_end(self, last_rows: bytes) -> int:
        return table_end(self._start, last_rows, self.dialect, self._reading.na)

    def first_cells(self, positions: dict[str, int], decoder: Decoder) -> dict[str, Arrow]:
        rows, dialect = self._start, self.dialect
        end = self._table_end(rows) if self._complete else records.last_row_start(rows, dialect.separators)
        try:
            part = CsvPart(layout=CsvLayout.of(dialect, {}, decoder), data=rows[:end], last=self._complete)
            return dict(zip(positions, part.bytes_at(list(positions.values())), strict=True))
        except RowError as error:
            raise error.at(f"row {error.position + 1} of {self.origin.name}") from None

    def parts(self, positions: dict[str, int], decoder: Decoder, every_column: bool) -> Iterator[CsvPart]:
        dialect, origin = self.dialect, self.origin
        # Files that are laid out alike share one parser, and what it has learned.
        if (layout := self._layouts.get((dialect, decoder))) is None:
            layout = self._layouts[dialect, decoder] = CsvLayout.of(dialect, positions, decoder)
        row_bytes = len(self._start) / (1 + records.count_lines(self._start))
        size = _part_size(row_bytes, len(layout.positions))
        as_stored = not (origin.spool or origin.compression or self._reading.encoding or self._reading.escape)
        offset = len(dialect.preamble)
        with self._text() as (stream, raw):
            start = b""
            while len(start) < offset and (more := stream.read(offset - len(start))):
                start += more
            lines = WholeLines(raw) if as_stored else stream
            for data, last, quotes in records.chunks(lines, start[offset:], size, dialect.separators):
                progress = raw.tell() / origin.size if origin.size else None
                rows = data[: self._table_end(data)] if last else data
                notes = _notes_below(data[len(rows) :])
                stored = (origin.path, offset, len(rows)) if as_stored else None
                part = CsvPart(
                    layout=layout,
                    data=rows,
                    first=offset == len(dialect.preamble),
                    last=last,
                    quotes=quotes,
                    stored=stored,
                    progress=progress,
                    notes=notes,
                )
                yield part.without_closing_total() if last and not part.first else part
                offset += len(data)
