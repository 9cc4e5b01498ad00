"""What the first pass learns about the input as a whole. Each part gives one, and they merge in order."""

from dataclasses import dataclass

from lmcli.readers.delimited.footer import Footer
from lmcli.readers.frame import Frame
from lmcli.readers.part import Part
from lmcli.reports import Note


@dataclass(frozen=True, eq=False)
class Survey:
    # The latest file, with its rows so far and the sums of its number columns.
    file: str = ""
    rows: int = 0
    sums: dict[str, float] | None = None
    # Each footer, with the sums and the number of the rows above it.
    footers: tuple[tuple[Footer, dict[str, float], int], ...] = ()
    notes: tuple[Note, ...] = ()

    @classmethod
    def of(cls, part: Part, frame: Frame) -> Survey:
        return cls(part.file, frame.size, frame.sums, ((part, {}, 0),) if isinstance(part, Footer) else (), part.notes)

    def merge(self, later: Survey) -> Survey:
        rows, sums = (self.rows, self.sums or {}) if later.file == self.file else (0, {})
        footers = (*self.footers, *((footer, sums, rows) for footer, _, _ in later.footers))
        sums = {name: sums.get(name, 0.0) + value for name, value in (later.sums or {}).items()} or sums
        return Survey(later.file, rows + later.rows, sums, footers, tuple(dict.fromkeys(self.notes + later.notes)))

    def verdict(self) -> tuple[frozenset[str], list[Note]]:
        """The files whose footers are data, and the notes."""
        judged = [(footer.file, *footer.judged(sums, rows)) for footer, sums, rows in self.footers]
        return frozenset(file for file, total, _ in judged if not total), [*notes for _, _, notes in judged]
