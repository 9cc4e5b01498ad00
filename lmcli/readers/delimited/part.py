"""One piece of a delimited file."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from lmcli.errors import ROW, RowError
from lmcli.readers.cells.numbers import Number
from lmcli.readers.decode import Decoder
from lmcli.readers.delimited import records
from lmcli.readers.delimited.dialect import Dialect
from lmcli.readers.delimited.parser import CsvParser
from lmcli.readers.frame import Arrow, Column, Frame
from lmcli.readers.part import Part

_DICTIONARY = pa.dictionary(pa.int32(), pa.binary())


@dataclass(frozen=True, eq=False)
class CsvLayout:
    """What the parts of a file share."""

    dialect: Dialect
    positions: dict[str, int]
    decoder: Decoder
    parser: CsvParser

    @classmethod
    def of(cls, dialect: Dialect, positions: dict[str, int], decoder: Decoder) -> CsvLayout:
        """Arrow parses the plain numbers itself, but with only one decimal mark for all columns."""
        spellings = {name: decoder.spellings.get(name) for name in positions}
        native = Number("," if Number(",") in spellings.values() else ".")
        types: dict[int, Any] = {}
        for name, spelling in spellings.items():
            if decoder.needs[name].key and spelling and spelling.kind == "number":
                wanted = pa.binary()
            elif decoder.needs[name].labels or spelling is None or spelling.kind in ("logical", "date"):
                wanted = _DICTIONARY
            else:
                wanted = pa.float64() if spelling == native else pa.binary()
            types[positions[name]] = wanted if types.get(positions[name], wanted) == wanted else _DICTIONARY
        missing = (*decoder.na, "", "NA") if decoder.gaps_seen else decoder.na
        return cls(dialect, positions, decoder, CsvParser(dialect, types, native.decimal, missing))


@dataclass(frozen=True, kw_only=True)
class CsvPart(Part):
    layout: CsvLayout
    data: bytes = field(repr=False)
    last: bool = False
    # False if the data is known to have no quotes, which saves a search.
    quotes: bool = True
    # The path, offset and length of the bytes, if the file holds them just as they are.
    stored: tuple[str, int, int] | None = None

    def portable(self) -> CsvPart:
        return replace(self, data=b"") if self.stored else self

    def _text(self, tidy: bool) -> bytes:
        data, dialect = self.data, self.layout.dialect
        if self.stored and not data:
            with open(self.stored[0], "rb") as file:
                file.seek(self.stored[1])
                data = file.read(self.stored[2])
        if len(data) > records.LONGEST_ROW and not records.last_row_start(data, dialect.separators):
            limit = records.LONGEST_ROW >> 20
            raise RowError(f"The limit for a row is {limit} MiB, and {ROW} is longer. Is a quote unclosed?", "limit", 0)
        data = records.spaces_to_tabs(data, len(dialect.delimiter)) if dialect.aligned else data
        return self.layout.parser.without_blank_rows(data) if tidy else data

    def frame(self) -> Frame:
        data = self._text(tidy=self.layout.parser.expects_blank_rows)
        frame = self._decoded(data)
        # Only a row that lacks every used value can be blank, so clean files are never searched for them.
        if not any(column.finite for column in frame.columns.values()):
            gaps = [missing for column in frame.columns.values() if (missing := column.missing()) is not None]
            if np.logical_and.reduce(gaps).any():
                filled = self.layout.parser.without_blank_rows(data)
                return frame if filled is data else self._decoded(filled)
        return frame

    def _decoded(self, data: bytes) -> Frame:
        arrays, decoder = self.layout.parser.parse(data, self.last, self.quotes), self.layout.decoder
        columns: dict[str, Column] = {}
        for name, position in self.layout.positions.items():
            if pa.types.is_float64((array := arrays[position]).type):
                columns[name] = decoder.from_values(name, array.to_numpy(zero_copy_only=False))
            else:
                columns[name] = decoder.from_texts(name, array)
        rows = len(next(iter(arrays.values())))
        sums = {name: column.total for name, column in columns.items() if column.kind == "number"}
        return Frame(rows, columns | decoder.constant_columns(self.constants, rows), sums=sums)

    def bytes_at(self, positions: list[int]) -> list[Arrow]:
        arrays = CsvParser(self.layout.dialect, dict.fromkeys(positions, pa.binary())).parse(
            self._text(True), self.last
        )
        return [arrays[position] for position in positions]

    def texts(self, name: str) -> Arrow | None:
        return self.bytes_at([self.layout.positions[name]])[0] if name in self.layout.positions else None

    def lines(self, separator: bytes) -> Arrow | None:
        """Each row without its line end, if the file has that separator and nothing to take out."""
        dialect = self.layout.dialect
        plain = dialect.separators == separator and not dialect.trailing
        return records.bare_rows(self._text(tidy=True), separator) if plain else None

    def cells(self) -> Arrow:
        positions = list(range(len(self.layout.dialect.names)))
        return pa.table(self.bytes_at(positions), names=list(map(str, positions)))
