"""One column of Arrow values: its kind, and how it becomes a `Column`."""

import json
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa

from lmcli.arrays import Floats
from lmcli.readers.cells.numbers import plain_numbers
from lmcli.readers.decode import Decoder, labels_of
from lmcli.readers.frame import TIME_KINDS, Arrow, Column, Kind, Labels, as_printed, one_array
lazy from lmcli.readers.typed.codebook import Codebook
lazy from lmcli.readers.typed.times import as_other_time_kind, period_starts, time_values, utc_offsets


def kind_of(type: Any) -> Kind | None:
    """None for a type that a model cannot use."""
    types = pa.types
    if types.is_dictionary(type):
        return kind_of(type.value_type)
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


def extension_metadata(field: Any, name: str) -> bytes:
    """Empty unless the field has this extension type. Arrow knows such a type only once its library is imported."""
    if isinstance(field.type, pa.ExtensionType) and field.type.extension_name == name:
        return bytes(field.type.__arrow_ext_serialize__())
    metadata = field.metadata or {}
    return metadata[b"ARROW:extension:metadata"] if metadata.get(b"ARROW:extension:name") == name.encode() else b""


def _values(array: Arrow) -> Floats:
    if pa.types.is_temporal(array.type):
        return time_values(array)
    if pa.types.is_decimal(array.type):
        # The direct cast is one unit in the last place off for many prices.
        array = array.cast(pa.string())
    array = array if pa.types.is_float64(array.type) else array.cast(pa.float64(), safe=False)
    values: Floats = array.to_numpy(zero_copy_only=False)
    return values


def _enum_order(field: Any) -> list[str]:
    """polars keeps the order of an Enum in metadata, as `length;name` pairs."""
    rest = next((v for k, v in (field.metadata or {}).items() if k.startswith(b"_PL_ENUM_VALUES")), None)
    names = []
    while rest and (match := re.match(rb"(\d+);", rest)):
        end = match.end() + int(match[1])
        names.append(rest[match.end() : end].decode())
        rest = rest[end:]
    return names


def text_cells(array: Arrow) -> Arrow:
    """Strings as the cells of a text file."""
    return (array.dictionary_decode() if pa.types.is_dictionary(array.type) else array).cast(pa.binary()).fill_null(b"")


def _as_text(labels: Labels) -> Labels:
    return Labels(labels.codes, labels.names.cast(pa.string()))


def _interval_labels(array: Arrow) -> Arrow:
    """The bins of pandas.cut, named as pandas prints them."""
    closed = json.loads(array.dictionary.type.__arrow_ext_serialize__())["closed"]
    opening, closing = "(["[closed in ("left", "both")], ")]"[closed in ("right", "both")]
    names = [f"{opening}{ends['left']}, {ends['right']}{closing}" for ends in array.dictionary.storage.to_pylist()]
    return pa.DictionaryArray.from_arrays(array.indices, pa.array(names, pa.string()), ordered=True)


def _without_views(array: Arrow) -> Arrow:
    """Few of Arrow's functions take the view types, in which polars gives all its text."""
    if pa.types.is_dictionary(array.type) and "_view" in str(array.type):
        return pa.DictionaryArray.from_arrays(
            array.indices, _without_views(array.dictionary), ordered=array.type.ordered
        )
    plain = {pa.string_view(): pa.string(), pa.binary_view(): pa.binary()}.get(array.type)
    return array.cast(plain) if plain else array


