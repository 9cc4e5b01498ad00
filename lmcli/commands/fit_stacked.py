"""`lmfit fit --by`: groups that share a design, solved as a stack.

Of the groups that get the same notes, one is also fitted alone, and its JSON is the template for the others.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from lmcli.arrays import Integers
from lmcli.commands.fit_records import Fitted, Request
from lmcli.estimators.estimate import Estimate
from lmcli.estimators.predictor import Coefficients, Predictor
from lmcli.formula.encode import Encoder
from lmcli.inference.stacked_meats import meats_of
from lmcli.inference.stacked_summary import StackedSummary
from lmcli.linalg.compensated import Pair
from lmcli.linalg.stacked_fit import StackedFit
from lmcli.linalg.stacked_rank import Aliasing
from lmcli.options import StandardErrors
from lmcli.reports import note_records
from lmcli.sample.rows import Rows, Selector
from lmcli.shared_table import SharedRow, SharedRows, SharedTable

FEWEST_GROUPS = 8
# The frame's column for each row's group. No formula can have this name.
GROUP = "\0group"


def group_codes(rows: Rows) -> Integers:
    return rows.column(GROUP).astype(np.intp)


def _solution(summary: StackedSummary, group: int) -> Coefficients:
    fit, aliasing, covariance = summary.fit, summary.aliasing, summary.covariance(group)
    if fit.cancels[group] or fit.exact[group]:
        matrix = Coefficients.of(fit.one(group), covariance).matrix
    else:
        matrix = Pair(summary.solutions[group])
    return Coefficients(
        matrix.each(partial(aliasing.spread, filling=0.0, axis=0)),
        aliasing.null_spaces[group],
        np.zeros((aliasing.width, 0)),
        covariance.sigma,
        covariance.df,
        covariance.type,
        int(fit.rows[group]),
    )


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


def _summaries(
    encoder: Encoder, errors: StandardErrors, selector: Selector, rows: Rows, aliasing: Aliasing
) -> Iterator[tuple[Rows, StackedSummary]]:
    """First of all these groups, and then of each set of them that loses one more column."""
    codes = np.cumsum(np.diff(group_codes(rows), prepend=-1) > 0) - 1
    block = encoder.block(rows.values, rows.size, rows.weights)
    if len(aliasing.kept) < aliasing.width:
        block = replace(block, values=block.values.T[[*aliasing.kept, -1]].T)
    fit = StackedFit.of(block, codes)
    meats = meats_of(fit, errors, selector, rows) if errors.robust else None
    yield rows, StackedSummary.of(fit, aliasing, errors.type, meats)
    for groups, further in aliasing.further(fit):
        if len(groups) >= FEWEST_GROUPS:
            yield from _summaries(encoder, errors, selector, rows.where(np.isin(codes, groups, kind="table")), further)


def _fitted(
    request: Request, rows: Rows, summary: StackedSummary, alone: Callable[[int], Estimate]
) -> Iterator[tuple[int, Fitted]]:
    """The ordinary groups of a stack. They still lack their `rows`, and the notes on those."""
    groups = group_codes(rows)[summary.fit.rows.cumsum() - 1]
    models = [(places, alone(groups[places[0]])) for places in summary.alike()]
    templates = [(places, model, request.fitted(model)) for places, model in models]
    if not templates:
        return
    _, model, first = templates[0]
    terms = SharedTable(summary.coefficients(model.design.names, request.level).copy)
    residuals = SharedTable(summary.residuals().copy) if model.small else None
    # What is kept for later must not keep the rows alive.
    summary, width, dfs = summary.without_rows(), model.design.width, summary.df.tolist()
    statistics = SharedTable(summary.statistics)
    predictors = _predictors(first.predictor, summary, rows) if first.predictor else [None] * len(groups)
    names = [model.design.names[column] for column in summary.aliasing.kept]
    for places, model, (shared, _, untestable) in templates:
        # Each group's own fit words the notes on tests that have no answer.
        if untestable:
            continue
        dropped = note_records(model.sample.counts.notes())
        shared["notes"] = [note for note in shared["notes"] if note not in dropped]
        covariances = {df: shared["covariance"] | {"df": df} for df in np.unique(summary.df[places]).tolist()}
        for place, group in zip(places.tolist(), groups[places].tolist(), strict=True):
            own = {
                "coefficients": SharedRows(terms, range(place * width, (place + 1) * width)),
                "fit": SharedRow(statistics, place),
                "residuals": SharedRow(residuals, place) if residuals else shared["residuals"],
                "covariance": covariances[dfs[place]],
            }
            answers = {}
            if request.tests or request.estimates:
                tests, estimates, untested = request.tested(names, summary.fit.one(place), summary.covariance(place))
                if untested:
                    continue
                answers = {"tests": tests, "estimates": estimates}
            yield group, Fitted(shared | own | answers, predictors[place])


def stacked_models(
    request: Request, encoder: Encoder, selector: Selector, rows: Rows, alone: Callable[[int], Estimate]
) -> Iterator[tuple[int, Fitted]]:
    """By group, for those that are ordinary. `alone` fits one group by itself."""
    aliasing = Aliasing.none(int(np.count_nonzero(np.bincount(group_codes(rows)))), encoder.design.width)
    for own, summary in _summaries(encoder, request.errors, selector, rows, aliasing):
        yield from _fitted(request, own, summary, alone)
