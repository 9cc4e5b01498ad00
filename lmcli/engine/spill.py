"""Room for what a later pass needs: in memory up to a budget, and in a temporary file beyond it."""

import mmap
import pickle
import threading
from collections.abc import Callable
from itertools import accumulate
from typing import IO, NamedTuple
lazy import tempfile

from lmcli.readers.streams import scratch_error

MEMORY_BUDGET = 96 << 20
_ALIGNMENT = 64


class Spilled[T](NamedTuple):
    """An item that was put aside. What `fetch` gives must not be changed."""

    fetch: Callable[[], T]
    nbytes: int


class Spill:
    """The file has no name, so nothing is left behind, and only this process writes what it unpickles."""

    def __init__(self, budgets: int = 1) -> None:
        self._room = budgets * MEMORY_BUDGET
        self._file: IO[bytes] | None = None
        self._end = 0
        self._lock = threading.Lock()

    def put[T](self, item: T, nbytes: int) -> Spilled[T]:
        with self._lock:
            if nbytes <= self._room:
                self._room -= nbytes
                return Spilled(lambda: item, nbytes)
        # The item's arrays are written apart from the pickle, so that they can be mapped back with no copy.
        arrays: list[pickle.PickleBuffer] = []
        pieces = [memoryview(pickle.dumps(item, 5, buffer_callback=arrays.append)), *(a.raw() for a in arrays)]
        sizes = [piece.nbytes for piece in pieces]
        *starts, length = accumulate((size + -size % _ALIGNMENT for size in sizes), initial=0)
        file, offset = self._write(pieces, length)

        def fetch() -> T:
            # A mapping must start at a page. The reference to `self` keeps the file open.
            lead = offset % mmap.ALLOCATIONGRANULARITY
            with self._lock:
                mapped = mmap.mmap(
                    file.fileno(), lead + length, access=mmap.ACCESS_READ, offset=offset - lead, trackfd=False
                )
            outline, *buffers = (
                memoryview(mapped)[lead + start :][:size] for start, size in zip(starts, sizes, strict=True)
            )
            stored: T = pickle.loads(outline, buffers=buffers)
            return stored

        return Spilled(fetch, nbytes)

    def _write(self, pieces: list[memoryview], length: int) -> tuple[IO[bytes], int]:
        with self._lock:
            try:
                file = self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
                offset = file.seek(self._end)
                for piece in pieces:
                    file.write(piece)
                    file.write(bytes(-piece.nbytes % _ALIGNMENT))
                file.flush()
            except OSError as error:
                raise scratch_error(error) from None
            self._end += length
            return file, offset

    def __del__(self) -> None:
        if self._file:
            # Not through the buffer, which after a full disk would try to write again.
            self._file.raw.close()  # type: ignore[attr-defined]
