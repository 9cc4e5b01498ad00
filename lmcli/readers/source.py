"""The input: one or more files, read as one table."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from lmcli.errors import listed
from lmcli.options import Reading
from lmcli.readers import paths
from lmcli.readers.delimited.file import CsvFile
from lmcli.readers.header import Header
from lmcli.readers.reader import Reader
from lmcli.readers.streams import Origin
from lmcli.reports import Note
lazy from lmcli.readers.parquet import ParquetFile

# Takes the file, the names that its header should have, the options, and the first file's reader.
type Opener = Callable[[Origin, Sequence[str], Reading, Reader | None], Reader]

# The first row that recognizes a file opens it.
READERS: tuple[tuple[Callable[[Origin], bool], Opener], ...] = (
    (Origin.is_parquet, lambda origin, *_: ParquetFile(origin)),
    (lambda _: True, CsvFile),
)


def _open(origin: Origin, wanted: Sequence[str], reading: Reading, first: Reader | None) -> Reader:
    opener = next(opener for recognizes, opener in READERS if recognizes(origin))
    return opener(origin, wanted, reading, first)


@dataclass(frozen=True, eq=False)
class Source:
    origins: list[Origin]
    # For each file, its key=value folders.
    folders: list[dict[str, str]]
    reading: Reading
    # Names that the header should have.
    wanted: list[str]
    first: Reader
    header: Header
    notes: tuple[Note, ...]

    @classmethod
    def open(cls, given: Sequence[str], wanted: Sequence[str], reading: Reading, cleanup: ExitStack) -> Source:
        found, passed_over = paths.expand(given)
        origins, folders = [Origin(path, cleanup) for path, _ in found], [constants for _, constants in found]
        wanted = [name for name in wanted if not Header(list(folders[0])).matches(name)]
        first = _open(origins[0], wanted, reading, None)
        keys = [key for key in folders[0] if not first.header.matches(key)]
        header = Header([*first.header.names, *keys], list(first.header.left_out)) if keys else first.header
        ignored = Note("files_ignored", f"Not read, as neither CSV nor Parquet: {listed(passed_over)}.")
        return cls(origins, folders, reading, wanted, first, header, (ignored,) if passed_over else ())

    def file(self, index: int) -> Reader:
        """Later files are opened again for each pass, so that memory does not grow with their number."""
        return _open(self.origins[index], self.wanted, self.reading, self.first) if index else self.first

    def locate(self, names: Iterable[str], index: int, header: Header) -> tuple[dict[str, int], dict[str, str]]:
        """Each column's position in a file, or its value in the file's folders."""
        folders = self.folders[index]
        keys = Header(list(folders))
        positions, constants = {}, {}
        for name in names:
            if folders and keys.matches(name) and not header.matches(name):
                constants[name] = list(folders.values())[keys.matches(name)[0]]
            else:
                positions[name] = header.position(name, self.origins[index].name)
        return positions, constants

    @property
    def has_text(self) -> bool:
        """Whether any cells come as text, from a delimited file or a folder's name."""
        return any(self.folders) or not all(origin.is_parquet() for origin in self.origins)
