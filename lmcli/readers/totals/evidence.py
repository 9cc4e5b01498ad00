"""Whether the numbers of a labelled row are the sums, means or SDs of other rows.

A label alone proves nothing: "SD" is a state, and "Total" a company. So the row's numbers are compared with those of
each stretch of rows that it might summarize: back to an earlier labelled row, on to a later one, or the whole file.
A match counts for more the less likely it is by chance. A sum that agrees to the cent is proof, and a 1 under a
column of 0s and 1s is not.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lmcli.arrays import Floats, Integers, Mask
from lmcli.readers.cells.numbers import loose_numbers
from lmcli.readers.frame import Arrow, one_array

# How many labelled rows a total may reach over, as that of a region does over those of its towns.
_REACH = 200
_SAMPLED_COLUMNS = 32


class Evidence(NamedTuple):
    # How likely so good a match is in a row of data.
    chance: float
    # Whether every number in the row matches, and whether one does that would not do so anyway.
    complete: bool
    partial: bool
    # Whether it is larger than all the data and close to their sum or above it, as a total is after an edit.
    near: bool


def numbers_at(table: Arrow, positions: Sequence[int], decimal: str, na: tuple[str, ...]) -> Floats:
    values = np.full((len(table), len(positions)), np.nan, order="F")
    for place, position in enumerate(positions):
        cells = one_array(table.column(position)) if position < table.num_columns else pa.nulls(0)
        if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type):
            values[:, place] = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        elif cells.type in (pa.binary(), pa.string()):
            cells = cells.cast(pa.binary()).fill_null(b"")
            if not np.isnan(loose_numbers(cells[:200], decimal, na)).all():
                values[:, place] = loose_numbers(cells, decimal, na)
    return values


def are_ordinary(rows: Arrow, sample: Arrow, decimal: str, na: tuple[str, ...]) -> bool:
    """Whether some rows have no word where the sample has numbers, and no number far larger than the sample's."""
    positions = range(min(rows.num_columns, _SAMPLED_COLUMNS))
    own, usual = (np.abs(numbers_at(table, positions, decimal, na)) for table in (rows, sample))
    complete = ~np.isnan(usual).any(axis=0)
    return not ((own > 5 * np.fmax.reduce(usual)).any() or np.isnan(own[:, complete]).any())


def moments(values: Floats, centre: Floats) -> Floats:
    """Three tables: of 1, of the value less the centre, and of its square. All are 0 where there is no number."""
    present = np.isfinite(values)
    shifted = np.where(present, values - centre, 0.0)
    return np.stack([present.T, shifted.T, (shifted * shifted).T]).transpose(0, 2, 1)


