"""The meats of a stack of fits, for HC0 to HC3, one-way clustered and Newey-West errors."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lmcli.arrays import Floats, Integers, Mask
from lmcli.inference.autocorrelation import lags_for
from lmcli.inference.heteroskedastic import LEVERAGE_POWERS
from lmcli.linalg.fixed_effects.levels import level_count, one_value_each
from lmcli.linalg.scores import Scores, earlier_sums
from lmcli.linalg.stacked import Slabs
from lmcli.linalg.stacked_fit import StackedFit
from lmcli.options import StandardErrors
from lmcli.readers.frame import Labels
from lmcli.sample.group_index import GroupIndex
from lmcli.sample.rows import Rows, Selector
from lmcli.sample.time.sequence import timed
from lmcli.sample.time.windows import time_keys

# Well short of where a leverage counts as 1, or a meat as singular.
LEAST_ROOM = 1e-6
# Pairs of rows cost by the lags. A group's own fit takes moving sums, which do not.
_MOST_LAGS = 60


class Meats(NamedTuple):
    meats: Floats
    # The groups whose meat holds, and those that have such errors at all.
    sound: Mask
    defined: Mask | bool
    # The degrees of freedom of each group's tests, and its number of clusters or of lags.
    df: Integers
    counts: Integers | int = 0


def can_stack(errors: StandardErrors, selector: Selector) -> bool:
    if errors.type == "hac":
        return bool(selector.order and not selector.order.watched) and (errors.lags or 0) <= _MOST_LAGS
    return (
        errors.type in ("classical", "cluster", *LEVERAGE_POWERS) and len(errors.cluster) < 2 and not errors.bootstrap
    )


def _of_rows(fit: StackedFit, kind: str) -> Meats:
    rows = fit.slabs.times(fit.shifted_transform)
    basis, residuals = rows.stack[..., :-1], rows.stack[..., -1]
    room = (1 - np.vecdot(basis, basis)) ** LEVERAGE_POWERS[kind]
    meats = replace(rows, stack=basis * (residuals / room)[..., None]).grams()
    meats *= (fit.rows / fit.df_residual)[:, None, None] if kind == "hc1" else 1
    sound = np.minimum.reduceat(np.square(room).min(axis=1), rows.firsts) > LEAST_ROOM
    return Meats(meats, sound, True, fit.df_residual)


def _scores(fit: StackedFit) -> Scores:
    rows = fit.slabs.times(fit.shifted_transform).stack[fit.slabs.filled]
    return Scores(rows[:, :-1] * rows[:, -1:])


def _within(groups: GroupIndex, labels: Labels | None) -> tuple[Integers, Integers]:
    """A code for each row's label in its group, and each code's group."""
    codes = (groups.crossed(GroupIndex.of([labels])) if labels else groups).codes
    return codes, one_value_each(codes, groups.codes)


def _clustered(fit: StackedFit, groups: GroupIndex, keys: Labels) -> Meats:
    clusters, owners = _within(groups, keys)
    sums, counts = Scores.summed([_scores(fit)], clusters, level_count(clusters)).dense, np.bincount(owners)
    correction = counts / (counts - 1) * (fit.rows - 1) / fit.df_residual
    return Meats(Slabs.of(sums, owners).grams() * correction[:, None, None], counts > 1, counts > 1, counts - 1, counts)


def _newey_west(fit: StackedFit, groups: GroupIndex, errors: StandardErrors, selector: Selector, rows: Rows) -> Meats:
    assert selector.order
    scores, periods = timed(selector.order, rows, _scores(fit)), fit.rows
    if selector.order.panel:
        periods = np.bincount(_within(groups, Labels.of_ids(pa.array(scores.periods.astype(np.int64))))[1])
    distinct, places = np.unique(periods, return_inverse=True)
    lags = np.array([lags_for(errors, count) for count in distinct.tolist()])[places]
    units, owners = _within(groups, scores.units)
    keys = time_keys([replace(scores, units=Labels(units, pa.array(np.arange(len(owners)))))], int(lags.max()))
    order = np.argsort(keys, kind="stable")
    own, codes = scores.content[order], groups.codes[order]
    met = np.concatenate([sums.dense for _, sums in earlier_sums(keys[order], own, lags[codes])])
    half = Slabs.of(np.hstack([own.dense, met]), codes).grams()[:, : fit.rank, fit.rank :]
    meats = (half + half.mT) * (fit.rows / fit.df_residual)[:, None, None]
    return Meats(meats, lags < fit.rows, True, fit.df_residual, lags)


def meats_of(fit: StackedFit, errors: StandardErrors, selector: Selector, rows: Rows) -> Meats:
    """The rows are in the order of their groups."""
    if errors.type in LEVERAGE_POWERS:
        return _of_rows(fit, errors.type)
    groups = GroupIndex(np.repeat(np.arange(len(fit.rows)), fit.rows), pa.nulls(len(fit.rows)))
    if errors.type == "hac":
        return _newey_west(fit, groups, errors, selector, rows)
    return _clustered(fit, groups, rows.key(*selector.clusters))
