"""Absorbed effects: the passes that find them for every column, and what takes them out of a block."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lmcli.arrays import Floats, Integers
from lmcli.estimators.estimate import Blocks
from lmcli.formula.terms import AbsorbedTerm, term_label
from lmcli.linalg.block import Block
from lmcli.linalg.fixed_effects.equations import NormalEquations
from lmcli.linalg.fixed_effects.factor import AbsorbedFactor
from lmcli.linalg.fixed_effects.levels import level_count, nested
from lmcli.linalg.fixed_effects.projection import FactorRows, LevelSums, Projection, Summands, project, subtract
from lmcli.linalg.fixed_effects.rank import Rank, rank_of
from lmcli.linalg.fixed_effects.rounding import stored_rounding
from lmcli.linalg.triangle import norms, typical
from lmcli.readers.frame import Labels
from lmcli.reports import Note
from lmcli.sample.absorbed import Absorbed, slope_values
from lmcli.sample.rows import Rows
from lmcli.sample.sample import Sample

# The rows that are sampled from each block, and the blocks' worth of them that is looked at.
_SAMPLED_ROWS, _SAMPLED_BLOCKS = 256, 16


@dataclass(frozen=True, eq=False)
class CodedTerm:
    term: AbsorbedTerm
    # Among the codes that rows carry.
    place: int
    factor: AbsorbedFactor
    # For each of the term's factors, its level in each cell.
    levels: tuple[Labels, ...]

    @classmethod
    def of(cls, absorbed: Absorbed, term: AbsorbedTerm) -> CodedTerm:
        label, slopes = term_label(term.factors), [absorbed.slopes[node.label] for node in term.slopes]
        cells = absorbed.cells[label]
        factor = AbsorbedFactor.of(cells.codes, slopes, absorbed.weights)
        return cls(term, list(absorbed.cells).index(label), factor, cells.levels)

    def within(self, rows: Rows) -> FactorRows:
        codes = rows.absorbed[self.place].astype(np.intp)
        return FactorRows(codes, self.factor.basis.columns(codes, slope_values(self.term.slopes, rows.values)))


@dataclass(frozen=True, eq=False)
class Effects:
    """What one formula's absorbed factors explain of each column of [X y]."""

    terms: tuple[CodedTerm, ...]
    weights: Floats | None
    # For each round of solving, and each term: an array by column, then constant or slope, then level.
    rounds: tuple[Sequence[Floats], ...]
    # The columns' lengths about their means, and the noise that absorbing leaves in them.
    centred_lengths: Floats
    noise: Floats
    rank: Rank
    # Factors that are nested in clusters cost those errors no degrees of freedom.
    cluster_df: int
    # The places of the other factors.
    crossing: tuple[int, ...]
    # The number of clusters in each way of clustering.
    clusters: tuple[int, ...]

    @property
    def df(self) -> int:
        return self.rank.value

    @property
    def notes(self) -> tuple[Note, ...]:
        message = (
            f"The absorbed effects are too many to find every overlap among them. They count as {self.df:,} degrees "
            "of freedom, which is the most that they can be, so the errors may be a little too large."
        )
        return () if self.rank.exact else (Note("absorbed_df_bound", message),)

    @property
    def levels(self) -> dict[str, int]:
        return {coded.term.label: coded.factor.basis.levels for coded in self.terms}

    @property
    def factors(self) -> list[AbsorbedFactor]:
        return [coded.factor for coded in self.terms]

    def factor_rows(self, rows: Rows) -> list[FactorRows]:
        return [coded.within(rows) for coded in self.terms]

    def removed(self, block: Block, rows: Rows) -> Block:
        factors = self.factor_rows(rows)
        for effects in self.rounds:
            subtract(block.values, effects, factors)
        return replace(block, low=None, absorbed=factors)

    def of_columns(self, sample: Sample, blocks: Callable[[Rows], Block], width: int) -> Effects:
        """The same factors' effects on other columns, of about this width, with the same rows and weights."""
        projection, centred = _projected(sample, self.terms, self.weights, blocks, width)
        degrees = self.rank, self.cluster_df, self.crossing, self.clusters
        return Effects(self.terms, self.weights, projection.rounds, centred, projection.noise, *degrees)

    def of_combination(self, weights: Floats) -> list[Floats]:
        """Each term's effects on [X y] times these weights."""
        by_term = zip(*self.rounds, strict=True)
        return [np.sum([np.tensordot(weights, found, 1) for found in rounds], axis=0) for rounds in by_term]

    def averages(self, shares: Sequence[Floats]) -> Floats:
        """For each column of [X y], the sum of its effects times these shares, which are shaped as one column's are."""
        return np.asarray(sum(sum(map(np.tensordot, found, shares, strict=True)) for found in self.rounds))

    def leverage(self, rows: Rows) -> Floats:
        """What the effects add to each row's leverage. NaN for several factors."""
        if len(self.terms) > 1:
            return np.full(rows.size, np.nan)
        leverage = self.factors[0].basis.leverage(*self.terms[0].within(rows))
        return leverage if rows.weights is None else leverage * rows.weights

    @property
    def leverage_notes(self) -> list[Note]:
        message = (
            "Leverage is known for one absorbed factor only, so it is blank, as are the measures that need it. "
            "To get them, write all but the largest factor as terms, as in factor(year)."
        )
        return [Note("no_leverage", message)] if len(self.terms) > 1 else []


