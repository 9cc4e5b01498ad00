"""Clustered covariances: scores are summed by cluster, in bounded memory however many clusters there are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lmcli.arrays import Floats, Integers
from lmcli.engine import spill as shelf
from lmcli.errors import Unfittable
from lmcli.estimators.model import Model
from lmcli.formula.tree import column
from lmcli.linalg.basis import Basis
from lmcli.linalg.block import Block
from lmcli.linalg.covariance import Covariance
from lmcli.linalg.fit import Fit
from lmcli.linalg.moments import add_by_level
from lmcli.readers.frame import Labels
from lmcli.report import Note
from lmcli.sample.rows import Rows

FEW_CLUSTERS = 30
# The hash table that matches clusters takes more room than their sums.
_MOST_HELD = 400_000


@dataclass(frozen=True, eq=False)
class _Scores:
    """Scores with their clusters. `dense` has a row for each coefficient; `sparse` is for large factors."""

    keys: Labels
    dense: Floats
    sparse: Any = None

    @property
    def nbytes(self) -> int:
        return self.keys.nbytes + self.dense.nbytes + (0 if self.sparse is None else 12 * int(self.sparse.nnz))

    def take(self, rows: Integers | slice, keys: Labels) -> _Scores:
        sparse = None if self.sparse is None else self.sparse[rows]
        return _Scores(keys, self.dense[:, rows], sparse)

    def summed(self) -> _Scores:
        """One entry for each cluster."""
        keys = self.keys.compacted()
        codes, count = keys.codes.astype(np.intp), len(keys.names)
        dense = np.empty((len(self.dense), count))
        for sums, scores in zip(dense, self.dense, strict=True):
            sums[:] = np.bincount(codes, scores, count)
        distinct = Labels(np.arange(count, dtype=np.int32), keys.names)
        if self.sparse is None:
            return _Scores(distinct, dense)
        from scipy import sparse

        members = sparse.csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), (count, len(codes)))
        return _Scores(distinct, dense, members.tocsr() @ self.sparse)

    def gram(self) -> Floats:
        gram = self.dense @ self.dense.T
        if self.sparse is None:
            return gram
        cross = self.sparse.T @ self.dense.T
        whole: Floats = np.block([[(self.sparse.T @ self.sparse).toarray(), cross], [cross.T, gram]])
        return whole


def _combined(pieces: Sequence[_Scores]) -> _Scores:
    if len(pieces) == 1:
        return pieces[0]
    keys, dense = Labels.concatenate([p.keys for p in pieces]), np.concatenate([p.dense for p in pieces], axis=1)
    if pieces[0].sparse is None:
        return _Scores(keys, dense).summed()
    from scipy import sparse

    return _Scores(keys, dense, sparse.vstack([piece.sparse for piece in pieces], format="csr")).summed()


class _Tally:
    """Combines pieces once they outweigh what it holds, and shelves all of them once the totals outgrow memory."""

    def __init__(self) -> None:
        self._pieces: list[_Scores] = []
        self._bytes = 0
        self._shelf = shelf.Shelf(budgets=0)
        self._dealt: list[dict[int, shelf.Ticket[_Scores]]] = []

    def add(self, piece: _Scores) -> None:
        self._pieces.append(piece)
        self._bytes += piece.nbytes
        if self._dealt:
            self._shelve()
        elif self._bytes > max(shelf.MEMORY_BUDGET // 4, 2 * self._pieces[0].nbytes):
            total = _combined(self._pieces)
            self._pieces, self._bytes = [total], total.nbytes
            if total.nbytes > shelf.MEMORY_BUDGET // 2 or len(total.keys.names) > _MOST_HELD:
                self._shelve()

    def _shelve(self) -> None:
        self._dealt += [shelf.deal(piece, self._shelf) for piece in self._pieces]
        self._pieces, self._bytes = [], 0

    def meat(self) -> tuple[Floats, int]:
        """The Gram matrix of the clusters' sums, and their number."""
        if not self._dealt:
            total = _combined(self._pieces)
            return total.gram(), len(total.keys.codes)
        meat, count = np.zeros(()), 0
        for pile in shelf.buckets(self._dealt, _combined):
            total = _combined([ticket.fetch() for ticket in pile])
            meat, count = meat + total.gram(), count + len(total.keys.codes)
        return meat, count


