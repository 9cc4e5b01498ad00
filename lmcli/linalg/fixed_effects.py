"""Absorbed factors: which rows they leave usable, their degrees of freedom, and their effects."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import scipy

from lmcli.arrays import Floats, Integers, Mask
from lmcli.errors import LmfitError

# The residual of the normal equations, relative to the column that is being explained.
_TOLERANCE = 1e-13
MOST_ITERATIONS = 50_000
_FIRST_ROWS = 100_000
# A fixed number, so that the last bits do not depend on the threads.
_PIECES = 4
# What that tolerance may leave of a column that the effects explain, relative to its length.
NOISE = 1e-9

# A `map` that may use several threads.
Spread = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


def _totals(codes: Integers, weights: Floats | None = None) -> Floats:
    """bincount, without its copy of the codes."""
    totals = np.zeros(codes.max() + 1)
    np.add.at(totals, codes, 1.0 if weights is None else weights)
    return totals


def shared_rows(factors: Sequence[Integers], spread: Spread) -> Mask:
    """Leave out rows that are alone in a group, until none is."""
    kept = np.ones(len(factors[0]), dtype=bool)
    counts = list(spread(_totals, factors))
    while any((count == 1).any() for count in counts):
        alone = np.zeros_like(kept)
        for codes, count in zip(factors, counts, strict=True):
            alone |= (count == 1)[codes]
        rows = np.flatnonzero(alone & kept)
        kept[rows] = False
        for codes, count in zip(factors, counts, strict=True):
            np.subtract.at(count, codes[rows], 1.0)
    return kept


def nested(codes: Integers, clusters: Integers) -> bool:
    """Whether each level lies within one cluster."""
    if codes is clusters:
        return True
    # The first rows usually settle it.
    if len(codes) > _FIRST_ROWS and not nested(codes[:_FIRST_ROWS], clusters[:_FIRST_ROWS]):
        return False
    cluster_of = np.zeros(codes.max() + 1, dtype=clusters.dtype)
    cluster_of[codes] = clusters
    return bool((cluster_of.take(codes) == clusters).all())


class FixedEffects:
    """Factors as codes from 0, with every level present."""

    def __init__(self, factors: Sequence[Integers], weights: Floats | None) -> None:
        self.factors = factors
        self.weights = weights
        self.sizes = [int(codes.max()) + 1 for codes in factors]
        # The largest factor's block of the normal equations is diagonal, so it is eliminated exactly.
        self.largest, *self.others = sorted(range(len(factors)), key=lambda i: -self.sizes[i])
        self._tables: dict[tuple[int, int], Any] = {}
        self._components: dict[tuple[int, int], int] = {}

    def _table(self, a: int, b: int) -> Any:
        """The total weight in each cell of two factors."""
        if a == b:
            return scipy.sparse.diags_array(self.totals[a])
        if (self.sizes[a], -a) < (self.sizes[b], -b):
            return self._table(b, a).T
        if (a, b) not in self._tables:
            self._tables[a, b] = _cross_table(self.factors[a], self.factors[b], self.weights)
        return self._tables[a, b]

    def _connected_groups(self, a: int, b: int) -> int:
        a, b = sorted((a, b), key=lambda i: (-self.sizes[i], i))
        if (a, b) not in self._components:
            self._components[a, b] = _count_groups(self.factors[a], self.factors[b], self.sizes[a], self.sizes[b])
        return self._components[a, b]

    def df(self, free: Sequence[int] = ()) -> int:
        """Each factor costs its levels, less its most disconnected groups with any factor before it.

        That is the exact rank for two factors, and never too small beyond. The factors in `free` are nested in
        clusters: they come first, and together cost only the intercept.
        """
        order = [*free, *(i for i in (self.largest, *self.others) if i not in free)]
        costs = [
            self.sizes[i] - max((self._connected_groups(i, j) for j in order[:place]), default=1)
            for place, i in enumerate(order)
            if i not in free
        ]
        return 1 + sum(costs)

    @cached_property
    def _cross(self) -> Any:
        tables = [self._table(self.largest, other) for other in self.others]
        return tables[0] if len(tables) == 1 else scipy.sparse.hstack(tables, format="csr")

    def prepare(self, spread: Spread) -> None:
        """Do the work that needs no sums, so that it can run beside the pass that finds them."""
        self.totals = [_totals(codes, self.weights) for codes in self.factors]
        if self.others:
            self._apply = self._schur_complement(spread)

    def _schur_complement(self, spread: Spread) -> Callable[[Floats], Floats]:
        cross, inverse_totals = self._cross, 1 / self.totals[self.largest]
        rest = scipy.sparse.block_array([[self._table(a, b) for b in self.others] for a in self.others], format="csr")
        # Poorly connected factors need many iterations, but then the complement is small enough to form.
        if np.square(np.diff(cross.indptr), dtype=float).sum() <= 4 * len(self.factors[0]):
            formed = rest - cross.T.tocsr() @ (scipy.sparse.diags_array(inverse_totals) @ cross)
            return lambda effects: formed @ effects
        edges = np.linspace(0, cross.shape[0], _PIECES + 1).astype(int)
        pieces = [(_rows(cross, start, stop), inverse_totals[start:stop, None]) for start, stop in pairwise(edges)]
        return lambda effects: rest @ effects - sum(spread(lambda p: p[0].T @ (p[1] * (p[0] @ effects)), pieces))

    def solve(self, sums: Sequence[Floats], lengths: Floats) -> list[Floats]:
        """Each factor's effects, given the weighted sums of some columns by its levels, and their lengths.

        `prepare` must have run.
        """
        scale = np.where(lengths > 0, lengths, 1.0)
        totals = self.totals[self.largest][:, None]
        effects = {self.largest: sums[self.largest] / totals}
        if self.others:
            target = np.concatenate([sums[i] for i in self.others]) - self._cross.T @ effects[self.largest]
            diagonal = np.concatenate([self.totals[i] for i in self.others])
            solved = _conjugate_gradients(self._apply, target / scale, diagonal) * scale
            effects[self.largest] -= self._cross @ solved / totals
            ends = np.cumsum([self.sizes[i] for i in self.others])
            effects.update(zip(self.others, np.split(solved, ends[:-1]), strict=True))
        return [effects[i] for i in range(len(self.factors))]


def _rows(table: Any, start: int, stop: int) -> Any:
    """A slice that shares the table's memory."""
    first, last = table.indptr[[start, stop]]
    piece = scipy.sparse.csr_array((stop - start, table.shape[1]))
    piece.data, piece.indices = table.data[first:last], table.indices[first:last]
    piece.indptr = table.indptr[start : stop + 1] - first
    return piece


