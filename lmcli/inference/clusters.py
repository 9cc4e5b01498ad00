"""Clustered covariances: scores are summed by cluster, in bounded memory however many clusters there are."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from operator import attrgetter
from typing import Any

import numpy as np

from lmcli.arrays import Floats, Integers
from lmcli.engine import partition, spill
from lmcli.engine.executors import SERIAL
from lmcli.errors import Unfittable
from lmcli.estimators.estimate import Estimate
from lmcli.formula.tree import Node
from lmcli.linalg.basis import Basis
from lmcli.linalg.block import Block
from lmcli.linalg.covariance import Covariance
from lmcli.linalg.fit import Fit
from lmcli.linalg.scores import Scores
from lmcli.options import StandardErrors
from lmcli.readers.frame import Labels
from lmcli.reports import Note
from lmcli.sample.group_index import GroupIndex
from lmcli.sample.rows import Rows
lazy from lmcli.linalg.fixed_effects.projection import FactorRows, Summands

FEW_CLUSTERS = 30
# What the hash table that matches clusters takes for each.
_BYTES_TO_MATCH = 100
# Clusters are scattered if a block's first rows have nearly one each.
_FIRST_ROWS, _SCATTERED = 1000, 0.98

type Share = Callable[[Labels, Scores], Any]


@dataclass(frozen=True, eq=False)
class _Clustered:
    """Scores with their clusters."""

    keys: Labels
    scores: Scores

    @property
    def nbytes(self) -> int:
        return self.keys.nbytes + self.scores.nbytes

    def take(self, rows: Integers | slice, keys: Labels) -> _Clustered:
        return _Clustered(keys, self.scores[rows])


def _summed(pieces: Sequence[_Clustered]) -> _Clustered:
    """One entry for each cluster."""
    index = GroupIndex.of([piece.keys for piece in pieces])
    scores = Scores.summed([piece.scores for piece in pieces], index.codes, index.size)
    return _Clustered(Labels.of_ids(index.names), scores)


class _Totals:
    """Sums pieces once they outweigh what it holds. If the sums outgrow memory, they are partitioned by cluster."""

    def __init__(self) -> None:
        self._pieces: list[_Clustered] = []
        self._bytes = 0
        self._store = spill.Spill(budgets=0)
        self._splits: list[dict[int, spill.Spilled[_Clustered]]] = []

    @staticmethod
    def share(keys: Labels, scores: Scores) -> _Clustered:
        """What a worker makes of one block, for `add`."""
        return _Clustered(keys, scores) if _scattered(keys) else _summed([_Clustered(keys, scores)])

    def add(self, piece: _Clustered) -> None:
        if self._splits:
            self._splits.append(partition.split(piece, self._store))
            return
        self._pieces.append(piece)
        self._bytes += piece.nbytes
        if self._bytes > max(spill.MEMORY_BUDGET // 8, 2 * self._pieces[0].nbytes):
            total = _summed(self._pieces)
            self._pieces, self._bytes = [total], total.nbytes
            if total.nbytes + _BYTES_TO_MATCH * len(total.keys.names) > spill.MEMORY_BUDGET:
                self._pieces, self._splits = [], [partition.split(total, self._store)]

    def meat(self, basis: Basis) -> tuple[Floats, int]:
        """The Gram matrix of the clusters' sums, and their number."""
        spilled = ([piece.fetch() for piece in part] for part in partition.partitions(self._splits, _summed, SERIAL))
        meat, count = np.zeros(()), 0
        for total in map(_summed, spilled if self._splits else [self._pieces]):
            meat, count = meat + total.scores.gram(basis.netting), count + len(total.keys.names)
        return basis.lifted(meat), count


class _CodedTotals:
    """Absorbed effects number the clusters beforehand, so their sums need no matching."""

    def __init__(self, count: int, width: int) -> None:
        self._sums = np.zeros((width, count))

    @staticmethod
    def share(keys: Labels, scores: Scores) -> Summands:
        return Summands.of(scores.dense, FactorRows(keys.codes.astype(np.intp), [None]))

    def add(self, share: Summands) -> None:
        share.add_to(self._sums[:, np.newaxis])

    def meat(self, _: Basis) -> tuple[Floats, int]:
        return self._sums @ self._sums.T, self._sums.shape[1]


def _totals(model: Estimate) -> list[_Totals | _CodedTotals]:
    """For each way of clustering."""
    effects, width = model.blocks.effects, model.fit.rank
    counts = effects.clusters if effects and not model.layout else [0] * len(model.sample.selector.clusters)
    return [
        _CodedTotals(count, width) if 0 < 8 * count * width <= spill.MEMORY_BUDGET else _Totals() for count in counts
    ]


