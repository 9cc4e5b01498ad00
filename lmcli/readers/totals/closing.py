"""The total in the last row of a large file.

An audit would read the file twice more. So the row is set aside, and checked against the sums that the first pass takes
anyway. Only if they differ is there an audit.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from lmcli.readers.frame import Arrow
from lmcli.readers.totals.labels import Verdicts, labelled_rows
from lmcli.readers.totals.unlabelled import EndRows
lazy from lmcli.readers.totals.evidence import numbers_at


class ClosingTotal(NamedTuple):
    text: str
    # Its numbers in the used columns.
    values: dict[str, float]

    @classmethod
    def of(
        cls, row: Arrow, positions: Mapping[str, int], known: Verdicts, decimal: str, na: tuple[str, ...]
    ) -> ClosingTotal | None:
        """None unless the row has one label, which is a total's and has not been judged."""
        match list(labelled_rows(dict(enumerate(row.columns)), others=False)):
            case [label] if label.statistic == "sum" and label not in known.left_out:
                values = numbers_at(row, list(positions.values()), decimal, na)[0].tolist()
                text = row.column(label.position)[0].as_py().decode(errors="replace").strip()
                return cls(text, dict(zip(positions, values, strict=True)))
        return None

    def adds_up(self, data: EndRows, ranges: Mapping[str, tuple[float, float]]) -> bool:
        """Whether all its numbers are the sums, and one is too large for a row of data."""
        values = np.array([self.values.get(name, np.nan) for name in data.names])
        largest = np.abs([ranges[name] for name in data.names]).max(axis=1)
        differs = np.abs(values - data.sums) > 0.005 + 1e-9 * np.abs(values)
        return bool((np.abs(values) > 3 * largest).any() and not differs.any())
