"""A pass over all the cells of the input, which decides for each label whether its rows are data.

It is made only when a label has been met. It keeps the labelled rows, and the running sums of the others.
"""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from lmcli.arrays import Floats, Integers, Mask
from lmcli.errors import LmfitError, counted, quoted
from lmcli.options import Reading
from lmcli.readers.frame import Arrow
from lmcli.readers.totals.evidence import LabelledRows, Pooled, moments, numbers_at
from lmcli.readers.totals.labels import Label, Verdicts, labelled_rows, left_out_note
from lmcli.reports import Note

# So many labelled rows are enough to judge the labels that are common among them.
MOST_ROWS = 2000
_PROOF = 1e-3

# The parts of the input, each as its file and its cells.
type Tables = Callable[[], Iterable[tuple[str, Arrow]]]
type Verdict = Literal["summary", "data", "unsettled"]


class _Occurrences(NamedTuple):
    """A label's entries in `LabelledRows`, with the text and the place of the first."""

    rows: list[int]
    text: str
    place: str


def _labels(table: Arrow) -> dict[Label, Mask]:
    return labelled_rows(dict(enumerate(table.columns)), others=True)


def _gathered(
    tables: Tables, judged: Collection[Label], positions: Sequence[int], reading: Reading
) -> tuple[LabelledRows, dict[Label, _Occurrences], bool]:
    """Also says whether it saw the whole input."""
    blank = np.full(len(positions), np.nan)
    centre, lows, highs, sums = blank, blank, blank, np.zeros((3, len(positions)))
    values: list[Floats] = []
    above: list[Floats] = []
    found: dict[Label, _Occurrences] = {}
    ends, current, before, whole = list[int](), None, 0, True
    for file, table in tables():
        if len(values) - len(ends) >= MOST_ROWS:
            whole = False
            break
        if file != current:
            ends.append(len(values))
            values, above, current, before = [*values, blank], [*above, sums], file, 0
        labels = {label: rows for label, rows in _labels(table).items() if label not in judged}
        rows = np.flatnonzero(np.logical_or.reduce([np.zeros(len(table), bool), *labels.values()]))
        numbers = numbers_at(table, positions, reading.decimal or ".", reading.na)
        if len(rows) > MOST_ROWS:
            numbers, rows, whole = numbers[: rows[MOST_ROWS]], rows[:MOST_ROWS], False
        for label, has_label in labels.items():
            if len(own := np.flatnonzero(has_label[rows])):
                text = (
                    table.column(label.position)
                    .slice(rows[own[0]], 1)
                    .cast(pa.binary())[0]
                    .as_py()
                    .decode(errors="replace")
                    .strip()
                )
                first = _Occurrences([], text, f"row {before + rows[own[0]] + 1} of {file}")
                found.setdefault(label, first).rows.extend(own + len(values))
        values += list(numbers[rows])
        numbers[rows] = np.nan
        lows = np.fmin(lows, np.fmin.reduce(numbers, axis=0, initial=np.nan))
        highs = np.fmax(highs, np.fmax.reduce(numbers, axis=0, initial=np.nan))
        centre = np.where(np.isfinite(centre), centre, lows)
        running = [sums]
        for stretch in np.split(numbers, rows):
            running.append(running[-1] + moments(stretch, centre).sum(axis=1))
        above, sums, before = above + running[1:-1], running[-1], before + len(table)
    everything = np.array([*values, blank]), np.array([*above, sums])
    return LabelledRows(*everything, centre, np.array([*ends, len(values)]), lows, highs), found, whole


