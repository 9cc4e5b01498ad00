"""A Parquet file: its columns' kinds, and its row groups as parts."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from lmcli.arrays import Floats
from lmcli.errors import LmfitError
from lmcli.readers.decode import Decoder, labels_of
from lmcli.readers.frame import Arrow, Column, Frame, Kind, Labels, one_array
from lmcli.readers.header import Header
from lmcli.readers.part import Part
from lmcli.readers.streams import Origin
from lmcli.reports import Note

BATCH_ROWS = 1 << 16
_BATCH_CELLS = 1 << 21
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


@contextmanager
def _damage(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if isinstance(error, MemoryError):
            raise
        detail = str(error).strip().splitlines()[0]
        raise LmfitError(f"Cannot read {name} as Parquet. It may be damaged or cut short: {detail}") from None


def _open(location: Any, **options: Any) -> Any:
    # A native file, since a string would be taken for a URI. Without these options all that is read is kept.
    file = pa.OSFile(os.fsencode(location)) if isinstance(location, str) else location
    return pq.ParquetFile(file, pre_buffer=False, buffer_size=1 << 16, page_checksum_verification=True, **options)


def _kind(type: Any) -> Kind | None:
    types = pa.types
    if types.is_dictionary(type):
        return _kind(type.value_type)
    if types.is_boolean(type):
        return "logical"
    if types.is_date(type):
        return "date"
    if types.is_timestamp(type):
        return "timestamp"
    numeric = (types.is_integer, types.is_floating, types.is_decimal, types.is_duration, types.is_time, types.is_null)
    if any(test(type) for test in numeric):
        return "number"
    return "text" if re.fullmatch("(large_)?(string|binary)(_view)?|extension<arrow.uuid>", str(type)) else None


def _is_plain_text(type: Any) -> bool:
    """Such a column is best read as a dictionary. Asking that of a stored dictionary would lose its order."""
    return _kind(type) == "text" and not isinstance(type, pa.DictionaryType | pa.BaseExtensionType)


def _values(array: Arrow) -> Floats:
    """Numbers as they are, dates in days, and other times in seconds."""
    type = array.type
    if pa.types.is_decimal(type):
        # The direct cast is one unit in the last place off for many prices.
        array = array.cast(pa.string())
    elif pa.types.is_date(type):
        array = array.cast(pa.date32(), safe=False).view(pa.int32())
    elif pa.types.is_temporal(type):
        ticks = array.view(pa.int64() if type.bit_width == 64 else pa.int32())
        seconds, rest = np.divmod(ticks.fill_null(0).to_numpy(), _PER_SECOND[type.unit])
        return np.asarray(np.where(array.is_null(), np.nan, seconds + rest / _PER_SECOND[type.unit]))
    array = array if pa.types.is_float64(type) else array.cast(pa.float64(), safe=False)
    values: Floats = array.to_numpy(zero_copy_only=False)
    return values


def _enum_order(field: Any) -> list[str] | None:
    """polars keeps the order of an Enum in metadata, as `length;name` pairs."""
    rest = next((v for k, v in (field.metadata or {}).items() if k.startswith(b"_PL_ENUM_VALUES")), None)
    names = []
    while rest and (match := re.match(rb"(\d+);", rest)):
        end = match.end() + int(match[1])
        names.append(rest[match.end() : end].decode())
        rest = rest[end:]
    return names or None


def _column(name: str, chunks: Arrow, stored: Any, decoder: Decoder) -> Column:
    array = one_array(chunks)
    if decoder.kinds[name] == "text":
        if isinstance(array, pa.ExtensionArray):
            ids = Labels.of(array.storage)
            array = Labels(
                ids.codes, pa.array([str(UUID(bytes=raw)) for raw in ids.names.to_pylist()], pa.string())
            ).texts()
        if order := _enum_order(stored):
            joint = Labels.concatenate([Labels.of(pa.array(order)), _as_text(labels_of(array))])
            codes = joint.codes[len(order) :]
            array = pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), joint.names, ordered=True)
        return decoder.from_texts(name, array if _kind(array.type) == "text" else array.cast(pa.string()))
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if decoder.needs[name].key and pa.types.is_signed_integer(array.type) and not (array.null_count or decoder.na):
        return Column("number", None, Labels.of_ids(array.cast(pa.int64())), finite=True)
    exact = pa.types.is_integer(array.type) or (pa.types.is_decimal(array.type) and not array.type.scale)
    labels = _as_text(Labels.of(array)) if exact and decoder.needs[name].labels else None
    return decoder.from_values(name, _values(array), labels)


def _as_text(labels: Labels) -> Labels:
    return Labels(labels.codes, labels.names.cast(pa.string()))


@dataclass(frozen=True, kw_only=True)
class RowGroups(Part):
    """Small row groups, which a worker reads together, or a large one, which is read in batches of `most_rows`."""

    location: Any
    groups: list[int]
    rows: int
    most_rows: int
    fields: dict[str, Any]
    decoder: Decoder
    every_column: bool
    metadata: Any = field(default=None, repr=False)
    table: Arrow | None = field(default=None, repr=False)

    def portable(self) -> RowGroups:
        return replace(self, metadata=None)

    def _reader(self) -> tuple[Any, list[str] | None]:
        if self.every_column:
            return _open(self.location, metadata=self.metadata), None
        used = {stored.name: stored.type for stored in self.fields.values()}
        texts = [name for name, type in used.items() if _is_plain_text(type)]
        return _open(self.location, metadata=self.metadata, read_dictionary=texts), list(used)

    def pieces(self) -> Iterator[Part]:
        if self.table is not None or self.rows <= self.most_rows:
            # A spooled pipe has one position, so workers cannot share it.
            yield self if isinstance(self.location, str) else replace(self, table=self.cells())
            return
        with _damage(self.file):
            file, columns = self._reader()
            for batch in file.iter_batches(self.most_rows, self.groups, columns):
                yield replace(self, table=pa.Table.from_batches([batch]))

    def cells(self) -> Arrow:
        if self.table is not None:
            return self.table
        with _damage(self.file):
            file, columns = self._reader()
            return file.read_row_groups(self.groups, columns, use_threads=False)

    def frame(self) -> Frame:
        table = self.cells()
        columns = {name: _column(name, table[f.name], f, self.decoder) for name, f in self.fields.items()}
        return Frame(len(table), columns | self.decoder.constant_columns(self.constants, len(table)))


class ParquetFile:
    notes: tuple[Note, ...] = ()
    continental = False

    def __init__(self, origin: Origin) -> None:
        self.origin = origin
        self._location = origin.spool.whole() if origin.spool else origin.path
        with _damage(origin.name):
            file = _open(self._location)
            self._metadata, self.schema = file.metadata, file.schema_arrow
        try:
            index = json.loads((self.schema.metadata or {}).get(b"pandas", "{}")).get("index_columns", [])
        except ValueError:
            index = []
        left_out = [
            position
            for position, stored in enumerate(self.schema)
            if stored.name in index or stored.name.startswith("__index_level_") or _kind(stored.type) is None
        ]
        self.header = Header(self.schema.names, left_out)

    def kind(self, name: str, position: int) -> Kind | None:
        """None for a column of nulls, which goes with any kind."""
        type = self.schema.field(position).type
        if (kind := _kind(type)) is None:
            raise LmfitError(f"Column {name} of {self.origin.name} has the type {type}, which a model cannot use.")
        return None if pa.types.is_null(type) else kind

    def first_cells(self, positions: dict[str, int]) -> dict[str, Arrow]:
        return {}

    def parts(self, positions: dict[str, int], decoder: Decoder, every_column: bool) -> Iterator[Part]:
        fields = {name: self.schema.field(position) for name, position in positions.items()}
        most_rows = min(BATCH_ROWS, max(_BATCH_CELLS // max(1, len(fields)), 2 * len(fields)))
        count = self._metadata.num_row_groups
        for groups, rows in _runs([self._metadata.row_group(i).num_rows for i in range(count)], most_rows):
            yield RowGroups(
                location=self._location,
                groups=groups,
                rows=rows,
                most_rows=most_rows,
                fields=fields,
                decoder=decoder,
                every_column=every_column,
                metadata=self._metadata,
                progress=(groups[-1] + 1) / count,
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
