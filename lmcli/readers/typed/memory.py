"""A table that exports an Arrow stream, as those of pandas, polars, DuckDB and pyarrow do."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import pyarrow as pa

from lmcli.errors import ColumnError, LmfitError
from lmcli.readers.frame import Arrow, Kind
from lmcli.readers.streams import Origin
from lmcli.readers.typed.file import TypedFile

_REFUSALS = (ValueError, TypeError, NotImplementedError, OverflowError, OSError)


def _exported(table: Any) -> Arrow:
    """The batches are held, since a stream may be read only once. They share the memory of the caller's table."""
    return pa.table(table)


def _by_column(frame: Any) -> tuple[Arrow, dict[str, str]]:
    """A data frame with nulls in place of the columns that have no Arrow type, and the reason for each."""
    reasons = {}
    for name in frame.columns:
        try:
            _exported(frame[[name]])
        except _REFUSALS as error:
            reasons[name] = str(error.args[0])
    table = _exported(frame[[name for name in frame.columns if name not in reasons]])
    for name in reasons:
        table = table.append_column(str(name), pa.nulls(len(table)))
    return table, {str(name): reason for name, reason in reasons.items()}


class MemoryTable(TypedFile):
    def __init__(self, origin: Origin) -> None:
        try:
            self._table, self._reasons = _exported(origin.table), dict[str, str]()
        except _REFUSALS as error:
            try:
                self._table, self._reasons = _by_column(origin.table)
            except (*_REFUSALS, AttributeError):
                message = f"Cannot read {origin.name} as a table of Arrow columns: {error.args[0]}"
                raise LmfitError(message, "unusable_type") from None
        super().__init__(origin.name, self._table.schema, self._table.get_total_buffer_size())

    def _refuse(self, name: str, stored_name: str) -> None:
        if reason := self._reasons.get(stored_name):
            message = f"Column {name} of {self.name} has no Arrow type ({reason}). Convert it, or leave it out."
            raise ColumnError(message, "unusable_type", name)

    def kind(self, name: str, position: int) -> Kind | None:
        self._refuse(name, self.field(position).name)
        return super().kind(name, position)

    @cached_property
    def schema(self) -> Any:
        for name in self._reasons:
            self._refuse(name, name)
        return super().schema

    def tables(self, positions: list[int]) -> Iterator[tuple[Arrow, float]]:
        yield self._table.select(positions), 1.0
