"""Absorbed effects: coding their factors, dropping singletons, and taking the effects out of every column."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from lmcli.arrays import Floats, Integers
from lmcli.estimators.model import Blocks
from lmcli.formula.terms import Formula
from lmcli.formula.tree import Node
from lmcli.linalg import fixed_effects
from lmcli.linalg.block import Block
from lmcli.linalg.fixed_effects import FixedEffects
from lmcli.linalg.moments import add_by_level
from lmcli.linalg.rank import WRITTEN_ROUNDING
from lmcli.linalg.triangle import norms, typical
from lmcli.readers.frame import Labels
from lmcli.sample.rows import Rows
from lmcli.sample.sample import Sample, no_rows


def _dense_codes(codes: Integers) -> Integers:
    """Renumber from 0, with every level present."""
    present = np.zeros(codes.max() + 1, dtype=bool)
    present[codes] = True
    return codes if present.all() else (np.cumsum(present, dtype=np.int32) - 1).take(codes)


def _codes(pieces: Sequence[Labels]) -> Integers:
    """Codes that hold over all pieces. Small whole numbers serve as their own, which saves hashing them."""
    if all(pa.types.is_integer(piece.names.type) for piece in pieces):
        ids = [piece.names.to_numpy() for piece in pieces]
        if min(map(np.min, ids)) >= 0 and max(map(np.max, ids)) < min(sum(map(len, ids)), 2**31):
            # Filled in place, since concatenating would hold every code twice.
            codes = np.empty(sum(len(piece.codes) for piece in pieces), np.int32)
            places = np.split(codes, np.cumsum([len(piece.codes) for piece in pieces[:-1]], dtype=int))
            for place, piece, found in zip(places, pieces, ids, strict=True):
                place[:] = found.take(piece.codes)
            return codes
    return Labels.concatenate(pieces).codes


def _cells(factors: Sequence[Integers]) -> Integers:
    codes = factors[0]
    for other in factors[1:]:
        codes = Labels.of(pa.array(codes.astype(np.int64) * (other.max() + 1) + other)).codes
    return codes


def _groups(rows: Rows) -> tuple[int, dict[str, Labels], Floats | None]:
    return rows.size, rows.groups, rows.weights


class Absorbed:
    """The absorbed factors of all formulas, coded over all rows. This is the one thing that grows with the rows."""

    def __init__(self, sample: Sample, formulas: Sequence[Formula], clusters: Sequence[Node]) -> None:
        cells = {term.label: term.factors for formula in formulas for term in formula.absorbed}
        spread = sample.runner.executor.map
        sample.runner.preload("scipy.sparse.csgraph")
        starts, sizes, groups = [], [], []
        weights: list[Floats] = []
        for size, found, weight in sample.map(_groups, width=0):
            if size:
                starts.append(sample.frame_start)
                sizes.append(size)
                groups.append(found)
                weights += [] if weight is None else [weight]
        labels = list(groups[0])
        joined = spread(_codes, ([g.pop(label) for g in groups] for label in labels))
        coded = dict(zip(labels, joined, strict=True))
        factors = [_cells([coded[node.label] for node in cell]) for cell in cells.values()]
        shared = fixed_effects.shared_rows(factors, spread)
        if not shared.any():
            raise no_rows(replace(sample.counts, used=0, singletons=len(shared)))
        rows = slice(None) if shared.all() else shared
        self.labels = list(cells)
        self.codes = list(spread(_dense_codes, (codes[rows] for codes in factors)))
        self.clusters = [
            self.codes[self.labels.index(label)] if label in self.labels else _dense_codes(coded[label][rows])
            for label in (node.label for node in clusters)
        ]
        if len(clusters) == 2:
            self.clusters.append(_cells(self.clusters))
        self.weights = np.concatenate(weights)[rows] if weights else None
        masks = np.split(shared, np.cumsum(sizes[:-1], dtype=int))
        edges = np.cumsum([np.count_nonzero(mask) for mask in masks[:-1]], dtype=int)
        pieces = zip(*(np.split(codes, edges) for codes in (*self.codes, *self.clusters)), strict=True)
        sample.selector = replace(
            sample.selector,
            absorbed=dict(zip(starts, zip(masks, pieces, strict=True), strict=True)),
            cluster_sizes=tuple(int(codes.max()) + 1 for codes in self.clusters),
        )

    def net_of_effects(self, sample: Sample, blocks: Blocks) -> Blocks:
        return replace(blocks, effects=_effects(sample, self, blocks))


@dataclass(frozen=True, eq=False)
class Effects:
    """What one formula's absorbed factors explain of each column of [X y]."""

    levels: dict[str, int]
    # The factors' places among those of all formulas.
    places: tuple[int, ...]
    origin: Floats
    # For each factor, a row for each column.
    effects: tuple[Floats, ...]
    # The columns' lengths about their means, and the noise that absorbing leaves in them.
    centred_lengths: Floats
    noise: Floats
    df: int
    # Factors that are nested in clusters cost those errors no degrees of freedom.
    cluster_df: int

    def removed(self, block: Block, rows: Rows) -> Block:
        values = block.values
        values -= self.origin
        for place, effects in zip(self.places, self.effects, strict=True):
            codes = rows.absorbed[place].astype(np.intp)
            for column, effect in zip(values.T, effects, strict=True):
                column -= effect.take(codes)
        return replace(block, low=None)


def _shifted(blocks: Blocks, origin: Floats, rows: Rows) -> tuple[Floats, Floats, tuple[Integers, ...]]:
    block = blocks(rows)
    values = block.values
    values -= origin
    lengths = norms(block.weighted(values))
    return block.weighted(values), lengths, rows.absorbed


def _effects(sample: Sample, absorbed: Absorbed, blocks: Blocks) -> Effects:
    formula, width = blocks.encoder.design.formula, blocks.width
    labels = [term.label for term in formula.absorbed]
    places = tuple(map(absorbed.labels.index, labels))
    factors = FixedEffects([absorbed.codes[place] for place in places], absorbed.weights)
    prepared = sample.runner.executor.submit(factors.prepare, sample.runner.executor.map)
    origin = typical(sample.first(blocks, width).values)
    sums = [np.zeros((width, size)) for size in factors.sizes]
    lengths: Floats = np.zeros(width)
    for weighted, length, codes in sample.map(partial(_shifted, blocks, origin), width):
        lengths = np.hypot(lengths, length)
        for place, totals in zip(places, sums, strict=True):
            add_by_level(totals, codes[place], weighted.T)
    sample.runner.progress("Absorbing", None)
    prepared.result()
    root_weight = factors.totals[0].sum() ** 0.5
    along_mean = sums[0].sum(axis=1) / root_weight
    centred_lengths = np.sqrt((lengths - np.abs(along_mean)).clip(min=0)) * np.sqrt(lengths + np.abs(along_mean))
    effects = factors.solve([np.ascontiguousarray(totals.T) for totals in sums], lengths)
    nested = [
        i
        for i, codes in enumerate(factors.factors)
        if any(fixed_effects.nested(codes, c) for c in absorbed.clusters[:2])
    ]
    return Effects(
        levels=dict(zip(labels, factors.sizes, strict=True)),
        places=places,
        origin=origin,
        effects=tuple(np.ascontiguousarray(effect.T) for effect in effects),
        centred_lengths=centred_lengths,
        noise=fixed_effects.NOISE * lengths + WRITTEN_ROUNDING * root_weight * np.abs(origin),
        df=factors.df(),
        cluster_df=factors.df(nested),
    )