def _scores(basis: Basis, sigma: float, labels: Sequence[str], block: Block, rows: Rows) -> list[_Scores]:
    projected = basis.project(block)
    factor = projected.score_factor(sigma)
    dense = projected.scaled(factor).T
    sparse = projected.indicators and projected.indicators.matrix(factor)
    keys = [rows.groups[label] for label in labels]
    if len(keys) == 2:
        keys.append(keys[0].crossed(keys[1]))
    return [_Scores(key, dense, sparse).summed() for key in keys]


def _meats_by_label(model: Model, basis: Basis, names: Sequence[str]) -> list[tuple[Floats, int]]:
    tallies = [_Tally() for _ in range(2 * len(names) - 1)]
    for pieces in model.map(partial(_scores, basis, model.fit.sigma, [column(name).label for name in names])):
        for tally, piece in zip(tallies, pieces, strict=True):
            tally.add(piece)
    return [tally.meat() for tally in tallies]


def _coded_scores(basis: Basis, sigma: float, block: Block, rows: Rows) -> tuple[Floats, tuple[Integers, ...]]:
    projected = basis.project(block)
    return projected.scaled(projected.score_factor(sigma)).T, rows.absorbed


def _meats_by_code(model: Model, basis: Basis, sizes: Sequence[int]) -> list[tuple[Floats, int]]:
    """Beside absorbed effects the clusters have been coded already, so their sums go straight into place."""
    sums = [np.zeros((model.fit.rank, size)) for size in sizes]
    for scores, codes in model.map(partial(_coded_scores, basis, model.fit.sigma)):
        for totals, cluster in zip(sums, codes[-len(sizes) :], strict=True):
            add_by_level(totals, cluster, scores)
    return [(totals @ totals.T, totals.shape[1]) for totals in sums]


def clustered(model: Model, plain: Covariance, names: Sequence[str]) -> tuple[Covariance, list[Note]]:
    fit, effects = model.fit, model.blocks.effects
    sizes = model.sample.selector.cluster_sizes
    model = model.dense() if sizes else model
    basis = Basis.of(fit, model.layout)
    meats, counts = zip(
        *(_meats_by_code(model, basis, sizes) if sizes else _meats_by_label(model, basis, names)), strict=True
    )
    fewest, name = min(zip(counts, names, strict=False))
    if fewest < 2:
        raise Unfittable(f"--cluster {name} has only one cluster in the rows used. At least two are needed.")
    # With absorbed effects the corrections are fixest's, which uses the smaller count for all three parts.
    corrected = [fewest] * len(counts) if effects else counts
    meat = sum(sign * size / (size - 1) * part for sign, size, part in zip((1, 1, -1), corrected, meats, strict=False))
    meat = (
        basis.lifted(np.asarray(meat)) * (fit.rows - 1) / (fit.rows - fit.rank - (effects.cluster_df if effects else 0))
    )
    notes = []
    if fewest < FEW_CLUSTERS:
        message = f"{name} has only {fewest} clusters. With fewer than {FEW_CLUSTERS}, the errors tend to be too small."
        notes.append(Note("few_clusters", message))
    if len(names) == 2 and fit.rank and (spectrum := np.linalg.eigvalsh(meat))[0] < -1e-12 * spectrum[-1]:
        meat = _without_negative_variance(meat, fit)
        notes.append(Note("covariance_fixed", "The two-way covariance had negative eigenvalues, now set to zero."))
    return replace(plain, df=fewest - 1, meat=meat, clusters=tuple(zip(names, counts, strict=False))), notes


def _without_negative_variance(meat: Floats, fit: Fit) -> Floats:
    """The convention clips the eigenvalues of the coefficients' own covariance, not those of the meat."""
    inverse = fit.inverse[fit.kept]
    scale = np.abs(inverse).max()
    values, vectors = np.linalg.eigh((inverse / scale) @ meat @ (inverse / scale).T)
    missing = (fit.r * scale) @ vectors * np.sqrt(-values.clip(max=0))
    fixed: Floats = meat + missing @ missing.T
    return fixed
