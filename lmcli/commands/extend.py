"""What augment and predict share: every input row given out again, with new columns."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa

from lmcli.arrays import Floats, Integers
from lmcli.commands.arguments import Arguments, refuse
from lmcli.commands.keywords import OutputKeywords
from lmcli.commands.results import Written
from lmcli.engine.runner import Runner
from lmcli.engine.summaries import Summary, merged
from lmcli.errors import LmfitError, listed
from lmcli.options import ROW_FORMATS
from lmcli.readers.frame import Frame, common_type
from lmcli.readers.part import Part
from lmcli.readers.passthrough import Passthrough
from lmcli.readers.scan import Reread
from lmcli.render.destination import Destination
from lmcli.render.rows import RowFormat
from lmcli.reports import Note, note_records

# The places of some rows in their part, and their new columns.
type Piece = tuple[Integers, Sequence[Floats]]


class RowKeywords(OutputKeywords, total=False):
    prefix: str


def _cell_types(passthrough: Passthrough, _: Frame, part: Part) -> list[Any]:
    return passthrough.cell_types(part)


def refuse_clashes(new: Iterable[str], old: Iterable[str]) -> None:
    taken = set(map(str.strip, old))
    if clashes := [name for name in new if name in taken]:
        message = f"The input already has a column {listed(clashes)}. Set the new ones apart, as in --prefix lm_."
        raise LmfitError(message, "duplicate_column")


def in_row_order(pieces: list[Piece], width: int, size: int) -> Sequence[Floats]:
    """Whole columns, with NaN for the rows that no piece has."""
    if len(pieces) == 1 and len(pieces[0][0]) == size:
        return pieces[0][1]
    columns = np.full((width, size), np.nan)
    for positions, values in pieces:
        columns[:, positions] = values
    return list(columns)


def with_notes(table: Any, notes: Iterable[Note]) -> Any:
    return table.replace_schema_metadata({"notes": json.dumps(note_records(notes))})


def _row_format(runner: Runner, format: str, names: list[str]) -> RowFormat:
    passthrough = Passthrough.of(runner.scan.source)
    refuse_clashes(names, passthrough.names)
    if format in ("parquet", "jsonl") and pa.binary() in passthrough.types and runner.scan.source.has_text:
        # These formats have types, and a column's type takes all its cells to know.
        found = runner.map_parts(partial(_cell_types, passthrough))
        passthrough = passthrough.typed(reduce(lambda a, b: list(map(common_type, a, b, strict=False)), found))
    return RowFormat(format, passthrough, names)


def _encoded[T](
    format: RowFormat, compute: Callable[[Frame], tuple[list[Piece], T]], frame: Frame, part: Part
) -> tuple[int, Any, T]:
    pieces, summary = compute(frame)
    return frame.size, format.encode(part, in_row_order(pieces, len(format.new_names), frame.size)), summary


class RowOutput:
    """Rows go to the destination as they are made. Without one, they are gathered in a table."""

    def __init__(self, format: str, prefix: str, destination: Destination | None) -> None:
        self._format, self._prefix, self._destination = format if destination else "parquet", prefix, destination
        self._batches: list[Any] = []

    def stream[S: Summary](
        self,
        runner: Runner,
        names: Iterable[str],
        compute: Callable[[Frame], tuple[list[Piece], S | None]],
        recheck: Callable[[Runner], None] = lambda _: None,
    ) -> tuple[S | None, tuple[Note, ...]]:
        """Gives the notes on reading too. Rows cannot be taken back, so a rereading skips those that are out."""
        format = _row_format(runner, self._format, [self._prefix + name for name in names])
        self._batches = [] if self._destination else [pa.RecordBatch.from_pylist([], format.schema)]
        written, total = 0, None
        with format.writer(self._destination) if self._destination else nullcontext(self._batches.append) as write:
            while True:
                try:
                    for index, (rows, encoded, summary) in enumerate(
                        runner.map_parts(partial(_encoded, format, compute))
                    ):
                        if rows and index >= written:
                            write(encoded)
                            written, total = index + 1, merged(total, summary)
                    return total, runner.overview.notes
                except Reread as reread:
                    if reread.refusal and written:
                        raise reread.refusal from None
                    runner = runner.rescanning(reread.scan)
                    recheck(runner)

    def result(self, notes: Iterable[Note]) -> Any:
        if self._destination:
            return Written(tuple(notes))
        return with_notes(pa.Table.from_batches(self._batches), notes)


def row_prefix(arguments: Arguments) -> str:
    prefix = arguments.text("prefix") or ""
    refuse(not prefix.isprintable(), "--prefix takes printable text.")
    return prefix


@contextmanager
def row_output(arguments: Arguments) -> Iterator[RowOutput]:
    output, prefix = arguments.output(ROW_FORMATS), row_prefix(arguments)
    refuse(output.format == "parquet" and output.path == "-" and sys.stdout.isatty(), "Parquet needs a file: use -o.")
    with Destination(output.path) if output.path else nullcontext() as destination:
        yield RowOutput(output.format, prefix, destination)
