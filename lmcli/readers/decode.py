"""From Arrow arrays to columns."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmcli.arrays import Floats, quick_sum
from lmcli.errors import ROW, ColumnError, RowError, quoted
from lmcli.readers.cells.dates import DOUBTFUL_YEARS, Date
from lmcli.readers.cells.formats import CellFormat
from lmcli.readers.cells.numbers import Number, plain_numbers
from lmcli.readers.cells.shapes import TextCells, bytes_of
from lmcli.readers.frame import Arrow, Column, Kind, Labels, Need, codes_of
from lmcli.readers.header import ENCODING_ADVICE
from lmcli.readers.labels import number_names, text_names, value_labels, value_names
from lmcli.readers.totals.labels import Verdicts


class FormatMismatch(Exception):
    """Cells that a column's format, chosen from earlier rows, does not fit."""

    def __init__(self, name: str, texts: Arrow) -> None:
        super().__init__(name, texts)
        self.name = name
        self.texts = texts


def labels_of(array: Arrow) -> Labels:
    if not pa.types.is_dictionary(array.type):
        return Labels.of(array)
    codes = codes_of(array.indices.cast(pa.int32()))
    labels = Labels(codes, array.dictionary, array.type.ordered)
    return labels.compacted() if len(labels.names) > len(codes) and not labels.ordered else labels


@dataclass(frozen=True, eq=False)
class Decoder:
    """What to make of each used column. Text columns have no format."""

    needs: dict[str, Need]
    kinds: dict[str, Kind] = field(default_factory=dict)
    formats: dict[str, CellFormat] = field(default_factory=dict)
    na: tuple[str, ...] = ()
    # Whether the first rows had blank or `NA` numbers.
    gaps_seen: bool = False
    totals: Verdicts = field(default_factory=Verdicts)
    # The size of all the files together, which says how widely to look for the labels of totals.
    input_bytes: int = 0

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
        finite = math.isfinite(total := quick_sum(values))
        return Column(kind, values if need.values else None, labels, finite, total=total if finite else None)

    def from_texts(self, name: str, array: Arrow) -> Column:
        """Text cells, as bytes or as a dictionary of them."""
        need, kind = self.needs[name], self.kinds[name]
        if kind != "text" and not need.labels and not pa.types.is_dictionary(array.type):
            values, offsets = self._parse(name, array)
            return replace(self.from_values(name, values), utc_offsets=offsets)
        if need.key and kind == "number" and not self.na and (ids := _plain_ids(array)) is not None:
            return Column(kind, None, Labels.of_integers(ids), finite=True)
        raw = labels_of(array)
        texts = _utf8(name, raw)
        if not need.values and not self.na and kind == "number" and pc.all(pc.ascii_is_decimal(texts)).as_py():
            return Column(kind, None, Labels(raw.codes, texts), finite=not array.null_count)
        if kind == "text":
            names = text_names(texts, self.na)
            labels = Labels(raw.codes, texts, raw.ordered) if names.equals(texts) else raw.renamed(names)
            declared = "" in self.na or "NA" in self.na
            assumed = not declared and names.null_count > 0 and "NA" in texts.filter(names.is_null()).to_pylist()
            return Column(kind, None, labels, bool(labels.codes.min(initial=0) >= 0), assumed)
        values, offsets = self._parse(name, texts)
        named = raw.renamed(self._names(name, texts, values)) if need.labels else None
        column = self.from_values(name, raw.lookup(values, np.nan), named)
        return column if offsets is None else replace(column, utc_offsets=raw.lookup(offsets, 0))

    def _names(self, name: str, texts: Arrow, values: Floats) -> Arrow:
        if not isinstance(format := self.formats[name], Number):
            return value_names(values, format.kind)
        return number_names(texts, values) if format.unit is None else text_names(texts, self.na)

    def constant_columns(self, constants: tuple[tuple[str, str], ...], rows: int) -> dict[str, Column]:
        """Columns for a file's key=value folders."""
        return {
            name: self.from_texts(name, pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), pa.array([text])))
            for name, text in constants
        }

    def _parse(self, name: str, texts: Arrow) -> tuple[Floats, Floats | None]:
        """The values, and the UTC offsets of timestamps that have them."""
        format, cells = self.formats[name], TextCells(texts, self.na)
        if (values := format.parse(cells)) is None:
            raise FormatMismatch(name, texts)
        if not isinstance(format, Date) or not self.needs[name].values:
            return values, None
        if format.short_year and not format.first_year:
            _refuse_doubtful_century(name, format, values, cells)
        local = format.kind == "timestamp" and not self.needs[name].as_stored
        return values, format.utc_offsets(cells) if local else None


def _refuse_doubtful_century(name: str, format: Date, values: Floats, cells: TextCells) -> None:
    earliest = int(np.argmin(np.nan_to_num(values, nan=np.inf))) if len(values) else None
    if (
        earliest is None
        or np.isnan(values[earliest])
        or (year := format.year_of(values[earliest])) not in DOUBTFUL_YEARS
    ):
        return
    raise ColumnError(
        f"Column {name} has two-digit years, and {quoted(cells.texts[earliest].as_py().decode().strip())} may be in "
        f"{year} or {year + 100}. Give the earliest year that they can mean, as in --first-year 1930.",
        "ambiguous",
        name,
    )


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
    return texts.cast(pa.int32() if lengths.max() < 10 else pa.int64())


def _utf8(name: str, labels: Labels) -> Arrow:
    try:
        return labels.names.cast(pa.string())
    except pa.ArrowInvalid:
        cells = labels.names.cast(pa.binary()).to_pylist()
        code = next(i for i, cell in enumerate(cells) if cell.decode(errors="ignore").encode() != cell)
        shown = quoted(cells[code].decode(errors="backslashreplace"))
        message = f"Column {name} is not UTF-8 in {ROW}: {shown}. {ENCODING_ADVICE}"
        raise RowError(message, "encoding", int(np.argmax(labels.codes == code)), name) from None
