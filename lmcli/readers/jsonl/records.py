"""JSON objects, one on each line, as columns.

Arrow parses a block whose keys each keep to one type. It refuses a block that has, say, "n/a" among a key's
numbers. Python's parser reads that one, and such a key's values become text, to be judged as CSV cells are.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import NoneType
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from lmcli.errors import ROW, RowError, quoted
from lmcli.readers.frame import Arrow, one_array
from lmcli.readers.header import ENCODING_ADVICE

# The keys that lead to a value, from the outermost object in.
type KeyPath = tuple[str, ...]

_HOLDS: dict[Any, set[type]] = {pa.float64(): {float, int}, pa.bool_(): {bool}}


def _table(data: bytes, schema: Any = None) -> Arrow:
    read = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    parse = pyarrow.json.ParseOptions(schema, unexpected_field_behavior="infer" if schema is None else "ignore")
    return pyarrow.json.read_json(pa.BufferReader(data), read, parse)


def _objects(data: bytes) -> list[dict[str, Any]]:
    lines = list(filter(bytes.strip, data.split(b"\n")))
    with suppress(ValueError, RecursionError):
        objects: list[dict[str, Any]] = json.loads(f"[{b','.join(lines).decode()}]")
        if len(objects) == len(lines) and set(map(type, objects)) <= {dict}:
            return objects
    # One at a time, to find the line that is at fault.
    return list(_each_object(lines))


def _each_object(lines: list[bytes]) -> Iterator[dict[str, Any]]:
    for row, line in enumerate(lines):
        try:
            value = json.loads(line.decode())
        except UnicodeError:
            raise RowError(f"The text of {ROW} is not UTF-8. {ENCODING_ADVICE}", "encoding", row) from None
        except ValueError, RecursionError:
            value = None
        if not isinstance(value, dict):
            message = f"Expected a JSON object in {ROW}, but found {quoted(line.decode().strip(), 100)}."
            raise RowError(f"{message} Mend or remove the row.", "invalid_json", row)
        yield value


def leaves(record: dict[str, Any], above: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from leaves(value, (*above, key))
        else:
            yield (*above, key), value


def _leaf_arrays(names: list[str], arrays: list[Arrow], above: KeyPath = ()) -> Iterator[tuple[KeyPath, Arrow]]:
    for name, array in zip(names, arrays, strict=True):
        if pa.types.is_struct(array.type):
            yield from _leaf_arrays(array.type.names, array.flatten(), (*above, name))
        else:
            yield (*above, name), one_array(array)


def _as_written(type: Any) -> Any:
    """Arrow takes some strings for timestamps."""
    if pa.types.is_list(type):
        return pa.list_(_as_written(type.value_type))
    if pa.types.is_struct(type):
        return pa.struct([(field.name, _as_written(field.type)) for field in type])
    return pa.string() if pa.types.is_timestamp(type) else type


def loses_digits(array: Arrow) -> bool:
    """Whether some doubles may have been long ids."""
    return bool(pa.types.is_float64(array.type) and (pc.max(pc.abs(array)).as_py() or 0) >= 2**53)


def types_in(data: bytes) -> dict[KeyPath, Any]:
    """The type of each key. It is text for one that has several."""
    try:
        table = _table(data)
        arrays = dict(_leaf_arrays(table.column_names, table.columns))
        if not any(map(loses_digits, arrays.values())):
            return {path: _as_written(array.type) for path, array in arrays.items()}
    except pa.ArrowInvalid, UnicodeError:
        pass
    values: dict[KeyPath, list[Any]] = {}
    for record in _objects(data):
        for path, value in leaves(record):
            values.setdefault(path, []).append(value)
    return {path: _type_of(found) for path, found in values.items()}


def _type_of(values: list[Any]) -> Any:
    if len(kinds := set(map(type, values)) - {type(None)}) > 1 and kinds != {int, float}:
        return pa.string()
    try:
        return pa.array(values).type
    except pa.ArrowException, OverflowError, UnicodeError:
        return pa.string()


def _fields(types: Mapping[KeyPath, Any]) -> list[tuple[str, Any]]:
    nested: dict[str, dict[KeyPath, Any]] = {}
    for (key, *rest), type in types.items():
        nested.setdefault(key, {})[tuple(rest)] = type
    return [(key, inner[()] if () in inner else pa.struct(_fields(inner))) for key, inner in nested.items()]


def typed_columns(data: bytes, types: Mapping[KeyPath, Any]) -> tuple[int, dict[KeyPath, Arrow]] | None:
    """The number of rows and these keys' values, or None if they are not all of these types."""
    try:
        table = _table(data, pa.schema(_fields(types)))
    except pa.ArrowInvalid:
        return None
    arrays = dict(_leaf_arrays(table.column_names, table.columns))
    return (len(table), arrays) if len(arrays) == len(types) else None


def _at(records: list[Any], path: KeyPath) -> list[Any]:
    for key in path:
        records = [record.get(key) if type(record) is dict else None for record in records]
    return records


def _text(value: Any, decimal: str) -> bytes | None:
    if isinstance(value, float):
        value = repr(value).replace(".", decimal)
    elif not isinstance(value, str | None):
        value = json.dumps(value, ensure_ascii=False)
    return None if value is None else value.encode(errors="replace")


def _array(values: list[Any], arrow_type: Any, decimal: str) -> Arrow:
    if arrow_type != pa.string() and set(map(type, values)) <= _HOLDS.get(arrow_type, {list, dict, int}) | {NoneType}:
        with suppress(pa.ArrowInvalid, OverflowError):
            return pa.array(values, arrow_type)
    return pa.array([_text(value, decimal) for value in values], pa.string())


def mixed_columns(data: bytes, types: Mapping[KeyPath, Any], decimal: str = ".") -> tuple[int, dict[KeyPath, Arrow]]:
    """As `typed_columns`, but a key whose values are not all of its type comes as text."""
    records = _objects(data)
    return len(records), {path: _array(_at(records, path), type, decimal) for path, type in types.items()}
