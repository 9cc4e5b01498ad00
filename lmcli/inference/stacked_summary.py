"""The summaries of a stack of fits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lmcli.arrays import Floats, Integers, Mask
from lmcli.inference import summary
from lmcli.inference.residuals import QUARTILES
from lmcli.inference.stacked_meats import LEAST_ROOM, Meats
from lmcli.linalg.covariance import Covariance
from lmcli.linalg.stacked_fit import StackedFit
from lmcli.linalg.stacked_rank import Aliasing
from lmcli.reports import FIT_KEYS, RESIDUAL_KEYS

type Columns = dict[str, np.ndarray]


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
    # Each group's number of clusters or of lags.
    counts: Integers | int = 0

    @classmethod
    def of(cls, fit: StackedFit, aliasing: Aliasing, kind: str, found: Meats | None) -> StackedSummary:
        if found is None:
            return cls(fit, aliasing, kind, None, fit.df_residual, fit.ordinary)
        meats, ordinary = found.meats / np.square(fit.sigma)[:, None, None], fit.ordinary & found.defined
        sound = found.sound & ordinary & ~fit.exact
        meats[~sound] = np.eye(fit.rank)
        sound &= np.linalg.eigvalsh(meats)[:, 0] > LEAST_ROOM
        meats[~sound] = np.eye(fit.rank)
        return cls(fit, aliasing, kind, meats, found.df, ordinary & (sound | fit.exact), found.counts)

    def alike(self) -> Iterator[Integers]:
        """Each set of ordinary groups that get the same notes, and count the same clusters or lags."""
        fit, places = self.fit, np.flatnonzero(self.ordinary)
        kinds = (4 * self.counts + 2 * (fit.df_residual == 0) + fit.constant)[places]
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
