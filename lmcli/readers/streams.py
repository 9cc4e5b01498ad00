"""Inputs as bytes that can be read again from the start."""

import codecs
import copy
import errno
import os
import re
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from typing import IO, Any, cast

from lmcli.errors import LmfitError
from lmcli.options import ArrowStream
from lmcli.readers.delimited.records import Readable
from lmcli.readers.endings import endings
from lmcli.readers.header import ENCODING_ADVICE
lazy from lmcli.readers import compression

# For a compressed file whose format cannot be read as a stream, and so is unpacked to the temporary folder.
MOST_UNPACKED = 2 << 30
_COPY_SIZE = 1 << 20
_HEAD_BYTES = 128
_NOT_TEXT = {
    rb"\x1f\x8b|BZh\d1AY|\x28\xb5\x2f\xfd|\xfd7zXZ": (
        "is compressed. Unpack it, or end its name in .gz, .bz2, .xz or .zst", "unsupported_format"
    ),
    rb"\xff\xfe\0\0|\0\0\xfe\xff": ("is not UTF-8. Use --encoding utf-32", "encoding"),
    rb"\xff\xfe|\xfe\xff": ("is not UTF-8. Use --encoding utf-16", "encoding"),
    rb"(?s)([^\0]\0){4}": ("is not UTF-8. If it is UTF-16, use --encoding utf-16-le", "encoding"),
    rb"(?s)(\0[^\0]){4}": ("is not UTF-8. If it is UTF-16, use --encoding utf-16-be", "encoding"),
    rb"%PDF-|[^\r\n]{0,1024}\0|(?:[^\0-\x08]{0,200}[\0-\x08]){8}": (
        "is a binary file, in no format that lmfit reads. Save it as CSV or Parquet", "unsupported_format"
    ),
}  # fmt: skip
PARQUET_START = rb"PAR[1E][\x15\x19\0]"


class Spool:
    """Bytes that come only once, copied as they are read to a file that has no name and so cannot be left behind."""

    def __init__(self, chunks: Iterator[bytes], cleanup: ExitStack) -> None:
        self._chunks, self._size = chunks, 0
        self._copy = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115

    def read_at(self, offset: int, size: int) -> bytes:
        self._fill(offset + size)
        self._copy.seek(offset)
        return self._copy.read(size)

    def _fill(self, size: int) -> None:
        while self._size < size and (chunk := next(self._chunks, b"")):
            try:
                self._copy.seek(self._size)
                self._size += self._copy.write(chunk)
                self._copy.flush()
            except OSError as error:
                raise scratch_error(error) from None

    def whole(self) -> IO[bytes]:
        self._fill(sys.maxsize)
        return self._copy


