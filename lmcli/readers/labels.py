"""How values are named and ordered as levels."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmcli.arrays import Floats
from lmcli.readers.cells.shapes import PADDING, SPREADSHEET_ERRORS, bytes_of, offsets_of
from lmcli.readers.frame import Arrow, Kind, Labels

# The order that R, through ICU, gives to the marks that sort before digits.
_MARKS = "\t\n\r _-–—,;:!?.'‘’\"“”()[]{}§@*/\\&#%`^°+±÷×<=>|~−≤≥¢$£¥€"
_MARK_RANKS = {mark: chr(rank + 1) for rank, mark in enumerate(_MARKS)}
_ACCENTS = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304"
_LETTERS = str.maketrans(
    {"ß": "ss\u0360", "æ": "ae\u0360", "œ": "oe\u0360", "ø": "o\u0338", "ł": "l\u0338", "đ": "d\u0338", "ð": "d\u0360"}
)


def collation_key(text: str) -> tuple[str, list[int], str, str]:
    """Sort as R does in an English locale: by letters, then by accents, then lower case first."""
    letters, accents = [], []
    for character in unicodedata.normalize("NFKD", text).lower().translate(_LETTERS):
        if unicodedata.combining(character):
            accents.append(_ACCENTS.find(character) + 1 or ord(character))
        else:
            accents.append(0)
            letters.append(_MARK_RANKS.get(character) or chr(min(ord(character) + 128, 0x10FFFF)))
    return "".join(letters), accents, "".join("01"[character.isupper()] for character in text), text


def level_order(names: Iterable[str], kind: Kind) -> list[str]:
    if kind == "number":
        names = list(names)
        with suppress(ValueError):
            return sorted(sorted(names), key=int)
        try:
            return sorted(names, key=lambda name: (Decimal(name), name))
        except InvalidOperation:
            # Amounts such as 5% keep their text as labels.
            kind = "text"
    return sorted(names, key=collation_key if kind == "text" else None)


def r_number(value: float) -> str:
    """A number as R writes it: 15 digits at most, in scientific form only if that is shorter."""
    if not np.isfinite(value):
        return "NaN" if np.isnan(value) else "Inf" if value > 0 else "-Inf"
    rounded = float(f"{value:.15g}") + 0.0
    fixed = np.format_float_positional(rounded, trim="-")
    scientific = np.format_float_scientific(rounded, trim="-", exp_digits=2)
    return fixed if len(fixed) <= len(scientific) else scientific


def value_names(values: Floats, kind: Kind) -> Arrow:
    """The label of each value, and null for NaN."""
    if kind in ("date", "timestamp") and (endless := np.isinf(values)).any():
        names = value_names(np.where(endless, np.nan, values), kind)
        return pc.replace_with_mask(names, endless, _fraction_names(values[endless]))
    present = ~np.isnan(values)
    if kind == "logical":
        return pc.if_else(pa.array(values != 0, mask=~present), "TRUE", "FALSE")
    whole = (np.abs(values) < 2.0**63) & (values == np.rint(values))
    integers = pa.array(np.where(whole, values, 0).astype(np.int64), mask=~whole)
    if kind == "date":
        return integers.cast(pa.int32()).cast(pa.date32()).cast(pa.string())
    if kind == "timestamp":
        moments = pa.array(np.rint(np.where(present, values, 0) * 1e6).astype(np.int64), pa.timestamp("us"), ~present)
        return pc.replace_substring_regex(moments.cast(pa.string()), r"(\.\d*[1-9])0*$|\.0+$", r"\1")
    others = present & ~whole
    return pc.replace_with_mask(integers.cast(pa.string()), others, _fraction_names(values[others]))


def _fraction_names(values: Floats) -> Arrow:
    """Arrow writes a number of ordinary size and up to 15 digits just as R does."""
    names = pa.array(values).cast(pa.string())
    unusual = (np.diff(offsets_of(names)) > 16) | (np.abs(values) < 1e-3) | (np.abs(values) >= 1e9)
    return pc.replace_with_mask(names, unusual, pa.array([r_number(value) for value in values[unusual]], pa.string()))


def value_labels(values: Floats, kind: Kind) -> Labels:
    distinct = Labels.of(pa.array(values))
    return distinct.renamed(value_names(distinct.names.to_numpy(), kind))


def number_names(texts: Arrow, values: Floats) -> Arrow:
    """Label numbers read from text. Digits alone are a code, whose zeros and length a double would lose."""
    bare = pc.replace_substring_regex(pc.utf8_trim(texts, PADDING), r"^(\d+)\.0$", r"\1")
    codes = pc.and_(pc.ascii_is_decimal(bare), ~np.isnan(values))
    codes = pc.or_(codes, pc.match_substring_regex(bare, r"^-[1-9]\d{15,}$"))
    return pc.if_else(codes, bare, value_names(np.where(codes, np.nan, values), "number"))


def _are_bare(texts: Arrow) -> bool:
    """Whether no text is missing or has anything to tidy."""
    return not pc.match_substring_regex(texts, r'^(NA)?$|^[\s#]|\s$|["\r[:^ascii:]]').true_count


def text_names(texts: Arrow, na: Sequence[str]) -> Arrow:
    """Text without what differs between savings of the same file, and null where it is missing."""
    if not na and _are_bare(texts):
        return texts
    names = pc.utf8_trim(texts, PADDING)
    data = bytes_of(names)[1]
    if b'"' in data:
        # A space before the opening quote hides the quoting from the CSV parser.
        bare = pc.replace_substring_regex(texts, r'^ +"(.*)" *$', r"\1")
        names = pc.utf8_trim(bare, PADDING)
    if b"\r" in data:
        names = pc.replace_substring_regex(names, r"\r\n?", "\n")
    if not data.isascii():
        composed = [name and unicodedata.normalize("NFC", name) for name in names.to_pylist()]
        names = pa.array(composed, pa.string())
    # Types are stated, because Arrow searches for an optional package each time it infers one.
    missing = pc.is_in(names, pa.array(["", *SPREADSHEET_ERRORS, *na, *([] if "" in na else ["NA"])], pa.string()))
    return pc.if_else(missing, pa.scalar(None, pa.string()), names)


def tidy_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip(PADDING + "\ufeff")


def lookalikes(names: Iterable[str]) -> list[list[str]]:
    """Groups of levels that differ only in letter case, accents, the gaps between words, or a final full stop."""
    groups: dict[str, list[str]] = {}
    for name in names:
        bare = re.sub(r"\.$|[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name))
        groups.setdefault(re.sub(r"(?<=[^\W\d])[\s_-]+(?=[^\W\d])", "", bare).casefold(), []).append(name)
    return [group for group in groups.values() if len(group) > 1]
