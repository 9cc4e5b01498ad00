"""Errors that allow for correlation over time: Newey-West's within each unit, and Driscoll-Kraay's across units."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from lmcli.arrays import Floats, Integers
from lmcli.errors import Unfittable, counted
from lmcli.estimators.estimate import Estimate
from lmcli.linalg.basis import Projected
from lmcli.linalg.covariance import Covariance
from lmcli.options import StandardErrors
from lmcli.readers.frame import Labels
from lmcli.reports import Note
from lmcli.sample.group_index import GroupIndex
from lmcli.sample.rows import BLOCK_CELLS, Rows
from lmcli.sample.time.order import TimeOrder
from lmcli.sample.time.periods import distinct
from lmcli.sample.time.sequence import check_file_order, in_sequence, timed
from lmcli.sample.time.windows import Timed, Window, time_keys, windows

MOST_LAGS = 100_000
FEW_PERIODS = 20


def _bartlett(keys: Integers, scores: Sequence[Floats], lags: int) -> Floats:
    """The sum of the products of all pairs of scores, each weighted by 1 - distance / (lags + 1) if that is positive.

    The distance is that of their keys. This weight is the overlap of two windows of lags + 1 periods, so the sum is
    the Gram matrix of a moving sum. That changes only where a score enters or leaves, so gaps and lags cost nothing.
    """
    order = np.argsort(keys, kind="stable")
    keys, places = keys[order], np.empty_like(order)
    places[order] = np.arange(1, len(keys) + 1)
    running, done = np.zeros((len(keys) + 1, scores[0].shape[1])), 0
    for piece in scores:
        running[places[done : (done := done + len(piece))]] = piece
    np.cumsum(running, axis=0, out=running)
    changes = np.concatenate([keys, keys + (lags + 1)])
    events = np.argsort(changes, kind="stable")
    lengths = np.diff(changes[events])
    lasting = np.flatnonzero(lengths)
    entered = np.cumsum(events < len(keys))[lasting]
    left, weights = lasting + 1 - entered, np.sqrt(lengths[lasting] / (lags + 1))
    meat, size = np.zeros((running.shape[1],) * 2), BLOCK_CELLS // 16 // max(1, running.shape[1]) + 256
    for rows in (slice(start, start + size) for start in range(0, len(lasting), size)):
        sums = running.take(entered[rows], axis=0) - running.take(left[rows], axis=0)
        sums *= weights[rows, None]
        meat += sums.T @ sums
    return meat


def _lags(errors: StandardErrors, periods: int) -> int:
    return int(4 * (periods / 100) ** (2 / 9)) if errors.lags is None else errors.lags


def _refuse_too_many(lags: int, count: int, noun: str) -> None:
    if lags >= min(count, MOST_LAGS + 1):
        message = f"--lags must be less than the {counted(count, noun)} used, and at most {MOST_LAGS:,}."
        raise Unfittable(message, "limit")


def _timed_scores(order: TimeOrder, sigma: float, projected: Projected, rows: Rows) -> Timed[Floats]:
    return timed(order, rows, projected.scaled(projected.score_factor(sigma)))


def _own_pairs(lags: int, window: Window[Floats]) -> Floats:
    """Of the pairs whose later row in the file is among the window's own."""

    def pairs(pieces: list[Timed[Floats]]) -> Floats:
        return _bartlett(time_keys(pieces, lags), [piece.content for piece in pieces], lags)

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
    lags = _lags(errors, len(distinct(sample.map(_periods, width=1))) if in_panel else fit.rows)
    _refuse_too_many(lags, fit.rows, "row")
    scores = in_sequence(order, model.dense().scores(partial(_timed_scores, order, fit.sigma)))
    meat = sum(sample.runner.workers.map(partial(_own_pairs, lags), windows(scores, lags)), np.zeros(()))
    return replace(classical, meat=fit.rows / fit.df_residual * meat, lags=lags), notes


def _by_period(pieces: Sequence[tuple[Integers, Floats]]) -> tuple[Integers, Floats]:
    """The periods, and their sums of scores with a row for each coefficient."""
    index = GroupIndex.of([Labels.of_ids(pa.array(periods)) for periods, _ in pieces])
    return index.names.to_numpy(), index.sums(*(scores for _, scores in pieces))


def _period_scores(sigma: float, projected: Projected, rows: Rows) -> tuple[Integers, Floats]:
    return _by_period([(rows.periods.astype(np.int64), projected.scaled(projected.score_factor(sigma)).T)])


def driscoll_kraay(model: Estimate, classical: Covariance, errors: StandardErrors) -> tuple[Covariance, list[Note]]:
    fit = model.fit
    pieces: list[tuple[Integers, Floats]] = []
    waiting = 0
    for piece in model.dense().scores(partial(_period_scores, fit.sigma)):
        pieces.append(piece)
        if (waiting := waiting + len(piece[0])) > len(pieces[0][0]):
            pieces, waiting = [_by_period(pieces)], 0
    periods, sums = _by_period(pieces)
    if (count := len(periods)) < 2:
        raise Unfittable("--se dk has only one period in the rows used. At least two are needed.", "one_period")
    lags = _lags(errors, count)
    _refuse_too_many(lags, count, "period")
    found = replace(classical, df=count - 1, lags=lags)
    if not fit.sigma > 0:
        return found, []
    meat = fit.rows / fit.df_residual * _bartlett(periods, [sums.T], lags)
    message = f"With only {count} periods, Driscoll-Kraay errors tend to be too small. Compare them with --cluster."
    return replace(found, meat=meat), [Note("few_periods", message)] * (count < FEW_PERIODS)
