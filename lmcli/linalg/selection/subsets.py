"""The best set of terms of each size that keeps marginality, by branch and bound.

Terms are decided one at a time, in one order. A node is a set of decisions, with the triangle of what its chosen
terms leave of y and of the undecided columns. Nodes at one depth have the same shape, so thousands are handled in
each array operation. A node is abandoned when, for every size that it could reach, a lower bound on the criterion is
above the best so far. A first, narrow search finds good models quickly, so that the full one abandons more.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lmcli.arrays import Floats, Integers, Mask
from lmcli.errors import LmfitError
from lmcli.linalg.reflections import householder
from lmcli.linalg.selection.candidates import Candidates
from lmcli.linalg.selection.stacks import deletion_costs, with_first, without_first
from lmcli.linalg.selection.terms import CONSTANT, Variables

MOST_TERMS = 30
# Cells of triangles to visit before giving up, which takes about a minute.
_MOST_WORK = 2e9
_BATCH_CELLS = 1 << 18
# The narrow search keeps this many nodes of each size, by each of two rankings.
_BEAM = 4
# Rounding in a column that repeats others grows with the combination that reproduces it.
_ALIASED_NOISE = 64


class Subset(NamedTuple):
    terms: tuple[int, ...]
    criterion: float


class BestSubsets(NamedTuple):
    selected: tuple[int, ...]
    # One for each size, from no terms to all.
    best: tuple[Subset, ...]


class _Nodes(NamedTuple):
    r: Floats
    # A bit for each chosen term. The first term has the highest, so of tied models the largest number is preferred.
    chosen: Integers
    rank: Integers

    def take(self, which: Integers) -> _Nodes:
        return _Nodes(self.r.take(which, axis=-1), self.chosen[which], self.rank[which])

    def where(self, keep: Mask) -> _Nodes:
        return self if keep.all() else self.take(np.flatnonzero(keep))


def refuse_many_terms(count: int) -> None:
    if count > MOST_TERMS:
        raise LmfitError(
            f"Best subsets can search {MOST_TERMS} terms, and the formula has {count:,}. "
            "Offer fewer, or use --method stepwise or --method lasso.",
            "limit",
        )


@dataclass(frozen=True, eq=False)
class _Tree:
    """The terms in the order of deciding. The extra components come last, and follow from the terms chosen."""

    candidates: Candidates
    order: list[int]

    @cached_property
    def components(self) -> list[Variables]:
        structure = self.candidates.structure
        return [*(structure.terms[term] for term in self.order), *structure.extras]

    @cached_property
    def columns(self) -> Integers:
        return self.candidates.columns(self.components)

    @cached_property
    def edges(self) -> Integers:
        return np.cumsum([0, *(len(self.candidates.positions[part]) for part in self.components)])

    @cached_property
    def dependent(self) -> Mask:
        return np.isin(self.columns, self.candidates.dependent)

    @cached_property
    def tolerances(self) -> Floats:
        noise = self.candidates.matrix.noise[self.columns]
        return np.where(self.dependent, _ALIASED_NOISE * noise[self.dependent].sum(), 0.0)

    def bits(self, terms: Iterable[int]) -> int:
        return sum(1 << (len(self.order) - 1 - term) for term in terms)

    def terms(self, bits: int) -> tuple[int, ...]:
        return tuple(term for term in range(len(self.order)) if bits & self.bits([term]))

    def root(self) -> _Nodes:
        columns = self.candidates.matrix.r[:, np.append(self.columns, -1)]
        # An orthonormal basis for a term gives the same fits, and much closer bounds than a factor's dummies.
        for own in map(slice, self.edges[:-1], self.edges[1:], strict=True):
            if not self.dependent[own].any():
                columns[:, own] = np.linalg.qr(columns[:, own]).Q
        reduced, r = householder(columns), np.zeros((len(self.columns) + 1, len(self.columns) + 1, 1))
        r[: len(reduced), :, 0] = reduced
        return _Nodes(r, np.zeros(1, np.int64), np.zeros(1, np.intp))

    def _choices(self, chosen: Integers, depth: int) -> tuple[Mask, Mask]:
        """Which nodes may take the next component, and which may leave it out."""
        structure = self.candidates.structure
        if depth >= len(self.order):
            extra = self.components[depth]
            # Only terms with factors are recoded, and only terms that contain the component can stand in for it.
            relevant = (
                i for i, term in enumerate(structure.terms) if term & structure.factors or CONSTANT < extra < term
            )
            models, which = np.unique(chosen & self.bits(relevant), return_inverse=True)
            spans = (structure.spans(self.terms(model)).values() for model in models.tolist())
            needed = np.array([any(extra in parts for parts in span) for span in spans])[which]
            return needed, ~needed
        term, decided = self.order[depth], self.order[:depth]
        margins = self.bits(other for other in decided if other in structure.margins[term])
        containing = self.bits(other for other in decided if term in structure.margins[other])
        return chosen & margins == margins, chosen & containing == 0

    def children(self, nodes: _Nodes, depth: int) -> _Nodes:
        taking, leaving = map(nodes.where, self._choices(nodes.chosen, depth))
        tolerances = self.tolerances[self.edges[depth] : self.edges[depth + 1]]
        r, gained = with_first(taking.r, tolerances)
        return _Nodes(
            np.concatenate([r, without_first(leaving.r, len(tolerances))], axis=-1),
            np.concatenate([taking.chosen | self.bits(self.order[depth : depth + 1]), leaving.chosen]),
            np.concatenate([taking.rank + gained, leaving.rank]),
        )

    def bounds(self, nodes: _Nodes, depth: int) -> tuple[Floats, Integers]:
        """The least residual sum of squares and rank of each node's models, in a row for 0, 1, ... further terms."""
        edges = self.edges[depth : len(self.order) + 1] - self.edges[depth]
        starts, stop = edges[:-1], edges[-1]
        rss = np.empty((len(edges), len(nodes.rank)))
        rss[:] = np.square(nodes.r[-1, -1])
        rss[:-1] += deletion_costs(nodes.r, edges)[::-1]
        # With no further terms the fit is known, unless extra components may join it.
        if not self.candidates.structure.extras:
            rss[0] = np.square(nodes.r[:, -1]).sum(axis=0)
        certain = np.add.reduceat(~self.dependent[self.edges[depth] :][:stop], starts, dtype=np.intp)
        return rss, nodes.rank + np.append(0, np.sort(certain).cumsum())[:, None]


