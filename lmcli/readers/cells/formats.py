"""Which spelling a column of text cells has: the first that fits every cell, unless another disagrees."""

import zlib
from collections.abc import Iterable
from itertools import chain

import numpy as np

from lmcli.arrays import Floats
from lmcli.errors import LmfitError, quoted
from lmcli.options import Reading
from lmcli.readers.cells.dates import COMMON_DATES, DATE_LIKE, Date, stated_dates
from lmcli.readers.cells.numbers import PLAIN, WHOLE, Logical, number_formats
from lmcli.readers.cells.shapes import TextCells
from lmcli.readers.decode import CellFormat
from lmcli.readers.frame import Arrow


def candidates(reading: Reading, continental: bool) -> list[CellFormat]:
    numbers = number_formats(reading.decimal, reading.thousands)
    stated = stated_dates(reading.date_format)
    # A stated format settles the order of day and month, but ISO dates in other columns still read.
    common = [date for date in COMMON_DATES if not stated or date.format.startswith("%Y") or "%b" in date.format]
    return [*([WHOLE] if continental else []), *numbers, Logical(), *stated, *common]


def settle(
    name: str, spellings: list[CellFormat], seen: Arrow, blocks: Iterable[Arrow], reading: Reading, continental: bool
) -> list[CellFormat]:
    """The spellings that are left once enough blocks have been seen to trust the first. None left is text."""
    stated = stated_dates(reading.date_format)
    first = TextCells(seen, reading.na)
    # Nearly every column is plain numbers, and a file may have thousands of columns.
    if not stated and spellings[:1] == [PLAIN] and not continental and PLAIN.parse(first) is not None:
        return spellings
    digests = dict.fromkeys(spellings, 0)
    example = ""
    for cells in chain([first], (TextCells(texts, reading.na) for texts in blocks)):
        parsed: dict[CellFormat, Floats] = {}
        for spelling in [*(date for date in stated if date in digests), *digests]:
            if isinstance(spelling, Date) and spelling not in stated and cells.matches(DATE_LIKE) is None:
                break
            if (values := spelling.parse(cells)) is None:
                continue
            plain = spelling == WHOLE or (spelling == PLAIN and not continental)
            if plain or (spelling in stated and not np.isnan(values).all()):
                return [spelling, *(other for other in digests if other != spelling)]
            parsed[spelling] = values
        digests = {spelling: zlib.crc32(values.tobytes(), digests[spelling]) for spelling, values in parsed.items()}
        rivals = _rivals(digests)
        if len(rivals) < 2 or (not isinstance(rivals[0], Date) and len({digests[r] for r in rivals}) == 1):
            return list(digests)
        differ = np.logical_or.reduce([np.abs(parsed[rival] - parsed[rivals[0]]) > 0 for rival in rivals])
        if differ.any() and not example:
            example = cells.texts[int(differ.argmax())].as_py().decode().strip()
    readings = list({digests[rival]: rival for rival in reversed(_rivals(digests))}.values())
    if len(readings) > 1:
        flags = " or ".join(sorted(r.describe() for r in readings if not isinstance(r, Logical)))
        raise Ambiguous(f"Column {name} can be read in more than one way, as in {quoted(example)}. Use {flags}.")
    return list(digests)


class Ambiguous(LmfitError):
    pass


def _rivals(digests: dict[CellFormat, int]) -> list[CellFormat]:
    return [spelling for spelling in digests if spelling.kind == next(iter(digests)).kind]
