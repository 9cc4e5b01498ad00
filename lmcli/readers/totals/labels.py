"""Cells that call their row a total or another statistic, and what has been decided about each such label.

Every byte of a text file is searched for these words, so the search has to cost far less than parsing does.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmcli.arrays import Integers, Mask
from lmcli.readers.cells.shapes import bytes_of, offsets_of
from lmcli.readers.frame import Arrow, Labels, codes_of, one_array
from lmcli.reports import Note

_WORDS = {
    "sum": "total totals subtotal subtotals totale totales totaal totalt sum sums summe summa suma soma somme gesamt "
    "insgesamt gesamtsumme gesamtergebnis zwischensumme razem итого всего 合计 合計 总计 總計 小计 小計 all overall "
    "subtot grandtotal toplam celkem ukupno",
    "mean": "mean means average averages avg mittelwert moyenne promedio média durchschnitt gemiddelde среднее 平均",
    "sd": "sd std stdev stddev deviation",
    # These cannot be checked, but may be the only summary under a table.
    "median": "median",
    "lsd": "lsd hsd",
}
# Statistics that stand beside a mean or a total. They are looked for only once a row has one of the labels above.
_OTHERS = (
    r"(?i)^\s*(min(imum)?|max(imum)?|count|n|obs(ervations)?|var(iance)?|range|mode|iqr|q[1-3]|(25|50|75)%|% ?(cv|rsd)|"
    r"c\.?[vd]|[lr]\.?s\.?d|s|s\.? ?[de]\.?([md])?|st(andar)?d\.? ?err(or)?|[fpt]([ -](value|test|ratio))?|"
    r"(9\d ?% )?ci|lo[dq]|(1st|3rd) qu(artile)?|skewness|kurtosis)"
    r"\.?( ?[(\[].*[)\]]|( at)? ?[\d.]*%| ?0?\.\d+)?( ?±)?:?\s*$"
)
# Only the used text columns are searched in a larger Parquet or JSON file, since the others are not read at all.
SEARCHED_WHOLE = 4 << 20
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

    @property
    def is_checked(self) -> bool:
        """Whether its rows' numbers are compared with the statistic that it names."""
        return self.statistic in ("sum", "mean", "sd")


def _label_of(position: int, cell: bytes, is_other: bool) -> Label | None:
    words = re.findall(r"\w+", re.sub(r"(?<=\w)\s*\(.*\)", "", cell.decode(errors="replace").casefold()))
    if not 0 < len(words) <= 6:
        return None
    first, last = _STATISTICS.get(words[0]), _STATISTICS.get(words[-1])
    if last and (len(words) == 1 or words[:-1] in (["grand"], ["sub"], ["standard"], ["std"], ["overall"])):
        return Label(position, " ".join(words), last)
    if words in (["std", "dev"], ["st", "dev"]):
        return Label(position, "std", "sd")
    if last == "mean" and words[:-1] in (["weighted"], ["geometric"], ["harmonic"], ["trimmed"]):
        return Label(position, " ".join(words), "special mean")
    if first == "lsd" and len(words) > 1 and (words[1].isdigit() or words[1] in ("at", "p")):
        return Label(position, words[0], first)
    if is_other:
        return Label(position, " ".join(words), "other")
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
def _known_hashes(ignored: frozenset[str]) -> Mask:
    known = np.zeros(1 << 16, dtype=bool)
    words = " ".join({*_STATISTICS, "dev"} - ignored)
    for _, hashes in _word_hashes(f"{words} {words.title()} {words.upper()}".encode()):
        known[hashes] = True
    return known


def _may_have_words(data: bytes) -> bool:
    codes = np.frombuffer(data, np.uint8)
    # In blocks, so that each search after the first finds its bytes in the processor's cache.
    for start in range(0, len(data), _BLOCK):
        highest = int(codes[start : start + _BLOCK].max())
        if any(key <= highest and data.find(key, start, start + _BLOCK) >= 0 for key in _KEY_BYTES):
            return True
    return False


def word_places(data: bytes, ignored: frozenset[str] = frozenset()) -> Integers:
    """Where the words of labels start in some text, with a few other words among them."""
    if not _may_have_words(data):
        return np.zeros(0, dtype=np.intp)
    return np.concatenate([starts[_known_hashes(ignored).take(hashes)] for starts, hashes in _word_hashes(data)])