class _Search:
    """The best model of each size so far, and the two searches that improve on them."""

    def __init__(self, tree: _Tree) -> None:
        self._tree, self._candidates = tree, tree.candidates
        self.criteria = np.full(len(tree.order) + 1, np.inf)
        self.chosen = np.zeros(len(tree.order) + 1, dtype=np.int64)

    def _record(self, leaves: _Nodes) -> None:
        criteria, tie = self._candidates.criteria(np.square(leaves.r[0, 0]), leaves.rank), self._candidates.tie
        sizes = np.bitwise_count(leaves.chosen)
        least = self.criteria.copy()
        np.minimum.at(least, sizes, criteria)
        self.chosen[self.criteria > least + tie] = 0
        tied = criteria <= least[sizes] + tie
        np.maximum.at(self.chosen, sizes[tied], leaves.chosen[tied])
        self.criteria = least

    def _promising(self, nodes: _Nodes, depth: int) -> Mask:
        rss, rank = self._tree.bounds(nodes, depth)
        best = self.criteria[np.bitwise_count(nodes.chosen) + np.arange(len(rss))[:, None]]
        # Ties are followed so that the earlier terms win, except among exact fits, which tie in their millions.
        slack = np.where(rss > self._candidates.least_rss, self._candidates.tie, -self._candidates.tie)
        promising: Mask = (self._candidates.criteria(rss, rank) <= best + slack).any(axis=0)
        return promising

    def narrow(self) -> None:
        """Follow the nodes of each size that are best with none of the undecided terms, and best with all."""
        nodes = self._tree.root()
        for depth in range(len(self._tree.components)):
            nodes = self._tree.children(nodes, depth)
            sizes, keep = np.bitwise_count(nodes.chosen), np.zeros(len(nodes.rank), dtype=bool)
            for rss in np.square(nodes.r[:, -1]).sum(axis=0), np.square(nodes.r[-1, -1]):
                order = np.lexsort((self._candidates.criteria(rss, nodes.rank), sizes))
                place = np.arange(len(order)) - np.searchsorted(sizes[order], sizes[order])
                keep[order[place < _BEAM]] = True
            nodes = nodes.where(keep)
        self._record(nodes)

    def full(self) -> None:
        waiting, work = [(self._tree.root(), 0)], 0
        while waiting:
            nodes, depth = waiting.pop()
            if (work := work + nodes.r.size) > _MOST_WORK:
                raise LmfitError(
                    "Best subsets gave up: too many models fit almost equally well. "
                    "Offer fewer terms, or use --method stepwise or --method lasso.",
                    "limit",
                )
            if depth < len(self._tree.order):
                nodes = nodes.where(self._promising(nodes, depth))
            count = len(nodes.rank)
            if depth == len(self._tree.components):
                self._record(nodes)
            elif count:
                nodes = self._tree.children(nodes, depth)
                batches = min(len(nodes.rank), -(-nodes.r.size // _BATCH_CELLS))
                parts = np.array_split(np.arange(len(nodes.rank)), batches)
                waiting += [(nodes.take(part) if batches > 1 else nodes, depth + 1) for part in reversed(parts)]


def _order(candidates: Candidates) -> list[int]:
    """The order of deciding, which affects only the speed.

    Bounds are weak while aliased terms are undecided, so those go first. Wide terms are next, while nodes are few.
    The rest go by how much they would be missed, since leaving out an important term prunes most.
    """
    fit = candidates.largest
    costs = np.zeros(len(candidates.matrix.scale))
    costs[fit.kept] = np.square(fit.inverse @ fit.effects) / np.square(fit.inverse).sum(axis=1)
    columns = [candidates.positions[term] for term in candidates.structure.terms]
    keys = [(np.isin(own, candidates.dependent).any(), len(own) // 16, costs[own].sum()) for own in columns]
    return sorted(range(len(keys)), key=keys.__getitem__, reverse=True)


def best_subsets(candidates: Candidates) -> BestSubsets:
    """Of tied models, the one with fewer terms wins, and then the one with earlier terms."""
    refuse_many_terms(len(candidates.structure.terms))
    tree = _Tree(candidates, _order(candidates))
    search = _Search(tree)
    search.narrow()
    search.full()
    models = map(tree.terms, search.chosen.tolist())
    best = tuple(Subset(model, candidates.criterion(candidates.fit(model))) for model in models)
    good_enough = min(subset.criterion for subset in best) + candidates.tie
    return BestSubsets(next(subset.terms for subset in best if subset.criterion <= good_enough), best)
