"""Choosing a workbook's sheet. It is read as the CSV that it would be saved as, so it follows all the rules of text."""

import json
import subprocess
import sys
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import IO, Any

from lmcli.errors import LmfitError, listed, suggestion
from lmcli.options import Reading
from lmcli.readers.delimited.file import CsvFile
from lmcli.readers.streams import Origin
from lmcli.reports import Note

MOST_CELLS = 20_000_000
MOST_UNPACKED = 1 << 30
MOST_MEMORY = 2 << 30


def _failure(name: str, kind: str, detail: str = "") -> LmfitError:
    if kind == "limit":
        return LmfitError(
            f"{name} is past the limits for a workbook: {MOST_CELLS:,} cells in a sheet, blank ones included, "
            f"{MOST_UNPACKED >> 30} GiB unpacked, and {MOST_MEMORY >> 30} GiB of memory. "
            "Delete any stray cells far from the table, or save the sheet as CSV, which has no limit.",
            "limit",
        )
    if kind == "password":
        return LmfitError(f"{name} has a password. Save a copy without one.", "encrypted")
    advice = "It may be damaged or cut short. If it is a zip archive, end its name in .zip."
    return LmfitError(f"Cannot read {name} as an Excel or OpenDocument workbook: {detail}. {advice}", "damaged_file")


def _refuse_large(name: str, file: IO[bytes]) -> None:
    try:
        unpacked = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
    except zipfile.BadZipFile:
        unpacked = file.seek(0, 2)
    if unpacked > MOST_UNPACKED:
        raise _failure(name, "limit")


@contextmanager
def _exported(name: str, file: IO[bytes], index: int, reading: Reading) -> Iterator[tuple[Any, Iterator[bytes]]]:
    """What the export script says of the workbook, and a sheet as CSV."""
    decimal = reading.decimal or ("," if reading.thousands == "." else ".")
    request = {"index": index, "name": reading.sheet, "decimal": decimal}
    request |= {"most_bytes": MOST_MEMORY, "most_cells": MOST_CELLS}
    command = [sys.executable, "-P", str(Path(__file__).with_name("export.py")), json.dumps(request)]

    def finish() -> None:
        # Status 1 is a Python exception. Any other is an abort, for want of memory.
        if process.wait():
            last_words = b"".join(errors.read().splitlines()[-1:]).decode(errors="replace")
            limit = process.returncode != 1 or last_words.startswith("MemoryError")
            raise _failure(name, "limit" if limit else "damaged", last_words)

    def chunks() -> Iterator[bytes]:
        yield from iter(lambda: output.read(1 << 16), b"")
        finish()

    with subprocess.Popen(command, stdin=file, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout and process.stderr
        output, errors = process.stdout, process.stderr
        try:
            if not (line := output.readline()):
                finish()
            if "failure" in (about := json.loads(line)):
                raise _failure(name, about["failure"], about.get("detail", ""))
            yield about, chunks()
        finally:
            process.kill()


def open_sheet(origin: Origin, wanted: Sequence[str], reading: Reading) -> CsvFile:
    """The first sheet that has the wanted names, or else the one that has most of them."""
    as_csv = replace(reading, delimiter=",", encoding=None, escape=None)
    found: list[tuple[int, str, CsvFile]] = []
    errors: list[LmfitError] = []
    with ExitStack() as stack:
        location = origin.location
        file = stack.enter_context(open(location, "rb")) if isinstance(location, str) else location
        _refuse_large(origin.name, file)
        for index in count():
            with _exported(origin.name, file, index, reading) as (about, chunks):
                names, sheet = about["sheets"], about["sheet"]
                if sheet is None and reading.sheet is not None:
                    advice = suggestion(reading.sheet, names, "sheets")
                    raise LmfitError(f"{origin.name} has no sheet {reading.sheet}. {advice}", "unknown_sheet")
                text = origin.converted(chunks)
            try:
                if text.head:
                    table = CsvFile(text, wanted, as_csv, None)
                    # The cells that hold numbers have a known decimal mark, so only text can raise a doubt.
                    table.continental = about["continental"]
                    found.append((sum(bool(table.header.matches(name)) for name in wanted), sheet, table))
            except LmfitError as error:
                errors.append(error)
            if (complete := found and found[-1][0] == len(wanted)) or reading.sheet or index + 1 >= len(names):
                break
    if not found or (errors and not complete):
        raise errors[0] if errors else LmfitError(f"{origin.name} is empty.", "empty")
    _, sheet, table = max(found, key=lambda entry: entry[0])
    if reading.sheet is None and (others := [name for name in names if name != sheet]):
        message = f"Read the sheet {sheet} of {origin.name}. For another, use --sheet: it also has {listed(others)}."
        table.notes = (Note("sheet", message), *table.notes)
    return table
