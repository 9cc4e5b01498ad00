"""A table that exports an Arrow stream, as those of pandas, polars, DuckDB and pyarrow do."""

from collections.abc import Iterator

import pyarrow as pa

from lmcli.errors import LmfitError
from lmcli.readers.frame import Arrow
from lmcli.readers.streams import Origin
from lmcli.readers.typed.file import TypedFile


class MemoryTable(TypedFile):
    def __init__(self, origin: Origin) -> None:
        # The batches are held, since a stream may be read only once. They share the memory of the caller's table.
        try:
            self._table = pa.RecordBatchReader.from_stream(origin.table).read_all()
        except (pa.ArrowInvalid, pa.ArrowTypeError, NotImplementedError, ValueError, OverflowError, OSError) as error:
            message = f"Cannot read {origin.name} as Arrow: {'; '.join(map(str, error.args))}"
            advice = "Give a table, without any column that mixes types or has 128-bit integers."
            raise LmfitError(f"{message}\n{advice}", "unusable_type") from None
        super().__init__(origin.name, self._table.schema)

    def tables(self, positions: list[int]) -> Iterator[tuple[Arrow, float]]:
        yield self._table.select(positions), 1.0
