"""Rows of delimited text into an Arrow table, or a message about the row that is broken."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from lmcli.errors import ROW, LmfitError, RowError, counted, quoted
from lmcli.readers.cells.shapes import TextCells, bytes_of
from lmcli.readers.delimited import records
from lmcli.readers.delimited.dialect import Dialect
from lmcli.readers.frame import Arrow, one_array

_ESCAPE_ADVICE = "If a backslash escapes the quotes in this file, add --escape '\\'."
_MOST_MISSING_TEXTS = 200
_MANY_NUMBERS = 32
_CACHED_BYTES_PER_FIELD = 8 << 10


def _advice(data: bytes) -> str:
    return f" {_ESCAPE_ADVICE}" if b'\\"' in data else ""


class CsvParser:
    """Parses the fields at some positions, each to its type. `decimal` is the mark in those typed as numbers.

    It learns from parts that went the slow way, so that later ones need not. That never changes a result.
    """

    def __init__(self, dialect: Dialect, types: dict[int, Any], decimal: str = ".", na: tuple[str, ...] = ()) -> None:
        self._arguments = dialect, types, decimal, na
        self._dialect, self._types, self._decimal, self._na = self._arguments
        self.expects_blank_rows = False
        # Positional names, because Arrow resolves a repeated name to its first column.
        fields = [str(i) for i in range(len(dialect.names) + dialect.trailing)]
        # Arrow converts a column at a time, so wide rows go in blocks that stay in the processor's cache.
        # A row longer than a block fails, and is then parsed like any other part with numbers that Arrow refuses.
        wide = list(types.values()).count(pa.float64()) >= _MANY_NUMBERS
        block_size = min(len(fields) * _CACHED_BYTES_PER_FIELD, 1 << 30) if wide else 1 << 30
        self._read = csv.ReadOptions(column_names=fields, use_threads=False, block_size=block_size)
        # Arrow takes no fields to mean all of them.
        self._included = (types | {len(fields) - 1: pa.binary()} if dialect.trailing else types) or {0: pa.binary()}
        # Each way to write a missing number slows every cell, so others are added only as they are met.
        self._convert = self._conversion(list(na))

    def _conversion(self, missing: list[str]) -> Any:
        types = {str(position): type for position, type in self._included.items()}
        return csv.ConvertOptions(
            column_types=types, include_columns=list(types), null_values=missing, decimal_point=self._decimal
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return CsvParser, self._arguments

    def _table(self, data: bytes, has_quotes: bool, handler: Any = None) -> Arrow:
        options = csv.ParseOptions(
            delimiter=self._dialect.parsed_separator.decode(),
            quote_char=has_quotes and '"',
            newlines_in_values=has_quotes,
            invalid_row_handler=handler,
        )
        return csv.read_csv(pa.py_buffer(data or b"\n"), self._read, options, self._convert)

    def parse(self, data: bytes, last: bool, quotes: bool = True) -> dict[int, Arrow]:
        """Number columns come back as bytes if any has a cell that Arrow cannot parse."""
        has_quotes = quotes and b'"' in data
        try:
            table = self._table(data, has_quotes)
        except pa.ArrowInvalid:
            if (filled := self.without_blank_rows(data)) is not data:
                return self.parse(filled, last)
            if pa.float64() in self._types.values():
                return self._with_numbers_as_bytes(data, last)
            self._refuse_stray_quote(data)
            raise self._ragged_row(data) from None
        if has_quotes and (last or records.count_lines(data) != len(table)):
            self._refuse_stray_quote(data)
        arrays = list(map(one_array, table.combine_chunks().columns))
        if self._dialect.trailing and (extra := pc.match_substring_regex(arrays[-1], r"\S")).true_count:
            raise RowError(f"There is a field beyond the header's last in {ROW}.", "ragged_row", int(np.argmax(extra)))
        return dict(zip(self._included, arrays, strict=True))

    def without_blank_rows(self, data: bytes) -> bytes:
        filled = records.without_blank_rows(data, self._dialect.parsed_separator)
        self.expects_blank_rows |= filled is not data
        return filled

    def _with_numbers_as_bytes(self, data: bytes, last: bool) -> dict[int, Arrow]:
        numbers = [position for position, type in self._types.items() if type == pa.float64()]
        arrays = CsvParser(self._dialect, self._types | dict.fromkeys(numbers, pa.binary())).parse(data, last)
        found = (text for position in numbers for text in TextCells(arrays[position], self._na).missing_texts())
        self._convert = self._conversion(
            list(dict.fromkeys([*self._convert.null_values, *found]))[:_MOST_MISSING_TEXTS]
        )
        return arrays

    def refuse_escaped_quote(self, data: bytes, arrays: Iterable[Arrow]) -> None:
        """For rows that have parsed, but whose used text would be wrong."""
        texts = (array.dictionary if pa.types.is_dictionary(array.type) else array for array in arrays)
        separator = self._dialect.parsed_separator
        used = any(cells.type == pa.binary() and b"\\" in bytes_of(cells)[1] for cells in texts)
        if used and (position := records.escaped_quote(data, separator)) is not None:
            message = f"A quote follows a backslash in {ROW}. {_ESCAPE_ADVICE}"
            raise RowError(message, "escaped_quote", records.rows_before(data, separator, position))

    def _refuse_stray_quote(self, data: bytes) -> None:
        separator = self._dialect.parsed_separator
        if (position := records.stray_quote(data, separator)) is not None:
            shown = data[position : position + 60].splitlines()[0].decode(errors="replace")
            message = f"A quote opens in {ROW} and is not closed: {shown}\nClose it, or remove it.{_advice(data)}"
            raise RowError(message, "unclosed_quote", records.rows_before(data, separator, position))

    def _ragged_row(self, data: bytes) -> LmfitError:
        found = []

        def remember(row: Any) -> str:
            found.append(row)
            return "error"

        try:
            self._table(data.decode(errors="replace").encode(), True, remember)
        except pa.ArrowInvalid as error:
            if not found:
                return RowError(f"Cannot parse the text from {ROW} on: {error}", "unreadable", 0)
        row = found[0]
        return RowError(
            f"Expected {counted(row.expected_columns, 'field')} but found {row.actual_columns} in {ROW}: "
            f"{quoted(row.text, 200)}. Mend or remove the row; text that holds the separator needs quotes."
            + _advice(data),
            "ragged_row",
            row.number - 1,
        )
