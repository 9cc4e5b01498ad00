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
from lmcli.linalg.fixed_effects.equations import NormalEquations
from lmcli.linalg.fixed_effects.factor import AbsorbedFactor, LevelBasis
from lmcli.linalg.fixed_effects.projection import FactorRows, LevelSums, add_sums, project, subtract
from lmcli.linalg.fixed_effects.rank import rank_of
from lmcli.linalg.fixed_effects.rounding import stored_rounding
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


_SAMPLED_ROWS = 256


@dataclass(frozen=True, eq=False)
class Effects:
    """What one formula's absorbed factors explain of each column of [X y]."""

    levels: dict[str, int]
    # The factors' places among those of all formulas.
    places: tuple[int, ...]
    bases: tuple[LevelBasis, ...]
    rounds: tuple[Sequence[Floats], ...]
    # The columns' lengths about their means, and the noise that absorbing leaves in them.
    centred_lengths: Floats
    noise: Floats
    df: int
    # Factors that are nested in clusters cost those errors no degrees of freedom.
    cluster_df: int

    def removed(self, block: Block, rows: Rows) -> Block:
        factors = _factor_rows(self.places, rows)
        for effects in self.rounds:
            subtract(block.values, effects, factors)
        return replace(block, low=None)


def _factor_rows(places: Sequence[int], rows: Rows) -> list[FactorRows]:
    return [FactorRows(rows.absorbed[place].astype(np.intp), [None]) for place in places]


def _left(
    blocks: Blocks, places: Sequence[int], origin: Floats, rounds: Sequence[Sequence[Floats]], rows: Rows
) -> tuple[Floats, Floats, list[FactorRows], Floats]:
    block, factors = blocks(rows), _factor_rows(places, rows)
    values = block.values
    sampled = values[:: -(-len(values) // _SAMPLED_ROWS)].copy()
    if not rounds:
        values -= origin
    for effects in rounds:
        subtract(values, effects, factors)
    lengths = norms(block.weighted(values))
    return block.weighted(values), lengths, factors, sampled


def _effects(sample: Sample, absorbed: Absorbed, blocks: Blocks) -> Effects:
    formula, width = blocks.encoder.design.formula, blocks.width
    labels = [term.label for term in formula.absorbed]
    places = tuple(map(absorbed.labels.index, labels))
    executor, weights = sample.runner.executor, absorbed.weights
    factors = [AbsorbedFactor.of(absorbed.codes[place], (), weights) for place in places]
    equations = executor.submit(NormalEquations, factors, weights, executor.map)
    rank = executor.submit(rank_of, factors)
    origin = typical(sample.first(blocks, width).values)
    sampled = []

    def sums_after(rounds: Sequence[Sequence[Floats]]) -> LevelSums:
        sums = [np.zeros((width, *factor.basis.totals.shape)) for factor in factors]
        lengths: Floats = np.zeros(width)
        for weighted, length, found, some in sample.map(partial(_left, blocks, places, origin, rounds), width):
            lengths = np.hypot(lengths, length)
            add_sums(sums, weighted, found)
            sampled.append(some)
        sample.runner.progress("Absorbing", None)
        return LevelSums(sums, lengths)

    first = sums_after(())
    root_weight = factors[0].basis.totals[0].sum() ** 0.5
    along_mean = np.abs(first.sums[0][:, 0].sum(axis=1)) / root_weight
    stored = np.array([stored_rounding(column) for column in np.concatenate(sampled).T[:-1]] + [0.0]) * root_weight
    ratio = 1.0 if weights is None else float(weights.max() / weights.min())
    projection = project(equations.result(), first, origin, ratio, sums_after)
    nested = [f for f in factors if any(fixed_effects.nested(f.codes, c) for c in absorbed.clusters[:2])]
    return Effects(
        levels={label: factor.basis.levels for label, factor in zip(labels, factors, strict=True)},
        places=places,
        bases=tuple(factor.basis for factor in factors),
        rounds=projection.rounds,
        centred_lengths=np.sqrt((first.lengths - along_mean).clip(min=0)) * np.sqrt(first.lengths + along_mean),
        noise=projection.noise + stored,
        df=rank.result().value,
        cluster_df=rank.result().value - max(0, rank_of(nested).value - 1),
    )
