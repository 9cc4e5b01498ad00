"""Files of Stata, SPSS and SAS, read by pyreadstat."""

import re
from collections.abc import Iterator, Sequence
from itertools import count
from typing import IO, Any

import pyarrow as pa
lazy import pyreadstat

from lmcli.errors import LmfitError
from lmcli.options import Reading
from lmcli.readers.endings import STATISTICAL_STARTS
from lmcli.readers.frame import Arrow
from lmcli.readers.header import ENCODING_ADVICE
from lmcli.readers.streams import Origin
from lmcli.readers.typed.codebook import Codebook
from lmcli.readers.typed.file import TypedFile

MOST_CELLS = 100_000_000
# pyreadstat gives Python objects, which take four times the room of Arrow's values.
_CELLS_AT_ONCE = 4_000_000
_FUNCTIONS = {
    ".dta": "read_dta", ".sav": "read_sav", ".zsav": "read_sav", ".sas7bdat": "read_sas7bdat", ".xpt": "read_xport",
}  # fmt: skip


class StatisticalFile(TypedFile):
    """The wanted columns are held, or all of them once another is asked for. Declared missing values come as nulls."""

    def __init__(self, origin: Origin, wanted: Sequence[str], reading: Reading) -> None:
        self._origin, self._encoding = origin, reading.encoding
        by_content = (ending for ending, start in STATISTICAL_STARTS.items() if re.match(start, origin.head))
        self._ending = next(by_content, origin.ending)
        _, self._about = self._read(metadataonly=True)
        super().__init__(origin.name, pa.schema((name, pa.null()) for name in self._about.column_names), origin.size)
        self._wanted = sorted({position for name in wanted for position in self.header.matches(name)})
        self._held: dict[int, Arrow] = {}

    def _read(self, **options: Any) -> tuple[dict[str, list[Any]], Any]:
        name = self._origin.name
        try:
            read = getattr(pyreadstat, _FUNCTIONS[self._ending])
        except ImportError:
            message = f'Reading {name} needs pyreadstat. In the source folder, run: pip install ".[stats]"'
            raise LmfitError(message, "missing_extra") from None
        location: str | IO[bytes] = self._origin.location
        if not isinstance(location, str):
            location.seek(0)
        try:
            return read(location, output_format="dict", encoding=self._encoding, **options)  # type: ignore[no-any-return]
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as error:
            if isinstance(error, UnicodeError) or "encoding" in str(error):
                raise LmfitError(f"Cannot read the text in {name}: {error}. {ENCODING_ADVICE}", "encoding") from None
            raise LmfitError(f"Cannot read {name}. It may be damaged or cut short: {error}", "damaged_file") from None

    def _refuse_beyond_limit(self, rows: int, columns: int) -> None:
        if rows * columns > MOST_CELLS:
            raise LmfitError(
                f"The limit for a Stata, SPSS or SAS file is {MOST_CELLS:,} cells in the columns that are read, and "
                f"{self.name} has more. Save it as Parquet or CSV, which have no limit.",
                "limit",
            )

    def _column(self, position: int) -> Arrow:
        if position not in self._held:
            positions = self._wanted if position in self._wanted else list(range(len(self.header.names)))
            names = [self._about.column_names[at] for at in positions]
            self._refuse_beyond_limit(self._about.number_rows or 0, len(names))
            step, tables = max(1, _CELLS_AT_ONCE // len(names)), []
            for start in count(0, step):
                self._refuse_beyond_limit(start, len(names))
                cells, _ = self._read(usecols=names, row_offset=start, row_limit=step)
                tables.append(pa.table({name: self._array(name, cells[name]) for name in names}))
                if len(tables[-1]) < step:
                    break
            self._held = dict(zip(positions, pa.concat_tables(tables, promote_options="permissive"), strict=True))
        return self._held[position]

    def _array(self, name: str, cells: list[Any]) -> Arrow:
        array = pa.array(cells, from_pandas=True)
        single = self._about.readstat_variable_types[name] == "float" and pa.types.is_floating(array.type)
        return array.cast(pa.float32()) if single else array

    def field(self, position: int) -> Any:
        return pa.field(self._about.column_names[position], self._column(position).type)

    def codebook(self, position: int) -> Codebook | None:
        labels = self._about.variable_value_labels.get(self._about.column_names[position])
        return Codebook({code: label for code, label in labels.items() if label.strip()}) if labels else None

    def tables(self, positions: list[int]) -> Iterator[tuple[Arrow, float]]:
        read = positions or self._wanted[:1] or [0]
        table = pa.table(list(map(self._column, read)), names=list(map(str, read)))
        yield table.select(range(len(positions))), 1.0
