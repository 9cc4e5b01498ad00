"""From Arrow arrays to columns."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmcli.arrays import Floats
from lmcli.errors import ROW, RowError, quoted
from lmcli.readers.cells.dates import Date
from lmcli.readers.cells.numbers import Logical, Number, plain_numbers
from lmcli.readers.cells.shapes import TextCells, bytes_of, cast
from lmcli.readers.frame import Arrow, Column, Kind, Labels, Need, codes_of
from lmcli.readers.header import ENCODING_ADVICE
from lmcli.readers.labels import number_names, text_names, value_labels, value_names

CellFormat = Number | Logical | Date


class FormatMismatch(Exception):
    """Cells that a column's spelling, chosen from earlier rows, does not fit."""

    def __init__(self, name: str, texts: Arrow) -> None:
        super().__init__(name, texts)
        self.name = name
        self.texts = texts


def labels_of(array: Arrow) -> Labels:
    if not pa.types.is_dictionary(array.type):
        return Labels.of(array)
    codes = codes_of(cast(array.indices, pa.int32()))
    labels = Labels(codes, array.dictionary, array.type.ordered)
    return labels.compacted() if len(labels.names) > len(codes) and not labels.ordered else labels


@dataclass(frozen=True, eq=False)
class Decoder:
    """What to make of each used column. Text columns have no spelling."""

    needs: dict[str, Need]
    kinds: dict[str, Kind] = field(default_factory=dict)
    spellings: dict[str, CellFormat] = field(default_factory=dict)
    na: tuple[str, ...] = ()
    # Whether the first rows had blank or `NA` numbers.
    gaps_seen: bool = False
    # Files whose last row is labelled as a total, but has proved to be data.
    kept_footers: frozenset[str] = frozenset()

    @cached_property
    def _missing_numbers(self) -> Floats:
        values = plain_numbers(pa.array(self.na, pa.string()))
        return values[~np.isnan(values)]

    def _without_codes(self, name: str, values: Floats) -> Floats:
        """--na -999 also covers -999.0, and typed files."""
        if self.na and self.kinds[name] == "number" and len(self._missing_numbers):
            return np.where(np.isin(values, self._missing_numbers), np.nan, values)
        return values

    def from_values(self, name: str, values: Floats, labels: Labels | None = None) -> Column:
        kind, need = self.kinds[name], self.needs[name]
        values = self._without_codes(name, values)
        if need.labels and labels is None:
            labels = value_labels(values, kind)
        elif labels is not None:
            labels = Labels(np.where(np.isnan(values), -1, labels.codes), labels.names)
        finite = math.isfinite(total := float(values.sum()))
        total = total if finite else float(values.sum(where=~np.isnan(values)))
        return Column(kind, values if need.values else None, labels, finite, total=total)

    def from_texts(self, name: str, array: Arrow) -> Column:
        """Text cells, as bytes or as a dictionary of them."""
        need, kind = self.needs[name], self.kinds[name]
        if kind != "text" and not need.labels and not pa.types.is_dictionary(array.type):
            return self.from_values(name, self._parse(name, array))
        if need.key and kind == "number" and not self.na and (ids := _plain_ids(array)) is not None:
            return Column(kind, None, Labels.of_ids(ids), finite=True)
        raw = labels_of(array)
        texts = _utf8(name, raw)
        if not need.values and not self.na and kind == "number" and pc.all(pc.ascii_is_decimal(texts)).as_py():
            return Column(kind, None, Labels(raw.codes, texts), finite=not array.null_count)
        if kind == "text":
            names = text_names(texts, self.na)
            labels = Labels(raw.codes, texts, raw.ordered) if names.equals(texts) else raw.renamed(names)
            assumed = not self.na and names.null_count > 0 and "NA" in texts.filter(names.is_null()).to_pylist()
            return Column(kind, None, labels, bool(labels.codes.min(initial=0) >= 0), assumed)
        values = self._parse(name, texts)
        if not need.labels:
            return self.from_values(name, raw.lookup(values, np.nan))
        names = number_names(texts, values) if kind == "number" else value_names(values, kind)
        return self.from_values(name, raw.lookup(values, np.nan), raw.renamed(names))

    def constant_columns(self, constants: tuple[tuple[str, str], ...], rows: int) -> dict[str, Column]:
        """Columns for a file's key=value folders."""
        return {
            name: self.from_texts(name, pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), pa.array([text])))
            for name, text in constants
        }

    def _parse(self, name: str, texts: Arrow) -> Floats:
        values = self.spellings[name].parse(TextCells(texts, self.na))
        if values is None:
            raise FormatMismatch(name, texts)
        return values


def _plain_ids(texts: Arrow) -> Arrow | None:
    """Cells as integers, if all are just what those integers would be written as."""
    if not pa.types.is_binary(texts.type):
        return None
    offsets, data = bytes_of(texts)
    digits, lengths = np.frombuffer(data, np.uint8) - np.uint8(ord("0")), np.diff(offsets)
    if not len(lengths) or lengths.min() < 1 or lengths.max() > 18 or digits.max() > 9:
        return None
    if ((digits.take(offsets[:-1]) == 0) & (lengths > 1)).any():
        return None
    return cast(texts, pa.int32() if lengths.max() < 10 else pa.int64())


def _utf8(name: str, labels: Labels) -> Arrow:
    try:
        return cast(labels.names, pa.string())
    except pa.ArrowInvalid:
        cells = labels.names.cast(pa.binary()).to_pylist()
        code = next(i for i, cell in enumerate(cells) if cell.decode(errors="ignore").encode() != cell)
        shown = quoted(cells[code].decode(errors="backslashreplace"))
        message = f"Column {name} is not UTF-8 in {ROW}: {shown}. {ENCODING_ADVICE}"
        raise RowError(message, "encoding", int(np.argmax(labels.codes == code))) from None
