"""The summaries of a stack of fits, with classical, HC0 to HC3 or one-way clustered errors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lmcli.arrays import Floats, Integers, Mask
from lmcli.inference import summary
from lmcli.inference.heteroskedastic import LEVERAGE_POWERS
from lmcli.inference.residuals import QUARTILES
from lmcli.linalg.covariance import Covariance
from lmcli.linalg.fixed_effects.levels import level_count, one_value_each
from lmcli.linalg.scores import Scores
from lmcli.linalg.stacked import Slabs
from lmcli.linalg.stacked_fit import StackedFit
from lmcli.linalg.stacked_rank import Aliasing
from lmcli.reports import FIT_KEYS, RESIDUAL_KEYS

type Columns = dict[str, np.ndarray]
KINDS = ("classical", "hc0", "hc1", "hc2", "hc3", "cluster")
# Well short of where a leverage counts as 1, or a meat as singular.
_LEAST_ROOM = 1e-6


def _row_meats(fit: StackedFit, kind: str) -> tuple[Floats, Mask]:
    """With the groups that have no leverage near 1."""
    rows = fit.slabs.times(fit.shifted_transform)
    basis, residuals = rows.stack[..., :-1], rows.stack[..., -1]
    room = (1 - np.vecdot(basis, basis)) ** LEVERAGE_POWERS[kind]
    meats = replace(rows, stack=basis * (residuals / room)[..., None]).grams()
    meats *= (fit.rows / fit.df_residual)[:, None, None] if kind == "hc1" else 1
    return meats, np.minimum.reduceat(np.square(room).min(axis=1), rows.firsts) > _LEAST_ROOM


def _cluster_meats(fit: StackedFit, clusters: Integers) -> tuple[Floats, Integers]:
    """With each group's number of clusters."""
    rows = fit.slabs.times(fit.shifted_transform).stack[fit.slabs.filled]
    sums = Scores.summed([Scores(rows[:, :-1] * rows[:, -1:])], clusters, level_count(clusters)).dense
    groups = one_value_each(clusters, np.repeat(np.arange(len(fit.rows)), fit.rows))
    counts = np.bincount(groups)
    correction = counts / (counts - 1) * (fit.rows - 1) / fit.df_residual
    return Slabs.of(sums, groups).grams() * correction[:, None, None], counts


@dataclass(frozen=True, eq=False)
class StackedSummary:
    fit: StackedFit
    aliasing: Aliasing
    kind: str
    meats: Floats | None
    # The degrees of freedom of each group's tests.
    df: Integers
    # The groups whose numbers hold.
    ordinary: Mask

    @classmethod
    def of(cls, fit: StackedFit, aliasing: Aliasing, kind: str, clusters: Integers | None) -> StackedSummary:
        """`clusters` has a code for each row. No two groups share one."""
        df, ordinary = fit.df_residual, fit.ordinary
        if kind == "classical":
            return cls(fit, aliasing, kind, None, df, ordinary)
        if clusters is None:
            meats, sound = _row_meats(fit, kind)
        else:
            meats, counts = _cluster_meats(fit, clusters)
            df, sound, ordinary = counts - 1, counts > 1, ordinary & (counts > 1)
        meats /= np.square(fit.sigma)[:, None, None]
        sound &= ordinary & ~fit.exact
        meats[~sound] = np.eye(fit.rank)
        sound &= np.linalg.eigvalsh(meats)[:, 0] > _LEAST_ROOM
        meats[~sound] = np.eye(fit.rank)
        return cls(fit, aliasing, kind, meats, df, ordinary & (sound | fit.exact))

    def alike(self) -> Iterator[Integers]:
        """Each set of ordinary groups that get the same notes, and count the same clusters."""
        fit, places = self.fit, np.flatnonzero(self.ordinary)
        kinds = (4 * self.df * (self.kind == "cluster") + 2 * (fit.df_residual == 0) + fit.constant)[places]
        return (places[kinds == kind] for kind in np.unique(kinds))

    def without_rows(self) -> StackedSummary:
        slabs = replace(self.fit.slabs, stack=np.empty((0, 0, 0)))
        return replace(self, fit=replace(self.fit, slabs=slabs))

    def covariance(self, group: int) -> Covariance:
        meat = None if self.meats is None else self.meats[group]
        return Covariance(self.kind, int(self.df[group]), float(self.fit.sigma[group]), meat)

    @cached_property
    def solutions(self) -> Floats:
        """For each group and coefficient: a root of their covariance, then the estimate."""
        fit = self.fit
        roots = fit.inverse if self.meats is None else fit.inverse @ np.linalg.cholesky(self.meats)
        return np.dstack([fit.sigma[:, None, None] * roots, fit.coefficients]) + 0.0

    def coefficients(self, names: Sequence[str], level: float) -> Columns:
        fit = self.fit
        spread = fit.unit_errors if self.meats is None else np.sqrt(np.vecdot(fit.inverse @ self.meats, fit.inverse))
        columns = summary.estimate_columns(fit.coefficients, fit.sigma[:, None] * spread, self.df[:, None], level)
        columns["std_estimate"] = summary.standardized(fit.coefficients, fit.centred_lengths, fit.intercept)
        columns["vif"] = np.square(fit.centred_lengths[:, :-1] * fit.unit_errors) * (fit.intercept or np.nan)
        terms = np.tile(np.array(names, object), len(fit.rows))
        return {"term": terms} | {
            key: self.aliasing.spread(column, np.nan, axis=1).ravel() for key, column in columns.items()
        }

    def statistics(self) -> Columns:
        fit, skip = self.fit, int(self.fit.intercept)
        effects = fit.effects[..., None] / fit.sigma[:, None, None]
        whitened = effects if self.meats is None else np.linalg.solve(self.meats[:, skip:, skip:], effects)
        wald = np.vecdot(effects, whitened, axis=1)[:, 0]
        columns = summary.statistic_columns(fit, fit.centred_lengths[:, -1], fit.explained_norm, wald, self.df)
        scaled = np.array([fit.r[:, :-1, :-1] / fit.lengths[:, None, :-1], fit.inverse * fit.lengths[:, :-1, None]])
        scaled[:, ~self.ordinary] = 0.0
        columns["condition_number"] = summary.norm_product(scaled)
        return {key: np.broadcast_to(columns.get(key, np.nan), len(wald)) for key in FIT_KEYS}

    def residuals(self) -> Columns:
        quartiles = self.fit.slabs.times(self.fit.shifted_transform[..., -1:]).quantiles(0, QUARTILES)
        return dict(zip(RESIDUAL_KEYS, np.where(self.fit.exact, 0.0, quartiles), strict=True))