def _count_groups(larger: Integers, smaller: Integers, larger_size: int, size: int) -> int:
    """Each level of the larger factor ties together the levels of the smaller one that it meets."""
    anchors = np.zeros(larger_size, dtype=smaller.dtype)
    anchors[larger] = smaller
    count = 0
    # If a few rows connect everything, all of them do.
    for step in dict.fromkeys([max(1, len(smaller) // (50 * size)), 1]):
        ends = anchors.take(larger[::step]), smaller[::step]
        ties = ends[0] != ends[1]
        graph = scipy.sparse.coo_array(
            (np.ones(np.count_nonzero(ties)), (ends[0][ties], ends[1][ties])), shape=(size, size)
        )
        if (count := int(scipy.sparse.csgraph.connected_components(graph, directed=False)[0])) == 1:
            break
    return count


def _cross_table(rows: Integers, columns: Integers, weights: Floats | None) -> Any:
    entries = scipy.sparse.coo_array((np.ones(len(rows)) if weights is None else weights, (rows, columns)))
    # Products are right with a cell entered twice, so sorting out repeats pays only if there are many.
    entries.has_canonical_format = True
    table = entries.tocsr()
    sample = table[:: max(1, table.shape[0] // 1000)]
    entered = sample.nnz
    sample.sum_duplicates()
    if 2 * sample.nnz < entered:
        table.sum_duplicates()
    return table


def _conjugate_gradients(apply: Callable[[Floats], Floats], target: Floats, diagonal: Floats) -> Floats:
    """Solve for all columns at once, so that each product reads the matrix only once."""
    solution, residual = np.zeros_like(target), target.copy()
    direction = residual / diagonal[:, None]
    size = np.einsum("ij,ij->j", residual, direction)
    for _ in range(MOST_ITERATIONS):
        open_columns = ~(size <= _TOLERANCE**2)
        if not open_columns.any():
            return solution
        applied = apply(direction)
        curvature = np.einsum("ij,ij->j", direction, applied)
        if not (curvature[open_columns] > 0).all():
            break
        step = np.divide(size, curvature, out=np.zeros_like(size), where=open_columns)
        solution += step * direction
        residual -= step * applied
        scaled = residual / diagonal[:, None]
        previous, size = size, np.einsum("ij,ij->j", residual, scaled)
        direction *= np.divide(size, previous, out=np.zeros_like(size), where=open_columns)
        direction += scaled
    raise LmfitError(
        "The absorbed effects did not converge: their groups are too weakly connected. "
        "Absorb fewer or coarser factors, or keep the best connected rows with --where."
    )
