"""Errors that allow for correlation over time: Newey-West's within each unit, and Driscoll-Kraay's across units."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from lmcli.arrays import Floats, Integers
from lmcli.errors import Unfittable, counted
from lmcli.estimators.estimate import Estimate
from lmcli.linalg.basis import Projected
from lmcli.linalg.covariance import Covariance
from lmcli.linalg.scores import Scores, bartlett, pairs_are_quicker
from lmcli.options import StandardErrors
from lmcli.readers.frame import Labels
from lmcli.reports import Note
from lmcli.sample.group_index import GroupIndex
from lmcli.sample.rows import Rows
from lmcli.sample.time.order import TimeOrder
from lmcli.sample.time.periods import distinct
from lmcli.sample.time.sequence import check_file_order, in_sequence, timed
from lmcli.sample.time.windows import Timed, Window, time_keys, windows

MOST_LAGS = 100_000
FEW_PERIODS = 20


def lags_for(errors: StandardErrors, periods: int) -> int:
    return int(4 * (periods / 100) ** (2 / 9)) if errors.lags is None else errors.lags


def _refuse_too_many(lags: int, count: int, noun: str) -> None:
    if lags >= min(count, MOST_LAGS + 1):
        message = f"--lags must be less than the {counted(count, noun)} used, and at most {MOST_LAGS:,}."
        raise Unfittable(message, "limit")


def _timed_scores(order: TimeOrder, sigma: float, projected: Projected, rows: Rows) -> Timed[Scores]:
    return timed(order, rows, Scores.of(projected, sigma))


def _own_pairs(lags: int, netting: Any, window: Window[Scores]) -> Floats:
    """Of the pairs whose later row in the file is among the window's own."""

    def pairs(pieces: list[Timed[Scores]]) -> Floats:
        return bartlett(time_keys(pieces, lags), [piece.content for piece in pieces], lags, netting)

    return pairs(window.before + window.own) - (pairs(window.before) if window.before else 0.0)


def _periods(rows: Rows) -> Floats:
    return np.unique(rows.periods)


def newey_west(model: Estimate, classical: Covariance, errors: StandardErrors) -> tuple[Covariance, list[Note]]:
    fit, sample, order = model.fit, model.sample, model.sample.selector.order
    assert order
    notes = check_file_order(sample, order)
    if not fit.sigma > 0:
        return classical, notes
    in_panel = order.panel and errors.lags is None
    lags = lags_for(errors, len(distinct(sample.map(_periods, width=1))) if in_panel else fit.rows)
    _refuse_too_many(lags, fit.rows, "row")
    if model.blocks.effects and model.layout and not pairs_are_quicker(lags + 1, model.layout.entries, fit.width):
        model = model.dense()
    pairs = partial(_own_pairs, lags, model.basis.netting)
    scores = in_sequence(order, model.scores(partial(_timed_scores, order, fit.sigma)))
    meat = model.basis.lifted(sum(sample.runner.workers.map(pairs, windows(scores, lags)), np.zeros(())))
    return replace(classical, meat=fit.rows / fit.df_residual * meat, lags=lags), notes


def _by_period(pieces: Sequence[tuple[Integers, Scores]]) -> tuple[Integers, Scores]:
    """The periods, and their sums of scores."""
    index = GroupIndex.of([Labels.of_ids(pa.array(periods)) for periods, _ in pieces])
    return index.names.to_numpy(), Scores.summed([scores for _, scores in pieces], index.codes, index.size)


def _period_scores(sigma: float, netting: Any, projected: Projected, rows: Rows) -> tuple[Integers, Scores]:
    periods, sums = _by_period([(rows.periods.astype(np.int64), Scores.of(projected, sigma))])
    return periods, sums.netted(netting)


def driscoll_kraay(model: Estimate, classical: Covariance, errors: StandardErrors) -> tuple[Covariance, list[Note]]:
    fit = model.fit
    pieces: list[tuple[Integers, Scores]] = []
    waiting = 0
    for piece in model.scores(partial(_period_scores, fit.sigma, model.basis.netting)):
        pieces.append(piece)
        if (waiting := waiting + len(piece[0])) > len(pieces[0][0]):
            pieces, waiting = [_by_period(pieces)], 0
    periods, sums = _by_period(pieces)
    if (count := len(periods)) < 2:
        raise Unfittable("--se dk has only one period in the rows used. At least two are needed.", "one_period")
    lags = lags_for(errors, count)
    _refuse_too_many(lags, count, "period")
    found = replace(classical, df=count - 1, lags=lags)
    if not fit.sigma > 0:
        return found, []
    meat = fit.rows / fit.df_residual * model.basis.lifted(bartlett(periods, [sums], lags))
    message = f"With only {count} periods, Driscoll-Kraay errors tend to be too small. Compare them with --cluster."
    return replace(found, meat=meat), [Note("few_periods", message)] * (count < FEW_PERIODS)
