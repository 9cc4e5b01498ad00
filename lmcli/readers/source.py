"""The input: one or more files or tables in memory, read as one table."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

from lmcli.errors import InvalidOption, LmfitError, listed
from lmcli.options import ArrowStream, Reading
from lmcli.readers import endings, paths
from lmcli.readers.delimited.file import CsvFile
from lmcli.readers.frame import Kind
from lmcli.readers.header import Header
from lmcli.readers.reader import Reader
from lmcli.readers.streams import PARQUET_START, Origin
from lmcli.reports import Note
lazy from lmcli.readers.jsonl.file import JsonFile
lazy from lmcli.readers.typed.ipc import ArrowFile
lazy from lmcli.readers.typed.memory import MemoryTable
lazy from lmcli.readers.typed.parquet import ParquetFile
lazy from lmcli.readers.typed.statistical import StatisticalFile
lazy from lmcli.readers.workbook.sheets import open_sheet


class FileFormat(NamedTuple):
    # Takes the file, the names that its header should have, the options, and the first file's reader.
    open: Callable[[Origin, Sequence[str], Reading, Reader | None], Reader]
    # A file has the format if its content starts with this pattern, or its name has one of these endings.
    start: bytes
    endings: tuple[str, ...] = ()
    # Whether its cells come as text, for a pass to find their types.
    untyped: bool = False
    # Whether opening it is much of the work of reading it, so that it stays open between passes.
    kept: bool = False


_STATISTICAL_START = b"|".join(endings.STATISTICAL_STARTS.values())
_IN_MEMORY = FileFormat(lambda origin, *_: MemoryTable(origin), b"", kept=True)
# Workbooks are known by their content alone, since programs also give the ending .xls to text.
_WORKBOOK = FileFormat(lambda *given: open_sheet(*given[:3]), rb"PK\x03\x04|\xd0\xcf\x11\xe0", untyped=True, kept=True)
# The first row that recognizes a file opens it.
READERS = (
    FileFormat(lambda origin, *_: ParquetFile(origin), PARQUET_START, endings.PARQUET),
    FileFormat(lambda origin, *_: ArrowFile(origin), rb"ARROW1\0|\xff{4}", endings.ARROW),
    FileFormat(lambda *given: StatisticalFile(*given[:3]), _STATISTICAL_START, endings.STATISTICAL, kept=True),
    _WORKBOOK,
    FileFormat(lambda *given: JsonFile(*given[:3]), rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"', endings.JSON, kept=True),
    FileFormat(CsvFile, b"", endings.DELIMITED, untyped=True),
)


def _format(origin: Origin) -> FileFormat:
    if origin.table is not None:
        return _IN_MEMORY
    return next(row for row in READERS if origin.ending in row.endings or re.match(row.start, origin.head))


def _blame_changes(origins: Sequence[Origin], kind: object, error: BaseException | None, trace: object) -> None:
    """A file that is rewritten while it is read can look damaged in any way."""
    if isinstance(error, Exception):
        for origin in origins:
            origin.refuse_changed()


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
    _kept: dict[int, Reader] = field(default_factory=dict)

    @classmethod
    def open(
        cls, given: Sequence[str | ArrowStream], wanted: Sequence[str], reading: Reading, cleanup: ExitStack
    ) -> Source:
        found, passed_over = paths.expand(given, {*row.endings for row in READERS})
        inputs = [
            (Origin(each, cleanup, f"table {number}" if len(found) > 1 else "the table"), constants)
            for number, (each, constants) in enumerate(found, 1)
        ]
        cleanup.push(partial(_blame_changes, [origin for origin, _ in inputs]))
        if reading.sheet is not None and not any(_format(origin) is _WORKBOOK for origin, _ in inputs):
            raise InvalidOption(f"--sheet is for workbooks, and {inputs[0][0].name} is not one.")
        # A program that writes parts leaves an empty one for each task that had no rows.
        inputs = [entry for entry in inputs if not entry[0].is_blank] or inputs[:1]
        wanted = [name for name in wanted if not Header(list(inputs[0][1])).matches(name)]
        while not (first := _format(inputs[0][0]).open(inputs[0][0], wanted, reading, None)).header.names:
            if len(inputs) == 1:
                raise LmfitError(f"There are no columns in {inputs[0][0].name}: it is empty.", "empty")
            del inputs[0]
        origins, folders = [origin for origin, _ in inputs], [constants for _, constants in inputs]
        keys = [key for key in folders[0] if not first.header.matches(key)]
        header = Header([*first.header.names, *keys], list(first.header.left_out)) if keys else first.header
        ignored = Note("files_ignored", f"Not read, as not parts of the table: {listed(passed_over)}.")
        return cls(origins, folders, reading, wanted, first, header, (ignored,) if passed_over else ())

    def file(self, index: int) -> Reader:
        """Most later files are opened again for each pass, so that memory does not grow with their number."""
        if index == 0 or index in self._kept:
            return self._kept.get(index, self.first)
        format = _format(self.origins[index])
        reader = format.open(self.origins[index], self.wanted, self.reading, self.first)
        return self._kept.setdefault(index, reader) if format.kept else reader

    def later_kind(self, name: str) -> Kind | None:
        """The first kind that a later file states, for a column that has only nulls in the first."""
        files = map(self.file, range(1, len(self.origins)))
        kinds = (file.kind(name, position) for file in files for position in file.header.matches(name))
        return next(filter(None, kinds), None)

    @cached_property
    def _by_name(self) -> dict[str, Origin]:
        return {origin.name: origin for origin in self.origins}

    def refuse_changed(self, file: str) -> None:
        self._by_name[file].refuse_changed()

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
        return any(self.folders) or any(_format(origin).untyped for origin in self.origins)