def scratch_error(error: OSError) -> LmfitError:
    return LmfitError(
        f"Cannot write to the temporary folder {tempfile.gettempdir()}: {error.strerror}. "
        "Free some space there, or name another in TMPDIR.",
        "temporary_folder",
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
        unfinished = window - tail.rfind(b"\n") - 1 if len(tail) == window and b"\n" in tail else 0
        self._file.seek(start)
        return self._file.read(self._goal - unfinished - start)


def _version(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns


class Origin:
    """A path, `-` for standard input, or a table in memory. `size` is known only for a file."""

    def __init__(self, given: str | ArrowStream, cleanup: ExitStack, table_name: str = "the table") -> None:
        self.table = None if isinstance(given, str) else given
        self.given = given if isinstance(given, str) else ""
        self.name = table_name if self.table is not None else "standard input" if given == "-" else self.given
        self.path = os.path.abspath(self.given)
        # The ending of the name that says what the content is, and the one that says how it is compressed.
        self.ending, self.compression = endings(self.given)
        self.spool: Spool | None = None
        self.size: int | None = None
        self._version: tuple[int, ...] | None = None
        self._cleanup = cleanup
        if self.table is None:
            with self._failures():
                self._open()

    def _open(self) -> None:
        if self.given == "-" or not stat.S_ISREG((status := os.stat(self.given)).st_mode):
            pipe: Any = sys.stdin.buffer if self.given == "-" else self._cleanup.enter_context(open(self.path, "rb"))  # noqa: SIM115
            # One read at a time, because the loop inside read() would not notice Ctrl-C.
            self.spool, self.compression = Spool(iter(partial(pipe.read1, _COPY_SIZE), b""), self._cleanup), None
            return
        self.size, self._version = status.st_size, _version(status)
        if self.compression:
            with self.raw() as raw:
                # In a name such as part.parquet.gzip, the ending tells of the compression inside the format.
                if not self.size or re.match(PARQUET_START, raw.read(5)):
                    self.compression = None
                elif self.compression == ".zip":
                    self.ending, _ = endings(compression.only_table(raw, self.name).filename)

    def converted(self, chunks: Iterator[bytes]) -> Origin:
        """The same input under the same name, with these bytes as its content."""
        other = copy.copy(self)
        other.spool, other.compression = Spool(chunks, self._cleanup), None
        other.size = other.spool.whole().seek(0, os.SEEK_END)
        other.head = other.spool.read_at(0, _HEAD_BYTES)
        return other

    def refuse_changed(self) -> None:
        """A result must never mix two versions of a file."""
        try:
            same = self._version is None or self._version == _version(os.stat(self.path))
        except OSError:
            same = False
        if not same:
            message = (
                f"{self.name} changed while it was being read. Run again once it is complete, or use a copy of it."
            )
            raise LmfitError(message, "input_changed")

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            message = f"{self.name} is not in the named encoding: {error}. {ENCODING_ADVICE}"
            raise LmfitError(message, "encoding") from None
        except OSError as error:
            if error.errno == errno.ENOENT:
                raise LmfitError(f"There is no file {self.name}. Check the path.", "no_file") from None
            if error.errno:
                raise LmfitError(f"Cannot read {self.name}: {os.strerror(error.errno)}.", "unreadable") from None
            raise LmfitError(
                f"Cannot read {self.name}: it is damaged or cut short ({error}).", "damaged_file"
            ) from None

    @contextmanager
    def raw(self) -> Iterator[Any]:
        with self._failures():
            if self.spool:
                yield _Replay(self.spool)
            else:
                with open(self.path, "rb") as file:
                    yield file

    @contextmanager
    def text(self, encoding: str | None) -> Iterator[tuple[Readable, Any]]:
        """The content, unpacked and as UTF-8, and the stream beneath it, whose position shows the progress."""
        with self.raw() as raw, ExitStack() as stack:
            stream = raw
            if self.compression:
                stream, raw = stack.enter_context(compression.unpacked(self.path, self.compression, self.name))
            if encoding:
                stream = codecs.EncodedFile(stream, "utf-8", encoding)
            yield cast(Readable, stream), raw

    @cached_property
    def head(self) -> bytes:
        """The first bytes of the content, by which its format is known."""
        with self.text(None) as (stream, _):
            return stream.read(_HEAD_BYTES)

    @property
    def is_blank(self) -> bool:
        return self.table is None and len(self.head) < _HEAD_BYTES and not self.head.strip(codecs.BOM_UTF8 + b" \r\n")

    @cached_property
    def location(self) -> str | IO[bytes]:
        """The content as a path or an open file, for formats that are not read from start to end."""
        if not self.compression:
            return self.spool.whole() if self.spool else self.path
        with self.text(None) as (stream, _):
            return Spool(self._limited(stream), self._cleanup).whole()

    def _limited(self, stream: Readable) -> Iterator[bytes]:
        for _ in range(MOST_UNPACKED // _COPY_SIZE + 1):
            yield stream.read(_COPY_SIZE)
        message = f"The limit for a compressed file of this format is {MOST_UNPACKED >> 30} GiB once unpacked"
        raise LmfitError(f"{message}, and {self.name} is larger. Unpack it first.", "limit")

    def refuse_binary(self, head: bytes) -> None:
        for signature, (complaint, code) in _NOT_TEXT.items():
            if re.match(signature, head):
                raise LmfitError(f"{self.name} {complaint}.", code)