def _scattered(keys: Labels) -> bool:
    """Whether so few rows share a cluster that summing them within their block would gain nothing."""
    first = keys.take(slice(_FIRST_ROWS)).texts()
    return bool(len(first.unique()) > _SCATTERED * len(first))


def _shares(
    models: Sequence[tuple[Basis, float, Sequence[Share]]], cells: Sequence[Sequence[Node]], block: Block, rows: Rows
) -> list[Any]:
    """For each model, which is given by its basis and its sigma, and then for each way of clustering."""
    keys, found = list(map(rows.key, cells)), []
    for basis, sigma, ways in models:
        scores = Scores.of(basis.project(block), sigma)
        found += [share(key, scores) for share, key in zip(ways, keys, strict=True)]
    return found


def _basis(model: Estimate) -> Basis:
    if model.layout and model.blocks.effects and len(model.sample.selector.clusters) == 1:
        # Residuals sum to zero in each level of a factor that is nested in the clusters.
        model = replace(model, layout=model.layout.keeping_absorbed(model.blocks.effects.crossing))
    return model.basis


def covariances(
    models: Sequence[Estimate], classical: Sequence[Covariance], errors: StandardErrors
) -> Iterator[tuple[Covariance, list[Note]]]:
    """One pass, for models of the same blocks."""
    cells, bases, totals = models[0].sample.selector.clusters, list(map(_basis, models)), list(map(_totals, models))
    wanted = [
        (basis, model.fit.sigma, [sums.share for sums in own])
        for model, basis, own in zip(models, bases, totals, strict=True)
    ]
    # The blocks are built in extra precision if any model needs that.
    for shares in max(models, key=attrgetter("block_fit.cancels")).map(partial(_shares, wanted, cells)):
        for sums, share in zip(chain(*totals), shares, strict=True):
            sums.add(share)
    for model, start, basis, own in zip(models, classical, bases, totals, strict=True):
        meats, counts = zip(*(sums.meat(basis) for sums in own), strict=True)
        yield from_meats(model, start, errors, meats, counts)


def from_meats(
    model: Estimate, classical: Covariance, errors: StandardErrors, meats: Sequence[Floats], counts: Sequence[int]
) -> tuple[Covariance, list[Note]]:
    """Each meat is the Gram matrix of the scores' sums by cluster. With two-way clusters, the third is their cells'."""
    fit, effects = model.fit, model.blocks.effects
    fewest, name = min(zip(counts, errors.cluster, strict=False))
    if fewest < 2:
        message = f"--cluster {name} has only one cluster in the rows used. At least two are needed."
        raise Unfittable(message, "one_cluster")
    counted = replace(classical, df=fewest - 1, clusters=tuple(zip(errors.cluster, counts, strict=False)))
    if not fit.sigma > 0:
        return counted, []
    # With absorbed effects the corrections are fixest's, which uses the smaller count for all three parts.
    corrected = [fewest] * len(counts) if effects else counts
    meat = sum(sign * size / (size - 1) * part for sign, size, part in zip((1, 1, -1), corrected, meats, strict=False))
    df = fit.rows - fit.rank - (effects.cluster_df if effects else 0)
    meat = np.asarray(meat) * (fit.rows - 1) / df
    notes = []
    if fewest < FEW_CLUSTERS and not errors.bootstrap:
        message = f"{name} has only {fewest} clusters. With fewer than {FEW_CLUSTERS}, the errors tend to be too small."
        advice = " For p-values that allow for that, use lmfit fit with --bootstrap 9999." * (
            len(counts) == 1 and not model.stages
        )
        notes.append(Note("few_clusters", message + advice))
    if len(counts) > 1 and fit.rank and (spectrum := np.linalg.eigvalsh(meat))[0] < -1e-12 * spectrum[-1]:
        meat = _without_negative_variance(meat, fit)
        notes.append(Note("covariance_fixed", "The two-way covariance had negative eigenvalues, now set to zero."))
    return replace(counted, meat=meat), notes


def _without_negative_variance(meat: Floats, fit: Fit) -> Floats:
    """The convention clips the eigenvalues of the coefficients' own covariance, not those of the meat."""
    inverse = fit.inverse[fit.kept]
    scale = np.abs(inverse).max()
    values, vectors = np.linalg.eigh((inverse / scale) @ meat @ (inverse / scale).T)
    missing = (fit.r * scale) @ vectors * np.sqrt(-values.clip(max=0))
    fixed: Floats = meat + missing @ missing.T
    if not np.isfinite(fixed).all():
        message = "Two-way errors need columns of less unequal sizes. Rescale the extreme ones, as in I(x / 1e100)."
        raise Unfittable(message, "not_finite")
    return fixed
