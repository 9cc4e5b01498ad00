"""Value labels and declared missing values, as Stata, SPSS and R's haven keep them."""

import codecs
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lmcli.readers.frame import Arrow
from lmcli.readers.labels import r_number

type Code = float | str

# R's numbers for the types of object, and the flags for one that has attributes or a name.
_SYMBOL, _PAIRS, _STRING, _STRINGS, _LIST, _COMPACT, _NULL, _REFERENCE = 1, 2, 9, 16, 19, 238, 254, 255
_NUMBERS = (10, 13, 14)
_HAS_ATTRIBUTES, _HAS_NAME = 1 << 9, 1 << 10
_LONGEST_SEQUENCE = 1_000_000


@dataclass(frozen=True, eq=False)
class Codebook:
    labels: dict[Code, str]
    missing: tuple[Code, ...] = ()
    missing_range: tuple[float, ...] = ()

    def codes(self, array: Arrow) -> Arrow:
        """Doubles or text, and null where a value is missing or declared to be."""
        if "string" in str(array.type):
            codes = array.cast(pa.string())
            absent = pc.is_in(codes, pa.array(["", *self.missing], pa.string()))
        else:
            codes = array.cast(pa.float64(), safe=False)
            absent = pc.or_(pc.is_nan(codes), pc.is_in(codes, pa.array(self.missing, pa.float64())))
            if self.missing_range:
                low, high = self.missing_range
                absent = pc.or_(absent, pc.and_(pc.greater_equal(codes, low), pc.less_equal(codes, high)))
        return pc.if_else(absent, None, codes)

    def labelled(self, codes: Arrow) -> Arrow:
        """An ordered dictionary of the labels. Codes that share a label become one level."""
        known = sorted(code for code in self.labels if isinstance(code, str) == (codes.type == pa.string()))
        names = pa.array([self.labels[code] for code in known], pa.string()).dictionary_encode()
        places = names.indices.take(pc.index_in(codes, pa.array(known, codes.type)))
        return pa.DictionaryArray.from_arrays(places, names.dictionary, ordered=True)


def haven_codebook(serialized: bytes) -> Codebook | None:
    """R's arrow package stores a labelled column's attributes in R's own text serialization, a value on each line."""
    if b"haven_labelled" not in serialized:
        return None
    _, attributes = _r_object(iter(serialized.split(b"\n")[6:]), [])
    codes, names = attributes.get("labels", ([], {}))
    labels = zip(codes, names.get("names", ([],))[0], strict=False)
    missing, missing_range = (tuple(attributes.get(name, ([],))[0]) for name in ("na_values", "na_range"))
    return Codebook({code: label for code, label in labels if code == code}, missing, missing_range)


def _expanded(form: str, state: Any) -> list[Any]:
    """R keeps some vectors in a short form: a sequence such as 8:9, or a wrapper around another vector."""
    if form in ("compact_intseq", "compact_realseq") and state[0] <= _LONGEST_SEQUENCE:
        length, first, step = state
        return [first + step * place for place in range(int(length))]
    values: list[Any] = state[""][0]
    return list(map(r_number, values)) if form == "deferred_string" else values


def _r_object(lines: Iterator[bytes], symbols: list[str]) -> tuple[Any, dict[str, Any]]:
    """The next value, and its attributes by name."""
    flags = int(next(lines))
    type = flags & 0xFF
    if type == _NULL:
        return {}, {}
    if type == _PAIRS:
        # A linked list. Of entries with no name, only the first is kept.
        name = _r_object(lines, symbols)[0] if flags & _HAS_NAME else ""
        first, (rest, _) = _r_object(lines, symbols), _r_object(lines, symbols)
        return (rest if isinstance(rest, dict) else {}) | {name: first}, {}
    if type == _COMPACT:
        about, state, attributes = (_r_object(lines, symbols)[0] for _ in range(3))
        return _expanded(about[""][0], state), attributes
    if type == _REFERENCE:
        return symbols[(flags >> 8) - 1], {}
    if type == _SYMBOL:
        symbols.append(_r_object(lines, symbols)[0])
        return symbols[-1], {}
    if type == _STRING:
        escaped = b"" if int(next(lines)) < 0 else next(lines).replace(b"\\?", b"?")
        return codecs.decode(escaped, "unicode_escape").encode("latin-1").decode(errors="replace"), {}
    if type in _NUMBERS:
        values = [math.nan if (text := next(lines)) == b"NA" else float(text) for _ in range(int(next(lines)))]
    elif type in (_STRINGS, _LIST):
        values = [_r_object(lines, symbols)[0] for _ in range(int(next(lines)))]
    else:
        raise ValueError(f"an R object of type {type}")
    return values, _r_object(lines, symbols)[0] if flags & _HAS_ATTRIBUTES else {}
