"""What the first pass learns about the input as a whole. Each part gives one, and they merge in order."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from lmcli.errors import ColumnError, counted
from lmcli.readers.cells.dates import Date
from lmcli.readers.cells.formats import CellFormat
from lmcli.readers.extremes import Extremes
from lmcli.readers.frame import Frame, Kind, Labels
from lmcli.readers.labels import r_number
from lmcli.readers.part import Part
from lmcli.readers.totals.closing import ClosingTotal
from lmcli.readers.totals.unlabelled import EndRows
from lmcli.reports import Note


def _country_codes(labels: Labels) -> frozenset[str] | None:
    """The first labels, if they are all two capital letters."""
    names = labels.names[:20].to_pylist()
    return frozenset(names) if all(isinstance(n, str) and re.fullmatch("[A-Z]{2}", n) for n in names) else None


@dataclass(frozen=True, eq=False)
class Survey:
    notes: tuple[Note, ...] = ()
    extremes: dict[str, Extremes] = field(default_factory=dict)
    # For each text column, some of its labels, or None unless they could be country codes.
    codes: dict[str, frozenset[str] | None] = field(default_factory=dict)
    # The text columns in which `NA` was taken as missing.
    assumed_na: frozenset[str] = frozenset()
    ends: EndRows | None = None
    closing_total: ClosingTotal | None = None

    @classmethod
    def of(cls, part: Part, frame: Frame) -> Survey:
        columns = frame.columns.items()
        return cls(
            part.notes,
            {name: Extremes.of(column.values, len(columns)) for name, column in columns if column.values is not None},
            {name: _country_codes(c.labels) for name, c in columns if c.kind == "text" and c.labels is not None},
            frozenset(name for name, column in columns if column.assumed_na),
            EndRows.of(frame),
            part.closing_total,
        )

    def merge(self, later: Survey) -> Survey:
        extremes = {n: self.extremes[n].merge(e) if n in self.extremes else e for n, e in later.extremes.items()}
        codes = {
            name: None if found is None or (earlier := self.codes.get(name, found)) is None else earlier | found
            for name, found in later.codes.items()
        }
        notes = tuple(dict.fromkeys(self.notes + later.notes))
        ends = self.ends.merge(later.ends) if self.ends and later.ends else self.ends or later.ends
        assumed_na = self.assumed_na | later.assumed_na
        return Survey(notes, self.extremes | extremes, self.codes | codes, assumed_na, ends, later.closing_total)

    def refuse_namibia(self, names: Collection[str]) -> None:
        for name in sorted(self.assumed_na.intersection(names)):
            if codes := self.codes[name]:
                raise ColumnError(
                    f"Column {name} has NA among codes such as {min(codes)}, so it may be Namibia and not a missing "
                    "value. Use --na '' to keep it as a level, or --na NA to drop those rows.",
                    "ambiguous",
                    name,
                )

    def suspect_code_notes(self, kinds: Mapping[str, Kind], names: Collection[str]) -> Iterator[Note]:
        for name, extremes in self.extremes.items():
            for value, count in extremes.suspect_codes() if kinds[name] in ("number", "date") and name in names else ():
                text = r_number(value) if kinds[name] == "number" else str(np.datetime64(int(value), "D"))
                cure = f"add --na {text}" if kinds[name] == "number" else "leave those rows out with --where"
                yield Note(
                    "suspect_value",
                    f"Column {name} has {text} in {counted(count, 'row')}, far outside its other values. "
                    f"If that means a missing value, {cure}.",
                )

    def century_notes(self, formats: Mapping[str, CellFormat]) -> Iterator[Note]:
        for name, extremes in self.extremes.items():
            low, high = extremes.range
            if isinstance(format := formats.get(name), Date) and format.short_year and low <= high:
                years = " to ".join(dict.fromkeys(str(format.year_of(value)) for value in (low, high)))
                advice = "" if format.first_year else " For another century, add --first-year YYYY."
                yield Note("two_digit_years", f"Column {name} has two-digit years, read as {years}.{advice}")
