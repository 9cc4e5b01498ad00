"""`lmfit fit --by`: a batch of small groups, fitted together.

Groups that have the same levels share a design, so their rows are encoded in one block and solved as a stack. One
of them is also fitted alone, and its JSON is the template for the others. What the stack cannot do is left undone.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

import numpy as np

from lmcli.arrays import Integers
from lmcli.commands.fit_records import Fitted, Request
from lmcli.engine.runner import Runner
from lmcli.errors import LmfitError, Unfittable
from lmcli.estimators.choice import estimate
from lmcli.estimators.predictor import Coefficients, Predictor
from lmcli.formula.design import design
from lmcli.formula.encode import Encoder
from lmcli.formula.terms import Formula
from lmcli.formula.values import Factor
from lmcli.inference.stacked_summary import KINDS, StackedSummary
from lmcli.linalg.compensated import Pair
from lmcli.linalg.stacked_fit import StackedFit
from lmcli.readers.frame import Column
from lmcli.reports import Record, note_records
from lmcli.sample.groups import Batch
from lmcli.sample.learn import learns
from lmcli.sample.plan import Plan
from lmcli.sample.prepare import Prepared, prepare
from lmcli.sample.rows import Counts, Rows, Selector
from lmcli.shared_table import SharedRow, SharedRows, SharedTable

_FEWEST_GROUPS = 8
# In a group with more numbers than this, arithmetic outweighs the fixed cost of a fit.
_MOST_CELLS = 100_000
_MOST_LEVELS = 64
# A name that no formula can have.
_GROUP = "\0group"


def _stackable(request: Request, plan: Plan) -> bool:
    learning = any(learns(inner) for node in plan.selector.expressions for inner in node.walk())
    special = plan.folds or any(formula.absorbed or formula.instrumented for formula in plan.formulas)
    return request.errors.type in KINDS and not (learning or special or request.tests or request.estimates)


def _codes(rows: Rows) -> Integers:
    return rows.column(_GROUP).astype(np.intp)


def _counts(selector: Selector, batch: Batch, rows: Rows) -> list[tuple[Record, list[Record]]]:
    """Each group's `rows` of the JSON, and its notes on dropped rows."""
    read, codes = np.diff(batch.edges), _codes(replace(rows, chosen=None))
    kept, used = (np.bincount(found, minlength=len(read)) for found in (codes, _codes(rows)))
    gaps = selector.candidates(rows.frame)[1] if rows.size < rows.frame.size else {}
    incomplete = np.logical_or.reduce([np.zeros(len(codes), bool), *gaps.values()])
    lost, *missing = (np.bincount(codes[mask], minlength=len(read)) for mask in (incomplete, *gaps.values()))

    @cache
    def described(read: int, filtered: int, used: int, zero_weight: int, *missing: int) -> tuple[Record, list[Record]]:
        counts = Counts(read, filtered, used, zero_weight, missing=+Counter(dict(zip(gaps, missing, strict=True))))
        return counts.record(), note_records(counts.notes())

    return list(
        map(described, *np.array([read, read - kept, used, kept - lost - used, *missing]).tolist(), strict=True)
    )


def _alike(rows: Rows) -> Iterator[Rows]:
    """The rows of each set of groups that have the same levels."""
    codes = _codes(rows)
    factors = [value.labels.compacted() for value in rows.values.values() if isinstance(value, Factor)]
    if not rows.size or any(len(labels.names) > _MOST_LEVELS for labels in factors):
        return
    firsts = np.flatnonzero(np.diff(codes, prepend=-1))
    levels = [np.bitwise_or.reduceat(np.uint64(1) << labels.codes.astype(np.uint64), firsts) for labels in factors]
    sets = np.unique(levels, axis=1, return_inverse=True)[1] if levels else np.zeros(len(firsts), np.intp)
    of_rows = np.repeat(sets, np.diff(firsts, append=rows.size))
    for found in np.flatnonzero(np.bincount(sets) >= _FEWEST_GROUPS):
        yield rows.where(of_rows == found)


def _solution(summary: StackedSummary, group: int) -> Coefficients:
    fit, covariance = summary.fit, summary.covariance(group)
    if fit.cancels[group]:
        return Coefficients.of(fit.one(group), covariance)
    matrix, none = Pair(summary.solutions[group]), np.zeros((fit.rank, 0))
    return Coefficients(matrix, none, none, covariance.sigma, covariance.df, covariance.type, int(fit.rows[group]))


