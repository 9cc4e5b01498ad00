"""A column of text cells, looked at through their shapes.

A cell's shape is its text with every digit turned into 9. A million numbers or dates have only a handful of
shapes, so patterns are matched in Python against those, and the cells themselves are handled as arrays.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmcli.arrays import Integers, Mask
from lmcli.readers.frame import Arrow, Labels

SPREADSHEET_ERRORS = (
    "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!",
    "#NV", "#WERT!", "#BEZUG!", "#ZAHL!", "#VALEUR!", "#NOMBRE!", "#N/D", "#¡DIV/0!", "#¡VALOR!", "Err:502",
)  # fmt: skip
USUAL_MISSING = (
    "", "NA", "N/A", "NaN", "-NaN", "NULL", "None", "#NA", "<NA>", "NaT", ".", "\\N", *SPREADSHEET_ERRORS,
)  # fmt: skip
PADDING = " \t\r\n\xa0"
_MISSING_SHAPES = frozenset(re.sub("[0-8]", "9", text.casefold()) for text in USUAL_MISSING)
_NINES = bytes.maketrans(b"012345678", b"999999999")


def offsets_of(texts: Arrow) -> Integers:
    return np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, 4 * texts.offset)


def binary_array(offsets: Integers, data: bytes | memoryview) -> Arrow:
    buffers = [None, pa.py_buffer(offsets.astype(np.int32, copy=False)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)


def bytes_of(texts: Arrow) -> tuple[Integers, bytes]:
    """All cells end to end, and where each starts."""
    offsets = offsets_of(texts)
    buffer = texts.buffers()[2]
    return offsets - offsets[0], b"" if buffer is None else buffer[offsets[0] : offsets[-1]].to_pybytes()


def shape_of(text: str) -> str:
    return re.sub("[0-8]", "9", text)


def is_usual_missing(text: str) -> bool:
    return shape_of(text).casefold() in _MISSING_SHAPES


def _bare(shape: str) -> str:
    bare = shape.strip(PADDING)
    return bare[1:-1] if len(bare) > 1 and bare[0] == bare[-1] == '"' else bare


class TextCells:
    """`lenient` takes a cell that fits no pattern as missing."""

    def __init__(self, texts: Arrow, na: Sequence[str] = (), lenient: bool = False) -> None:
        self.texts = texts if texts.type == pa.binary() else texts.cast(pa.binary())
        self.na, self._lenient = na, lenient
        if coded := [text for text in na if re.search(r"\d", text)]:
            # A shape cannot tell these from other values.
            bare = pc.replace_substring_regex(self.texts, r"^\s+|\s+$", "")
            self.texts = pc.if_else(pc.is_in(bare, pa.array(coded, pa.binary())), b"", self.texts)
        self.offsets, self.data = bytes_of(self.texts)

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def shapes(self) -> Labels:
        return Labels.of(binary_array(self.offsets, self.data.translate(_NINES)))

    def matches(self, pattern: re.Pattern[str]) -> list[re.Match[str] | None] | None:
        """The pattern's match on each shape, or None for a missing one. None if any shape is neither."""
        found: list[re.Match[str] | None] = []
        for shape in self._decoded_shapes():
            if self._is_missing(bare := _bare(shape)):
                found.append(None)
            elif (match := pattern.fullmatch(shape, (start := shape.index(bare)), start + len(bare))) or self._lenient:
                found.append(match)
            else:
                return None
        return found

    def _is_missing(self, bare: str) -> bool:
        return bare.casefold() in _MISSING_SHAPES or (bare in self.na and "9" not in bare)

    def missing_texts(self) -> list[str]:
        """The missing cells just as they are written."""
        shapes = islice(self._decoded_shapes(), 1000)
        return [shape.replace("/9!", "/0!") for shape in shapes if self._is_missing(_bare(shape))]

    def _decoded_shapes(self) -> Iterator[str]:
        # Free text has a shape for each row, but then the first few already fail.
        for start in range(0, len(self.shapes.names), 64):
            for shape in self.shapes.names[start : start + 64].to_pylist():
                yield shape.decode(errors="replace")

    def by_shape(self, table: Sequence[object] | np.ndarray) -> np.ndarray:
        return np.asarray(np.take(np.asarray(table), self.shapes.codes, axis=0))

    def present(self, matches: Sequence[re.Match[str] | None]) -> Mask:
        return self.by_shape(np.array([match is not None for match in matches], dtype=bool))
