"""One piece of a delimited file."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmcli.arrays import Integers, Mask
from lmcli.errors import ROW, RowError
from lmcli.readers.cells.numbers import Number
from lmcli.readers.cells.shapes import bytes_of, offsets_of
from lmcli.readers.decode import Decoder
from lmcli.readers.delimited import records
from lmcli.readers.delimited.dialect import Dialect
from lmcli.readers.delimited.parser import CsvParser
from lmcli.readers.frame import Arrow, Column, Frame
from lmcli.readers.part import Part
from lmcli.readers.totals.closing import ClosingTotal
from lmcli.readers.totals.labels import Verdicts, word_places
lazy from lmcli.readers.totals.evidence import are_ordinary

_DICTIONARY = pa.dictionary(pa.int32(), pa.binary())
_RARE = 500
_END_ROWS = 50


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
        formats = {name: decoder.formats.get(name) for name in positions}
        native = Number("," if Number(",") in formats.values() else ".")
        types: dict[int, Any] = {}
        for name, format in formats.items():
            if decoder.needs[name].key and format and format.kind == "number":
                wanted = pa.binary()
            elif decoder.needs[name].labels or format is None or format.kind in ("logical", "date"):
                wanted = _DICTIONARY
            else:
                wanted = pa.float64() if format == native else pa.binary()
            types[positions[name]] = wanted if types.get(positions[name], wanted) == wanted else _DICTIONARY
        missing = (*decoder.na, "", "NA") if decoder.gaps_seen else decoder.na
        return cls(dialect, positions, decoder, CsvParser(dialect, types, native.decimal, missing))


@dataclass(frozen=True, kw_only=True)
class CsvPart(Part):
    layout: CsvLayout
    data: bytes = field(repr=False)
    first: bool = True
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
        return self._without_totals(self.layout.parser.without_blank_rows(data) if tidy else data)

    def _without_totals(self, data: bytes) -> bytes:
        """Only the rows that have a word such as "total" in them are split into cells here."""
        totals, dialect = self.layout.decoder.totals, self.layout.dialect
        if totals.keep_all or not (len(places := word_places(data, totals.ignored_words)) or totals.has_others):
            return data
        if totals.has_others:
            rows = records.rows_of(self.layout.parser.without_blank_rows(data), dialect.parsed_separator)
            suspects = np.flatnonzero(pc.match_substring_regex(rows, r"[^\r\n]"))
        else:
            rows = records.rows_of(data, dialect.parsed_separator)
            suspects = np.unique(np.searchsorted(offsets_of(rows), places, "right") - 1)
        try:
            table = _table(dialect, bytes_of(rows.take(suspects))[1], last=True)
        except RowError:
            # The same fault stops the whole part, which knows the row's number.
            return data
        is_data = totals.data_rows(dict(enumerate(table.columns)), partial(self._are_names, rows, suspects, table))
        if is_data is None:
            return data
        keep = np.ones(len(rows), dtype=bool)
        keep[suspects] = is_data
        return bytes_of(rows.filter(keep))[1]

    def _are_names(self, rows: Arrow, suspects: Integers, cells: Arrow, labelled: Mask) -> bool:
        """A large file with free text has some cells such as "All Saints", and an audit would triple its time.

        Rows that are this rare would each be the total of hundreds, and so far larger than the others.
        """
        places, dialect = suspects[labelled], self.layout.dialect
        at_an_end = (self.first and places[0] < _END_ROWS) or (self.last and places[-1] >= len(rows) - _END_ROWS)
        if (self.first and self.last) or at_an_end or _RARE * len(places) > len(rows):
            return False
        others = np.setdiff1d(np.linspace(0, len(rows) - 1, _RARE, dtype=np.intp), suspects)
        try:
            sample = _table(dialect, bytes_of(rows.take(others))[1], last=True)
        except RowError:
            return False
        return len(sample) > 0 and are_ordinary(cells.filter(labelled), sample, dialect.decimal, self.layout.decoder.na)

    def without_closing_total(self) -> CsvPart:
        layout, decoder = self.layout, self.layout.decoder
        start = records.last_row_start(self.data.rstrip(), layout.dialect.separators)
        if not decoder.totals.defers_last_row or not len(word_places(self.data[start:])):
            return self
        lenient = replace(layout, decoder=replace(decoder, totals=Verdicts(lenient=True)))
        try:
            row = replace(self, layout=lenient, data=self.data[start:]).cells()
        except RowError:
            return self
        if not (total := ClosingTotal.of(row, layout.positions, decoder.totals, layout.dialect.decimal, decoder.na)):
            return self
        return replace(
            self, data=self.data[:start], stored=self.stored and (*self.stored[:2], start), closing_total=total
        )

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
        if self.quotes:
            self.layout.parser.refuse_escaped_quote(data, arrays.values())
        columns: dict[str, Column] = {}
        for name, position in self.layout.positions.items():
            if pa.types.is_float64((array := arrays[position]).type):
                columns[name] = decoder.from_values(name, array.to_numpy(zero_copy_only=False))
            else:
                columns[name] = decoder.from_texts(name, array)
        rows = len(next(iter(arrays.values())))
        return Frame(rows, columns | decoder.constant_columns(self.constants, rows))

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
        return _table(self.layout.dialect, self._text(tidy=True), self.last)


def _table(dialect: Dialect, data: bytes, last: bool) -> Arrow:
    positions = range(len(dialect.names))
    arrays = CsvParser(dialect, dict.fromkeys(positions, pa.binary())).parse(data, last)
    return pa.table([arrays[position] for position in positions], names=list(map(str, positions)))
