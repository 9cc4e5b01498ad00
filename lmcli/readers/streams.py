"""Inputs as bytes that can be read again from the start."""

import codecs
import errno
import os
import re
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, cast

import pyarrow as pa

from lmcli.errors import LmfitError
from lmcli.readers.delimited.records import Readable
from lmcli.readers.header import ENCODING_ADVICE

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_COPY_SIZE = 1 << 20
_NOT_TEXT = {
    rb"PK\x03\x04": "is an Excel workbook or a zip archive. Save the sheet as CSV, or unpack it",
    rb"\xd0\xcf\x11\xe0": "is an Excel workbook. Save the sheet as CSV",
    rb"\x1f\x8b|BZh\d1AY|\x28\xb5\x2f\xfd": "is compressed. Unpack it, or end its name in .gz, .bz2 or .zst",
    rb"\xff\xfe\0\0|\0\0\xfe\xff": "is not UTF-8. Use --encoding utf-32",
    rb"\xff\xfe|\xfe\xff": "is not UTF-8. Use --encoding utf-16",
    rb"(?s)([^\0]\0){4}": "is not UTF-8. If it is UTF-16, use --encoding utf-16-le",
    rb"(?s)(\0[^\0]){4}": "is not UTF-8. If it is UTF-16, use --encoding utf-16-be",
    rb"%PDF-|[^\r\n]{0,1024}\0|(?:[^\0-\x08]{0,200}[\0-\x08]){8}": "is a binary file. Give lmfit CSV or Parquet",
}


class Spool:
    """A pipe, copied as it is read to a file that has no name and so cannot be left behind."""

    def __init__(self, pipe: Any, cleanup: ExitStack) -> None:
        self._pipe = pipe
        self._copy = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115

    def read_at(self, offset: int, size: int) -> bytes:
        self._copy.seek(offset)
        data = self._copy.read(size)
        return data + self._more(size - len(data))

    def _more(self, size: int) -> bytes:
        pieces = []
        # One read at a time, because the loop inside read() would not notice Ctrl-C.
        while size and (piece := self._pipe.read1(size)):
            pieces.append(piece)
            size -= len(piece)
        more = b"".join(pieces)
        try:
            self._copy.write(more)
            self._copy.flush()
        except OSError as error:
            raise scratch_error(error) from None
        return more

    def whole(self) -> IO[bytes]:
        while self.read_at(self._copy.seek(0, os.SEEK_END), _COPY_SIZE):
            pass
        return self._copy


def scratch_error(error: OSError) -> LmfitError:
    return LmfitError(
        f"Cannot write to the temporary folder {tempfile.gettempdir()}: {error.strerror}. "
        "Free some space there, or name another in TMPDIR."
    )


class _Replay:
    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._offset = 0

    def read(self, size: int) -> bytes:
        data = self._spool.read_at(self._offset, size)
        self._offset += len(data)
        return data

    def tell(self) -> int:
        return self._offset


class WholeLines:
    """A file whose reads stop short at a line's end, so that cutting them into rows needs no copy."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        # Where full reads would have got to. Keeping up with it gives the cuts, and so the bits, of a pipe.
        self._goal = file.tell()

    def read(self, size: int) -> bytes:
        start, self._goal = self._file.tell(), self._goal + size
        window = size // 64
        self._file.seek(self._goal - window)
        tail = self._file.read(window)
        partial = window - tail.rfind(b"\n") - 1 if len(tail) == window and b"\n" in tail else 0
        self._file.seek(start)
        return self._file.read(self._goal - partial - start)


class Origin:
    """A path, or `-` for standard input. `size` is unknown for a pipe."""

    def __init__(self, path: str, cleanup: ExitStack) -> None:
        self.name = "standard input" if path == "-" else path
        self.given = path
        self.path = os.path.abspath(path)
        self.compression = COMPRESSIONS.get(Path(path).suffix.lower())
        self.spool: Spool | None = None
        self.size: int | None = None
        with self._failures():
            if path == "-":
                self.spool = Spool(sys.stdin.buffer, cleanup)
            elif stat.S_ISREG((status := os.stat(path)).st_mode):
                self.size = status.st_size
            else:
                self.spool = Spool(cleanup.enter_context(open(path, "rb")), cleanup)  # noqa: SIM115

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            raise LmfitError(f"{self.name} is not in the named encoding: {error}. {ENCODING_ADVICE}") from None
        except OSError as error:
            if error.errno == errno.ENOENT:
                raise LmfitError(f"There is no file {self.name}. Check the path.") from None
            cause = os.strerror(error.errno) if error.errno else f"it is damaged or cut short ({error})"
            raise LmfitError(f"Cannot read {self.name}: {cause}.") from None

    @contextmanager
    def raw(self) -> Iterator[Any]:
        with self._failures():
            if self.spool:
                yield _Replay(self.spool)
            else:
                with open(self.path, "rb") as file:
                    yield file

    def is_parquet(self) -> bool:
        with self.raw() as stream:
            # The byte after the magic is binary, unlike that of a column named PAR1.
            named = self.path.lower().endswith((".parquet", ".pq"))
            return named or bool(re.match(rb"PAR[1E][\x15\x19\0]", stream.read(5)))

    @contextmanager
    def text(self, encoding: str | None) -> Iterator[tuple[Readable, Any]]:
        """The content as UTF-8, and the stream beneath it, whose position shows the progress."""
        with self.raw() as raw, ExitStack() as stack:
            stream = raw
            if self.compression and not self.spool:
                raw = stack.enter_context(pa.OSFile(os.fsencode(self.path)))
                stream = stack.enter_context(pa.CompressedInputStream(raw, self.compression))
            if encoding:
                stream = codecs.EncodedFile(stream, "utf-8", encoding)
            yield cast(Readable, stream), raw

    def refuse_binary(self, head: bytes) -> None:
        for signature, complaint in _NOT_TEXT.items():
            if re.match(signature, head):
                raise LmfitError(f"{self.name} {complaint}.")