def _with_words(cells: Arrow) -> Integers:
    """The places of the cells that may be labels."""
    if not _may_have_words(bytes_of(cells)[1]):
        return np.zeros(0, dtype=np.intp)
    space, nothing = pa.scalar(b" ", pa.binary()), pa.scalar(b"", pa.binary())
    offsets, data = bytes_of(pc.binary_join_element_wise(cells, nothing, space))
    return np.searchsorted(offsets, word_places(data), "right") - 1


def is_text(type: Any) -> bool:
    type = type.value_type if pa.types.is_dictionary(type) else type
    return type in (pa.binary(), pa.string(), pa.large_binary(), pa.large_string(), pa.string_view())


def _distinct(cells: Arrow) -> Labels:
    if pa.types.is_dictionary(cells.type):
        return Labels(codes_of(cells.indices.cast(pa.int32())), cells.dictionary.cast(pa.binary()).fill_null(b""))
    return Labels.of(cells)


def labelled_rows(columns: Mapping[int, Arrow], others: bool) -> dict[Label, Mask]:
    """The rows that have each label, in some columns by their positions. `others` adds labels such as Min and Max."""
    found: dict[Label, Mask] = {}
    for position, column in columns.items():
        if not is_text(column.type):
            continue
        cells = one_array(column) if isinstance(column, pa.ChunkedArray) else column
        if not pa.types.is_dictionary(cells.type):
            cells = cells.cast(pa.binary())
            if not (bytes_of(cells)[1].translate(None, b"0123456789+-.,e") if others else len(_with_words(cells))):
                continue
        distinct = _distinct(cells)
        is_other = np.zeros(len(distinct.names), dtype=bool)
        if others:
            is_other = np.asarray(pc.match_substring_regex(distinct.names, _OTHERS))
        codes = np.union1d(_with_words(distinct.names), np.flatnonzero(is_other))
        codes = codes[np.diff(offsets_of(distinct.names))[codes] <= _LONGEST_LABEL]
        by_label: dict[Label | None, list[int]] = {}
        for code, cell in zip(codes, distinct.names.take(codes).to_pylist(), strict=True):
            by_label.setdefault(_label_of(position, cell, bool(is_other[code])), []).append(int(code))
        found |= {label: np.isin(distinct.codes, chosen) for label, chosen in by_label.items() if label}
    return {label: rows for label, rows in found.items() if rows.any()}


class UnjudgedLabel(Exception):
    """A part has a label of which it is not yet known whether its rows are data."""


def left_out_note(rows: str, place: str) -> Note:
    return Note(
        "total_row", f"Left out {rows}, as a total or other summary ({place}). To keep such rows, add --totals keep."
    )


@dataclass(frozen=True, eq=False)
class Verdicts:
    """For each label that has been judged, whether its rows are left out."""

    left_out: dict[Label, bool] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()
    # Whether rows with any other label are read as data, without a look at them.
    lenient: bool = False
    # Whether a total in the last row may be set aside until the end of the pass, as `ClosingTotal` explains.
    defers_last_row: bool = False

    @property
    def keep_all(self) -> bool:
        return self.lenient and not any(self.left_out.values())

    @property
    def has_others(self) -> bool:
        """Whether rows are left out that `word_places` does not find."""
        return any(left_out and label.statistic == "other" for label, left_out in self.left_out.items())

    def searched(self, positions: Collection[int], used: Collection[int], size: int | None) -> list[int]:
        """Which columns are read for labels, in a Parquet or JSON file of this size."""
        if self.keep_all:
            return []
        known = {label.position for label, left_out in self.left_out.items() if left_out}
        whole = size is None or size <= SEARCHED_WHOLE
        return [position for position in positions if whole or position in used or position in known]

    @cached_property
    def ignored_words(self) -> frozenset[str]:
        """Once SD is known to be a state, its many rows need not be split into cells in every part."""
        if any(self.left_out.values()):
            return frozenset()
        return frozenset(label.name for label in self.left_out if label.statistic in ("mean", "sd"))

    def data_rows(self, columns: Mapping[int, Arrow], are_names: Callable[[Mask], bool] | None = None) -> Mask | None:
        """The rows to keep, or None for all. `are_names` may clear rows such as "Total Recall" without an audit."""
        found = labelled_rows(columns, self.has_others)
        unjudged = {k: rows for k, rows in found.items() if k not in self.left_out and k.statistic != "other"}
        if unjudged and not self.lenient:
            phrases = all("..." in label.name for label in unjudged)
            if not (phrases and are_names and are_names(np.logical_or.reduce(list(unjudged.values())))):
                raise UnjudgedLabel
        left_out = [rows for label, rows in found.items() if self.left_out.get(label)]
        return ~np.logical_or.reduce(left_out) if left_out else None