def _add_up(
    tables: Tables, pooled: dict[Label, Pooled], positions: Sequence[int], reading: Reading
) -> dict[Label, Pooled]:
    """Sum again over the whole input, for labels that have too many rows to keep."""
    centre = np.zeros(len(positions))
    sums = {label: np.zeros((3, len(positions))) for label in [None, *pooled]}
    for _, table in tables():
        labels = {label: rows for label, rows in _labels(table).items() if label in pooled}
        each = moments(numbers_at(table, positions, reading.decimal or ".", reading.na), centre)
        sums[None] += each[:, ~np.logical_or.reduce([np.zeros(len(table), bool), *labels.values()])].sum(axis=1)
        for label, has_label in labels.items():
            sums[label] += each[:, has_label].sum(axis=1)
    return {label: Pooled(sums[label], sums[None], centre, pooled[label].half_unit) for label in pooled}


def _at_an_end(own: list[int], rows: LabelledRows) -> bool:
    """Whether no data follows these rows in their file."""
    counts = rows.above[:, 0].sum(axis=1)
    return bool(counts[own[0]] == counts[rows.ends[np.searchsorted(rows.ends, own[0])]])


def _rows_under(row: int, rows: LabelledRows) -> int:
    """How many unlabelled rows end the file straight after this one, if they are few. They may be last year's total."""
    counts = rows.above[:, 0].max(axis=1, initial=0)
    under = int(counts[row + 1] - counts[row])
    return under if row + 1 in rows.ends and 3 * under < counts[row] and under <= 5 else 0


def _verdict(label: Label, own: list[int], rows: LabelledRows, summaries: Integers, whole: bool) -> Verdict:
    if not label.is_checked:
        alone = label.statistic != "other" and whole and len(own) == 1
        return "unsettled" if alone and _at_an_end(own, rows) else "data"
    verdict = _verdict_by_rows(label, own, rows, summaries)
    if verdict == "summary" or len(own) == 1 or not whole:
        return verdict
    if label.statistic == "sum" and rows.pooled(own).chance_as_totals < _PROOF:
        return "summary"
    # A file that is sorted by grade may end in its Average rows.
    of_groups = label.statistic == "mean" and label.name != "average" and _at_an_end(own, rows)
    return "unsettled" if of_groups and rows.pooled(own).are_central else verdict


def _verdict_by_rows(label: Label, own: list[int], rows: LabelledRows, summaries: Integers) -> Verdict:
    found, failures = [], 0
    for row in own:
        found.append(rows.evidence(row, label.statistic, summaries, np.array(own)))
        failures += not (found[-1].complete or found[-1].partial)
        if failures > 50:
            break
    chances = [max(evidence.chance, 1e-300) for evidence in found]
    complete = all(evidence.complete for evidence in found)
    if not failures:
        # Each row of data would add about 1 to this sum by chance.
        surprise = sum(-math.log(chance) for chance in chances) - (len(chances) - 1)
        if surprise >= -math.log(10 * _PROOF if complete else _PROOF):
            return "summary"
        if complete and label.is_bare:
            return "unsettled"
    proven = sum(chance < _PROOF for chance in chances)
    if failures and (2 * proven >= len(found) or min(chances) * len(found) < _PROOF**2):
        return "unsettled"
    return "unsettled" if label.is_bare and all(evidence.near for evidence in found) else "data"


def _accompanies(label: Label, own: list[int], rows: LabelledRows, proven: Sequence[int]) -> bool:
    """Whether rows that cannot be checked, such as a median, stand with one that is a summary."""
    counts = rows.above[:, 0].sum(axis=1)
    for row in own:
        together = [other for other in proven if counts[other] == counts[row]]
        follows = bool(together) and together[0] < row
        if label.is_checked:
            fits = follows and _at_an_end([row], rows)
        else:
            # Max may be the last name in a list.
            extremes = {"min": rows.lows, "max": rows.highs}.get(label.name)
            fits = follows or (bool(together) and (extremes is None or bool((rows.values[row] == extremes).any())))
        if not fits:
            return False
    return True