def _typical_row(blocks: Callable[[Rows], Block], rows: Rows) -> Floats | None:
    return typical(blocks(rows.take(slice(None, None, -(-rows.size // _SAMPLED_ROWS)))).values) if rows.size else None


def _left(
    blocks: Callable[[Rows], Block],
    terms: Sequence[CodedTerm],
    origin: Floats,
    rounds: Sequence[Sequence[Floats]],
    rows: Rows,
) -> tuple[list[Summands], Floats, Floats]:
    """What some rounds leave of the columns, for each factor's sums; its lengths; and a few whole rows."""
    block, factors = blocks(rows), [coded.within(rows) for coded in terms]
    values = block.values
    sampled = values[:: -(-len(values) // _SAMPLED_ROWS)].copy()
    if not rounds:
        values -= origin
    for effects in rounds:
        subtract(values, effects, factors)
    lengths = norms(block.weighted(values))
    weighted = block.weighted(values)
    return [Summands.of(weighted, factor) for factor in factors], lengths, sampled


def _degrees_of_freedom(
    factors: Sequence[AbsorbedFactor], clusters: Sequence[Integers]
) -> tuple[Rank, int, tuple[int, ...], tuple[int, ...]]:
    rank = rank_of(factors)
    crossing = tuple(i for i, f in enumerate(factors) if not any(nested(f.codes, codes) for codes in clusters[:2]))
    # As in fixest, slopes count even if their factor is nested in the clusters.
    inside = [f.without_slopes() for i, f in enumerate(factors) if i not in crossing]
    return rank, rank.value - max(0, rank_of(inside).value - 1), crossing, tuple(map(level_count, clusters))


def _projected(
    sample: Sample, terms: Sequence[CodedTerm], weights: Floats | None, blocks: Callable[[Rows], Block], width: int
) -> tuple[Projection, Floats]:
    """Also gives the columns' lengths about their means."""
    workers, factors = sample.runner.workers, [coded.factor for coded in terms]
    equations = workers.executor.submit(NormalEquations, factors, weights, workers.map)
    origin = next(row for row in sample.map(partial(_typical_row, blocks), width=0) if row is not None)
    sampled = []

    def sums_after(rounds: Sequence[Sequence[Floats]]) -> LevelSums:
        sums = [np.zeros((len(origin), *factor.basis.totals.shape)) for factor in factors]
        lengths: Floats = np.zeros(len(origin))
        for found, length, some in sample.map(partial(_left, blocks, terms, origin, rounds), width):
            lengths = np.hypot(lengths, length)
            for summands, totals in zip(found, sums, strict=True):
                summands.add_to(totals)
            sampled.append(some)
        sample.runner.progress("Absorbing", None)
        return LevelSums(sums, lengths)

    first = sums_after(())
    root_weight = factors[0].basis.totals[0].sum() ** 0.5
    along_mean = np.abs(first.sums[0][:, 0].sum(axis=1)) / root_weight
    centred = np.sqrt((first.lengths - along_mean).clip(min=0)) * np.sqrt(first.lengths + along_mean)
    thinned = np.concatenate(sampled)[:: 1 + len(sampled) // _SAMPLED_BLOCKS]
    stored = np.array([stored_rounding(column) for column in thinned.T[:-1]] + [0.0]) * root_weight
    ratio = 1.0 if weights is None else float(weights.max() / weights.min())
    projection = project(equations.result(), first, origin, ratio, sums_after)
    return replace(projection, noise=projection.noise + stored), centred


def effects_of(sample: Sample, absorbed: Absorbed, blocks: Blocks) -> Effects:
    workers = sample.runner.workers
    terms = tuple(workers.map(partial(CodedTerm.of, absorbed), blocks.encoder.design.formula.absorbed))
    degrees = workers.executor.submit(_degrees_of_freedom, [coded.factor for coded in terms], absorbed.clusters)
    projection, centred = _projected(sample, terms, absorbed.weights, blocks, blocks.width)
    return Effects(terms, absorbed.weights, projection.rounds, centred, projection.noise, *degrees.result())
