"""Parsing one piece of a delimited file."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from lmcli.data import records
from lmcli.data.cells import USUAL_MISSING, Cells
from lmcli.data.decode import Decoder
from lmcli.data.dialect import Dialect
from lmcli.data.frame import Arrow, Column, Frame
from lmcli.data.numbers import Number, number_spellings
from lmcli.data.part import Part
from lmcli.errors import ROW, LmfitError, RowError, counted, quoted

# The spellings that Arrow's number parser knows. Any other sends its block the slow way, to the same result.
_MISSING = [
    " " * spaces + spelling
    for text in USUAL_MISSING
    for spelling in {text, text.lower()}
    for spaces in range(12 if text in ("", "NA", "NaN") else 2)
]
_DICTIONARY = pa.dictionary(pa.int32(), pa.binary())
_TOTAL = re.compile(
    r"\b((sub)?tota+l(s|e|es|t)?|sum(s|me|ma|a)?|somme|(ins)?gesamt\w*|razem|итого|всего)\b|[合总總][計计]", re.I
)


@dataclass(frozen=True)
class Layout:
    """What the parts of a file share."""

    dialect: Dialect
    positions: dict[str, int]
    decoder: Decoder
    has_blank_rows: bool = False

    @cached_property
    def fields(self) -> list[str]:
        # Positional names, because Arrow resolves a repeated name to its first column.
        return [str(i) for i in range(len(self.dialect.names) + self.dialect.trailing)]

    @cached_property
    def typed(self) -> tuple[dict[str, Any], str]:
        """Arrow's type for each used field, and the one decimal mark that it will parse by itself."""
        spellings = {name: self.decoder.spellings.get(name) for name in self.positions}
        decimal = "," if Number(",") in spellings.values() else "."
        types: dict[str, Any] = {}
        for name, spelling in spellings.items():
            if self.decoder.needs[name].labels or spelling is None or spelling.kind in ("logical", "date"):
                wanted = _DICTIONARY
            else:
                wanted = pa.float64() if spelling == Number(decimal) else pa.binary()
            position = str(self.positions[name])
            types[position] = wanted if types.get(position, wanted) == wanted else _DICTIONARY
        return types, decimal


