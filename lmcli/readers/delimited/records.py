"""Where the rows of delimited text begin and end, found without parsing it.

Only runs of an odd number of quotes change whether a byte is inside a quoted field. Such a run at the start of
a field switches sides. Anywhere else it leaves the reader outside, whether it closes a field or is an inch
mark. So the state at any byte follows from the nearest run of the second kind before it.
"""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmcli.arrays import Integers, Mask
from lmcli.readers.cells.shapes import binary_array, bytes_of
from lmcli.readers.frame import Arrow

LONGEST_ROW = 64 << 20
_QUOTE, _LF, _CR, _SPACE, _TAB = b'"\n\r \t'
_LOOK_BACK = 1 << 14
_SHORT_TAIL = 1 << 16


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class Unescaped:
    """A stream in which quotes are escaped by a character before them, read as if they were doubled."""

    def __init__(self, stream: Readable, escape: bytes) -> None:
        self._stream, self._escape = stream, escape

    def read(self, size: int) -> bytes:
        data, escape = self._stream.read(size), self._escape
        while data.endswith(escape) and (more := self._stream.read(64)):
            data += more
        return escape.join(piece.replace(escape + b'"', b'""') for piece in data.split(2 * escape))


class Quoted(NamedTuple):
    """The first and last quote of each quoted field. An unclosed field ends with the data."""

    opens: Integers
    closes: Integers

    def covers(self, positions: Integers) -> Mask:
        return np.searchsorted(self.opens, positions) > np.searchsorted(self.closes, positions)


def _one_of(codes: np.ndarray, wanted: bytes) -> Mask:
    table = np.zeros(256, dtype=bool)
    table[list(wanted)] = True
    return np.asarray(table.take(codes))


def _quotes(data: bytes, separators: bytes, start: int = 0) -> tuple[Integers, bool]:
    """Where the quotes are, and whether they simply pair up, as those of a program's output do."""
    codes = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(codes[start:] == _QUOTE) + start
    outside = (codes.take(quotes[side::2] + step, mode="clip") for side, step in ((0, -1), (1, 1)))
    return quotes, len(quotes) % 2 == 0 and all(_one_of(beside, separators + b'"\r\n').all() for beside in outside)


def quoted_fields(data: bytes, separators: bytes, start: int = 0) -> Quoted:
    """`start` must be outside any quoted field. A doubled quote may show as the end of one field and a new one."""
    codes = np.frombuffer(data, np.uint8)
    quotes, paired = _quotes(data, separators, start)
    if paired:
        return Quoted(quotes[::2], quotes[1::2])
    gaps = np.diff(quotes, prepend=-2, append=-2) != 1
    first, last = quotes[gaps[:-1]], quotes[gaps[1:]]
    odd = (last - first) & 1 == 0
    first, last = first[odd], last[odd]
    switches = _one_of(codes[first - 1], separators + b"\r\n") | (first == 0)
    number = np.arange(len(first))
    since_outside = number - np.maximum.accumulate(np.where(switches, -1, number))
    opening = np.flatnonzero(since_outside & 1)
    return Quoted(first[opening], np.append(last, len(data))[opening + 1])


def count_lines(data: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == (_LF if b"\n" in data else _CR)))


def _line_breaks(data: bytes, start: int = 0) -> Integers:
    codes = np.frombuffer(data, np.uint8)[start:]
    breaks = codes == _LF
    if data.find(b"\r", start) >= 0:
        breaks |= codes == _CR
    return np.flatnonzero(breaks) + start


def _row_breaks(data: bytes, separators: bytes, start: int = 0) -> Integers:
    breaks = _line_breaks(data, start)
    return breaks[~quoted_fields(data, separators, start).covers(breaks)] if b'"' in data else breaks


def _known_outside(data: bytes, separators: bytes) -> int:
    """A place near the end that is certainly outside quotes."""
    quote = len(data) - _LOOK_BACK
    for _ in range(64):
        quote = data.rfind(b'"', 0, max(0, quote))
        if quote > 0 and data[quote - 1] not in separators + b'"\r\n' and data[quote + 1] != _QUOTE:
            return quote + 1
    return 0


def _last_line_start(data: bytes) -> int:
    feed = data.rfind(b"\n")
    return max(feed, data.rfind(b"\r", feed + 1)) + 1


def last_row_start(data: bytes, separators: bytes) -> int:
    if b'"' not in data:
        return _last_line_start(data)
    for start in (_known_outside(data, separators), 0):
        if len(breaks := _row_breaks(data, separators, start)):
            return int(breaks[-1]) + 1
    return 0


