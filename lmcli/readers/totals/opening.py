"""Subtotals and means among a file's first rows that have no known label: a blank, SQL's NULL, or a region's name.

Only their numbers give them away, so the match must be one that would hardly ever come by chance.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from lmcli.arrays import Floats
from lmcli.errors import LmfitError, listed

ROWS = 2000
COLUMNS = 8
_CHANCE = 1e-7
_MOST_NAMED = 30


def _step(values: Floats) -> float:
    """The largest number of which all are multiples, to six decimals. The finer it is, the more a match proves."""
    return max(int(np.gcd.reduce(np.rint(np.fmod(values, 1e12) * 1e6).astype(np.int64))), 1) / 1e6


def _equal(sums: Any, values: Any) -> Any:
    return np.abs(sums - values) < 1e-10 * np.abs(values)


def _subtotals(values: Floats, on_top: bool) -> Iterator[tuple[int, float]]:
    """Rows that each hold the sum of a group, from the first row on, with how likely that match is by chance."""
    start = 0
    while len(rest := values[start:]) > 2:
        # With the subtotal itself, the running sum is twice as much.
        ends = np.flatnonzero(_equal(np.cumsum(rest)[2:], 2 * (rest[0] if on_top else rest[2:])))
        if not len(ends):
            return
        size = int(ends[0]) + 3
        group = rest[1:size] if on_top else rest[: size - 1]
        # Amounts that cancel, as in a ledger, and doublings and sums of two, as in a series, prove nothing.
        telling = size > 3 and bool((group >= 0).all() and group.sum() > 1.01 * group.max() and np.ptp(group) > 0)
        telling = telling and not _equal(2 * group.max(), group.sum())
        # A running sum that grows by small steps is bound to pass close to the first row.
        scale = min(group.mean(), group[-1]) if on_top else group.sum()
        yield start if on_top else start + size - 1, min(1.0, 4 * _step(group) / float(scale)) if telling else 1.0
        start += size


def _means(values: Floats) -> Iterator[tuple[int, float]]:
    """Rows near the end that hold the mean of all the rows above, to the digits that they are written with."""
    if (first := max(5, len(values) - 6)) >= len(values):
        return
    means = np.cumsum(values)[first - 1 : -1] / np.arange(first, len(values))
    # This clears most columns at once.
    for row in (first + np.flatnonzero(np.abs(means - values[first:]) < 0.1 * np.ptp(values[:first]))).tolist():
        above, value = values[:row], values[row]
        if abs(above.mean() - value) < 0.1 * (spread := above.std()):
            places = len(f"{value:.6f}".rstrip("0").partition(".")[2])
            # The middle of a design, such as 0 between -1 and 1, has no more digits than its other values.
            if abs(above.mean() - value) <= 0.51 * 10.0**-places and not np.isclose(np.median(above), value):
                yield row, min(1.0, 10.0**-places / float(spread))


def _proven(columns: Sequence[dict[int, float]]) -> tuple[list[int], list[int]]:
    """The rows that are summaries beyond chance, and the columns that show it."""
    for rows in sorted(map(list, columns), key=len, reverse=True):
        agreeing = [place for place, found in enumerate(columns) if rows and rows[0] in found]
        # One match in one column may be how the data were made, as where a gap was filled with the mean.
        chances = [found[row] for found in columns for row in rows if row in found]
        if len(chances) > 1 and np.prod(chances) < _CHANCE:
            return rows, agreeing
    return [], []


def refuse_summaries(names: Sequence[str], opening: Floats, whole: bool) -> None:
    """`opening` has a row for each of `names`, of its first values. `whole` says that the input has no more."""
    with np.errstate(all="ignore"):
        filled = np.nan_to_num(opening, posinf=0, neginf=0)
        searches = {
            "the sum of the rows above": [_subtotals(values, on_top=False) for values in filled],
            "the sum of the rows below": [_subtotals(values, on_top=True) for values in filled],
            "the mean of the rows above": [_means(values) for values in opening if whole],
        }
        for held, columns in searches.items():
            rows, places = _proven([dict(found) for found in columns])
            if rows:
                raise _refusal([row + 1 for row in rows], held, [names[at] for at in places], opening.shape[1], whole)


def _refusal(rows: list[int], held: str, names: list[str], count: int, whole: bool) -> LmfitError:
    if not whole or len(rows) > _MOST_NAMED:
        cure = (
            """Leave out all such rows by what marks them, as in --where '!is.na(shop)' or --where 'shop != "NULL"'"""
        )
    elif count - rows[-1] <= 5 and "above" in held:
        # What follows the last of them is a grand total or an SD.
        others = f" & !(row_number() %in% c({', '.join(map(str, rows[:-1]))}))" if rows[:-1] else ""
        cure = f"Leave out such rows, and any under the last, with --where 'row_number() < {rows[-1]}{others}'"
    else:
        cure = f"Leave out such rows with --where '!(row_number() %in% c({', '.join(map(str, rows))}))'"
    return LmfitError(
        f"Row {rows[0]} looks like a summary: it holds {held} it in {listed(names)}. "
        f"{cure}, or add --totals keep if they are data.",
        "summary_row",
    )
