"""A source with its columns chosen, and a guess at how each is written.

A column's format is guessed from its first cells, so that an ordinary file is read only once. When later rows
prove a guess wrong, `Reread` carries a better scan up to the command, which starts its passes again.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from lmcli.errors import LmfitError, RowError
from lmcli.readers.cells.formats import Ambiguous, candidates, settle
from lmcli.readers.cells.numbers import Number, has_gaps, has_leading_zeros
from lmcli.readers.decode import CellFormat, Decoder, FormatMismatch
from lmcli.readers.frame import Arrow, Column, Frame, Kind, Labels, Need
from lmcli.readers.header import Header
from lmcli.readers.part import Part
from lmcli.readers.reader import Reader
from lmcli.readers.source import Source
from lmcli.readers.survey import Survey
from lmcli.reports import Note

_NO_LABELS = Labels(np.zeros(0, dtype=np.int32), pa.nulls(0, pa.string()))


class Reread(Exception):
    """The input must be read again with this scan. `refusal` is for when rows that are out would change."""

    def __init__(self, scan: Scan, refusal: LmfitError | None) -> None:
        super().__init__()
        self.scan, self.refusal = scan, refusal


@dataclass(frozen=True, eq=False)
class Scan:
    source: Source
    decoder: Decoder
    # For each column, the formats that no cell has ruled out. The decoder uses the first.
    formats: dict[str, list[CellFormat]]
    notes: tuple[Note, ...] = ()

    @classmethod
    def of(cls, source: Source, needs: dict[str, Need]) -> Scan:
        first, reading = source.first, source.reading
        positions, constants = source.locate(needs, 0, first.header)
        samples = {name: _folder_values(source, name) for name in constants} | first.first_cells(positions)
        stored = {name: first.kind(name, position) for name, position in positions.items()}
        stored |= {name: source.later_kind(name) for name in positions if not (stored[name] or name in samples)}
        known = candidates(reading, first.continental)
        undecided = cls(source, Decoder(needs, na=reading.na), {})
        formats = {}
        for name, need in needs.items():
            possible = [format for format in known if (stored.get(name) or need.kind) in (None, format.kind)]
            formats[name] = undecided._settled(name, possible, samples[name]) if name in samples else possible
        scan = undecided._using(formats, stored)
        numbers = {name: texts for name, texts in samples.items() if scan.kinds[name] == "number"}
        notes = tuple(
            Note(
                "leading_zeros",
                f"Column {name} has leading zeros but is used as a number. For codes, write factor({name}).",
            )
            for name, texts in numbers.items()
            if not needs[name].labels and has_leading_zeros(texts)
        )
        return replace(scan, decoder=replace(scan.decoder, gaps_seen=any(map(has_gaps, numbers.values()))), notes=notes)

    @property
    def kinds(self) -> dict[str, Kind]:
        return self.decoder.kinds

    def _settled(self, name: str, possible: list[CellFormat], seen: Arrow) -> list[CellFormat]:
        source = self.source
        try:
            return settle(name, possible, seen, self._column_texts(name), source.reading, source.first.continental)
        except Ambiguous:
            if self.decoder.needs[name].values:
                raise
            return []

    def _using(self, changed: dict[str, list[CellFormat]], stored: dict[str, Kind | None]) -> Scan:
        formats = self.formats | changed
        kinds: dict[str, Kind] = {n: stored.get(n) or (left[0].kind if left else "text") for n, left in changed.items()}
        chosen = {name: left[0] for name, left in formats.items() if left}
        return replace(self, decoder=replace(self.decoder, kinds=self.kinds | kinds, spellings=chosen), formats=formats)

    def revised(self, mismatch: FormatMismatch) -> Reread:
        """Choose again for a column whose later cells ruled out the first guess."""
        name = mismatch.name
        before, *others = self.formats[name]
        scan = self._using({name: self._settled(name, others, mismatch.texts)}, {})
        after = scan.decoder.spellings.get(name)
        if isinstance(before, Number) and isinstance(after, Number):
            values_change = before.decimal not in ("", after.decimal)
        else:
            values_change = after is not None
        message = (
            f"Late rows show that column {name} is not written as the first ones suggested. "
            "Run again with --decimal and --thousands, or --date-format."
        )
        return Reread(scan, LmfitError(message, "ambiguous") if values_change else None)

    def reviewed(self, survey: Survey) -> tuple[Note, ...]:
        """All the notes on reading, once a pass has seen every row. It raises Reread if the pass was misread."""
        data_rows, notes = survey.verdict()
        if not data_rows <= self.decoder.kept_footers:
            raise Reread(replace(self, decoder=replace(self.decoder, kept_footers=data_rows)), None)
        return (*self.source.notes, *survey.notes, *self.notes, *notes)

    def _column_texts(self, name: str) -> Iterator[Arrow]:
        """One column's cells in the text files, block by block."""
        file, before = "", 0
        for part in self.parts():
            file, before = part.file, before if part.file == file else 0
            try:
                texts = part.texts(name)
            except RowError as error:
                raise error.at(f"row {before + error.position + 1} of {file}") from None
            if texts is not None:
                yield texts
                before += len(texts)

    def parts(self, every_column: bool = False) -> Iterator[Part]:
        source = self.source
        sizes = [origin.size or 0 for origin in source.origins]
        done, total = 0, sum(sizes)
        for index, (origin, size) in enumerate(zip(source.origins, sizes, strict=True)):
            file = source.file(index)
            if not file.header.names:
                continue
            positions, constants = source.locate(self.decoder.needs, index, file.header)
            self._match_kinds(file, origin.name, positions)
            for part in file.parts(positions, self.decoder, every_column):
                progress = (done + size * part.progress) / total if total and part.progress else None
                notes = (*file.notes, *part.notes)
                yield replace(
                    part, file=origin.name, progress=progress, constants=tuple(constants.items()), notes=notes
                )
            origin.refuse_changed()
            done += size

    def _match_kinds(self, file: Reader, file_name: str, positions: dict[str, int]) -> None:
        for name, expected in self.kinds.items():
            if name in positions and (kind := file.kind(name, positions[name])) not in (None, expected):
                raise LmfitError(
                    f"Column {name} has the type {kind} in {file_name}, but {expected} in other parts. "
                    "Save the parts with one type.",
                    "mixed_types",
                )

    def empty_frame(self) -> Frame:
        """No rows, but every used column with its kind."""
        columns = {}
        for name, need in self.decoder.needs.items():
            kind = self.kinds[name]
            values = np.zeros(0) if need.values and kind != "text" else None
            columns[name] = Column(kind, values, _NO_LABELS if need.labels or kind == "text" else None, finite=True)
        return Frame(0, columns)


def _folder_values(source: Source, name: str) -> Arrow:
    return pa.array(
        [text for folders in source.folders for key, text in folders.items() if Header([key]).matches(name)]
    )