def chunks(stream: Readable, start: bytes, size: int, separators: bytes) -> Iterator[tuple[bytes, bool, bool]]:
    """Cut a stream between rows. `start` has been read from it already.

    With each piece come whether it is the last, and whether any quote has been seen so far.
    """
    held, rest, quotes = b"", start, b'"' in start
    while len(rest) <= LONGEST_ROW and (more := stream.read(max(size, len(rest)))):
        # Without quotes every line break ends a row, and the bytes need only one copy.
        if b'"' in rest or b'"' in more:
            rest, more, quotes = b"", rest + more, True
            cut = last_row_start(more, separators)
        else:
            cut = _last_line_start(more)
        if cut and len(more) >= min(size // 2, _SHORT_TAIL):
            if held:
                yield held, False, quotes
            held = rest + more if cut == len(more) else b"".join([rest, memoryview(more)[:cut]])
            rest = more[cut:]
        else:
            rest += more
    if len(rest) > LONGEST_ROW:
        yield held, False, quotes
        held = b""
    yield held + rest, True, quotes


def rows_of(data: bytes, separators: bytes) -> Arrow:
    """Each row with the byte that ends it. The second byte of a CRLF is a row of its own."""
    offsets = np.concatenate([[0], _row_breaks(data, separators) + 1])
    return binary_array(offsets if offsets[-1] == len(data) else np.append(offsets, len(data)), data)


def bare_rows(data: bytes, separators: bytes) -> Arrow:
    """The rows that are not empty, without their line ends."""
    ends = np.append(_row_breaks(data, separators), len(data))
    starts = np.append(0, ends[:-1] + 1)
    filled = np.flatnonzero(ends > starts)
    # An array of rows and the gaps between them, of which every other entry is taken.
    offsets = np.append(np.column_stack([starts[filled], ends[filled]]), len(data))
    return binary_array(offsets, data).take(np.arange(0, 2 * len(filled), 2))


def blank_pattern(separators: bytes) -> str:
    """A row of nothing but separators, spaces and empty quotes. A lone pair of quotes is a missing value."""
    marks = "".join(f"\\x{code:02x}" for code in separators)
    return rf'^[ \t]*((""[ \t]*)?[{marks}]([{marks} \t]|"")*)?\x1a?[\r\n]?$'


def without_blank_rows(data: bytes, separators: bytes) -> bytes:
    """Empty lines may stay, since the parser skips them."""
    rows = rows_of(data, separators)
    starts = np.frombuffer(rows.buffers()[1], np.int32)[:-1]
    suspects = np.flatnonzero(_one_of(np.frombuffer(data, np.uint8)[starts], separators + b' \t"\x1a'))
    if not len(suspects):
        return data
    keep = np.ones(len(rows), dtype=bool)
    keep[suspects] = ~np.asarray(pc.match_substring_regex(rows.take(suspects), blank_pattern(separators)))
    return data if keep.all() else bytes_of(rows.filter(keep))[1]


def rows_before(data: bytes, separators: bytes, position: int) -> int:
    before = data[:position]
    rows = rows_of(before[: last_row_start(before, separators)], separators)
    return len(rows) - int(pc.match_substring_regex(rows, blank_pattern(separators)).true_count)


def stray_quote(data: bytes, separators: bytes) -> int | None:
    """Where a quote opens and swallows later rows: it never closes, or it closes in mid-field."""
    if _quotes(data, separators)[1]:
        return None
    opens, closes = quoted_fields(data, separators)
    breaks = _line_breaks(data)
    multiline = np.searchsorted(breaks, opens) < np.searchsorted(breaks, closes)
    following = np.frombuffer(data, np.uint8).take(closes + 1, mode="clip")
    well_closed = _one_of(following, separators + b"\r\n ") | (closes == len(data) - 1)
    strays = opens[(closes == len(data)) | (multiline & ~well_closed)]
    return int(strays[0]) if len(strays) else None


def escaped_quote(data: bytes, separators: bytes) -> int | None:
    """Where a quote after a backslash ends a quoted field, but not the field itself."""
    codes, closes = np.frombuffer(data + b"\n\n", np.uint8), quoted_fields(data, separators).closes
    escaped = closes[(codes[closes - 1] == ord("\\")) & ~_one_of(codes[closes + 1], separators + b'"\r\n')]
    return int(escaped[0]) if len(escaped) else None


def spaces_to_tabs(data: bytes, narrowest: int) -> bytes:
    """Turn aligned columns, which are at least `narrowest` (1 or 2) spaces apart, into tab-separated ones."""
    codes = np.frombuffer(b"\n" + data + b"\n", np.uint8)
    gap = (codes == _SPACE) | (codes == _TAB)
    edge = (codes == _LF) | (codes == _CR)
    if narrowest > 1:
        beside = gap | edge
        gap[1:-1] &= beside[:-2] | beside[2:] | (codes[1:-1] == _TAB)
    if b'"' in data:
        opens, closes = quoted_fields(data, b" \t")
        changes = np.zeros(len(codes), dtype=bool)
        changes[opens + 1] = changes[closes + 1] = True
        gap &= ~np.logical_xor.accumulate(changes)
    # The first byte of each gap becomes the tab, and the rest go.
    first = np.zeros_like(gap)
    first[1:] = gap[1:] & ~(gap[:-1] | edge[:-1])
    tabbed = _selected(codes - first * (codes - np.uint8(_TAB)), first | ~gap)[1:]
    return tabbed.replace(b"\t\n", b"\n").replace(b"\t\r", b"\r") if (gap[:-1] & edge[1:]).any() else tabbed


def _selected(codes: np.ndarray, keep: Mask) -> bytes:
    """Arrow's filter is twice as fast as numpy's."""
    mask = pa.Array.from_buffers(pa.bool_(), len(keep), [None, pa.py_buffer(np.packbits(keep, bitorder="little"))])
    selected: bytes = pa.array(codes).filter(mask).to_numpy().tobytes()
    return selected
