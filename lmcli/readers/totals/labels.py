"""Cells that call their row a total or another statistic, and what has been decided about each such label.

Every byte of a text file is searched for these words, so the search has to cost far less than parsing does.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmcli.arrays import Integers, Mask
from lmcli.readers.cells.shapes import bytes_of
from lmcli.readers.frame import Arrow, Labels, one_array
from lmcli.reports import Note

_WORDS = {
    "sum": "total totals subtotal subtotals totale totales totaal totalt sum sums summe summa suma soma somme gesamt "
    "insgesamt gesamtsumme gesamtergebnis zwischensumme razem итого всего 合计 合計 总计 總計 小计 小計 all overall",
    "mean": "mean means average averages avg mittelwert moyenne promedio",
    "sd": "sd std stdev stddev deviation",
    # These are looked at only beside one of the above.
    "other": "median min minimum max maximum count variance sem",
}
_STATISTICS = {word: statistic for statistic, words in _WORDS.items() for word in words.split()}
# Each word has one of these bytes, so text without them needs no search.
_KEY_BYTES = b"dlmuvDLMUV\xd0\xe5\xe6\xe7"
_BLOCK = 1 << 18
_LONGEST_LABEL = 80
_EVERY_BYTE = 0x0101010101010101


class Label(NamedTuple):
    """`name` is the word in lower case. With "..." it stands for all such as "East total" and "West total"."""

    position: int
    name: str
    statistic: str

    @property
    def is_bare(self) -> bool:
        return "..." not in self.name and self.name != "all"


def _label_of(position: int, cell: bytes) -> Label | None:
    words = re.findall(r"\w+", re.sub(r"(?<=\w)\s*\(.*\)", "", cell.decode(errors="replace").casefold()))
    if not 0 < len(words) <= 6:
        return None
    first, last = _STATISTICS.get(words[0]), _STATISTICS.get(words[-1])
    if last and (len(words) == 1 or words[:-1] in (["grand"], ["sub"], ["standard"], ["std"], ["overall"])):
        return Label(position, " ".join(words), last)
    if words in (["std", "dev"], ["st", "dev"]):
        return Label(position, "std", "sd")
    if last in ("sum", "mean") and words[-1] != "all":
        return Label(position, f"... {words[-1]}", last)
    return Label(position, f"{words[0]} ...", first) if first in ("sum", "mean") else None


def _word_hashes(data: bytes) -> Iterator[tuple[Integers, Integers]]:
    """Where each run of letters starts, and a 16-bit hash of its first eight bytes in lower case."""
    # In blocks that stay in the processor's cache.
    for start in range(0, len(data), _BLOCK):
        block = (data[start - 1 : start + _BLOCK + 8] if start else b" " + data[: _BLOCK + 8]) + b" " * 8
        letters = np.frombuffer(block.replace(b"|", b" "), np.uint8)
        is_letter = letters[: _BLOCK + 1] >= 0x40
        starts = np.flatnonzero(is_letter[1:] > is_letter[:-1])
        eights = np.ndarray(len(letters) - 8, "<u8", letters, 1, (1,))[starts]
        ends = ~(eights | eights >> 1) & 0x40 * _EVERY_BYTE
        words = (eights | 0x20 * _EVERY_BYTE) & (((ends & -ends) >> 6) - 1)
        yield starts + start, (words * 0x9E3779B97F4A7C15 >> 48).astype(np.intp)


@cache
def _known_hashes() -> Mask:
    known = np.zeros(1 << 16, dtype=bool)
    words = " ".join([*_STATISTICS, "dev"])
    for _, hashes in _word_hashes(f"{words} {words.title()} {words.upper()}".encode()):
        known[hashes] = True
    return known


def _may_have_words(data: bytes) -> bool:
    highest = np.frombuffer(data, np.uint8).max(initial=0)
    return any(key <= highest and key in data for key in _KEY_BYTES)


def word_places(data: bytes) -> Integers:
    """Where the words of labels start in some text, with a few other words among them."""
    if not _may_have_words(data):
        return np.zeros(0, dtype=np.intp)
    return np.concatenate([starts[_known_hashes().take(hashes)] for starts, hashes in _word_hashes(data)])


def labelled_rows(table: Arrow) -> dict[Label, Mask]:
    """The rows that have each label, in a table of cells as bytes."""
    found: dict[Label, Mask] = {}
    for position, column in enumerate(table.columns):
        if column.type != pa.binary() or not _may_have_words(bytes_of(cells := one_array(column))[1]):
            continue
        distinct = Labels.of(cells)
        space, nothing = pa.scalar(b" ", pa.binary()), pa.scalar(b"", pa.binary())
        offsets, data = bytes_of(pc.binary_join_element_wise(distinct.names, nothing, space))
        codes = np.unique(np.searchsorted(offsets, word_places(data), "right") - 1)
        codes = codes[np.diff(offsets)[codes] <= _LONGEST_LABEL]
        by_label: dict[Label | None, list[int]] = {}
        for code, cell in zip(codes, distinct.names.take(codes).to_pylist(), strict=True):
            by_label.setdefault(_label_of(position, cell), []).append(code)
        found |= {label: np.isin(distinct.codes, chosen) for label, chosen in by_label.items() if label}
    return found


class UnjudgedLabel(Exception):
    """A part has a label of which it is not yet known whether its rows are data."""


@dataclass(frozen=True, eq=False)
class Verdicts:
    """For each label that has been judged, whether its rows are left out."""

    left_out: dict[Label, bool] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()
    # Whether rows with any other label are read as data, without a look at them.
    lenient: bool = False

    @property
    def keep_all(self) -> bool:
        return self.lenient and not any(self.left_out.values())

    def rows_left_out(self, table: Arrow) -> Mask:
        rows = np.zeros(len(table), dtype=bool)
        for label, has_label in labelled_rows(table).items():
            if label not in self.left_out and label.statistic != "other" and not self.lenient:
                raise UnjudgedLabel
            rows |= has_label & self.left_out.get(label, False)
        return rows
