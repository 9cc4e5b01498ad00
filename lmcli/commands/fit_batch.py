"""`lmfit fit --by`: a batch of small groups, fitted together.

Groups that have the same levels share a design, so their rows are encoded in one block and solved as a stack. What
the stacks cannot do is left undone, for each group's own fit.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from lmcli.commands.fit_records import Fitted, Request
from lmcli.commands.fit_stacked import FEWEST_GROUPS, GROUP, group_codes, stacked_models
from lmcli.engine.runner import Runner
from lmcli.errors import LmfitError, Unfittable
from lmcli.estimators.choice import estimate
from lmcli.formula.design import design
from lmcli.formula.encode import Encoder
from lmcli.formula.terms import Formula
from lmcli.formula.values import Factor
from lmcli.inference.stacked_meats import can_stack
from lmcli.readers.frame import Column, Frame
from lmcli.reports import Record, note_records
from lmcli.sample.groups import Batch
from lmcli.sample.learn import state_without_rows
from lmcli.sample.plan import Plan
from lmcli.sample.prepare import Prepared, prepare
from lmcli.sample.rows import Counts, Rows, Selector
from lmcli.sample.sample import no_rows
from lmcli.sample.text_columns import FEW_LEVELS

# In a group with more numbers than this, arithmetic outweighs the fixed cost of a fit.
_MOST_CELLS = 100_000


def _stackable(request: Request, plan: Plan) -> bool:
    special = plan.folds or any(formula.absorbed or formula.instrumented for formula in plan.formulas)
    return not special and can_stack(request.errors, plan.selector)


class _Counted(NamedTuple):
    """One group's counts, its `rows` of the JSON, and its notes on dropped rows."""

    counts: Counts
    record: Record
    notes: list[Record]


def _counts(selector: Selector, batch: Batch, rows: Rows) -> list[_Counted]:
    read, codes = np.diff(batch.edges), group_codes(replace(rows, chosen=None))
    kept, used = (np.bincount(found, minlength=len(read)) for found in (codes, group_codes(rows)))
    gaps = selector.candidates(rows.frame)[1] if rows.size < rows.frame.size else {}
    incomplete = np.logical_or.reduce([np.zeros(len(codes), bool), *gaps.values()])
    lost, *missing = (np.bincount(codes[mask], minlength=len(read)) for mask in (incomplete, *gaps.values()))

    @cache
    def described(read: int, filtered: int, used: int, zero_weight: int, *missing: int) -> _Counted:
        counts = Counts(read, filtered, used, zero_weight, missing=+Counter(dict(zip(gaps, missing, strict=True))))
        return _Counted(counts, counts.record(), note_records(counts.notes()))

    return list(
        map(described, *np.array([read, read - kept, used, kept - lost - used, *missing]).tolist(), strict=True)
    )


def _alike(rows: Rows) -> Iterator[Rows]:
    """The rows of each set of groups that have the same levels."""
    codes = group_codes(rows)
    factors = [value.labels.compacted() for value in rows.values.values() if isinstance(value, Factor)]
    if not rows.size or any(len(labels.names) > FEW_LEVELS for labels in factors):
        return
    firsts = np.flatnonzero(np.diff(codes, prepend=-1))
    levels = [np.bitwise_or.reduceat(np.uint64(1) << labels.codes.astype(np.uint64), firsts) for labels in factors]
    sets = np.unique(levels, axis=1, return_inverse=True)[1] if levels else np.zeros(len(firsts), np.intp)
    of_rows = np.repeat(sets, np.diff(firsts, append=rows.size))
    for found in np.flatnonzero(np.bincount(sets) >= FEWEST_GROUPS):
        yield rows.where(of_rows == found)


def _of_formula(
    request: Request, plan: Plan, formula: Formula, runner: Runner, batch: Batch, rows: Rows
) -> Iterator[tuple[int, Fitted | Unfittable]]:
    """For groups that are `_alike`. If their levels allow no design, they all get that error."""

    def prepared(group: int) -> Prepared:
        return prepare(batch.runner(runner, group), plan, request.predictor)

    groups = np.flatnonzero(np.bincount(group_codes(rows))).tolist()
    try:
        first = prepared(groups[0])
        encoder = Encoder(design(formula, first.values, first.levels))
    except Unfittable as error:
        yield from ((group, error) for group in groups)
        return
    if encoder.dense_width * max(rows.size / len(groups), 2 * encoder.dense_width) <= _MOST_CELLS:
        yield from stacked_models(request, encoder, plan.selector, rows, lambda g: estimate(prepared(g), formula))


def _outcomes(
    request: Request, plan: Plan, runner: Runner, batch: Batch, frame: Frame
) -> Iterator[tuple[Formula, int, Counts, Fitted | Unfittable]]:
    """For formulas that share their rows."""
    if (state := state_without_rows(runner.scan.empty_frame(), plan.selector.evaluated)) is None:
        return
    selector, before = replace(plan.selector, state=state), len(note_records(runner.overview.notes))
    rows, _ = selector.rows(frame)
    counted = _counts(selector, batch, rows)
    for group, (counts, *_) in enumerate(counted):
        if not counts.used:
            yield plan.formulas[0], group, counts, no_rows(counts, selector.lag_advice())
    for alike in _alike(rows):
        for formula in plan.formulas:
            for group, found in _of_formula(request, plan, formula, runner, batch, alike):
                counts, record, dropped = counted[group]
                if isinstance(found, Fitted):
                    notes = found.record["notes"]
                    found.record.update(rows=record, notes=[*notes[:before], *dropped, *notes[before:]])
                yield formula, group, counts, found


def fitted_together(request: Request, plan: Plan, runner: Runner, batch: Batch) -> dict[int, list[Fitted]]:
    """A model for each formula, by the group's place in the batch."""
    large = batch.frame.size * len(batch.frame.columns) > _MOST_CELLS * len(batch.keys)
    if large or len(batch.keys) < FEWEST_GROUPS or not _stackable(request, plan):
        return {}
    numbers = Column("number", np.repeat(np.arange(len(batch.keys), dtype=float), np.diff(batch.edges)), finite=True)
    frame = replace(batch.frame, columns=batch.frame.columns | {GROUP: numbers})
    fitted, unfitted = dict[int, list[Fitted]](), dict[int, list[Fitted]]()
    try:
        for part in plan.by_sample():
            for formula, group, counts, found in _outcomes(request, part, runner, batch, frame):
                if isinstance(found, Fitted):
                    fitted.setdefault(group, []).append(found)
                # A group is told its first error, and only the first formula's is sure to be that.
                elif formula is plan.formulas[0]:
                    unfitted[group] = request.unfitted(plan, counts, found)
    except LmfitError:
        # The group that has the fault will name its row.
        return {}
    return {group: models for group, models in fitted.items() if len(models) == len(plan.formulas)} | unfitted