@dataclass(frozen=True, eq=False)
class StoredColumn:
    field: Any
    codebook: Codebook | None = None
    # The codebook's codes that occur, and whether no other value does.
    labelled_codes: tuple[Any, ...] = ()
    is_factor: bool = False

    @cached_property
    def frequency(self) -> str | None:
        """Of a pandas period."""
        return json.loads(extension_metadata(self.field, "pandas.period") or "{}").get("freq")  # type: ignore[no-any-return]

    @cached_property
    def type(self) -> Any:
        """That of its cells."""
        return self.cells(pa.chunked_array([pa.nulls(0, self.field.type)])).type

    @property
    def kind(self) -> Kind | None:
        return None if self.frequency and pa.types.is_integer(self.type) else kind_of(self.type)

    def cells(self, chunks: Arrow) -> Arrow:
        """The values as their user knows them: labels for codes, and dates for periods."""
        array = _without_views(one_array(chunks))
        if str(array.type).startswith("dictionary<values=extension<pandas.interval"):
            return _interval_labels(array)
        if self.codebook:
            codes = self.codebook.codes(array)
            return self.codebook.labelled(codes) if self.is_factor else codes
        if self.frequency:
            ordinals = getattr(array, "storage", array)
            return ordinals if (starts := period_starts(ordinals, self.frequency)) is None else starts
        return array

    def decoded(self, name: str, chunks: Arrow, decoder: Decoder) -> Column:
        array, need = self.cells(chunks), decoder.needs[name]
        if array.null_count == len(array):
            # A part with no values goes with any kind, whatever type its writer gave it.
            array = pa.nulls(len(array), pa.string() if decoder.kinds[name] == "text" else pa.float64())
        if decoder.kinds[name] != "text" and kind_of(array.type) == "text":
            return decoder.from_texts(name, array if pa.types.is_dictionary(array.type) else text_cells(array))
        if decoder.kinds[name] == "text":
            if self.codebook and self.is_factor and kind_of(chunks.type) == "number":
                return _labelled_numbers(name, self.codebook, one_array(chunks), decoder)
            return decoder.from_texts(name, self._texts(array))
        if pa.types.is_dictionary(array.type):
            array = array.dictionary_decode()
        if {decoder.kinds[name], kind_of(array.type)} == TIME_KINDS:
            return decoder.from_values(name, as_other_time_kind(name, array))
        if need.key and pa.types.is_signed_integer(array.type) and not (array.null_count or decoder.na):
            return Column("number", None, Labels.of_integers(array.cast(pa.int64())), finite=True)
        if pa.types.is_float32(array.type) and not need.as_stored:
            return _single_precision(name, _values(array), decoder)
        exact = pa.types.is_integer(array.type) or (pa.types.is_decimal(array.type) and not array.type.scale)
        column = decoder.from_values(
            name, _values(array), _as_text(Labels.of(array)) if exact and need.labels else None
        )
        local = pa.types.is_timestamp(array.type) and not need.as_stored
        return replace(column, utc_offsets=utc_offsets(name, array)) if local else column

    def _texts(self, array: Arrow) -> Arrow:
        if isinstance(array, pa.ExtensionArray):
            ids = Labels.of(array.storage)
            names = pa.array([str(UUID(bytes=raw)) for raw in ids.names.to_pylist()], pa.string())
            return Labels(ids.codes, names).texts()
        if order := _enum_order(self.field):
            joint = Labels.concatenate([Labels.of(pa.array(order)), _as_text(labels_of(array))])
            codes = joint.codes[len(order) :]
            return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), joint.names, ordered=True)
        return array if kind_of(array.type) == "text" else array.cast(pa.string())


def _labelled_numbers(name: str, codebook: Codebook, array: Arrow, decoder: Decoder) -> Column:
    """A factor that keeps its codes, for as.numeric(). --na may name a code or a label."""
    declared = (*codebook.missing, *plain_numbers(pa.array(decoder.na, pa.string())))
    codes = replace(codebook, missing=declared).codes(array)
    column = decoder.from_texts(name, codebook.labelled(codes))
    assert column.labels
    values = np.where(column.labels.codes < 0, np.nan, _values(codes)) if decoder.needs[name].values else None
    return replace(column, values=values, total=None)


def _single_precision(name: str, values: Floats, decoder: Decoder) -> Column:
    """Labels and --na go by the decimals that the values print as. Arithmetic takes the values as they are."""
    if not decoder.na and not decoder.needs[name].labels:
        return replace(decoder.from_values(name, values), float32=True)
    column = decoder.from_values(name, as_printed(values))
    kept = None if column.values is None else np.where(np.isnan(column.values), np.nan, values)
    return replace(column, values=kept, float32=True, total=None)
