"""A source with its columns chosen, and a guess at how each is written.

A column's format is guessed from its first cells, so that an ordinary file is read only once. When later rows
prove a guess wrong, `Reread` carries a better scan up to the command, which starts its passes again.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa

from lmcli.errors import ColumnError, LmfitError, RowError, quoted
from lmcli.readers.cells.formats import Ambiguous, Formats, Remembered, remembered
from lmcli.readers.cells.numbers import Number, are_date_digits, has_gaps, has_leading_zeros
from lmcli.readers.decode import Decoder, FormatMismatch
from lmcli.readers.frame import TIME_KINDS, Arrow, Column, Frame, Kind, Labels, Need
from lmcli.readers.header import Header
from lmcli.readers.part import Part
from lmcli.readers.reader import Reader
from lmcli.readers.source import Source
from lmcli.readers.survey import Survey
from lmcli.readers.totals.labels import UnjudgedLabel, Verdicts, left_out_note
from lmcli.reports import Note
lazy from lmcli.readers.totals.audit import audit

# A total is checked in so many of the first columns, and as many of the used ones.
_EVIDENCE_COLUMNS = 16
_UNITS = {"%": "in %, so 5% is 5", "": "in which (5) and 5- are negative"}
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
    formats: dict[str, Formats]
    # The names and texts in --where. The user has seen to such a column's codes, and to rows with such a label.
    where: frozenset[str]
    notes: tuple[Note, ...] = ()

    @classmethod
    def of(cls, source: Source, needs: dict[str, Need], where: frozenset[str] = frozenset()) -> Scan:
        # With a saved model, rows are written out during the first pass.
        keep, fitting = source.reading.totals == "keep", not any(need.kind for need in needs.values())
        totals = Verdicts(lenient=keep, defers_last_row=fitting and not keep and len(source.origins) == 1)
        size = sum(origin.size or 0 for origin in source.origins)
        scan = cls(source, Decoder(needs, na=source.reading.na, totals=totals, input_bytes=size), {}, where)
        while True:
            try:
                return scan._guessed()
            except UnjudgedLabel:
                scan = scan._audited()

    def _guessed(self) -> Scan:
        source, first, needs = self.source, self.source.first, self.decoder.needs
        positions, constants = source.locate(needs, 0, first.header)
        samples = {name: _folder_values(source, name) for name in constants} | first.first_cells(
            positions, self.decoder
        )
        stored = {name: first.kind(name, position) for name, position in positions.items()}
        stored |= dict.fromkeys(samples)
        stored |= {name: source.later_kind(name) for name in positions if not (stored[name] or name in samples)}
        stored |= {name: need.kind for name, need in needs.items() if {need.kind, stored.get(name)} == TIME_KINDS}
        usual = Formats.allowed(source.reading, first.continental, {})
        formats = {}
        for name, need in needs.items():
            allowed = Formats.allowed(source.reading, first.continental, need.written) if need.written else usual
            if kind := stored.get(name) or need.kind:
                allowed = allowed.among(format for format in allowed.possible if format.kind == kind)
            formats[name] = self._chosen(name, allowed, Formats.settled, samples[name]) if name in samples else allowed
        scan = self._using(formats, stored)
        numbers = {name: texts for name, texts in samples.items() if scan.kinds[name] == "number"}
        notes = tuple(
            Note(
                "leading_zeros",
                f"Column {name} has leading zeros but is used as a number. For codes, write factor({name}).",
            )
            for name, texts in numbers.items()
            if not needs[name].labels and has_leading_zeros(texts)
        )
        notes += tuple(
            Note("date_digits", f"Column {name} is used as a number. If it holds dates, add --date-format '%Y%m%d'.")
            for name, texts in numbers.items()
            if needs[name].values and not needs[name].labels and name not in self.where and are_date_digits(texts)
        )
        return replace(scan, decoder=replace(scan.decoder, gaps_seen=any(map(has_gaps, numbers.values()))), notes=notes)

    @property
    def kinds(self) -> dict[str, Kind]:
        return self.decoder.kinds

    def remembered(self) -> dict[str, Remembered]:
        """How the columns are written, for a saved model to pass back as `Need.written`."""
        found = {name: remembered(format, self.source.reading) for name, format in self.decoder.formats.items()}
        return {name: written for name, written in found.items() if written}

    def _chosen(self, name: str, formats: Formats, choose: Callable[..., Formats], seen: Arrow) -> Formats:
        need = self.decoder.needs[name]
        try:
            left = choose(formats, name, seen, lambda: (texts for _, texts in self._each(lambda p: p.texts(name))))
        except Ambiguous:
            if need.values:
                raise
            return formats.among([])
        if not isinstance(number := left.chosen, Number) or number.unit is None:
            return left
        if number.unit and (saved := (need.written or {}).get("unit", number.unit)) != number.unit:
            message = f"Column {name} is in {number.unit}, but the model was fitted in {saved}. Convert it."
            raise ColumnError(message, "mixed_units", name)
        # As categories, amounts are their text.
        return left if need.values or need.kind else left.among([])

    def _using(self, changed: dict[str, Formats], stored: dict[str, Kind | None]) -> Scan:
        formats = self.formats | changed
        chosen = {name: left.chosen for name, left in formats.items() if left.chosen}
        kinds: dict[str, Kind] = {n: stored.get(n) or (chosen[n].kind if n in chosen else "text") for n in changed}
        return replace(self, decoder=replace(self.decoder, kinds=self.kinds | kinds, formats=chosen), formats=formats)

    def _audited(self) -> Scan:
        """With verdicts on the labels of rows that may be totals."""
        source, known = self.source, self.decoder.totals
        lenient = replace(
            self, decoder=replace(self.decoder, totals=replace(known, lenient=True, defers_last_row=False))
        )
        used = source.locate(self.decoder.needs, 0, source.first.header)[0].values()
        columns = [*range(min(_EVIDENCE_COLUMNS, len(source.first.header.names))), *islice(used, _EVIDENCE_COLUMNS)]
        reading = replace(source.reading, decimal=source.reading.decimal or ",."[not source.first.continental])
        tables = partial(lenient._each, lambda part: part.cells(), every_column=True)
        totals = audit(tables, known, sorted(set(columns)), reading, self.where)
        return replace(self, decoder=replace(self.decoder, totals=totals))

    def revised(self, surprise: FormatMismatch | UnjudgedLabel) -> Reread:
        """Choose again, after later cells ruled out a column's format, or had a new label."""
        if isinstance(surprise, UnjudgedLabel):
            return Reread(self._audited(), None)
        name = surprise.name
        try:
            scan = self._using({name: self._chosen(name, self.formats[name], Formats.revised, surprise.texts)}, {})
        except UnjudgedLabel as label:
            return self.revised(label)
        before, after = self.decoder.formats[name], scan.decoder.formats.get(name)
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
        """All the notes on reading, once a pass has seen every row."""
        needs, formats = self.decoder.needs, self.decoder.formats
        totals = (*self.decoder.totals.notes, *self._closing_total_notes(survey))
        tested = self.where if "is.na" in self.where else ()
        survey.refuse_namibia([name for name, need in needs.items() if not need.kind and name not in tested])
        fitting = not any(need.kind for need in needs.values())
        seen_to = any(name in ("row_number", "is.na") or self.kinds.get(name) == "text" for name in self.where)
        if survey.ends and fitting and not seen_to and self.source.reading.totals != "keep":
            survey.ends.refuse_total()
        units = (
            Note("unit", f"Column {name} is read as numbers {_UNITS.get(format.unit, f'in {format.unit}')}.")
            for name, format in formats.items()
            if isinstance(format, Number) and format.unit is not None
        )
        values = *survey.century_notes(formats), *survey.suspect_code_notes(self.kinds, needs.keys() - self.where)
        return (*self.source.notes, *survey.notes, *totals, *self.notes, *units, *values)

    def _closing_total_notes(self, survey: Survey) -> tuple[Note, ...]:
        if not (total := survey.closing_total):
            return ()
        ranges = {name: extremes.range for name, extremes in survey.extremes.items()}
        if total.text in self.where or not (survey.ends and total.adds_up(survey.ends, ranges)):
            raise Reread(self._audited(), None)
        place = f"row {survey.ends.rows + 1} of {self.source.origins[0].name}"
        return (left_out_note(f"1 row labelled {quoted(total.text)}", place),)

    def _each(self, read: Callable[[Part], Arrow | None], every_column: bool = False) -> Iterator[tuple[str, Arrow]]:
        """Cells block by block, each with its file."""
        file, before = "", 0
        for part in (*whole.pieces() for whole in self.parts(every_column)):
            file, before = part.file, before if part.file == file else 0
            try:
                cells = read(part)
            except RowError as error:
                raise error.at(f"row {before + error.position + 1} of {file}") from None
            if cells is not None:
                yield file, cells
                before += len(cells)

    def parts(self, every_column: bool = False) -> Iterator[Part]:
        source = self.source
        sizes = [origin.size or int(origin.table is not None) for origin in source.origins]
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
                if {kind, self.decoder.needs[name].kind} == TIME_KINDS:
                    continue
                # Strings may be dates or amounts.
                if kind == "text" and file.first_cells({name: positions[name]}, self.decoder):
                    continue
                raise ColumnError(
                    f"Column {name} has the type {kind} in {file_name}, but {expected} in other parts. "
                    "Save the parts with one type.",
                    "mixed_types",
                    name,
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
