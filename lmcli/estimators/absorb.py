"""Absorbed effects: the passes that take them out of every column."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lmcli.arrays import Floats
from lmcli.estimators.estimate import Blocks
from lmcli.linalg import fixed_effects
from lmcli.linalg.block import Block
from lmcli.linalg.fixed_effects.equations import NormalEquations
from lmcli.linalg.fixed_effects.factor import AbsorbedFactor
from lmcli.linalg.fixed_effects.projection import FactorRows, LevelSums, add_sums, project, subtract
from lmcli.linalg.fixed_effects.rank import rank_of
from lmcli.linalg.fixed_effects.rounding import stored_rounding
from lmcli.linalg.triangle import norms, typical
from lmcli.sample.absorbed import Absorbed
from lmcli.sample.rows import Rows
from lmcli.sample.sample import Sample

_SAMPLED_ROWS = 256


@dataclass(frozen=True, eq=False)
class Effects:
    """What one formula's absorbed factors explain of each column of [X y]."""

    levels: dict[str, int]
    # The factors' places among those of all formulas.
    places: tuple[int, ...]
    factors: tuple[AbsorbedFactor, ...]
    weights: Floats | None
    # Which of the factors have levels in more than one cluster.
    crossing: tuple[int, ...]
    rounds: tuple[Sequence[Floats], ...]
    # The columns' lengths about their means, and the noise that absorbing leaves in them.
    centred_lengths: Floats
    noise: Floats
    df: int
    # Factors that are nested in clusters cost those errors no degrees of freedom.
    cluster_df: int

    def factor_rows(self, rows: Rows) -> list[FactorRows]:
        return _factor_rows(self.places, rows)

    def removed(self, block: Block, rows: Rows) -> Block:
        factors = self.factor_rows(rows)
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


def effects_of(sample: Sample, absorbed: Absorbed, blocks: Blocks) -> Effects:
    formula, width = blocks.encoder.design.formula, blocks.width
    labels = [term.label for term in formula.absorbed]
    places = tuple(map(absorbed.labels.index, labels))
    workers, weights = sample.runner.workers, absorbed.weights
    factors = [AbsorbedFactor.of(absorbed.codes[place], (), weights) for place in places]
    equations = workers.executor.submit(NormalEquations, factors, weights, workers.map)
    rank = workers.executor.submit(rank_of, factors)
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
        factors=tuple(factors),
        weights=weights,
        crossing=tuple(place for place, factor in enumerate(factors) if factor not in nested),
        rounds=projection.rounds,
        centred_lengths=np.sqrt((first.lengths - along_mean).clip(min=0)) * np.sqrt(first.lengths + along_mean),
        noise=projection.noise + stored,
        df=rank.result().value,
        cluster_df=rank.result().value - max(0, rank_of(nested).value - 1),
    )
