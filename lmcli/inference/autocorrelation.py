"""Errors that allow for correlation over time."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lmcli.arrays import Floats
from lmcli.engine.summaries import total
from lmcli.errors import Unfittable
from lmcli.estimators.estimate import Estimate
from lmcli.linalg.basis import Projected
from lmcli.linalg.covariance import Covariance
from lmcli.options import StandardErrors
from lmcli.reports import Note
from lmcli.sample.rows import Rows

MOST_LAGS = 100_000


def _bartlett(scores: Floats, lags: int) -> Floats:
    """The Bartlett kernel is the overlap of two windows, so this is the Gram matrix of moving sums."""
    running = np.cumsum(np.pad(scores, ((lags + 1, lags), (0, 0))), axis=0)
    windows = running[lags + 1 :] - running[: -lags - 1]
    meat: Floats = windows.T @ windows / (lags + 1)
    return meat


@dataclass(frozen=True, eq=False)
class _Autocorrelated:
    """Keeps the scores at each end, which pair with those of the neighbouring blocks."""

    lags: int
    meat: Floats
    head: Floats
    tail: Floats

    @classmethod
    def of(cls, sigma: float, lags: int, rows: Projected, _: Rows) -> _Autocorrelated:
        scores = rows.scaled(rows.score_factor(sigma))
        return cls(lags, _bartlett(scores, lags), scores[:lags].copy(), scores[max(0, len(scores) - lags) :].copy())

    def merge(self, later: _Autocorrelated) -> _Autocorrelated:
        lags, seam = self.lags, np.concatenate([self.tail, later.head])
        across = _bartlett(seam, lags) - _bartlett(self.tail, lags) - _bartlett(later.head, lags)
        head, tail = np.concatenate([self.head, later.head]), np.concatenate([self.tail, later.tail])
        return _Autocorrelated(lags, self.meat + later.meat + across, head[:lags], tail[max(0, len(tail) - lags) :])


def newey_west(model: Estimate, classical: Covariance, errors: StandardErrors) -> tuple[Covariance, list[Note]]:
    fit = model.fit
    if not fit.sigma > 0:
        return classical, []
    lags = int(4 * (fit.rows / 100) ** (2 / 9)) if errors.lags is None else errors.lags
    if lags >= min(fit.rows, MOST_LAGS + 1):
        raise Unfittable(f"--lags must be less than the {fit.rows:,} rows used, and at most {MOST_LAGS:,}.", "limit")
    meat = total(model.dense().scores(partial(_Autocorrelated.of, fit.sigma, lags))).meat
    return replace(classical, meat=fit.rows / fit.df_residual * meat, lags=lags), []
