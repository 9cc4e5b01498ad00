"""A column of text cells, looked at through their shapes.

A cell's shape is its text with every digit turned into 9. A million numbers or dates have only a handful of
shapes, so patterns are matched in Python against those, and the cells themselves are handled as arrays.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmcli.arrays import Integers, Mask
from lmcli.readers.frame import Arrow, Labels

USUAL_MISSING = (
    "", "NA", "N/A", "NaN", "-NaN", "NULL", "None", "#N/A", "#NA", "<NA>", "NaT", ".", "\\N",
)  # fmt: skip
PADDING = " \t\r\n\xa0"
_FOLDED_MISSING = frozenset(text.casefold() for text in USUAL_MISSING)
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


def cast(array: Arrow, type: Any) -> Arrow:
    """As `array.cast`, which would load all of pyarrow.compute. A tidy file needs none of it."""
    return array if array.type == type else pc.call_function("cast", [array], pc.CastOptions.safe(type))


def any_match(texts: Arrow, pattern: str) -> bool:
    return bool(pc.call_function("match_substring_regex", [texts], pc.MatchSubstringOptions(pattern)).true_count)


def _bare(shape: str) -> str:
    bare = shape.strip(PADDING)
    return bare[1:-1] if len(bare) > 1 and bare[0] == bare[-1] == '"' else bare


class TextCells:
    def __init__(self, texts: Arrow, na: Sequence[str] = ()) -> None:
        self.texts = cast(texts, pa.binary())
        self.na = na
        if coded := [text for text in na if re.search(r"\d", text)]:
            # A shape cannot tell these from other values.
            bare = pc.replace_substring_regex(self.texts, r"^\s+|\s+$", "")
            self.texts = pc.if_else(pc.is_in(bare, pa.array(coded, pa.binary())), b"", self.texts)
        self.offsets, self.data = bytes_of(self.texts)
        self._shapes: Labels | None = None

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def shapes(self) -> Labels:
        # Not a cached_property, whose one lock for all instances would make the threads take turns.
        self._shapes = self._shapes or Labels.of(binary_array(self.offsets, self.data.translate(_NINES)))
        return self._shapes

    def matches(self, pattern: re.Pattern[str]) -> list[re.Match[str] | None] | None:
        """The pattern's match on each shape, or None for a missing one. None if any shape is neither."""
        found: list[re.Match[str] | None] = []
        for shape in self._decoded_shapes():
            if self._is_missing(bare := _bare(shape)):
                found.append(None)
            elif match := pattern.fullmatch(shape, (start := shape.index(bare)), start + len(bare)):
                found.append(match)
            else:
                return None
        return found

    def _is_missing(self, bare: str) -> bool:
        return bare.casefold() in _FOLDED_MISSING or (bare in self.na and "9" not in bare)

    def missing_spellings(self) -> list[str]:
        """The missing cells just as they are written."""
        return [shape for shape in islice(self._decoded_shapes(), 1000) if self._is_missing(_bare(shape))]

    def _decoded_shapes(self) -> Iterator[str]:
        # Free text has a shape for each row, but then the first few already fail.
        for start in range(0, len(self.shapes.names), 64):
            for shape in self.shapes.names[start : start + 64].to_pylist():
                yield shape.decode(errors="replace")

    def by_shape(self, table: Sequence[object] | np.ndarray) -> np.ndarray:
        return np.asarray(np.take(np.asarray(table), self.shapes.codes, axis=0))

    def present(self, matches: Sequence[re.Match[str] | None]) -> Mask:
        return self.by_shape(np.array([match is not None for match in matches], dtype=bool))
