"""The input: one or more files, read as one table and cut into parts."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from lmcli.errors import LmfitError, RowError, counted, listed
from lmcli.options import Reading
from lmcli.readers import paths
from lmcli.readers.cells.formats import Ambiguous, candidates, settle
from lmcli.readers.cells.numbers import Number, has_gaps, has_leading_zeros
from lmcli.readers.decode import CellFormat, Decoder, FormatMismatch
from lmcli.readers.delimited.file import CsvFile
from lmcli.readers.delimited.footer import Footer
from lmcli.readers.delimited.part import CsvLayout, CsvPart
from lmcli.readers.frame import Arrow, Column, Frame, Kind, Labels, Need
from lmcli.readers.header import Header
from lmcli.readers.part import Part
from lmcli.readers.streams import Origin
from lmcli.report import Note

if TYPE_CHECKING:
    from lmcli.readers.parquet import ParquetFile

_NO_LABELS = Labels(np.zeros(0, dtype=np.int32), pa.nulls(0, pa.string()))


class Source:
    """`wanted` are names that the header should have. `select` must come before `parts`."""

    def __init__(self, given: Sequence[str], wanted: Sequence[str], reading: Reading, cleanup: ExitStack) -> None:
        found, passed_over = paths.expand(given)
        self.origins = [Origin(path, cleanup) for path, _ in found]
        self.reading = reading
        self.notes: list[Note] = []
        if passed_over:
            self.notes.append(Note("files_ignored", f"Not read, as neither CSV nor Parquet: {listed(passed_over)}."))
        self.folders = [constants for _, constants in found]
        self._wanted = [name for name in wanted if not Header(list(self.folders[0])).matches(name)]
        self._spellings: dict[str, list[CellFormat]] = {}
        self.decoder = Decoder({})
        first = self._first = self._open(self.origins[0], like=None)
        self._continental = isinstance(first, CsvFile) and first.dialect.continental
        keys = [key for key in self.folders[0] if not first.header.matches(key)]
        self.header = Header([*first.header.names, *keys], list(first.header.left_out)) if keys else first.header

    def file(self, index: int) -> CsvFile | ParquetFile:
        """Later files are opened again for each pass, so that memory does not grow with their number."""
        first = self._first
        return self._open(self.origins[index], first if isinstance(first, CsvFile) else None) if index else first

    def _open(self, origin: Origin, like: CsvFile | None) -> CsvFile | ParquetFile:
        if origin.is_parquet():
            from lmcli.readers.parquet import ParquetFile

            return ParquetFile(origin)
        file = CsvFile(origin, self._wanted, self.reading, like)
        if above := file.dialect.lines_above:
            self.notes.append(Note("lines_skipped", f"Skipped {counted(above, 'line')} above the header."))
        if file.dialect.row_names:
            message = "The header is one field short, so the first field of each row is taken as its name."
            self.notes.append(Note("row_names", message))
        return file

    def _locate(self, index: int, header: Header) -> tuple[dict[str, int], dict[str, str]]:
        """Each used column's position in a file, or its value in the file's folders."""
        folders = self.folders[index]
        keys = Header(list(folders))
        positions, constants = {}, {}
        for name in self.decoder.needs:
            if folders and keys.matches(name) and not header.matches(name):
                constants[name] = list(folders.values())[keys.matches(name)[0]]
            else:
                positions[name] = header.position(name, self.origins[index].name)
        return positions, constants

    def select(self, needs: dict[str, Need]) -> None:
        """Choose the columns to read, and guess from the first rows how each is spelled."""
        self.decoder = Decoder(needs, na=self.reading.na)
        first = self._first
        positions, constants = self._locate(0, first.header)
        samples: dict[str, Arrow] = {name: self._folder_values(name) for name in constants}
        if isinstance(first, CsvFile):
            try:
                samples |= first.sample(positions, self.decoder).texts(list(positions))
            except RowError as error:
                raise error.at(f"row {error.position + 1} of {first.origin.name}") from None
        kinds = {} if isinstance(first, CsvFile) else {n: first.kind(n, i) for n, i in positions.items()}
        spellings = candidates(self.reading, self._continental)
        for name, need in needs.items():
            kind = kinds.get(name) or need.kind
            self._spellings[name] = [spelling for spelling in spellings if kind in (None, spelling.kind)]
            if name in samples:
                self._settle(name, samples[name])
            else:
                self._adopt(name, kinds[name])
        self._note_leading_zeros(samples)
        numbers = (texts for name, texts in samples.items() if self.decoder.kinds[name] == "number")
        self.decoder = replace(self.decoder, gaps_seen=any(map(has_gaps, numbers)))

    def _folder_values(self, name: str) -> Arrow:
        values = [text for folders in self.folders for key, text in folders.items() if Header([key]).matches(name)]
        return pa.array(values)

    def _note_leading_zeros(self, samples: dict[str, Arrow]) -> None:
        for name, texts in samples.items():
            numeric = self.decoder.kinds[name] == "number" and not self.decoder.needs[name].labels
            if numeric and has_leading_zeros(texts):
                message = f"Column {name} has leading zeros but is used as a number. For codes, write factor({name})."
                self.notes.append(Note("leading_zeros", message))

    def _settle(self, name: str, seen: Arrow) -> None:
        blocks = self._column_texts(name)
        try:
            self._spellings[name] = settle(name, self._spellings[name], seen, blocks, self.reading, self._continental)
        except Ambiguous:
            if self.decoder.needs[name].values:
                raise
            self._spellings[name] = []
        self._adopt(name, None)

    def _adopt(self, name: str, stored: Kind | None) -> None:
        spellings = self._spellings[name]
        self.decoder.kinds[name] = stored or (spellings[0].kind if spellings else "text")
        if spellings:
            self.decoder.spellings[name] = spellings[0]
        else:
            self.decoder.spellings.pop(name, None)

    def respell(self, mismatch: FormatMismatch) -> bool:
        """Choose again for a column whose later cells ruled out the first guess. True if earlier ones may change."""
        decoder = self.decoder
        self.decoder = replace(decoder, kinds=dict(decoder.kinds), spellings=dict(decoder.spellings))
        before = self._spellings[mismatch.name].pop(0)
        self._settle(mismatch.name, mismatch.texts)
        after = self.decoder.spellings.get(mismatch.name)
        if isinstance(before, Number) and isinstance(after, Number):
            return before.decimal not in ("", after.decimal)
        return after is not None

    def _column_texts(self, name: str) -> Iterator[Arrow]:
        """One column's cells in the text files, block by block."""
        file, before = "", 0
        for part in self.parts(typed=False):
            if isinstance(part, CsvPart) and not isinstance(part, Footer) and name in part.layout.positions:
                file, before = part.file, before if part.file == file else 0
                try:
                    texts = part.texts([name])[name]
                except RowError as error:
                    raise error.at(f"row {before + error.position + 1} of {file}") from None
                yield texts
                before += len(texts)

    def parts(self, every_column: bool = False, typed: bool = True) -> Iterator[Part]:
        sizes = [origin.size or 0 for origin in self.origins]
        done, total = 0, sum(sizes)
        layout: CsvLayout | None = None
        for index, size in enumerate(sizes):
            file = self.file(index)
            positions, constants = self._locate(index, file.header)
            if isinstance(file, CsvFile):
                if layout is None or layout.dialect != file.dialect:
                    layout = CsvLayout.of(file.dialect, positions, self.decoder)
                parts: Iterator[Part] = file.parts(layout)
            else:
                if typed:
                    self._match_kinds(file, positions)
                parts = file.parts(positions, self.decoder, every_column)
            for part in parts:
                progress = (done + size * part.progress) / total if total and part.progress else None
                yield replace(part, file=file.origin.name, progress=progress, constants=tuple(constants.items()))
            done += size

    def _match_kinds(self, file: ParquetFile, positions: dict[str, int]) -> None:
        for name, position in positions.items():
            kind, expected = file.kind(name, position), self.decoder.kinds[name]
            if kind not in (None, expected):
                raise LmfitError(
                    f"Column {name} has the type {kind} in {file.origin.name}, but {expected} in other parts. "
                    "Save the parts with one type."
                )

    def empty_frame(self) -> Frame:
        """No rows, but every used column with its kind."""
        columns = {}
        for name, need in self.decoder.needs.items():
            kind = self.decoder.kinds[name]
            values = np.zeros(0) if need.values and kind != "text" else None
            columns[name] = Column(kind, values, _NO_LABELS if need.labels or kind == "text" else None, finite=True)
        return Frame(0, columns)

    @property
    def has_text(self) -> bool:
        """Whether any cells come as text, from a delimited file or a folder's name."""
        return any(self.folders) or not all(origin.is_parquet() for origin in self.origins)
