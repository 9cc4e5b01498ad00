"""Parts of many models' JSON that stay in shared columns until they are read.

For 100,000 groups, a dict for each coefficient would take longer to make than the fits, and most of the memory.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from lmcli.reports import Record, cells_of


class SharedTable:
    def __init__(self, compute: Callable[[], Mapping[str, np.ndarray]]) -> None:
        self._compute = compute

    @cached_property
    def columns(self) -> Mapping[str, np.ndarray]:
        with np.errstate(all="ignore"):
            return self._compute()

    @cached_property
    def _cells(self) -> list[tuple[Any, ...]]:
        return list(zip(*map(cells_of, self.columns.values()), strict=True))

    def record(self, row: int) -> Record:
        return dict(zip(self.columns, self._cells[row], strict=True))


class SharedRow(Mapping[str, Any]):
    """Stands for an object of the JSON."""

    __slots__ = ("row", "table")

    def __init__(self, table: SharedTable, row: int) -> None:
        self.table, self.row = table, row

    def plain(self) -> Record:
        return self.table.record(self.row)

    def __getitem__(self, key: str) -> Any:
        return self.plain()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.table.columns)

    def __len__(self) -> int:
        return len(self.table.columns)

    def items(self) -> Any:
        return self.plain().items()


class SharedRows(Sequence[Record]):
    """Stands for a list of objects."""

    __slots__ = ("rows", "table")

    def __init__(self, table: SharedTable, rows: range) -> None:
        self.table, self.rows = table, rows

    def plain(self) -> list[Record]:
        return list(map(self.table.record, self.rows))

    def __getitem__(self, index: Any) -> Any:
        return self.plain()[index]

    def __iter__(self) -> Iterator[Record]:
        return iter(self.plain())

    def __len__(self) -> int:
        return len(self.rows)


def gathered(parts: Sequence[Sequence[Record]], keys: Sequence[str]) -> list[np.ndarray | list[Any]]:
    """The columns of all the parts' rows. They are arrays if any part is shared."""
    plain = [*part for part in parts if type(part) is not SharedRows]
    columns = [[row.get(key) for row in plain] for key in keys]
    tables = dict.fromkeys(part.table for part in parts if type(part) is SharedRows)
    if not tables:
        return list(columns)
    sizes = [len(table.columns[keys[0]]) for table in tables]
    starts = dict(zip(tables, np.cumsum([len(plain), *sizes]).tolist(), strict=False))
    firsts, done = [], 0
    for part in parts:
        if type(part) is SharedRows:
            firsts.append(starts[part.table] + part.rows.start)
        else:
            firsts.append(done)
            done += len(part)
    counts = np.array(list(map(len, parts)))
    order = np.repeat(firsts - counts.cumsum() + counts, counts) + np.arange(counts.sum())
    shared = [[table.columns[key] for table in tables] for key in keys]
    return [
        np.concatenate([np.array(own, more[0].dtype if more[0].dtype == float else object), *more])[order]
        for own, more in zip(columns, shared, strict=True)
    ]
