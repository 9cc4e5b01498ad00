"""The wild cluster bootstrap-t, with the null imposed, from sums for each cluster.

Let Q be the orthonormal regressors, e the residuals, and a the unit vector along which a coefficient lies, so that
its estimate is proportional to θ = a'Q'y. Without the coefficient, the residuals are e + Q a θ, and cluster g's score
is s[g] = Q[g]'e[g] + Q[g]'Q[g] a θ. A draw gives each cluster a sign v[g]. Its θ is then Σ v[g] a's[g], and cluster
h's share of its error is v[h] a's[h] - (Q[h]'Q[h] a)' Σ v[g] s[g]. None of this needs the rows again.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
lazy from scipy import sparse

from lmcli.arrays import Floats
from lmcli.engine.summaries import total
from lmcli.errors import LmfitError
from lmcli.estimators.estimate import Estimate
from lmcli.formula.tree import Node
from lmcli.inference import clusters
from lmcli.linalg.basis import Projected
from lmcli.linalg.covariance import Covariance
from lmcli.linalg.stacked import Slabs
from lmcli.linalg.triangle import norms
from lmcli.options import StandardErrors
from lmcli.readers.frame import Labels
from lmcli.reports import Note
from lmcli.sample.group_index import GroupIndex
from lmcli.sample.rows import Rows
lazy from lmcli.estimators.cluster_overlap import crossing_effects

# The clusters times the square of the coefficients.
MOST_SUMS = 10_000_000
_TIE = 1e-9
_SIGNS_AT_ONCE = 1 << 18


@dataclass(frozen=True, eq=False)
class _Grams:
    """For each cluster, the Gram matrix of [U e], with U as in `Basis` and e in units of sigma."""

    names: Labels
    grams: Floats
    rank: int

    @classmethod
    def of(cls, sigma: float, rank: int, cell: Sequence[Node], projected: Projected, rows: Rows) -> _Grams:
        index = GroupIndex.of([rows.key(cell)])
        _refuse_size(index.size, rank)
        dense = projected.with_residual(sigma)
        if projected.indicators is None:
            return cls(Labels.of_ids(index.names), Slabs.of(dense, index.codes).grams(), rank)
        cells = projected.indicators.matrix(None if rows.weights is None else np.sqrt(rows.weights))
        both = sparse.hstack([cells, sparse.csr_array(dense)], format="csr")
        # Giving each cluster columns of its own makes all their Gram matrices one product.
        width = both.shape[1]
        columns = both.indices + np.repeat(index.codes * width, np.diff(both.indptr))
        apart = sparse.csr_array((both.data, columns, both.indptr), (rows.size, index.size * width))
        return cls(Labels.of_ids(index.names), (apart.T @ both).toarray().reshape(-1, width, width), rank)

    def merge(self, later: _Grams) -> _Grams:
        index = GroupIndex.of([self.names, later.names])
        _refuse_size(index.size, self.rank)
        sums = np.zeros((index.size, *self.grams.shape[1:]))
        sums[index.codes[: len(self.grams)]] = self.grams
        sums[index.codes[len(self.grams) :]] += later.grams
        return _Grams(Labels.of_ids(index.names), sums, self.rank)

    def lifted(self, lift: Floats | None) -> Floats:
        """Those of [Q e]."""
        if lift is None:
            return self.grams
        both = np.pad(lift, (0, 1))
        both[-1, -1] = 1.0
        return np.asarray(both.T @ self.grams @ both)


def _refuse_size(count: int, rank: int) -> None:
    if count * rank**2 > MOST_SUMS:
        raise LmfitError(
            f"For --bootstrap, the clusters times the square of the coefficients must be at most {MOST_SUMS:,}. "
            "Absorb large factors after a |. With many clusters, the bootstrap is not needed.",
            "limit",
        )


def _signs(count: int, draws: int, seed: int) -> Iterator[Floats]:
    """Rows of ±1, in batches. If there are no more patterns than draws, each comes once."""
    every, random = count < 63 and 2**count <= draws, np.random.default_rng(seed)
    draws, step = 2**count if every else draws, max(1, _SIGNS_AT_ONCE // count)
    for start in range(0, draws, step):
        numbers = np.arange(start, min(start + step, draws))
        yield 1.0 - 2 * (
            numbers[:, None] >> np.arange(count) & 1 if every else random.integers(2, size=(len(numbers), count))
        )


def _p_value(free_scores: Floats, pulls: Floats, direction: Floats, theta: float, draws: int, seed: int) -> float:
    """For each cluster, the inner products of e and of Q a with Q and any crossing absorbed effects."""
    rank = len(direction)
    scores = free_scores + theta * pulls
    own = scores[:, :rank] @ direction
    observed = float(abs(theta) / norms(free_scores[:, :rank] @ direction))
    exceeding = drawn = 0
    for signs in _signs(len(scores), draws, seed):
        shares = signs * own - np.linalg.multi_dot([signs, scores, pulls.T])
        statistics = np.abs(signs @ own) / np.sqrt(np.vecdot(shares, shares))
        exceeding += int(np.count_nonzero(statistics >= observed - _TIE * max(observed, 1.0)))
        drawn += len(signs)
    return exceeding / drawn


def covariance(model: Estimate, classical: Covariance, errors: StandardErrors) -> tuple[Covariance, list[Note]]:
    """The clustered covariance, with each coefficient's bootstrap p-value."""
    fit, (cell,) = model.fit, model.sample.selector.clusters
    if model.stages:
        raise LmfitError("--bootstrap is for least squares, and does not apply to instruments.", "unsupported")
    # The products of absorbed levels would be far more than those of the coefficients.
    model = model.dense() if model.blocks.effects else model
    found = total(model.scores(partial(_Grams.of, fit.sigma, fit.rank, cell)))
    # In the order of their names, so that the draws do not depend on the file's format or on its parts.
    names = found.names.names
    order = np.argsort(np.array(names.cast("string").to_pylist()))
    sums = found.lifted(model.basis.lift)[:, :-1]
    if model.blocks.effects and (crossing := crossing_effects(model, cell, len(names))) is not None:
        sums = np.concatenate([sums, crossing[names.to_numpy()]], axis=1)
    scores = sums[:, : fit.rank, -1]
    clustered, notes = clusters.from_meats(model, classical, errors, [scores.T @ scores], [len(sums)])
    p_values = np.full(fit.width, np.nan)
    tested = fit.kept[clustered.errors(fit.inverse[fit.kept]) > 0]
    directions, free_scores = fit.inverse[tested] / fit.unit_errors[tested, None], sums[order, :, -1]
    pulls = np.tensordot(directions, sums[order, :, :-1], axes=(1, 2))
    p_values[tested] = [
        _p_value(free_scores, own, direction, fit.effects @ direction / fit.sigma, errors.bootstrap or 0, errors.seed)
        for own, direction in zip(pulls, directions, strict=True)
    ]
    return replace(clustered, p_bootstrap=p_values, draws=min(errors.bootstrap or 0, 2 ** len(sums))), notes