@dataclass(frozen=True, kw_only=True)
class CsvPart(Part):
    layout: Layout
    data: bytes = field(repr=False)
    last: bool = False
    # The path and offset of the bytes, if the file holds them just as they are.
    stored: tuple[str, int, int] | None = None

    def portable(self) -> "CsvPart":
        return replace(self, data=b"") if self.stored else self

    @property
    def _separator(self) -> bytes:
        return b"\t" if self.layout.dialect.aligned else self.layout.dialect.separators

    @cached_property
    def _text(self) -> bytes:
        data, dialect = self.data, self.layout.dialect
        if self.stored and not data:
            with open(self.stored[0], "rb") as file:
                file.seek(self.stored[1])
                data = file.read(self.stored[2])
        if len(data) > records.LONGEST_ROW and not records.last_row_start(data, dialect.separators):
            limit = records.LONGEST_ROW >> 20
            raise RowError(f"The limit for a row is {limit} MiB, and {ROW} is longer. Is a quote unclosed?", 0)
        return records.spaces_to_tabs(data, len(dialect.delimiter)) if dialect.aligned else data

    @cached_property
    def _filled(self) -> bytes:
        return records.without_blank_rows(self._text, self._separator)

    def _read(self, data: bytes, types: dict[str, Any], decimal: str = ".", handler: Any = None) -> Arrow:
        layout = self.layout
        types = types | ({layout.fields[-1]: pa.binary()} if layout.dialect.trailing else {})
        types = types or {"0": pa.binary()}
        return csv.read_csv(
            pa.py_buffer(data or b"\n"),
            csv.ReadOptions(column_names=layout.fields, use_threads=False, block_size=len(data) + 64),
            csv.ParseOptions(delimiter=self._separator.decode(), newlines_in_values=True, invalid_row_handler=handler),
            csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=[*_MISSING, *layout.decoder.na],
                decimal_point=decimal,
            ),
        )

    def _table(self, data: bytes, types: dict[str, Any], decimal: str = ".") -> Arrow:
        try:
            table = self._read(data, types, decimal)
        except pa.ArrowInvalid:
            if data is not self._filled:
                return self._table(self._filled, types, decimal)
            if pa.float64() in types.values():
                return self._table(data, {i: pa.binary() if t == pa.float64() else t for i, t in types.items()})
            self._refuse_stray_quote(data)
            raise self._ragged_row(data) from None
        if b'"' in data and (self.last or np.count_nonzero(np.frombuffer(data, np.uint8) == 10) != len(table)):
            self._refuse_stray_quote(data)
        if self.layout.dialect.trailing:
            extra = np.asarray(pc.match_substring_regex(table[self.layout.fields[-1]], r"\S"))
            if extra.any():
                raise RowError(f"There is a field beyond the header's last in {ROW}.", int(extra.argmax()))
        return table

    def _refuse_stray_quote(self, data: bytes) -> None:
        if (position := records.stray_quote(data, self._separator)) is not None:
            shown = data[position : position + 60].splitlines()[0].decode(errors="replace")
            message = f"A quote opens in {ROW} and is not closed: {shown}\nClose it, or remove it."
            raise RowError(message, records.rows_before(data, self._separator, position))

    def _ragged_row(self, data: bytes) -> LmfitError:
        found = []

        def remember(row: Any) -> str:
            found.append(row)
            return "error"

        try:
            self._read(data.decode(errors="replace").encode(), {}, handler=remember)
        except pa.ArrowInvalid as error:
            if not found:
                return LmfitError(f"Cannot parse {self.file}: {error}")
        row = found[0]
        return RowError(
            f"Expected {counted(row.expected_columns, 'field')} but found {row.actual_columns} in {ROW}: "
            f"{quoted(row.text, 200)}. Mend or remove the row; text that holds the separator needs quotes.",
            row.number - 1,
        )

    def frame(self) -> Frame:
        data = self._filled if self.layout.has_blank_rows else self._text
        frame = self._decoded(data)
        # Only a row that lacks every used value can be blank, so clean files are never searched for them.
        if not any(column.finite for column in frame.columns.values()):
            gaps = [missing for column in frame.columns.values() if (missing := column.missing()) is not None]
            if np.logical_and.reduce(gaps).any() and data is not self._filled:
                return self._decoded(self._filled)
        return frame

    def _decoded(self, data: bytes) -> Frame:
        table, decoder = self._table(data, *self.layout.typed), self.layout.decoder
        columns: dict[str, Column] = {}
        for name, position in self.layout.positions.items():
            chunks = table[str(position)]
            array = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
            if pa.types.is_float64(array.type):
                columns[name] = decoder.from_values(name, array.to_numpy(zero_copy_only=False))
            else:
                columns[name] = decoder.from_texts(name, array)
        sums = {name: column.total for name, column in columns.items() if column.kind == "number"}
        return Frame(len(table), columns | decoder.constant_columns(self.constants, len(table)), sums=sums)

    def texts(self, names: list[str]) -> dict[str, Arrow]:
        """The cells of some used columns, as bytes."""
        fields = {name: str(self.layout.positions[name]) for name in names}
        table = self._table(self._filled, dict.fromkeys(fields.values(), pa.binary()))
        return {name: table[position].combine_chunks() for name, position in fields.items()}

    def lines(self, separator: bytes) -> Arrow | None:
        """Each row without its line end, if the file has that separator and nothing to take out."""
        dialect = self.layout.dialect
        plain = dialect.separators == separator and not dialect.trailing
        return records.bare_rows(self._filled, separator) if plain else None

    def cells(self) -> Arrow:
        fields = self.layout.fields[: len(self.layout.dialect.names)]
        return self._table(self._filled, dict.fromkeys(fields, pa.binary())).select(fields)


@dataclass(frozen=True, kw_only=True)
class Footer(CsvPart):
    """A last row that is labelled as a total. Whether it is one depends on the sums of the rows above."""

    def is_total(self, sums: dict[str, float], rows: int) -> bool:
        fields = self.layout.dialect.fields(self.data)
        for name, total in sums.items():
            text = "".join(fields[self.layout.positions[name] :][:1]) if name in self.layout.positions else ""
            cells = Cells(pa.array([text.encode(errors="surrogateescape")]))
            # The rows and their total may each have been rounded to the digits shown.
            decimals = re.search(r"[.,](\d+)\s*$", text)
            rounding = 0.5 * 10.0 ** -len(decimals[1]) * rows**0.5 if decimals else 0.0
            slack = max(1e-9 * abs(total), min(rounding, 1e-2 * abs(total)))
            for spelling in number_spellings(None, None):
                if (value := spelling.parse(cells)) is not None and total and abs(value[0] - total) <= slack:
                    return True
        return False


def footer_start(data: bytes, dialect: Dialect) -> int | None:
    """Where the last row starts, if it is labelled as a total."""
    filled = data.rstrip(dialect.separators + b" \t\r\n\x1a")
    start = records.last_row_start(filled, dialect.separators)
    return start if _TOTAL.search(filled[start:].decode(errors="replace")) else None
