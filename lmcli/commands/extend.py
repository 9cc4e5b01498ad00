"""What augment and predict share: every input row written out again, with new columns."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from lmcli.arrays import Floats, Integers
from lmcli.engine.runner import Runner, S, merged
from lmcli.errors import LmfitError, listed
from lmcli.readers.decode import FormatMismatch
from lmcli.readers.frame import Frame
from lmcli.readers.part import Part
from lmcli.readers.passthrough import Passthrough, common_type
from lmcli.render.destination import Destination
from lmcli.render.rows import RowFormat

T = TypeVar("T")
# The places of some rows in their part, and their new columns.
Piece = tuple[Integers, Sequence[Floats]]


def _cell_types(passthrough: Passthrough, _: Frame, part: Part) -> list[Any]:
    return passthrough.cell_types(part)


def row_format(runner: Runner, format: str, names: Iterable[str], prefix: str) -> RowFormat:
    passthrough, names = Passthrough.of(runner.source), [prefix + name for name in names]
    if clashes := [name for name in names if name in map(str.strip, passthrough.names)]:
        raise LmfitError(
            f"The input already has a column {listed(clashes)}. Set the new ones apart, as in --prefix lm_."
        )
    if format in ("parquet", "jsonl") and pa.binary() in passthrough.types and runner.source.has_text:
        # These formats have types, and a column's type takes all its cells to know.
        found = runner.map(partial(_cell_types, passthrough), cells=True)
        passthrough = passthrough.typed(reduce(lambda a, b: list(map(common_type, a, b, strict=False)), found))
    return RowFormat(format, passthrough, names)


def _encoded[T](
    format: RowFormat, compute: Callable[[Frame], tuple[list[Piece], T]], frame: Frame, part: Part
) -> tuple[Any, T]:
    pieces, summary = compute(frame)
    if len(pieces) == 1 and len(pieces[0][0]) == frame.size:
        return format.encode(part, pieces[0][1]), summary
    columns = np.full((len(format.new_names), frame.size), np.nan)
    for positions, values in pieces:
        columns[:, positions] = values
    return format.encode(part, list(columns)), summary


def stream(
    runner: Runner,
    format: RowFormat,
    destination: Destination,
    compute: Callable[[Frame], tuple[list[Piece], S | None]],
    recheck: Callable[[], None] = lambda: None,
) -> S | None:
    """Rows that are out cannot be taken back. So after a late change of spelling, go on from where it showed."""
    written, total = 0, None
    with format.writer(destination) as write:
        while True:
            try:
                for index, (encoded, summary) in enumerate(runner.map(partial(_encoded, format, compute), cells=True)):
                    if index == written:
                        write(encoded)
                        written, total = written + 1, merged(total, summary)
                return total
            except FormatMismatch as mismatch:
                if runner.source.respell(mismatch) and written:
                    raise LmfitError(
                        f"Late rows show that column {mismatch.name} is not written as the first ones suggested. "
                        "Run again with --decimal and --thousands, or --date-format."
                    ) from None
                runner.forget()
                recheck()
