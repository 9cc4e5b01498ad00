"""From the paths on the command line to files, with the columns that their folders stand for."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from itertools import takewhile
from pathlib import Path, PurePath
from typing import NoReturn
from urllib.parse import unquote
lazy import glob

from lmcli.errors import LmfitError
from lmcli.options import ArrowStream
from lmcli.readers import endings
from lmcli.readers.streams import PARQUET_START

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
# Table formats whose log says which files are current: what marks one, and how polars reads it.
_LOGGED_TABLES = {
    "a Delta Lake": ("_delta_log", "scan_delta"),
    "an Iceberg": ("metadata/*.metadata.json*", "scan_iceberg"),
    "a Hudi": (".hoodie", ""),
}


def _raise(error: OSError) -> NoReturn:
    raise LmfitError(f"Cannot read {error.filename}: {error.strerror}.", "unreadable")


def _refuse_logged_tables(folders: Iterable[Path]) -> None:
    """Such a table keeps the files that it has deleted or compacted, so its rows would count twice."""
    absolute = {Path(os.path.abspath(folder)) for folder in folders}
    for folder in sorted({*(folder, *folder.parents) for folder in absolute}):
        for format, (mark, function) in _LOGGED_TABLES.items():
            if any(folder.glob(mark)):
                example = f", as with polars: pl.{function}(table).sink_parquet(file)" if function else ""
                raise LmfitError(
                    f"{folder} is {format} table, whose files also hold rows that were deleted or replaced. "
                    f"Export its current rows to Parquet in another folder{example}.",
                    "table_format",
                )


def _is_part(path: Path, readable: Collection[str]) -> bool:
    ending, compression = endings.endings(path.name)
    if (ending in readable and ending not in endings.DOCUMENTS) or (compression and not ending):
        return True
    try:
        with open(path, "rb") as file:
            if re.match(PARQUET_START, file.read(5)):
                return True
    except OSError as error:
        _raise(error)
    if ending in endings.DATA:
        message = f"{path} looks like data, but lmfit cannot read {ending} files."
        raise LmfitError(f"{message} Unpack or convert it, or name only the files to read.", "unsupported_format")
    return False


def _refuse_copies(parts: Sequence[Path]) -> None:
    """A table often lies beside itself in another format, or beside the archive that it came in."""
    archives = [path for path in parts if endings.endings(path.name) == ("", ".zip")]
    loose = [path for path in parts if path.suffix.lower() != ".zip"]
    pairs = [(loose[0], archives[0])] if archives and loose else []
    seen: dict[Path, Path] = {}
    for path in parts:
        ending, compression = endings.endings(path.name)
        known = (ending if ending in (*endings.DATA, *endings.DOCUMENTS) else "") + (compression or "")
        if (twin := seen.setdefault(path.parent / path.name[: len(path.name) - len(known)], path)) != path:
            pairs.append((twin, path))
    for first, second in pairs:
        message = f"{first} and {second} may hold the same rows, which would count twice."
        raise LmfitError(f"{message} Name the files to read, in place of their folder.", "given_twice")


def _in_folder(folder: str, readable: Collection[str]) -> tuple[list[Path], list[Path]]:
    """Data files in name order, and other files. Names that start with . or _ are writers' bookkeeping."""
    found = []
    for parent, folders, files in os.walk(folder, onerror=_raise, followlinks=True):
        folders[:] = [name for name in folders if "=" in name or not name.startswith((".", "_"))]
        # Excel's lock on an open workbook starts with ~$.
        found += [Path(parent, name) for name in files if not name.startswith((".", "_", "~$"))]
    found = sorted(filter(lambda path: path.is_file() or not path.exists(), found), key=_natural)
    _refuse_logged_tables({Path(folder), *(path.parent for path in found)})
    data = [path for path in found if _is_part(path, readable)]
    data = data or [path for path in found if endings.endings(path.name)[0] in endings.DOCUMENTS]
    if not data:
        message = f"The folder {folder} has no data files, such as ones that end in .csv or .parquet."
        raise LmfitError(f"{message} To read files of other names, give their paths.", "no_file")
    _refuse_copies(data)
    return data, sorted(set(found) - set(data), key=_natural)


def _natural(path: Path) -> list[tuple[str | int, ...]]:
    """part-2 comes before part-10, which matters where rows have an order."""
    return [tuple(int(t) if i % 2 else t for i, t in enumerate(re.split("([0-9]+)", part))) for part in path.parts]


def shared_root(paths: Iterable[PurePath]) -> tuple[str, ...]:
    """The leading parts that all paths have. On two drives there are none."""
    levels = zip(*(path.parts for path in paths), strict=False)
    return tuple(names[0] for names in takewhile(lambda names: len(set(map(os.path.normcase, names))) == 1, levels))


def _constants(path: Path, root: tuple[str, ...]) -> dict[str, str]:
    folders = (name.partition("=") for name in path.parent.parts[len(root) :])
    return {unquote(key): "" if text == _HIVE_NULL else unquote(text) for key, equals, text in folders if equals}


def _matches(path: str) -> list[str]:
    """Wildcards are expanded here, since Windows' shells and Python callers leave them as they are."""
    if os.path.lexists(path) or not re.search(r"[*?[]", path):
        return [path]
    return sorted(glob.glob(path, recursive=True), key=lambda match: _natural(Path(match))) or [path]


def expand(
    given: Sequence[str | ArrowStream], readable: Collection[str]
) -> tuple[list[tuple[str | ArrowStream, dict[str, str]]], list[str]]:
    """Each file or table with its key=value folders, and the files in folders that have no `readable` ending."""
    inputs = [*(_matches(each) if isinstance(each, str) else [each]) for each in given]
    paths = [each for each in inputs if isinstance(each, str)]
    root = shared_root(Path(os.path.abspath(path)) for path in paths)
    if len(paths) > 1:
        _refuse_logged_tables({Path(path).parent for path in paths if path != "-"})
    files: list[tuple[str | ArrowStream, dict[str, str]]] = []
    passed_over: list[str] = []
    seen: set[str] = set()
    for each in inputs:
        if not isinstance(each, str):
            files.append((each, {}))
            continue
        data, others = _in_folder(each, readable) if each != "-" and os.path.isdir(each) else ([], [])
        passed_over += map(str, others)
        for file in list(map(str, data)) or [each]:
            if (real := os.path.realpath(file)) in seen:
                raise LmfitError(f"{file} is given twice, so its rows would count twice. Give it once.", "given_twice")
            seen.add(real)
            files.append((file, _constants(Path(os.path.abspath(file)), root)))
    return files, passed_over