def _predictors(template: Predictor, summary: StackedSummary, rows: Rows) -> list[Predictor]:
    firsts = summary.fit.rows.cumsum() - summary.fit.rows
    ends = (
        (end.reduceat(rows.column(name), firsts).tolist() for end in (np.fmin, np.fmax)) for name in template.ranges
    )
    ranges = [list(zip(*pair, strict=True)) for pair in ends]
    return [
        Predictor(
            template.design,
            template.state,
            template.inputs,
            dict(zip(template.ranges, own, strict=True)),
            partial(_solution, summary, group),
        )
        for group, *own in zip(range(len(firsts)), *ranges, strict=True)
    ]


def _fitted(
    request: Request, plan: Plan, formula: Formula, runner: Runner, batch: Batch, rows: Rows
) -> Iterator[tuple[int, Fitted]]:
    """The ordinary ones among groups that are `_alike`. Their `rows` and notes are still those of the template."""
    codes = _codes(rows)
    starts = np.diff(codes, prepend=-1) > 0
    groups = codes[starts]

    def prepared(group: int) -> Prepared:
        return prepare(batch.runner(runner, group), plan, request.predictor)

    first = prepared(groups[0])
    encoder = Encoder(design(formula, first.values, first.levels))
    if encoder.dense_width * max(rows.size / len(groups), 2 * encoder.dense_width) > _MOST_CELLS:
        return
    fit = StackedFit.of(encoder.block(rows.values, rows.size, rows.weights), starts.cumsum() - 1)
    summary = StackedSummary.of(fit, request.errors.type)
    if not (ordinary := np.flatnonzero(summary.ordinary).tolist()):
        return
    model = estimate(prepared(groups[ordinary[0]]), formula)
    template = request.fitted(model)
    shared: Record = template.record | {"notes": note_records([*runner.overview.notes, *first.notes])}
    terms = SharedTable(summary.coefficients(model.design.names, request.level).copy)
    residuals = SharedTable(summary.residuals().copy) if model.small else None
    # What is kept for later must not keep the rows alive.
    summary, width, dfs = summary.without_rows(), model.design.width, fit.df_residual.tolist()
    statistics = SharedTable(summary.statistics)
    predictors = _predictors(template.predictor, summary, rows) if template.predictor else [None] * len(groups)
    covariance = cache(lambda df: shared["covariance"] | {"df": df})
    for place, group in zip(ordinary, groups[ordinary].tolist(), strict=True):
        own = {
            "coefficients": SharedRows(terms, range(place * width, (place + 1) * width)),
            "fit": SharedRow(statistics, place),
            "residuals": SharedRow(residuals, place) if residuals else shared["residuals"],
            "covariance": covariance(dfs[place]),
        }
        yield group, Fitted(shared | own, predictors[place])


def fitted_together(request: Request, plan: Plan, runner: Runner, batch: Batch) -> dict[int, list[Fitted]]:
    """A model for each formula, by the group's place in the batch."""
    large = batch.frame.size * len(batch.frame.columns) > _MOST_CELLS * len(batch.keys)
    if large or len(batch.keys) < _FEWEST_GROUPS or not _stackable(request, plan):
        return {}
    numbers = Column("number", np.repeat(np.arange(len(batch.keys), dtype=float), np.diff(batch.edges)), finite=True)
    frame = replace(batch.frame, columns=batch.frame.columns | {_GROUP: numbers})
    found: dict[int, list[Fitted]] = {}
    before = len(note_records(runner.overview.notes))
    try:
        for part in plan.by_sample():
            rows, _ = part.selector.rows(frame)
            counts = _counts(part.selector, batch, rows)
            for alike in _alike(rows):
                for formula in part.formulas:
                    with suppress(Unfittable):
                        for group, model in _fitted(request, part, formula, runner, batch, alike):
                            record = model.record
                            record["rows"], dropped = counts[group]
                            record["notes"] = [*record["notes"][:before], *dropped, *record["notes"][before:]]
                            found.setdefault(group, []).append(model)
    except LmfitError:
        # The group that has the fault will name its row.
        return {}
    return {group: models for group, models in found.items() if len(models) == len(plan.formulas)}
