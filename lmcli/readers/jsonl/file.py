"""A file of JSON objects. Nested keys are columns, as in `req.bytes`, and strings follow the rules of text cells."""

import codecs
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa

from lmcli.errors import ColumnError, LmfitError, RowError
from lmcli.options import Reading
from lmcli.readers.decode import Decoder
from lmcli.readers.frame import Arrow, Column, Frame, common_type
from lmcli.readers.header import Header
from lmcli.readers.jsonl import records
from lmcli.readers.jsonl.document import as_lines
from lmcli.readers.jsonl.records import KeyPath
from lmcli.readers.part import Part
from lmcli.readers.streams import Origin
from lmcli.reports import Note

PART_BYTES = 4 << 20
# An array is held as text. An object is decoded whole, which takes several times the room.
MOST_BYTES = 256 << 20
MOST_OBJECT_BYTES = 64 << 20
_HEAD_BYTES = 1 << 16
_TYPES = {"number": pa.float64(), "logical": pa.bool_()}


def _too_large(name: str) -> LmfitError:
    return LmfitError(
        f"The limit for a JSON array is {MOST_BYTES >> 20} MiB, and for an object {MOST_OBJECT_BYTES >> 20} MiB, but "
        f"{name} has a larger one. Save it as JSON Lines, with one row on each line, which has no limit.",
        "limit",
    )


@dataclass(frozen=True, kw_only=True)
class JsonPart(Part):
    data: bytes = field(repr=False)
    paths: dict[str, KeyPath]
    # What the used keys are expected to hold, and what all keys do hold if the rows are to be written out.
    expected: dict[KeyPath, Any]
    types: dict[KeyPath, Any]
    # The keys, by their positions, that may label a row as a total.
    label_paths: dict[int, KeyPath]
    decoder: Decoder
    decimal: str

    def _as_texts(self, paths: Sequence[KeyPath]) -> tuple[int, dict[KeyPath, Arrow]]:
        return records.mixed_columns(self.data, dict.fromkeys(paths, pa.string()), self.decimal)

    def _without_totals(self, rows: int, arrays: dict[KeyPath, Arrow]) -> tuple[int, dict[KeyPath, Arrow]]:
        keep = self.decoder.totals.data_rows({position: arrays[path] for position, path in self.label_paths.items()})
        if keep is None:
            return rows, arrays
        return int(keep.sum()), {path: array.filter(keep) for path, array in arrays.items()}

    def frame(self) -> Frame:
        found = records.typed_columns(self.data, self.expected)
        labelled = [path for name, path in self.paths.items() if self.decoder.needs[name].labels]
        if found is None or any(records.loses_digits(found[1][path]) for path in labelled):
            types = self.expected | dict.fromkeys(labelled, pa.string())
            found = records.mixed_columns(self.data, types, self.decimal)
        rows, arrays = self._without_totals(*found)
        columns = {name: self._column(name, arrays[path]) for name, path in self.paths.items()}
        return Frame(rows, columns | self.decoder.constant_columns(self.constants, rows))

    def _column(self, name: str, array: Arrow) -> Column:
        if array.type == pa.string():
            return self.decoder.from_texts(name, _cells(array))
        return self.decoder.from_values(name, array.cast(pa.float64()).to_numpy(zero_copy_only=False))

    def texts(self, name: str) -> Arrow | None:
        path = self.paths.get(name)
        return path and _cells(self._without_totals(*self._as_texts([path, *self.label_paths.values()]))[1][path])

    def cells(self) -> Arrow:
        found = records.typed_columns(self.data, self.types) or records.mixed_columns(self.data, self.types)
        _, arrays = self._without_totals(*found)
        return pa.table([arrays[path] for path in self.types], names=list(map(".".join, self.types)))


def _cells(strings: Arrow) -> Arrow:
    return strings.view(pa.binary()).fill_null(b"")


