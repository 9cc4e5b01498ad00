"""Absorbed effects: the passes that find them for every column, and what takes them out of a block."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from lmcli.arrays import Floats
from lmcli.estimators.estimate import Blocks
from lmcli.formula.terms import AbsorbedTerm, term_label
from lmcli.linalg.block import Block
from lmcli.linalg.fixed_effects.equations import NormalEquations
from lmcli.linalg.fixed_effects.factor import AbsorbedFactor
from lmcli.linalg.fixed_effects.levels import nested
from lmcli.linalg.fixed_effects.projection import FactorRows, LevelSums, add_sums, project, subtract
from lmcli.linalg.fixed_effects.rank import rank_of
from lmcli.linalg.fixed_effects.rounding import stored_rounding
from lmcli.linalg.triangle import norms, typical
from lmcli.readers.frame import Labels
from lmcli.reports import Note
from lmcli.sample.absorbed import Absorbed, slope_values
from lmcli.sample.rows import Rows
from lmcli.sample.sample import Sample

_SAMPLED_ROWS = 256
# An average of the effects is estimable if the normal equations leave less than this share of it.
_ESTIMABLE = 1e-7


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


class Average(NamedTuple):
    """The absorbed effects of each column of [X y], averaged over levels. NaN if the data do not settle that."""

    columns: Floats
    # Its classical variance for y, over that of a row.
    variance: float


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
    df: int
    # Factors that are nested in clusters cost those errors no degrees of freedom.
    cluster_df: int
    notes: tuple[Note, ...]

    @property
    def levels(self) -> dict[str, int]:
        return {coded.term.label: coded.factor.basis.levels for coded in self.terms}

    @property
    def factors(self) -> list[AbsorbedFactor]:
        return [coded.factor for coded in self.terms]

    def removed(self, block: Block, rows: Rows) -> Block:
        factors = [coded.within(rows) for coded in self.terms]
        for effects in self.rounds:
            subtract(block.values, effects, factors)
        return replace(block, low=None)

    def of_combination(self, weights: Floats) -> list[Floats]:
        """Each term's effects on [X y] times these weights."""
        return [sum(np.tensordot(weights, found, 1) for found in rounds) for rounds in zip(*self.rounds, strict=True)]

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

    def average(self, at: Mapping[str, Floats]) -> Average:
        """Every level counts alike. `at` has one value for each variable with a slope."""
        shares = []
        for coded in self.terms:
            basis, slopes = coded.factor.basis, [at[node.label] for node in coded.term.slopes]
            _, *columns = basis.columns(np.arange(basis.levels), slopes)
            shares.append(np.array([[np.ones(basis.levels), *columns]]) / basis.levels)
        totals = [factor.basis.totals for factor in self.factors]
        length = np.array([len(totals) / totals[0][0].sum() ** 0.5])
        solved, residual = NormalEquations(self.factors, self.weights, map).solve(shares, length)
        # A level whose slope variable never changes has an effect only at that value.
        off_level = any(share[0][total == 0].any() for share, total in zip(shares, totals, strict=True))
        known = np.nan if off_level or residual[0] > _ESTIMABLE else 1.0
        pairs = (*zip(effects, shares, strict=True) for effects in self.rounds)
        columns = sum(np.tensordot(found, share[0]) for found, share in pairs)
        return Average(known * np.asarray(columns), known * sum(map(np.vdot, solved, shares, strict=True)))


def _left(
    blocks: Blocks, terms: Sequence[CodedTerm], origin: Floats, rounds: Sequence[Sequence[Floats]], rows: Rows
) -> tuple[Floats, Floats, list[FactorRows], Floats]:
    """What some rounds leave of the columns, times the weights; its lengths; the factors; and a few whole rows."""
    block, factors = blocks(rows), [coded.within(rows) for coded in terms]
    values = block.values
    sampled = values[:: -(-len(values) // _SAMPLED_ROWS)].copy()
    if not rounds:
        values -= origin
    for effects in rounds:
        subtract(values, effects, factors)
    lengths = norms(block.weighted(values))
    return block.weighted(values), lengths, factors, sampled


def _degrees_of_freedom(factors: Sequence[AbsorbedFactor], absorbed: Absorbed) -> tuple[int, int, tuple[Note, ...]]:
    rank = rank_of(factors)
    # As in fixest, slopes count even if their factor is nested in the clusters.
    inside = [f.without_slopes() for f in factors if any(nested(f.codes, c) for c in absorbed.clusters[:2])]
    message = (
        f"The absorbed effects are too many to find every overlap among them. They count as {rank.value:,} degrees "
        "of freedom, which is the most that they can be, so the errors may be a little too large."
    )
    notes = () if rank.exact else (Note("absorbed_df_bound", message),)
    return rank.value, rank.value - max(0, rank_of(inside).value - 1), notes


def effects_of(sample: Sample, absorbed: Absorbed, blocks: Blocks) -> Effects:
    workers, weights, width = sample.runner.workers, absorbed.weights, blocks.width
    terms = tuple(workers.map(partial(CodedTerm.of, absorbed), blocks.encoder.design.formula.absorbed))
    factors = [coded.factor for coded in terms]
    equations = workers.executor.submit(NormalEquations, factors, weights, workers.map)
    degrees = workers.executor.submit(_degrees_of_freedom, factors, absorbed)
    origin = typical(sample.first(blocks, width).values)
    sampled = []

    def sums_after(rounds: Sequence[Sequence[Floats]]) -> LevelSums:
        sums = [np.zeros((width, *factor.basis.totals.shape)) for factor in factors]
        lengths: Floats = np.zeros(width)
        for weighted, length, found, some in sample.map(partial(_left, blocks, terms, origin, rounds), width):
            lengths = np.hypot(lengths, length)
            add_sums(sums, weighted, found)
            sampled.append(some)
        sample.runner.progress("Absorbing", None)
        return LevelSums(sums, lengths)

    first = sums_after(())
    root_weight = factors[0].basis.totals[0].sum() ** 0.5
    along_mean = np.abs(first.sums[0][:, 0].sum(axis=1)) / root_weight
    centred = np.sqrt((first.lengths - along_mean).clip(min=0)) * np.sqrt(first.lengths + along_mean)
    stored = np.array([stored_rounding(column) for column in np.concatenate(sampled).T[:-1]] + [0.0]) * root_weight
    ratio = 1.0 if weights is None else float(weights.max() / weights.min())
    projection = project(equations.result(), first, origin, ratio, sums_after)
    return Effects(terms, weights, projection.rounds, centred, projection.noise + stored, *degrees.result())
