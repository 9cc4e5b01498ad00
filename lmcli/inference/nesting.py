"""Factors whose levels belong to those of others, as tanks belong to feeds.

A mean for one feed must average over its own tanks, not over all of them. A factor is nested if the data say so
(each tank has one feed), or if the formula does (`feed/tank`, where each feed may number its tanks from 1).
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import permutations

import numpy as np

from lmcli.arrays import Floats, Integers
from lmcli.engine.summaries import Each
from lmcli.errors import LmfitError
from lmcli.estimators.estimate import Estimate
from lmcli.formula.design import Coding, Design
from lmcli.sample.rows import Rows

# The labels of some parents, and then of their child.
type Link = tuple[str, ...]
_MOST_CELLS = 1_000_000


def group_numbers(codes: Collection[Integers], size: int) -> Integers:
    """The same number for rows that agree in all the codes, counting from 0."""
    numbers: Integers = np.zeros(size, dtype=np.intp)
    for column in codes:
        numbers = np.unique(numbers * (column.max(initial=0) + 1) + column, return_inverse=True)[1]
    return numbers


@dataclass(frozen=True, eq=False)
class Nest:
    """Factors that nesting ties together, and the combinations of their levels that exist."""

    # Each factor's level in each cell.
    cells: dict[str, Integers]
    ancestors: dict[str, frozenset[str]]

    @property
    def size(self) -> int:
        return len(next(iter(self.cells.values())))

    @cached_property
    def shares(self) -> dict[str, Floats]:
        """For each factor and cell, one over the number of levels that the factor has within its ancestors."""
        found: dict[str, Floats] = {}
        for label, codes in self.cells.items():
            parents = group_numbers([self.cells[other] for other in self.ancestors[label]], self.size)
            firsts = np.unique(group_numbers([parents, codes], self.size), return_index=True)[1]
            found[label] = 1 / np.bincount(parents[firsts])[parents]
        return found

    def weights(self, fixed: Mapping[str, Integers], size: int) -> Floats:
        """Each cell's weight in each of `size` averages: all zero if no cell has its levels, NaN if some are empty."""
        weights: Floats = np.ones((size, self.size))
        for label, codes in self.cells.items():
            weights *= fixed[label][:, None] == codes if label in fixed else self.shares[label]
        totals = weights.sum(axis=1, keepdims=True)
        if any(self.ancestors.get(label) for label in fixed):
            return weights / np.where(totals, totals, 1)
        return weights * np.where(np.isclose(totals, 1), 1, np.nan)


@dataclass(frozen=True, eq=False)
class _Occurring:
    """The combinations of some factors' levels that have rows, each as one number."""

    numbers: Integers

    def merge(self, later: _Occurring) -> _Occurring:
        return _Occurring(np.union1d(self.numbers, later.numbers))


def _shape(factors: Mapping[str, Coding], link: Link) -> list[int]:
    return [len(factors[label].levels or ()) for label in link]


def _occurring(factors: Mapping[str, Coding], links: list[Link], rows: Rows) -> Each[_Occurring]:
    codes = {label: factors[label].codes(rows.values[label]) for label in {*link for link in links}}
    numbers = (np.ravel_multi_index([codes[label] for label in link], _shape(factors, link)) for link in links)
    return Each(tuple(_Occurring(np.unique(found)) for found in numbers))


def _written_links(design: Design) -> list[Link]:
    """A factor that never appears without some others, unless they never appear without it either."""
    company = {
        label: frozenset(design.factors).intersection(*(t.variables for t in design.terms if label in t.variables))
        for label in design.factors
    }
    links = ((*(p for p in company if p in company[child] and child not in company[p]), child) for child in company)
    return [link for link in links if len(link) > 1]


def _possible_links(model: Estimate) -> list[Link]:
    """The pairs that the data could nest. Two main effects that are nested always leave aliased columns."""
    factors = model.design.factors
    main = {term.label for term in model.design.terms if len(term.parts) == 1}
    order = {label: (len(coding.levels or ()), label not in main) for label, coding in factors.items()}
    aliased = model.fit.rank < model.fit.width
    return [
        pair for pair in permutations(factors, 2) if order[pair[0]] < order[pair[1]] and (aliased or {*pair} - main)
    ]


def _tables(model: Estimate) -> dict[Link, list[Integers]]:
    """The levels that occur together in each link that holds."""
    factors, written = model.design.factors, _written_links(model.design)

    def holding(links: list[Link], found: Each[_Occurring]) -> dict[Link, list[Integers]]:
        tables: dict[Link, list[Integers]] = {
            link: [*np.unravel_index(cells.numbers, _shape(factors, link))]
            for link, cells in zip(links, found.summaries, strict=True)
            if cells
        }
        return {link: t for link, t in tables.items() if link in written or len(np.unique(t[-1])) == len(t[-1])}

    links = [*written, *(pair for pair in _possible_links(model) if pair not in written)]
    # The first rows rule out most pairs, and so spare most models a pass.
    links = links and list(holding(links, model.sample.first(partial(_occurring, factors, links), width=1)))
    return holding(links, model.sample.fold(partial(_occurring, factors, links), width=1)) if links else {}


def _joined(first: dict[str, Integers], second: dict[str, Integers]) -> dict[str, Integers]:
    """All pairs of a row from each table that agree in the factors that both have."""
    shared = first.keys() & second.keys()
    split = len(first[min(shared)])
    both = [np.concatenate([first[label], second[label]]) for label in shared]
    left, right = np.split(group_numbers(both, len(both[0])), [split])
    order = np.argsort(right, kind="stable")
    starts, stops = (np.searchsorted(right[order], left, side) for side in ("left", "right"))
    if (counts := stops - starts).sum() > _MOST_CELLS:
        raise LmfitError(f"The limit for nested factors is {_MOST_CELLS:,} combinations of their levels.", "limit")
    lefts = np.repeat(np.arange(split), counts)
    rights = order[np.arange(len(lefts)) - np.repeat(np.cumsum(counts) - stops, counts)]
    return {k: codes[lefts] for k, codes in first.items()} | {k: codes[rights] for k, codes in second.items()}


def nests_of(model: Estimate) -> list[Nest]:
    groups: list[dict[str, Integers]] = []
    ancestors: dict[str, set[str]] = defaultdict(set)
    for link, table in _tables(model).items():
        *parents, child = link
        if any(child in ancestors[parent] for parent in parents):
            continue
        above = {*parents, *(label for parent in parents for label in ancestors[parent])}
        for label in [child, *(label for label, own in ancestors.items() if child in own)]:
            ancestors[label] |= above
        cells = dict(zip(link, table, strict=True))
        for group in groups:
            cells = _joined(cells, group) if group.keys() & link else cells
        groups = [*(group for group in groups if not group.keys() & link), cells]
    return [Nest(cells, {label: frozenset(ancestors[label]) for label in cells}) for cells in groups]


def ancestors_of(nests: Collection[Nest]) -> dict[str, frozenset[str]]:
    """For each nested factor, all those that it lies within."""
    return {label: above for nest in nests for label, above in nest.ancestors.items() if above}
