"""What the typed formats share. Each gives its columns' fields and batches of Arrow values."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmcli.errors import ColumnError, LmfitError, listed
from lmcli.readers.cells.dates import DATE_LIKE
from lmcli.readers.cells.numbers import column_unit
from lmcli.readers.cells.shapes import TextCells
from lmcli.readers.decode import Decoder
from lmcli.readers.frame import Arrow, Frame, Kind
from lmcli.readers.header import Header
from lmcli.readers.labels import r_number
from lmcli.readers.part import Part
from lmcli.readers.totals.labels import is_text
from lmcli.readers.typed.column import StoredColumn, extension_metadata, kind_of, text_cells
from lmcli.reports import Note
lazy from lmcli.readers.typed.codebook import Codebook, haven_codebook

BATCH_ROWS = 1 << 16
_BATCH_CELLS = 1 << 21
_FIRST_ROWS = 200
# For parts that are written out again, once their text is decoded.
BATCH_BYTES = 16 << 20


def batch_rows(columns: int) -> int:
    return min(BATCH_ROWS, max(_BATCH_CELLS // max(1, columns), 2 * columns))


@contextmanager
def reading_as(format: str, name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if isinstance(error, MemoryError):
            raise
        detail = str(error).strip().splitlines()[0]
        if isinstance(error, pa.ArrowNotImplementedError):
            message = f"{name} uses something that Arrow cannot read: {detail}. Save it again without that."
            raise LmfitError(message, "unsupported_format") from None
        message = f"Cannot read {name} as {format}. It may be damaged or cut short: {detail}"
        raise LmfitError(message, "damaged_file") from None


def header_of(schema: Any) -> Header:
    """`.` does not stand for a pandas index, nor for columns that a model cannot use."""
    try:
        index = json.loads((schema.metadata or {}).get(b"pandas", "{}")).get("index_columns", [])
    except ValueError:
        index = []
    left_out = [
        position
        for position, stored in enumerate(schema)
        if stored.name in index
        or stored.name.startswith("__index_level_")
        or not (kind_of(stored.type) or StoredColumn(stored).kind)
    ]
    return Header(schema.names, left_out)


def _by_decoded_bytes(table: Arrow) -> list[Arrow]:
    """Slices that stay small when their dictionaries are spelled out."""
    sizes = np.full(len(table), table.nbytes / max(1, len(table)))
    for column in table.columns:
        if pa.types.is_dictionary(column.type) and kind_of(column.type) == "text":
            lengths = [pc.binary_length(c.dictionary.cast(pa.large_binary())).take(c.indices) for c in column.chunks]
            sizes += pa.chunked_array(lengths, pa.int64()).fill_null(0).to_numpy()
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // BATCH_BYTES)) + 1
    return [table.slice(start, end - start) for start, end in zip([0, *cuts], [*cuts, len(table)], strict=True)]


@dataclass(frozen=True, kw_only=True)
class TablePart(Part):
    """`stored` describes each column of the table, and `places` says where each used one is in it."""

    stored: Sequence[StoredColumn]
    places: dict[str, int]
    decoder: Decoder
    # Likewise for the columns, by their positions in the file, that may label a row as a total.
    label_places: dict[int, int]
    every_column: bool
    table: Arrow = field(default=None, repr=False)

    def pieces(self) -> Iterator[Part]:
        for table in _by_decoded_bytes(self.table) if self.every_column else [self.table]:
            yield replace(self, table=table, every_column=False)

    def portable(self) -> Part:
        # A pickled slice would carry all the rows that it was cut from.
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, self.table.schema) as writer:
            writer.write(self.table)
        return replace(self, table=pa.ipc.open_stream(sink.getvalue()).read_all())

    def _without_totals(self) -> Arrow:
        labels = {position: self.stored[at].cells(self.table.column(at)) for position, at in self.label_places.items()}
        if (keep := self.decoder.totals.data_rows(labels)) is None:
            return self.table
        # Arrow cannot filter every type.
        edges = np.flatnonzero(np.diff(keep, prepend=False, append=False)).reshape(-1, 2)
        return pa.concat_tables([self.table.slice(0, 0), *(self.table.slice(a, b - a) for a, b in edges)])

    def frame(self) -> Frame:
        table, decoder = self._without_totals(), self.decoder
        columns = {name: self.stored[at].decoded(name, table.column(at), decoder) for name, at in self.places.items()}
        return Frame(len(table), columns | decoder.constant_columns(self.constants, len(table)))

    def texts(self, name: str) -> Arrow | None:
        if (at := self.places.get(name)) is None or self.stored[at].kind != "text":
            return None
        return text_cells(self.stored[at].cells(self._without_totals().column(at)))

    def cells(self) -> Arrow:
        table = self._without_totals()
        columns = [stored.cells(chunks) for stored, chunks in zip(self.stored, table.columns, strict=True)]
        return pa.table(columns, names=table.column_names)


class TypedFile:
    """A format gives `field` and `tables`, or else a schema in place of the first."""

    notes: tuple[Note, ...] = ()
    continental = False

    def __init__(self, name: str, schema: Any, size: int | None) -> None:
        self.name, self.header, self._fields, self._size = name, header_of(schema), schema, size
        self._stored: dict[int, StoredColumn] = {}

    def tables(self, positions: list[int]) -> Iterator[tuple[Arrow, float | None]]:
        """These columns in tables of any size, each with the share of the file that has then been read."""
        raise NotImplementedError

    def field(self, position: int) -> Any:
        return self._fields.field(position)

    def codebook(self, position: int) -> Codebook | None:
        type = self.field(position).type
        if pa.types.is_dictionary(type) and kind_of(type) == "number" and b"pandas" in (self._fields.metadata or {}):
            # A pandas category of numbers is a factor.
            chunks = [*table.column(0).chunks for table, _ in self.tables([position])]
            return Codebook({code: r_number(code) for code in [*map(float, c.dictionary.to_pylist()) for c in chunks]})
        serialized = extension_metadata(self.field(position), "arrow.r.vctrs")
        try:
            return haven_codebook(serialized) if serialized else None
        except ValueError, LookupError, TypeError, RuntimeError, StopIteration:
            message = f"Column {self.header.names[position]} of {self.name} has value labels that cannot be read."
            raise LmfitError(f"{message} Save it after haven::as_factor().", "unusable_type") from None

    def stored(self, position: int) -> StoredColumn:
        if position not in self._stored:
            column = StoredColumn(self.field(position))
            if kind_of(column.field.type) in ("number", "text") and (codebook := self.codebook(position)):
                column = self._with_codebook(column, codebook, position)
            self._stored[position] = column
        return self._stored[position]

    def _with_codebook(self, column: StoredColumn, codebook: Codebook, position: int) -> StoredColumn:
        """It is a factor only if every value has a label."""
        labelled, all_labelled = set(), True
        for table, _ in self.tables([position]):
            for chunk in table.column(0).chunks:
                codes = codebook.codes(chunk).drop_null().unique()
                known = codes.filter(codebook.labelled(codes).is_valid())
                labelled.update(known.to_pylist())
                all_labelled &= len(known) == len(codes)
        return StoredColumn(column.field, codebook, tuple(sorted(labelled)), all_labelled and bool(labelled))

    @cached_property
    def schema(self) -> Any:
        columns = map(self.stored, range(len(self.header.names)))
        return pa.schema((column.field.name, column.type) for column in columns)

    def is_blank(self, position: int) -> bool:
        return bool(pa.types.is_null(self.field(position).type))

    def kind(self, name: str, position: int) -> Kind | None:
        """None for a column of nulls, which goes with any kind."""
        if (column := self.stored(position)).kind is None:
            what = f"periods of the frequency {column.frequency}" if column.frequency else f"the type {column.type}"
            message = f"Column {name} of {self.name} has {what}, which a model cannot use."
            raise ColumnError(message, "unusable_type", name)
        return None if self.is_blank(position) else column.kind

    def first_cells(self, positions: dict[str, int], decoder: Decoder) -> dict[str, Arrow]:
        found = {name: self._formatted_cells(position) for name, position in positions.items()}
        return {name: cells for name, cells in found.items() if cells}

    def _formatted_cells(self, position: int) -> Arrow | None:
        """The first cells of a column of strings, if they are dates or amounts. Digits alone were meant as codes."""
        column = self.stored(position)
        if "string" not in str(column.type) or pa.types.is_dictionary(column.type) or column.kind != "text":
            return None
        for table, _ in self.tables([position]):
            if strings := column.cells(table.column(0).slice(0, BATCH_ROWS)).drop_null():
                cells = TextCells(text_cells(strings.slice(0, _FIRST_ROWS)))
                return cells.texts if any(cells.matches(DATE_LIKE) or ()) or column_unit(cells) else None
        return None

    def _label_positions(self, used: set[int], decoder: Decoder) -> list[int]:
        # Parquet reads columns by name.
        distinct = [at for at, name in enumerate(self.header.names) if len(self.header.matches(name)) == 1]
        searched = decoder.totals.searched(distinct, used, decoder.input_bytes or self._size)
        return [at for at in searched if is_text(self.stored(at).type if at in used else self.field(at).type)]

    def layout(self, positions: dict[str, int], decoder: Decoder, every_column: bool) -> tuple[list[int], TablePart]:
        """The positions to read, and a part that lacks only its rows."""
        used, everything = set(positions.values()), range(len(self.header.names))
        labels = self._label_positions(used, decoder)
        read = list(everything) if every_column else sorted(used.union(labels))
        places = dict(zip(read, range(len(read)), strict=True))
        return read, TablePart(
            stored=list(map(self.stored, read)),
            places={name: places[position] for name, position in positions.items()},
            label_places={position: places[position] for position in labels},
            decoder=decoder,
            every_column=every_column,
            notes=tuple(
                note for name, at in positions.items() for note in _label_notes(name, self.stored(at), decoder)
            ),
        )

    def parts(self, positions: dict[str, int], decoder: Decoder, every_column: bool) -> Iterator[Part]:
        read, blank = self.layout(positions, decoder, every_column)
        most, before = batch_rows(len(positions)), 0.0
        for table, share in _gathered(self.tables(read), most):
            for start in range(0, len(table), most):
                progress = share and before + (share - before) * min(1, (start + most) / len(table))
                yield replace(blank, table=table.slice(start, min(most, len(table) - start)), progress=progress)
            before = share or 0.0


def _gathered(tables: Iterator[tuple[Arrow, float | None]], rows: int) -> Iterator[tuple[Arrow, float | None]]:
    """Small batches put together, since each part has a cost of its own."""
    held, count, share = [], 0, None
    for table, share in tables:
        held += table.to_batches()
        if 2 * (count := count + len(table)) > rows:
            yield pa.Table.from_batches(held), share
            held, count = [], 0
    if count:
        yield pa.Table.from_batches(held), share


def _label_notes(name: str, column: StoredColumn, decoder: Decoder) -> Iterator[Note]:
    """A label on only some numbers often marks a code for no answer."""
    if column.codebook and column.kind == "number" and not decoder.needs[name].labels:
        labels = {r_number(code): column.codebook.labels[code] for code in column.labelled_codes}
        if shown := [f"{code} = {label}" for code, label in labels.items() if code not in decoder.na]:
            yield Note(
                "some_labels",
                f"Column {name} is used as numbers, since only some of its values have labels: {listed(shown, 4)}. "
                "If one of these means no answer, name its code with --na.",
            )
