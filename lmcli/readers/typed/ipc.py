"""Arrow's own file format, also called Feather, and its stream format."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from lmcli.readers.frame import Arrow
from lmcli.readers.streams import Origin
from lmcli.readers.typed.file import TypedFile, reading_as


class ArrowFile(TypedFile):
    def __init__(self, origin: Origin) -> None:
        self._origin = origin
        with self._opened([]) as (reader, _):
            super().__init__(origin.name, reader.schema, origin.size)

    @contextmanager
    def _opened(self, positions: list[int]) -> Iterator[tuple[Any, Any]]:
        """No positions stand for all. The file is not mapped, since one that is then truncated kills the process."""
        location, options = self._origin.location, pa.ipc.IpcReadOptions(included_fields=positions)
        with reading_as("Arrow", self._origin.name):
            file = pa.OSFile(os.fsencode(location)) if isinstance(location, str) else pa.PythonFile(location, "r")
            file.seek(0)
            opener = pa.ipc.open_file if self._origin.head.startswith(b"ARROW1") else pa.ipc.open_stream
            yield opener(file, options=options), file

    def tables(self, positions: list[int]) -> Iterator[tuple[Arrow, float]]:
        with self._opened(positions or [0]) as (reader, file):
            if isinstance(reader, pa.RecordBatchReader):
                size = file.size()
                batches = ((batch, file.tell() / size) for batch in reader)
            else:
                count = reader.num_record_batches
                batches = ((reader.get_batch(index), (index + 1) / count) for index in range(count))
            for batch, share in batches:
                batch.validate(full=True)
                yield pa.Table.from_batches([batch]).select(range(len(positions))), share