class Pooled(NamedTuple):
    """The summed `moments` of all the rows with a label, and of the data.

    Totals of groups may stand far from their rows, as SQL's ROLLUP puts them. Together they still add up to the data.
    """

    labelled: Floats
    data: Floats
    centre: Floats
    half_unit: Floats

    def _counts_and_sums(self) -> tuple[Floats, Floats]:
        counts, shifted, _ = np.stack([self.labelled, self.data], axis=1)
        return counts, shifted + counts * self.centre

    @property
    def are_larger(self) -> bool:
        """Whether they could be totals, to judge by only some of the rows."""
        counts, sums = self._counts_and_sums()
        labelled, data = sums / counts
        spread = np.sqrt(self.data[2] / counts[1] - np.square(self.data[1] / counts[1]))
        return not counts[1].any() or bool((np.abs(labelled) > 1.3 * np.abs(data) + 0.1 * spread).any())

    @property
    def chance_as_totals(self) -> float:
        counts, (labelled, data) = self._counts_and_sums()
        # With a grand total among them, or totals by several columns, each row is counted several times.
        times = np.arange(1, 5)[:, np.newaxis]
        gap = np.abs(labelled - times * data)
        allowed = np.minimum(self.half_unit * np.sqrt(counts.sum(axis=0)), 1e-5 * np.abs(data)) + 1e-9 * np.abs(data)
        # Among as many rows of data, a column of the design, such as the year, has the same sum.
        matches = (gap < allowed) & (times * counts[1] >= 1.5 * counts[0]) & (counts[0] > 1)
        chances = np.where(matches, 8 * len(data) * np.maximum(gap, self.half_unit) / np.abs(data), 1.0)
        return float(np.minimum(chances, 1).prod(axis=1).min())

    @property
    def are_central(self) -> bool:
        """Whether they are few, and in every column lie near the middle of the data, as the means of groups do."""
        filled = (self.labelled[0] > 0) & (self.data[0] > 0)
        (few, own, _), (count, shifted, squares) = self.labelled[:, filled], self.data[:, filled]
        spread = np.sqrt(np.maximum(squares / count - np.square(shifted / count), 0))
        near = np.abs(own / few - shifted / count) <= 0.25 * spread + self.half_unit[filled]
        return bool(filled.any() and (near & (3 * few <= count)).all())


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """The labelled rows in order, with an entry of no numbers at each end of each file."""

    values: Floats
    # The `moments` of all the data above each entry, summed.
    above: Floats
    centre: Floats
    # The entries at the ends of the files.
    ends: Integers
    # The range of each column in the rows without labels.
    lows: Floats
    highs: Floats

    @cached_property
    def _half_units(self) -> Floats:
        """Half of the last digit that each number is written with."""
        exponents = [Decimal(repr(value)).normalize().as_tuple().exponent for value in self.values.ravel().tolist()]
        places = [min(exponent, 0) if isinstance(exponent, int) else 0 for exponent in exponents]
        return 0.5 * 10.0 ** np.reshape(places, self.values.shape)

    def evidence(self, row: int, statistic: str, summaries: Integers, alike: Integers) -> Evidence:
        """`summaries` are the entries that are not data, ends included, and `alike` those with this row's label."""
        file = np.searchsorted(self.ends, row)
        first, last = self.ends[file - 1], self.ends[file]
        earlier, later = summaries[(first <= summaries) & (summaries < row)], summaries[summaries > row]
        # Rows such as Mean and SD stand together, and are about the same rows.
        counts = self.above[:, 0].sum(axis=1)
        earlier, later = earlier[counts[earlier] < counts[row]], later[(counts[later] > counts[row]) & (later <= last)]
        starts = [*earlier[-1:], *alike[alike < row][-1:], first, 0]
        stops = [*later[:1], *alike[alike > row][:1], last]
        near = self._compared(row, statistic, [*((s, row) for s in starts), *((row, s) for s in stops), (first, last)])
        if near.partial or statistic != "sum" or len(earlier) + len(later) < 3:
            return near
        stretches = [*((s, row) for s in earlier[-_REACH:]), *((row, s) for s in later[:_REACH])]
        far = self._compared(row, statistic, stretches)
        return far if far.chance < min(near.chance, 0.05) else near

    def pooled(self, own: list[int]) -> Pooled:
        """These entries together, beside all the data."""
        sums = moments(self.values[own], self.centre).sum(axis=1)
        return Pooled(sums, self.above[-1], self.centre, np.fmin.reduce(self._half_units[own]))

    def _compared(self, row: int, statistic: str, stretches: list[tuple[int, int]]) -> Evidence:
        filled = np.isfinite(self.values[row]) & (self.lows <= self.highs)
        value, half_unit, centre = (part[filled] for part in (self.values[row], self._half_units[row], self.centre))
        starts, stops = np.transpose(stretches)
        sums = (self.above[stops] - self.above[starts])[:, :, filled]
        sums = np.array(list({found.tobytes(): found for found in sums if found[0].any()}.values()))
        if not len(sums):
            return Evidence(1.0, False, False, False)
        count, shifted, squares = sums.transpose(1, 0, 2)
        mean, total = centre + shifted / count, shifted + count * centre
        spread = np.sqrt(np.maximum(squares - shifted * shifted / count, 0) / count)
        # A total row often has the mean where a sum would make no sense.
        expected = {"sum": [total, mean], "mean": [mean], "sd": [spread, spread * np.sqrt(count / (count - 1))]}
        gap = np.fmin.reduce(np.abs(np.array(expected[statistic]) - value))
        # The rows may each have been rounded too.
        rounding = half_unit * (np.sqrt(count) if statistic == "sum" else 1)
        matches: Mask = gap <= half_unit + np.minimum(rounding, 0.005 * np.abs(value)) + 1e-9 * np.abs(value)
        scale = np.maximum(spread, np.abs(value - mean))
        # A number that only repeats those of its rows says nothing.
        telling = matches & (count > 1) & (scale > 1e-6 * np.abs(value - centre) + 1e-9 * np.abs(value))
        outside = (value > self.highs[filled]) | (value < self.lows[filled])
        chances = np.where(telling, 2 * np.maximum(gap, half_unit) / scale, 1.0)
        chances = np.where(telling & outside & (count > 2) & (chances < 0.5), chances / 100, chances)
        complete = matches.all(axis=1)
        # Where only some columns match, any of them might have.
        tries = np.where(complete, 1, len(value))[:, np.newaxis]
        chance = min(1.0, float(np.minimum(chances * tries, 1).prod(axis=1).min()) * len(sums))
        # A total of all the rows stays as it was when some of them are deleted.
        stale = (count == count.max(axis=0)) & (value > total) & (total > 2 * self.highs[filled])
        close = outside & (count > 3) & (stale | (np.abs(value - total) <= 0.1 * np.abs(total)))
        is_near = statistic == "sum" and bool((2 * close.sum(axis=1) >= len(value)).any())
        return Evidence(chance, bool(complete.any()), bool((chances < 0.3).any()), is_near)
