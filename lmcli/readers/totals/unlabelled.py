"""A total in the first or last row that has no known label, as when a spreadsheet's AutoSum made it."""

from typing import NamedTuple

import numpy as np

from lmcli.arrays import Floats
from lmcli.errors import LmfitError, listed
from lmcli.readers.frame import Frame
from lmcli.readers.totals import opening

_FEWEST_ROWS = 6


class EndRows(NamedTuple):
    """The used number columns' sums, and their first and last rows. A row that lacks any used value is all NaN."""

    names: tuple[str, ...]
    rows: int
    sums: Floats
    first: Floats
    last: Floats
    # The first values of the first few columns.
    head: Floats

    @classmethod
    def of(cls, frame: Frame) -> EndRows | None:
        numbers = {n: c.values for n, c in frame.columns.items() if c.kind == "number" and c.values is not None}
        if not frame.size or not numbers:
            return None
        sums = [frame.columns[name].total or np.nansum(v) for name, v in numbers.items()]
        ends = np.array([(values[0], values[-1]) for values in numbers.values()])
        for column in frame.columns.values():
            if column.labels is not None:
                ends[:, column.labels.codes[[0, -1]] < 0] = np.nan
        ends[:, np.isnan(ends).any(axis=0)] = np.nan
        head = np.array([values[: opening.ROWS] for values in list(numbers.values())[: opening.COLUMNS]])
        return cls(tuple(numbers), frame.size, np.array(sums), ends[:, 0], ends[:, 1], head)

    def merge(self, later: EndRows) -> EndRows:
        head = self.head if self.rows >= opening.ROWS else np.hstack([self.head, later.head])[:, : opening.ROWS]
        with np.errstate(all="ignore"):
            return EndRows(self.names, self.rows + later.rows, self.sums + later.sums, self.first, later.last, head)

    def refuse_total(self) -> None:
        for number, values in ((self.rows, self.last), (1, self.first)):
            with np.errstate(all="ignore"):
                matches = np.abs(self.sums - 2 * values) < 1e-9 * np.abs(values)
                # A small whole number may be the sum of some 0s and 1s by chance.
                telling = matches & ((np.abs(values) > 2 * self.rows) | (values != np.rint(values)))
            if self.rows >= _FEWEST_ROWS and telling.any() and (matches.sum() > 1 or matches.all() or self.rows > 20):
                raise LmfitError(
                    f"Row {number} looks like a total: it holds the sum of the other rows in "
                    f"{listed(np.array(self.names)[matches].tolist())}. "
                    f"Leave it out with --where 'row_number() != {number}', or add --totals keep if it is data.",
                    "summary_row",
                )
        opening.refuse_summaries(self.names, self.head, self.rows <= opening.ROWS)
