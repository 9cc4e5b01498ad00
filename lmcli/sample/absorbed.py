"""The factors after a |, coded over all rows. They are the one thing that is held for each row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pyarrow as pa

from lmcli.arrays import Floats, Integers
from lmcli.formula.terms import Formula, term_label
from lmcli.linalg import fixed_effects
from lmcli.readers.frame import Labels
from lmcli.sample.group_index import GroupIndex
from lmcli.sample.rows import FrameCodes, Rows
from lmcli.sample.sample import Sample, no_rows


@dataclass(frozen=True, eq=False)
class Absorbed:
    """The absorbed terms of all formulas, and the clusters, over the rows that are not singletons."""

    labels: list[str]
    codes: list[Integers]
    clusters: list[Integers]
    weights: Floats | None


def _keys(rows: Rows) -> tuple[int, int, dict[str, Labels], Floats | None]:
    return rows.frame.number, rows.size, rows.groups, rows.weights


def without_singletons(sample: Sample, formulas: Sequence[Formula]) -> tuple[Sample, Absorbed]:
    """One pass. The new sample's rows carry their codes."""
    terms = {term.label: term.factors for formula in formulas for term in formula.absorbed}
    workers, selector = sample.runner.workers, sample.selector
    numbers, sizes, groups, weights = zip(*(found for found in sample.map(_keys, width=0) if found[1]), strict=True)
    labels = list(groups[0])
    indexed = workers.map(GroupIndex.of, ([keys.pop(label) for keys in groups] for label in labels))
    indexes = dict(zip(labels, indexed, strict=True))
    cells = {
        term_label(cell): reduce(GroupIndex.crossed, (indexes[node.label] for node in cell))
        for cell in (*terms.values(), *selector.clusters)
    }
    shared = fixed_effects.shared_rows([cells[term_label(cell)].codes for cell in terms.values()], workers.map)
    if not shared.any():
        raise no_rows(replace(sample.counts, used=0, singletons=len(shared)))
    codes = {label: (index if shared.all() else index.take(shared)).codes for label, index in cells.items()}
    absorbed = Absorbed(
        list(terms),
        [codes[term_label(cell)] for cell in terms.values()],
        [codes[term_label(cell)] for cell in selector.clusters],
        None if weights[0] is None else np.concatenate(weights)[shared],
    )
    ids = {label: pa.array(np.arange(int(codes[label].max()) + 1)) for label in map(term_label, selector.clusters)}
    by_frame, start = {}, 0
    for number, mask in zip(numbers, np.split(shared, np.cumsum(sizes[:-1], dtype=int)), strict=True):
        rows = slice(start, start := start + int(np.count_nonzero(mask)))
        clusters = {label: Labels(codes[label][rows], names) for label, names in ids.items()}
        by_frame[number] = FrameCodes(mask, tuple(factor[rows] for factor in absorbed.codes), clusters)
    return replace(sample, selector=replace(selector, absorbed=by_frame)), absorbed
