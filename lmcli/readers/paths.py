"""From the paths on the command line to files, with the columns that their folders stand for."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from lmcli.errors import LmfitError
from lmcli.readers.streams import COMPRESSIONS

_DATA_ENDINGS = (".csv", ".tsv", ".parquet", ".pq")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def _is_data(path: Path) -> bool:
    plain = path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path
    return plain.suffix.lower() in _DATA_ENDINGS


def _raise(error: OSError) -> None:
    raise LmfitError(f"Cannot read {error.filename}: {error.strerror}.")


def _in_folder(folder: str) -> tuple[list[Path], list[Path]]:
    """Data files in name order, and other files. Names that start with . or _ are writers' bookkeeping."""
    found = []
    for parent, folders, files in os.walk(folder, onerror=_raise, followlinks=True):
        folders[:] = [name for name in folders if "=" in name or not name.startswith((".", "_"))]
        found += [Path(parent, name) for name in files if not name.startswith((".", "_"))]
    found.sort(key=_natural)
    data = [path for path in found if _is_data(path)]
    if not data:
        raise LmfitError(f"The folder {folder} has no files that end in {', '.join(_DATA_ENDINGS)}.")
    return data, [path for path in found if not _is_data(path)]


def _natural(path: Path) -> list[tuple[str | int, ...]]:
    """part-2 comes before part-10, which matters where rows have an order."""
    return [tuple(int(t) if i % 2 else t for i, t in enumerate(re.split("([0-9]+)", part))) for part in path.parts]


def _constants(path: Path, root: Path) -> dict[str, str]:
    folders = (name.partition("=") for name in path.parent.relative_to(root).parts)
    return {unquote(key): "" if text == _HIVE_NULL else unquote(text) for key, equals, text in folders if equals}


def expand(paths: Sequence[str]) -> tuple[list[tuple[str, dict[str, str]]], list[str]]:
    """Each file with its key=value folders, and the files in folders that were passed over."""
    files: list[tuple[str, dict[str, str]]] = []
    passed_over: list[str] = []
    shared = Path(os.path.commonpath([os.path.abspath(path) for path in paths]))
    for path in paths:
        data, others = _in_folder(path) if path != "-" and os.path.isdir(path) else (None, [])
        passed_over += map(str, others)
        for file in [path] if data is None else map(str, data):
            absolute = Path(os.path.abspath(file))
            files.append((file, {} if absolute == shared else _constants(absolute, shared)))
    seen: set[str] = set()
    for file, _ in files:
        if (real := os.path.realpath(file)) in seen:
            raise LmfitError(f"{file} is given twice, so its rows would count twice. Give it once.")
        seen.add(real)
    return files, passed_over
