"""Where results go. A file is written whole or not at all, and never over an input."""

import os
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO

from lmcli.errors import LmfitError

_DRAFTS: set[str] = set()


def remove_drafts() -> None:
    """Remove the unfinished files, in a process that must stop before it can unwind."""
    for path in _DRAFTS.copy():
        with suppress(OSError):
            os.unlink(path)


def _identity(path: str) -> object:
    try:
        status = os.fstat(0) if path == "-" else os.stat(path)
    except OSError:
        return os.path.realpath(path)
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else object()


def refuse_overwriting(inputs: Sequence[str], outputs: Sequence[str | None]) -> None:
    paths = [path for path in outputs if path and path != "-"]
    taken = dict.fromkeys(map(_identity, inputs if paths else []), "an input")
    for path in paths:
        if (identity := _identity(path)) in taken:
            raise LmfitError(
                f"{path} is {taken[identity]} of this command, and would be overwritten. Name another file.",
                "overwrites_input",
            )
        taken[identity] = "already an output"


class Destination:
    """Opened before slow work starts, so that a bad path fails at once."""

    def __init__(self, path: str) -> None:
        self.name = "standard output" if path == "-" else path
        self._standard = path == "-"
        self._draft: tuple[str, str] | None = None
        with self.writing():
            self.file: IO[bytes] = sys.stdout.buffer if path == "-" else self._open(path)

    def _open(self, path: str) -> IO[bytes]:
        if os.path.exists(path) and (not os.path.isfile(path) or path.startswith("/dev/")):
            # A device or a pipe cannot be replaced.
            return open(path, "ab")
        target = os.path.realpath(path)
        self._draft = os.path.join(os.path.dirname(target), f".lmfit-{os.urandom(6).hex()}.tmp"), target
        _DRAFTS.add(self._draft[0])
        return open(self._draft[0], "xb")

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise
        except OSError as error:
            raise LmfitError(f"Cannot write to {self.name}: {error.strerror or error}.", "cannot_write") from None

    def write(self, data: bytes | memoryview) -> None:
        with self.writing():
            # A write that a closed pipe cuts short reports only its length, and the next one fails.
            view = memoryview(data)
            while view:
                view = view[self.file.write(view) :]
            self.file.flush()

    def __enter__(self) -> Destination:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if self._standard:
            return
        try:
            with suppress(OSError) if failure else self.writing():
                self.file.close()
                if self._draft and not failure:
                    with suppress(FileNotFoundError):
                        os.chmod(self._draft[0], stat.S_IMODE(os.stat(self._draft[1]).st_mode))
                    os.replace(*self._draft)
        finally:
            if self._draft:
                with suppress(FileNotFoundError):
                    os.unlink(self._draft[0])
                _DRAFTS.discard(self._draft[0])
