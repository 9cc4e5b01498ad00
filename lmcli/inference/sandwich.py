"""Robust covariances. Each is a meat: a sum over rows of products of scores, in the orthonormal basis."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lmcli.arrays import Floats
from lmcli.errors import LmfitError, Unfittable, counted
from lmcli.estimators.model import Model
from lmcli.linalg.basis import Basis
from lmcli.linalg.block import Block
from lmcli.linalg.covariance import Covariance
from lmcli.options import StandardErrors
from lmcli.report import Note
from lmcli.sample.rows import Rows

MOST_LAGS = 100_000
_LEVERAGE_POWERS = {"hc0": 0.0, "hc1": 0.0, "hc2": 0.5, "hc3": 1.0}


@dataclass(frozen=True, eq=False)
class _Heteroskedastic:
    meat: Floats
    undefined: Floats | float
    undefined_rows: int

    @classmethod
    def of(cls, basis: Basis, sigma: float, power: float, block: Block, _: Rows) -> _Heteroskedastic:
        rows = basis.project(block)
        factor = rows.score_factor(sigma)
        if not power:
            return cls(rows.gram(factor), 0.0, 0)
        room = 1 - basis.leverage(rows)
        exact = room == 0
        undefined = rows.gram(exact * np.sqrt(rows.weights)) if exact.any() else 0.0
        return cls(rows.gram(np.where(exact, 0.0, factor / room**power)), undefined, int(exact.sum()))

    def merge(self, later: _Heteroskedastic) -> _Heteroskedastic:
        return _Heteroskedastic(
            self.meat + later.meat, self.undefined + later.undefined, self.undefined_rows + later.undefined_rows
        )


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
    def of(cls, basis: Basis, sigma: float, lags: int, block: Block, _: Rows) -> _Autocorrelated:
        rows = basis.project(block)
        scores = rows.scaled(rows.score_factor(sigma))
        return cls(lags, _bartlett(scores, lags), scores[:lags].copy(), scores[max(0, len(scores) - lags) :].copy())

    def merge(self, later: _Autocorrelated) -> _Autocorrelated:
        lags, seam = self.lags, np.concatenate([self.tail, later.head])
        across = _bartlett(seam, lags) - _bartlett(self.tail, lags) - _bartlett(later.head, lags)
        head, tail = np.concatenate([self.head, later.head]), np.concatenate([self.tail, later.tail])
        return _Autocorrelated(lags, self.meat + later.meat + across, head[:lags], tail[max(0, len(tail) - lags) :])


def covariance_of(model: Model, errors: StandardErrors) -> tuple[Covariance, list[Note]]:
    fit = model.fit
    kind = errors.type
    plain = Covariance(kind, fit.df_residual, fit.sigma)
    if errors.se in ("hc2", "hc3") and model.blocks.effects:
        raise LmfitError(f"--se {kind} needs leverages, which absorbed effects do not give. Use hc1 or --cluster.")
    if not errors.robust or not fit.sigma > 0:
        return plain, []
    if errors.cluster:
        from lmcli.inference.clusters import clustered

        return clustered(model, plain, errors.cluster)
    correction = fit.rows / fit.df_residual
    if kind == "hac":
        lags = int(4 * (fit.rows / 100) ** (2 / 9)) if errors.lags is None else errors.lags
        if lags >= min(fit.rows, MOST_LAGS + 1):
            raise Unfittable(f"--lags must be less than the {fit.rows:,} rows used, and at most {MOST_LAGS:,}.")
        meat = model.dense().fold(partial(_Autocorrelated.of, Basis.of(fit, None), fit.sigma, lags)).meat
        return replace(plain, meat=correction * meat, lags=lags), []
    basis = Basis.of(fit, model.layout)
    sums = model.fold(partial(_Heteroskedastic.of, basis, fit.sigma, _LEVERAGE_POWERS[kind]))
    robust = replace(plain, meat=basis.lifted(sums.meat) * (correction if kind == "hc1" else 1))
    if not sums.undefined_rows:
        return robust, []
    message = (
        f"Leverage is 1 in {counted(sums.undefined_rows, 'row')}, where {kind.upper()} is undefined. "
        "Errors that depend on such a row are left empty."
    )
    return replace(robust, undefined=basis.lifted(np.asarray(sums.undefined))), [Note("leverage_one", message)]