def _judged(found: dict[Label, _Occurrences], rows: LabelledRows, whole: bool) -> dict[Label, Verdict]:
    """The rows of a label that is data count in the sums, so the other labels are then judged again."""
    remaining = {label: occurrences.rows for label, occurrences in found.items()}
    while True:
        summaries = np.unique([*rows.ends, *[*own for own in remaining.values()]])
        data = moments(rows.values, rows.centre).transpose(1, 0, 2)
        data[summaries] = 0
        current = replace(rows, above=rows.above + np.cumsum(data, axis=0) - data)
        verdicts = {label: _verdict(label, own, current, summaries, whole) for label, own in remaining.items()}
        # If the user leaves out a median that is not settled, the rows that stand with it go too.
        proven = [k for k in remaining if verdicts[k] == "summary" or (verdicts[k] != "data" and not k.is_checked)]
        for label, own in remaining.items():
            beside = sorted(
                [*remaining[other] for other in proven if other.position == label.position and other != label]
            )
            if verdicts[label] != "summary" and _accompanies(label, own, current, beside):
                verdicts[label] = "summary"
        if not (failed := [label for label in remaining if verdicts[label] == "data"]):
            return {label: verdicts.get(label, "data") for label in found}
        del remaining[max(failed, key=lambda label: _likeness_to_data(label, remaining[label]))]


def _likeness_to_data(label: Label, own: list[int]) -> tuple[int, ...]:
    """It is greater for a label that is common, has more words than it needs, or starts far from the end."""
    return len(own) * (1 if label.is_checked else 2), not label.is_bare, label.statistic != "sum", -own[0]


def audit(
    tables: Tables,
    known: Verdicts,
    positions: Sequence[int],
    reading: Reading,
    kept: Collection[str],
) -> Verdicts:
    """The numbers at `positions` are the evidence. Labels in `kept` are data."""
    with np.errstate(all="ignore"):
        rows, found, whole = _gathered(tables, known.left_out, positions, reading)
        if not whole:
            # The rows that the last one summarizes may not all have been read.
            for own, _, _ in found.values():
                del own[max(1, len(own) - 1) :]
        verdicts = _judged(found, rows, whole)
        if not whole:
            most = max(len(occurrences.rows) for occurrences in found.values())
            found = {label: occurrences for label, occurrences in found.items() if 20 * len(occurrences.rows) >= most}
            sums = {label: rows.pooled(found[label].rows) for label in found if label.statistic == "sum"}
            if any(verdicts[label] != "summary" and pooled.are_larger for label, pooled in sums.items()):
                sums = {
                    label: pooled for label, pooled in sums.items() if verdicts[label] == "summary" or pooled.are_larger
                }
                for label, pooled in _add_up(tables, sums, positions, reading).items():
                    verdicts[label] = "summary" if pooled.chance_as_totals < _PROOF else verdicts[label]
    left_out, notes = dict(known.left_out), list(known.notes)
    for label, (own, text, place) in found.items():
        verdict = "data" if text in kept else verdicts[label]
        if verdict == "unsettled" and reading.totals != "drop":
            raise LmfitError(
                f"The label {quoted(text)} in {place} may mark a summary of other rows, and the numbers do not settle "
                "it. Add --totals drop to leave out the rows with that label, or --totals keep if they are data.",
                "summary_row",
            )
        left_out[label] = verdict != "data"
        labelled = f"labelled {'like ' if '...' in label.name and len(own) > 1 else ''}{quoted(text)}"
        if left_out[label]:
            count = counted(len(own), "row") if whole else "all the rows"
            notes.append(left_out_note(f"{count} {labelled}", "from " * (len(own) > 1) + place))
            if whole and len(own) == 1 and label.is_checked and (under := _rows_under(own[0], rows)):
                message = f"Kept {counted(under, 'row')} under the one labelled {quoted(text)}, as data."
                notes.append(Note("total_kept", f"{message} If that is wrong, leave them out with --where."))
        elif label.is_bare and label.statistic == "sum" and len(own) == 1 and text not in kept:
            notes.append(Note("total_kept", f"Kept {place}, {labelled}, since it is not the sum of other rows."))
    return Verdicts(left_out, tuple(notes))
