"""All of the input's columns, for commands that write each row out again."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmcli.errors import LmfitError
from lmcli.readers.cells.shapes import binary_array, bytes_of
from lmcli.readers.delimited.part import CsvPart
from lmcli.readers.frame import Arrow, common_type
from lmcli.readers.header import ENCODING_ADVICE, Header, undecodable
from lmcli.readers.part import Part
from lmcli.readers.source import Source

_ONES = bytes.maketrans(b"023456789", b"111111111")
_MISSING = pa.array([b"", b"NA"])
# Only text that a number gives back unchanged in value and meaning: not 007, and not a 19-digit id.
_NUMBERS = {pa.int64(): r"^(0|-?[1-9]\d{0,14})$", pa.float64(): r"^-?(0|[1-9]\d{0,14})(\.\d+)?([eE][+-]?\d\d?)?$"}


@dataclass(frozen=True, eq=False)
class Passthrough:
    """The union of all files' columns. Text files' cells are bytes until `typed` says otherwise."""

    names: tuple[str, ...]
    types: tuple[Any, ...]
    # For each file and each column: its position in the file, its folder's value, or None.
    places: dict[str, list[int | str | None]]

    @classmethod
    def of(cls, source: Source) -> Passthrough:
        names: list[str] = []
        types: list[Any] = []
        found: dict[str, dict[int, int | str]] = {}
        for index, origin in enumerate(source.origins):
            file = source.file(index)
            own, stored = file.schema.names, file.schema.types
            folders = {key: text for key, text in source.folders[index].items() if not file.header.matches(key)}
            known, seen, found[origin.name] = Header(names), Counter[str](), {}
            entries: list[tuple[str, Any, int | str]] = [
                *zip(own, stored, range(len(own)), strict=True),
                *((k, pa.binary(), v) for k, v in folders.items()),
            ]
            for name, type, place in entries:
                column = next(iter(known.matches(name)[seen[name] :]), len(names))
                seen[name] += 1
                if column == len(names):
                    names.append(name)
                    types.append(type)
                types[column] = common_type(types[column], type)
                found[origin.name][column] = place
        return cls(tuple(names), tuple(types), {f: [at.get(i) for i in range(len(names))] for f, at in found.items()})

    @property
    def schema(self) -> Any:
        if any(map(undecodable, self.names)):
            raise LmfitError(f"The header is not UTF-8, which this output needs. {ENCODING_ADVICE}", "encoding")
        return pa.schema(zip(_distinct(self.names), self.types, strict=True))

    def _cells(self, part: Part) -> list[Arrow]:
        table = part.cells()
        return [
            table.column(place).combine_chunks()
            if isinstance(place, int)
            else pa.repeat(pa.scalar(place, pa.binary()), len(table))
            for place in self.places[part.file]
        ]

    def columns(self, part: Part) -> list[Arrow]:
        columns = []
        for name, cells, type in zip(self.names, self._cells(part), self.types, strict=True):
            try:
                if cells.type == pa.binary() and type in _NUMBERS:
                    cells = pc.if_else(pc.is_in(cells, _MISSING), None, cells)
                columns.append(pa.nulls(len(cells), type) if cells.null_count == len(cells) else cells.cast(type))
            except pa.ArrowInvalid, pa.ArrowNotImplementedError:
                if cells.type == pa.binary():
                    message = f"Column {name} of {part.file} is not UTF-8. {ENCODING_ADVICE}"
                    raise LmfitError(message, "encoding") from None
                message = f"Column {name} of {part.file} does not fit the type {type}. Save the parts with one type."
                raise LmfitError(message, "mixed_types") from None
        return columns

    def lines(self, part: Part, separator: bytes) -> Arrow | None:
        """The rows as they stand in the file, if that is how they are to be written."""
        in_order = self.places[part.file] == list(range(len(self.names)))
        return part.lines(separator) if in_order and isinstance(part, CsvPart) else None

    def cell_types(self, part: Part) -> list[Any]:
        """The narrowest type that holds each column of text cells."""
        return [
            _narrowest(cells) if type == pa.binary() else type
            for cells, type in zip(self._cells(part), self.types, strict=True)
        ]

    def typed(self, types: Sequence[Any]) -> Passthrough:
        return replace(self, types=tuple(pa.string() if pa.types.is_null(type) else type for type in types))


def _distinct(names: Sequence[str]) -> list[str]:
    """Parquet and JSON cannot hold a name twice, so a repeat is numbered as R would: a, a.1."""
    taken, found = set(names), dict[str, None]()
    for name in names:
        numbered = (f"{name}.{number}" for number in count(1))
        unique = next(n for n in numbered if n not in taken and n not in found) if name in found else name
        found[unique] = None
    return list(found)


def _narrowest(cells: Arrow) -> Any:
    present = cells.filter(pc.invert(pc.is_in(cells, _MISSING))).drop_null()
    if not len(present):
        return pa.null()
    # The first cells rule out most text. The rest are matched by shape, of which numbers have few.
    for shapes in map(_shapes, (present[:16], present)):
        fits = [
            type for type, pattern in _NUMBERS.items() if pc.match_substring_regex(shapes, pattern).false_count == 0
        ]
        if not fits:
            return pa.string()
    return fits[0]


def _shapes(cells: Arrow) -> Arrow:
    """The distinct cells once every digit but the first is 1."""
    offsets, data = bytes_of(cells)
    codes, shaped = np.frombuffer(data, np.uint8), np.frombuffer(data.translate(_ONES), np.uint8).copy()
    leading = (offsets[:-1] + (codes.take(offsets[:-1]) == ord("-"))).clip(max=len(data) - 1)
    shaped[leading] = codes[leading]
    return binary_array(offsets, shaped.tobytes()).unique()
