"""How the levels of factors meet in the rows: cells, nesting, connected groups and singletons.

A factor is an array of codes from 0, one for each row.
"""

from collections.abc import Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from lmcli.arrays import CACHED_ROWS, Floats, Integers, Mask, ParallelMap

_FIRST_ROWS = 100_000
_SAMPLED_ROWS_PER_LEVEL = 50
_GOLDEN_RATIO = (1 + 5**0.5) / 2
# Most data have no singletons left after this many rounds.
_PLAIN_ROUNDS = 2


def level_count(codes: Integers) -> int:
    return int(codes.max()) + 1


def level_totals(codes: Integers, values: Floats | None = None) -> Floats:
    """`np.bincount`, in runs of rows, so that its copy of the codes stays small."""
    size = level_count(codes)
    totals, step = np.zeros(size), max(CACHED_ROWS, 4 * size)
    for rows in (slice(start, start + step) for start in range(0, len(codes), step)):
        totals += np.bincount(codes[rows], None if values is None else values[rows], size)
    return totals


def one_value_each[A: np.ndarray](codes: Integers, values: A) -> A:
    """For each level, the value in one of its rows."""
    found: Any = np.zeros(level_count(codes), values.dtype)
    found[codes] = values
    return found  # type: ignore[no-any-return]


def cells(factors: Sequence[Integers]) -> Integers:
    """A code for each combination of levels that occurs."""
    codes = factors[0]
    for other in factors[1:]:
        codes = pa.array(codes.astype(np.int64) * level_count(other) + other).dictionary_encode().indices.to_numpy()
    return codes


def nested(codes: Integers, clusters: Integers) -> bool:
    """Whether each level lies within one cluster."""
    if codes is clusters:
        return True
    # The first rows usually settle it.
    if len(codes) > _FIRST_ROWS and not nested(codes[:_FIRST_ROWS], clusters[:_FIRST_ROWS]):
        return False
    return bool((one_value_each(codes, clusters)[codes] == clusters).all())


def _components(first: Integers, second: Integers, size: int) -> Integers:
    """The connected component of each node, in the graph with an edge from each of `first` to its `second`.

    In each round, every component joins the lowest that it meets. Loading scipy's routine would take longer.
    """
    roots = np.arange(size)
    while (apart := first != second).any():
        first, second = first[apart], second[apart]
        np.minimum.at(roots, np.maximum(first, second), np.minimum(first, second).astype(np.intp))
        while not np.array_equal(further := roots[roots], roots):
            roots = further
        first, second = roots[first], roots[second]
    labels: Integers = (np.cumsum(roots == np.arange(size)) - 1)[roots]
    return labels


class Connected(NamedTuple):
    """For two factors, the group of each level. A row joins its two levels in one group."""

    first: Integers
    second: Integers

    @property
    def groups(self) -> int:
        return level_count(self.second)


def connected(first: Integers, second: Integers) -> Connected:
    sizes = level_count(first), level_count(second)
    if sizes[0] < sizes[1]:
        return Connected(*reversed(connected(second, first)))
    # Each level of the larger factor joins the levels of the smaller one that it meets.
    anchors = one_value_each(first, second)
    # If a few rows connect everything, all of them do. A fixed stride could meet just one period of a balanced panel.
    few = _SAMPLED_ROWS_PER_LEVEL * sizes[1]
    samples: list[Integers | slice] = [slice(None)]
    if 2 * few < len(second):
        samples.insert(0, (np.arange(few) * _GOLDEN_RATIO % 1 * len(second)).astype(np.intp))
    for rows in samples:
        groups = _components(anchors[first[rows]], second[rows], sizes[1])
        if not groups.any():
            break
    return Connected(groups[anchors], groups)


def shared_rows(factors: Sequence[Integers], parallel_map: ParallelMap) -> Mask:
    """Leave out rows that are alone in a level, until none is."""
    kept = np.ones(len(factors[0]), dtype=bool)
    counts = list(parallel_map(level_totals, factors))
    for rounds in count():
        if not any((found == 1).any() for found in counts):
            break
        alone = np.zeros_like(kept)
        for codes, found in zip(factors, counts, strict=True):
            alone |= (found == 1)[codes]
        alone &= kept
        rows = np.flatnonzero(alone if rounds < _PLAIN_ROUNDS else _with_partners(alone, kept, factors, counts))
        kept[rows] = False
        for codes, found in zip(factors, counts, strict=True):
            np.subtract.at(found, codes[rows], 1.0)
    return kept


def _with_partners(alone: Mask, kept: Mask, factors: Sequence[Integers], counts: Sequence[Floats]) -> Mask:
    """When one of a level's two rows goes, the other is alone. So a whole chain of such pairs can go in one round."""
    paired = [np.flatnonzero((found == 2)[codes] & kept) for codes, found in zip(factors, counts, strict=True)]
    partners = [
        one_value_each(codes[rows], rows)[codes[rows]] if len(rows) else rows
        for codes, rows in zip(factors, paired, strict=True)
    ]
    chains = _components(np.concatenate(paired), np.concatenate(partners), len(kept))
    return np.isin(chains, chains[alone], kind="table")