class JsonFile:
    notes: tuple[Note, ...] = ()
    continental = False

    def __init__(self, origin: Origin, wanted: Sequence[str], reading: Reading) -> None:
        self._origin, self._encoding = origin, reading.encoding
        self._decimal = reading.decimal or ("," if reading.thousands == "." else ".")
        self._is_array = origin.head.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"[")
        self._most_bytes = MOST_BYTES if self._is_array else MOST_OBJECT_BYTES
        if self._is_array or not self._has_lines():
            self._origin, self._encoding = origin.converted(as_lines(self._document(), wanted, origin.name)), None
        self._head = next(self._blocks(_HEAD_BYTES), (b"", None))[0]
        self._types = self._types_in([self._head])
        header = _header(self._types)
        # A key may first appear on any row, but most files show the wanted ones at once.
        if not wanted or not all(map(header.matches, wanted)):
            self._types = self._all_types
        self.header = _header(self._types)

    def _blocks(self, size: int) -> Iterator[tuple[bytes, float | None]]:
        """Whole lines, with the share of the file that has been read."""
        origin, pieces, first = self._origin, list[bytes](), True
        with origin.text(self._encoding) as (stream, raw):
            while data := stream.read(size):
                data, first = data.removeprefix(codecs.BOM_UTF8) if first else data, False
                if end := data.rfind(b"\n") + 1:
                    if not (lines := b"".join([*pieces, memoryview(data)[:end]])).isspace():
                        yield lines, raw.tell() / origin.size if origin.size else None
                    pieces = []
                pieces.append(data[end:])
                if len(pieces) * size > self._most_bytes + size:
                    raise _too_large(origin.name)
        if (lines := b"".join(pieces)).strip():
            yield lines, 1.0

    def _has_lines(self) -> bool:
        """Whether the first line is a whole object, and others follow it."""
        blocks = (data for data, _ in self._blocks(_HEAD_BYTES))
        first, _, rest = next(blocks, b"").strip().partition(b"\n")
        return first.startswith(b"{") and first.rstrip().endswith(b"}") and bool(rest or next(blocks, None))

    def _document(self) -> bytearray:
        if (self._origin.size or 0) > self._most_bytes:
            raise _too_large(self._origin.name)
        whole = bytearray()
        for data, _ in self._blocks(PART_BYTES):
            whole += data
            if len(whole) > self._most_bytes:
                raise _too_large(self._origin.name)
        return whole

    def _types_in(self, blocks: Any) -> dict[KeyPath, Any]:
        types: dict[KeyPath, Any] = {}
        for index, data in enumerate(blocks):
            try:
                found = records.types_in(data)
            except RowError as error:
                before = zip(range(index), self._blocks(PART_BYTES), strict=False)
                rows = sum(len(list(filter(bytes.strip, lines.split(b"\n")))) for _, (lines, _) in before)
                raise error.at(f"row {rows + error.position + 1} of {self._origin.name}") from None
            types |= {path: common_type(types.get(path, type), type) for path, type in found.items()}
        # An object that is null in some rows is not a column beside its own keys.
        parents = {path[:length] for path in types for length in range(len(path))}
        return {path: type for path, type in types.items() if path not in parents or type != pa.null()}

    @cached_property
    def _all_types(self) -> dict[KeyPath, Any]:
        """It takes a pass. The keys of the first rows keep their positions."""
        found = self._types_in(data for data, _ in self._blocks(PART_BYTES))
        return {path: found.get(path, pa.string()) for path in self._types} | found

    @cached_property
    def schema(self) -> Any:
        return pa.schema((".".join(path), type) for path, type in self._all_types.items())

    def kind(self, name: str, position: int) -> None:
        if pa.types.is_nested(list(self._types.values())[position]):
            message = f"Column {name} of {self._origin.name} holds arrays, which a model cannot use."
            raise ColumnError(message, "unusable_type", name)

    def first_cells(self, positions: dict[str, int], decoder: Decoder) -> dict[str, Arrow]:
        paths = self._paths(positions)
        _, arrays = records.mixed_columns(self._head, dict.fromkeys(paths.values(), pa.string()), self._decimal)
        keep = decoder.totals.data_rows({positions[name]: arrays[path] for name, path in paths.items()})
        return {
            name: _cells(arrays[path] if keep is None else arrays[path].filter(keep)) for name, path in paths.items()
        }

    def _paths(self, positions: dict[str, int]) -> dict[str, KeyPath]:
        paths = list(self._types)
        return {name: paths[position] for name, position in positions.items()}

    def parts(self, positions: dict[str, int], decoder: Decoder, every_column: bool) -> Iterator[JsonPart]:
        paths = self._paths(positions)
        expected = {
            path: pa.string() if self._types[path] == pa.string() else _TYPES.get(decoder.kinds[name], pa.string())
            for name, path in paths.items()
        }
        texts = {position: path for position, (path, type) in enumerate(self._types.items()) if type == pa.string()}
        searched = decoder.totals.searched(texts, positions.values(), decoder.input_bytes or self._origin.size)
        label_paths = {position: texts[position] for position in searched}
        expected |= dict.fromkeys(label_paths.values(), pa.string())
        types = self._all_types if every_column else {}
        for data, progress in self._blocks(PART_BYTES):
            yield JsonPart(
                data=data,
                paths=paths,
                expected=expected,
                types=types,
                label_paths=label_paths,
                decoder=decoder,
                decimal=self._decimal,
                progress=progress,
            )


def _header(types: dict[KeyPath, Any]) -> Header:
    arrays = [position for position, type in enumerate(types.values()) if pa.types.is_nested(type)]
    return Header(list(map(".".join, types)), arrays)
