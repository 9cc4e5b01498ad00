"""Input rows with new columns beside them, as CSV, JSON Lines or Parquet."""

import io
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmcli.arrays import Floats
from lmcli.readers.cells.shapes import bytes_of, offsets_of
from lmcli.readers.frame import Arrow
from lmcli.readers.part import Part
from lmcli.readers.passthrough import Passthrough
from lmcli.render.destination import Destination
from lmcli.reports import defined

# The backslash must come first.
_ESCAPED = [b"\\", b'"', *(bytes([code]) for code in range(32))]


def _plain(value: Any) -> Any:
    """A nested value as strict JSON can hold it."""
    if isinstance(value, dict):
        return {key: _plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float):
        return defined(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value if isinstance(value, int | None) else str(value)


def _text(array: Arrow) -> Arrow:
    """Any column as bytes. Nested values become JSON."""
    if pa.types.is_dictionary(array.type):
        return _text(array.dictionary_decode())
    if pa.types.is_fixed_size_binary(array.type):
        return pa.array([cell and cell.hex() for cell in array.to_pylist()], pa.string()).cast(pa.binary())
    if _is_compound(array.type):
        values = map(_plain, array.to_pylist())
        texts = [v if isinstance(v, str | None) else json.dumps(v, ensure_ascii=False) for v in values]
        return pa.array(texts, pa.string()).cast(pa.binary())
    return (array if _is_binary(array.type) else array.cast(pa.string())).cast(pa.binary())


def _is_compound(type: Any) -> bool:
    return pa.types.is_nested(type) or isinstance(type, pa.BaseExtensionType)


def _is_binary(type: Any) -> bool:
    return "binary" in str(type)


def _joined(*pieces: Any, separator: bytes = b"") -> Arrow:
    return pc.binary_join_element_wise(*pieces, separator, null_handling="replace")


def _csv_field(array: Arrow, separator: bytes) -> Arrow:
    text = _text(array)
    data = bytes_of(text)[1]
    if not any(mark in data for mark in (separator, b'"', b"\n", b"\r")):
        return text
    quoted = _joined(b'"', pc.replace_substring(text, '"', '""'), b'"')
    return pc.if_else(pc.match_substring_regex(text, f'[{separator.decode()}"\r\n]'), quoted, text)


def _json_value(array: Arrow) -> Arrow:
    if pa.types.is_dictionary(array.type):
        return _json_value(array.dictionary_decode())
    if _is_compound(array.type) or _is_binary(array.type):
        return pa.array([json.dumps(_plain(v), ensure_ascii=False).encode() for v in array.to_pylist()], pa.binary())
    if pa.types.is_floating(array.type):
        array = pc.if_else(pc.is_finite(array.cast(pa.float64())), array, None)
    text = _text(array)
    bare = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    if not any(test(array.type) for test in bare):
        data = bytes_of(text)[1]
        for mark in (mark for mark in _ESCAPED if mark in data):
            text = pc.replace_substring(text, mark, json.dumps(mark.decode())[1:-1])
        text = pc.binary_join_element_wise(b'"', text, b'"', b"")
    return text.fill_null(b"null")


def _payload(lines: Arrow) -> Any:
    offsets = offsets_of(lines)
    return lines.buffers()[2][offsets[0] : offsets[-1]] if len(lines) else pa.py_buffer(b"")


def _lines(fields: Sequence[Arrow], separator: bytes) -> Any:
    return _payload(_joined(*fields[:-1], _joined(fields[-1], b"\n"), separator=separator))


def csv_lines(columns: Sequence[Arrow]) -> Any:
    return _lines([_csv_field(column, b",") for column in columns], b",")


@dataclass(frozen=True, eq=False)
class RowFormat:
    """`encode` runs in the workers, so that turning numbers into text uses every core."""

    format: str
    passthrough: Passthrough
    new_names: Sequence[str]

    @property
    def _separator(self) -> bytes:
        return b"\t" if self.format == "tsv" else b","

    @property
    def schema(self) -> Any:
        return pa.schema([*self.passthrough.schema, *((name, pa.float64()) for name in self.new_names)])

    def encode(self, part: Part, new_columns: Sequence[Floats]) -> Any:
        new = [
            pa.array(values, mask=None if (known := np.isfinite(values)).all() else ~known) for values in new_columns
        ]
        if self.format == "parquet":
            return pa.record_batch([*self.passthrough.columns(part), *new], schema=self.schema)
        if self.format == "jsonl":
            keys = [f", {json.dumps(name, ensure_ascii=False)}: ".encode() for name in self.schema.names]
            values = map(_json_value, [*self.passthrough.columns(part), *new])
            pieces = [piece for pair in zip([b"{" + keys[0][2:], *keys[1:]], values, strict=True) for piece in pair]
            return _payload(_joined(*pieces, b"}\n"))
        lines = self.passthrough.lines(part, self._separator)
        old = [_csv_field(c, self._separator) for c in self.passthrough.columns(part)] if lines is None else [lines]
        return _lines([*old, *map(_text, new)], self._separator)

    def writer(self, destination: Destination) -> AbstractContextManager[Callable[[Any], None]]:
        """Nothing is written before the first piece, so that an early error leaves the output empty."""
        if self.format == "parquet":
            return _parquet_writer(destination, self.schema)
        if self.format == "jsonl":
            return _text_writer(destination, b"")
        names = pa.array([name.encode(errors="surrogateescape") for name in (*self.passthrough.names, *self.new_names)])
        return _text_writer(destination, self._separator.join(_csv_field(names, self._separator).to_pylist()) + b"\n")


@contextmanager
def _text_writer(destination: Destination, header: bytes) -> Iterator[Callable[[Any], None]]:
    def write(piece: Any) -> None:
        nonlocal header
        destination.write(header)
        header = b""
        destination.write(piece)

    yield write
    write(b"")


@contextmanager
def _parquet_writer(destination: Destination, schema: Any) -> Iterator[Callable[[Any], None]]:
    """Bytes are held until a batch is whole. A failed run gets no footer, so no reader takes it for complete."""
    import pyarrow.parquet as pq

    held = io.BytesIO()

    def release() -> None:
        destination.write(held.getvalue())
        held.seek(0)
        held.truncate()

    def write(batch: Any) -> None:
        parquet.write_batch(batch)
        release()

    repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
    with pq.ParquetWriter(held, schema, use_dictionary=repeating) as parquet:
        yield write
    release()
