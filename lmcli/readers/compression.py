"""Compressed files, and zip archives of one table, as streams."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO, Any
lazy import lzma
lazy import zipfile

import pyarrow as pa

from lmcli.errors import LmfitError, listed
from lmcli.readers.endings import DATA, DOCUMENTS, endings

_CODECS = {".gz": "gzip", ".gzip": "gzip", ".bz2": "bz2", ".zst": "zstd"}


@contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise OSError(str(error)) from None


def only_table(file: IO[bytes], name: str) -> zipfile.ZipInfo:
    """An archive's one table, which may have a description or a licence beside it."""
    with _as_os_errors():
        members = [
            member
            for member in zipfile.ZipFile(file).infolist()
            if not member.is_dir() and not PurePosixPath(member.filename).name.startswith((".", "_"))
        ]
    for kinds in (DATA, DOCUMENTS, (".txt", ".dat", ".data")):
        if tables := [member for member in members if endings(member.filename)[0] in kinds]:
            break
    if len(tables := tables or members) != 1:
        found = listed(member.filename for member in tables) or "nothing"
        message = f"{name} should hold one table, but has {found}. Unpack it, and name the files or the folder to read."
        raise LmfitError(message, "archive")
    return tables[0]


@contextmanager
def unpacked(path: str, compression: str, name: str) -> Iterator[tuple[Any, Any]]:
    """The content, and the file beneath it."""
    if compression in _CODECS:
        with pa.OSFile(os.fsencode(path)) as raw, pa.CompressedInputStream(raw, _CODECS[compression]) as stream:
            yield stream, raw
        return
    with _as_os_errors(), open(path, "rb") as raw:
        try:
            stream = lzma.open(raw) if compression == ".xz" else zipfile.ZipFile(raw).open(only_table(raw, name))  # noqa: SIM115
        except RuntimeError:
            message = f"{name} has a password, or is packed in a way that Python cannot read. Unpack it first."
            raise LmfitError(message, "archive") from None
        with stream:
            yield stream, raw
