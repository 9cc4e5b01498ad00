"""Which fold of a cross-validation each row is in. The answer is the same however the rows are cut into blocks."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lmcli.arrays import Floats, Integers, scrambled
from lmcli.engine.partition import hashes
from lmcli.formula.terms import term_label
from lmcli.formula.tree import Node
from lmcli.readers.frame import Labels
from lmcli.reports import Note
from lmcli.sample.group_index import GroupIndex
from lmcli.sample.rows import Rows
from lmcli.sample.sample import Sample

# Up to this many clusters are counted out evenly among the folds. With more, chance makes the folds even enough.
_COUNTED_CLUSTERS = 100_000


class Folds(NamedTuple):
    labels: Callable[[Rows], Labels]
    # Whether each fold is predicted only from those with lower numbers.
    forward: bool = False
    notes: tuple[Note, ...] = ()


def _seeded(numbers: Integers, seed: int) -> Integers:
    return scrambled(numbers + scrambled(np.array([seed], dtype=np.uint64)))


def drawn_folds(numbers: Integers, count: int, seed: int) -> Integers:
    """A fold for each row number.

    Each run of `count` numbers has one in every fold, starting from a random fold. So folds are of equal size, and
    as many folds as rows leave out one row at a time.
    """
    numbers, size = numbers.astype(np.uint64), np.uint64(count)
    places = numbers + (_seeded(numbers // size, seed) >> np.uint64(8))
    # numpy divides by a constant several times faster than it takes a remainder.
    return np.asarray(places - places // size * size, dtype=np.intp)


def _numbered(count: int, codes_of: Callable[[Rows], Integers], rows: Rows) -> Labels:
    return Labels(codes_of(rows), pa.array(np.arange(1, count + 1)))


def _drawn(count: int, seed: int, rows: Rows) -> Integers:
    return drawn_folds(rows.frame.start + rows.positions, count, seed)


def _between(edges: Floats | Integers, place_of: Callable[[Rows], Floats | Integers], rows: Rows) -> Integers:
    return np.searchsorted(edges, place_of(rows), side="right")


def _period(rows: Rows) -> Floats:
    return rows.periods


def _first_and_last(rows: Rows) -> tuple[float, float]:
    return float(rows.periods.min()), float(rows.periods.max())


def _in_time(sample: Sample, time: Node, count: int) -> Folds:
    ends = np.array(list(sample.map(_first_and_last, width=1)))
    edges = ends.min() + np.arange(1, count) * (np.ptp(ends) + 1) // count
    note = Note("cv_folds", f"The folds are stretches of {time.label}, each predicted from those before it.")
    return Folds(partial(_numbered, count, partial(_between, edges, _period)), True, (note,))


def _cluster_hashes(cell: tuple[Node, ...], seed: int, rows: Rows) -> Integers:
    index = GroupIndex.of([rows.key(cell)])
    return _seeded(hashes(index.names), seed).take(index.codes)


def _by_cluster(sample: Sample, cell: tuple[Node, ...], count: int, seed: int) -> Folds:
    """A hash of their names shuffles the clusters, and a fold is a range of hashes."""
    place_of = partial(_cluster_hashes, cell, seed)
    seen: Integers = np.zeros(0, np.uint64)
    edges: Integers
    for found in sample.map(place_of, width=1):
        if len(seen := np.union1d(seen, found)) > _COUNTED_CLUSTERS:
            edges = np.arange(1, count, dtype=np.uint64) * np.uint64(2**64 // count)
            break
    else:
        edges = seen[np.arange(1, count) * len(seen) // count]
    note = Note("cv_folds", f"The folds keep the rows of each {term_label(cell)} together.")
    return Folds(partial(_numbered, count, partial(_between, edges, place_of)), notes=(note,))


def folds_of(sample: Sample, rule: int | Node, seed: int) -> Folds:
    """`rule` is the number of folds, or what names each row's fold."""
    selector = sample.selector
    if isinstance(rule, Node):
        return Folds(partial(Rows.key, cell=(rule,)))
    if selector.order and selector.order.time:
        return _in_time(sample, selector.order.time, rule)
    if selector.clusters:
        return _by_cluster(sample, selector.clusters[0], rule, seed)
    sample.runner.numbered()
    return Folds(partial(_numbered, rule, partial(_drawn, rule, seed)))
