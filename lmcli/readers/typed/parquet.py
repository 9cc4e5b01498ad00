"""A Parquet file, whose row groups are read by the workers."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from lmcli.readers.decode import Decoder
from lmcli.readers.frame import Arrow, Frame
from lmcli.readers.part import Part
from lmcli.readers.streams import Origin
from lmcli.readers.typed import file as typed
from lmcli.readers.typed.column import kind_of
from lmcli.readers.typed.file import TablePart, TypedFile, batch_rows, reading_as
from lmcli.reports import Note

# For a look at one column, whose cells may be long.
_SAMPLE_ROWS = 1 << 12

type Location = str | IO[bytes]


def _file(location: Location) -> Any:
    # A native file, since a string would be taken for a URI.
    return pa.OSFile(os.fsencode(location)) if isinstance(location, str) else location


def _open(location: Location, **options: Any) -> Any:
    return pq.ParquetFile(
        _file(location),
        # Without these two, all that is read is kept.
        pre_buffer=False,
        buffer_size=1 << 16,
        page_checksum_verification=True,
        # Nanoseconds, the default, wrap around outside 1677 to 2262.
        coerce_int96_timestamp_unit="us",
        **options,
    )


def _first_open(location: Location) -> tuple[Any, bool]:
    """Also whether Arrow's own copy of the schema had to be hidden. Arrow refuses one with polars' Int128 in it."""
    try:
        return _open(location), False
    except pa.ArrowNotImplementedError:
        file = _file(location)
        file.seek(-8, os.SEEK_END)
        file.seek(-8 - int.from_bytes(file.read(4), "little"), os.SEEK_END)
        footer = b"PAR1" + file.read().replace(b"ARROW:schema", b"ARROW:hidden")
        return _open(location, metadata=pq.read_metadata(pa.BufferReader(footer))), True


def _is_plain_text(type: Any) -> bool:
    """Such a column is best read as a dictionary. Asking that of a stored dictionary would lose its order."""
    return kind_of(type) == "text" and not isinstance(type, pa.DictionaryType | pa.BaseExtensionType)


@dataclass(frozen=True, kw_only=True)
class RowGroups(Part):
    """Small row groups, which a worker reads together, or else groups that are read in batches of `batch_rows`."""

    location: Location
    groups: list[int]
    batch_rows: int | None
    blank: TablePart
    metadata: Any = field(default=None, repr=False)

    def portable(self) -> RowGroups:
        return replace(self, metadata=None)

    def _reader(self) -> tuple[Any, list[str] | None]:
        fields = [column.field for column in self.blank.stored]
        texts = [stored.name for stored in fields if _is_plain_text(stored.type)]
        file = _open(
            self.location, metadata=self.metadata or _first_open(self.location)[0].metadata, read_dictionary=texts
        )
        return file, None if self.blank.every_column else [stored.name for stored in fields]

    def _holding(self, table: Arrow) -> TablePart:
        return replace(self.blank, table=table, **{name: getattr(self, name) for name in Part.__annotations__})

    def _whole(self) -> TablePart:
        with reading_as("Parquet", self.file):
            file, columns = self._reader()
            return self._holding(file.read_row_groups(self.groups, columns, use_threads=False))

    def pieces(self) -> Iterator[Part]:
        if self.batch_rows:
            with reading_as("Parquet", self.file):
                file, columns = self._reader()
                for batch in file.iter_batches(self.batch_rows, self.groups, columns):
                    yield from self._holding(pa.Table.from_batches([batch])).pieces()
        elif isinstance(self.location, str) and not self.blank.every_column:
            yield self
        else:
            # Workers cannot share a spooled pipe's one position, and decoded sizes are known only after reading.
            yield from self._whole().pieces()

    def frame(self) -> Frame:
        return self._whole().frame()

    def texts(self, name: str) -> Arrow | None:
        return self._whole().texts(name)


class ParquetFile(TypedFile):
    def __init__(self, origin: Origin) -> None:
        self._location = origin.location
        with reading_as("Parquet", origin.name):
            file, hidden = _first_open(self._location)
            self._metadata = file.metadata
            super().__init__(origin.name, file.schema_arrow, origin.size)
        self._groups = [self._metadata.row_group(index) for index in range(self._metadata.num_row_groups)]
        if hidden:
            message = (
                f"{origin.name} has a column of 128-bit integers, which keeps Arrow from reading its time zones and "
                "orders of categories. Times are taken in UTC, and categories are sorted."
            )
            self.notes = (Note("schema_ignored", message),)

    def is_blank(self, position: int) -> bool:
        """Writers give a column of nulls any type, but count its nulls."""
        schema, name = self._metadata.schema, self.field(position).name
        leaf = next((at for at in range(position, len(schema)) if schema.column(at).path == name), None)
        if leaf is None or not self._metadata.num_rows or super().is_blank(position):
            return super().is_blank(position)
        found = ((group.column(leaf).statistics, group.num_rows) for group in self._groups)
        return all(statistics is not None and statistics.null_count == rows for statistics, rows in found)

    def tables(self, positions: list[int]) -> Iterator[tuple[Arrow, None]]:
        with reading_as("Parquet", self.name):
            names = [self.field(position).name for position in positions]
            for batch in _open(self._location, metadata=self._metadata).iter_batches(_SAMPLE_ROWS, columns=names):
                yield pa.Table.from_batches([batch]), None

    def parts(self, positions: dict[str, int], decoder: Decoder, every_column: bool) -> Iterator[Part]:
        _, blank = self.layout(positions, decoder, every_column)
        most = batch_rows(len(positions))
        for groups, rows in _runs([group.num_rows for group in self._groups], most):
            stored_bytes = sum(self._groups[index].total_byte_size for index in groups) if every_column else 0
            batch = max(1, min(most, rows * typed.BATCH_BYTES // max(1, stored_bytes)))
            yield RowGroups(
                location=self._location,
                groups=groups,
                batch_rows=batch if rows > batch else None,
                blank=blank,
                notes=blank.notes,
                metadata=self._metadata,
                progress=(groups[-1] + 1) / len(self._groups),
            )


def _runs(sizes: list[int], most: int) -> Iterator[tuple[list[int], int]]:
    """Neighbouring row groups that together have at most so many rows, or one that has more."""
    run: list[int] = []
    rows = 0
    for group, size in enumerate(sizes):
        if run and rows + size > most:
            yield run, rows
            run, rows = [], 0
        run.append(group)
        rows += size
    if run:
        yield run, rows
