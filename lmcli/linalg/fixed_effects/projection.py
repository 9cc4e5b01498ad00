"""Taking the absorbed effects out of columns, to the accuracy that the columns were stored with.

A round sums the columns by level in one pass over the rows, and solves the normal equations. Its errors are
relative to the columns that it was given. So where the effects explain nearly all of a column, or the equations are
hard, further rounds start from what is left in the rows, until they find nothing more to remove.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lmcli.arrays import Floats, Integers
from lmcli.errors import Unfittable
from lmcli.linalg.fixed_effects.equations import SOLVED, NormalEquations
from lmcli.linalg.fixed_effects.factor import product
from lmcli.linalg.rank import WRITTEN_ROUNDING
from lmcli.linalg.triangle import norms

# One round is enough if it leaves this share of each column, and solves its equations.
_SAFE_SHARE = 1e-4
# A later round is the last if it changes each column by less than this share,
_LAST_CHANGE = 1e-6
# and solves its equations to this relative residual.
_LAST_RESIDUAL = 1e-10
_MOST_ROUNDS = 8
# What the last round may leave of a column that the effects explain, relative to its length before that round.
_NOISE = 1e-9
_SUBTRACTION_ROUNDING = 1e-15
_LEVELS_PER_ROW = 4
_FEWEST_ROWS, _CACHED_CELLS = 1024, 1 << 16


class FactorRows(NamedTuple):
    """A factor in some rows: their levels, and their values of the level's orthogonal columns (None for ones)."""

    codes: Integers
    columns: Sequence[Floats | None]


def subtract(values: Floats, effects: Sequence[Floats], factors: Sequence[FactorRows]) -> None:
    """In place. Each factor's effects are by column of `values`, then constant or slope, then level."""
    step = max(_FEWEST_ROWS, _CACHED_CELLS // values.shape[1])
    for rows in (slice(start, start + step) for start in range(0, len(values), step)):
        columns = values[rows].T
        for own, (codes, multipliers) in zip(effects, factors, strict=True):
            for table, multiplier in zip(own.transpose(1, 2, 0), multipliers, strict=True):
                taken = table.take(codes[rows], axis=0).T
                columns -= taken if multiplier is None else taken * multiplier[rows]


class Summands(NamedTuple):
    """Some rows' share of a factor's D'Wx: levels, and what each adds, by column and then constant or slope."""

    levels: Integers | slice
    values: list[list[Floats]]

    @classmethod
    def of(cls, weighted: Floats, factor: FactorRows) -> Summands:
        """Rows are summed at once, on the worker's thread, unless their levels spread far wider than they do."""
        values = [[product(column, multiplier) for multiplier in factor.columns] for column in weighted.T]
        first, last = factor.codes.min(), factor.codes.max()
        if last - first > _LEVELS_PER_ROW * len(factor.codes):
            return cls(factor.codes, values)
        codes = factor.codes - first if first else factor.codes
        return cls(slice(first, last + 1), [[np.bincount(codes, v) for v in by_slope] for by_slope in values])

    def add_to(self, sums: Floats) -> None:
        for by_slope, values in zip(sums, self.values, strict=True):
            for totals, value in zip(by_slope, values, strict=True):
                if isinstance(self.levels, slice):
                    totals[self.levels] += value
                else:
                    np.add.at(totals, self.levels, value)


class LevelSums(NamedTuple):
    """What a pass finds: D'Wx for each factor, and the lengths of the weighted columns."""

    sums: Sequence[Floats]
    lengths: Floats


@dataclass(frozen=True, eq=False)
class Projection:
    # The effects of the first round, and the total of any later ones. Subtracted in turn, they keep their digits.
    rounds: tuple[Sequence[Floats], ...]
    # The length of the errors that subtracting them leaves in each column.
    noise: Floats


def project(
    equations: NormalEquations,
    first: LevelSums,
    origin: Floats,
    weight_ratio: float,
    sums_after: Callable[[Sequence[Sequence[Floats]]], LevelSums],
) -> Projection:
    """`first` is of the columns less their `origin`. `sums_after` makes a pass over the columns less some rounds."""
    totals = [factor.basis.totals for factor in equations.factors]
    stored = np.hypot(first.lengths, origin * totals[0][0].sum() ** 0.5)
    effects, residual = equations.solve(*first)
    left = first.lengths * np.sqrt(1 - _explained_share(effects, first))
    # The largest factor explains most, so subtracting it together with the origin cancels exactly.
    effects[max(range(len(totals)), key=lambda place: totals[place].size)][:, 0] += origin[:, None]
    sizes = [_lengths(found, np.sqrt(total)) for found, total in zip(effects, totals, strict=True)]
    rounding = WRITTEN_ROUNDING * stored + _SUBTRACTION_ROUNDING * sum(sizes)
    rounds = [effects]
    # Light rows are lost in the rounding of sums with heavy ones, which matters if only they join the levels.
    risk = weight_ratio**0.5 if len(totals) > 1 else 1.0
    if ((left >= _SAFE_SHARE * risk * stored) & (residual <= SOLVED)).all():
        return Projection(tuple(rounds), rounding + _NOISE * first.lengths)
    for _ in range(_MOST_ROUNDS):
        found = sums_after(rounds)
        step, residual = equations.solve(*found)
        change = found.lengths * np.sqrt(_explained_share(step, found))
        rounds[1:] = [[a + b for a, b in zip(rounds[1], step, strict=True)] if rounds[1:] else step]
        solved = residual * found.lengths <= _LAST_RESIDUAL * found.lengths + _LAST_CHANGE * rounding
        if (solved & (change <= _LAST_CHANGE * found.lengths + rounding)).all():
            return Projection(tuple(rounds), rounding + _NOISE * found.lengths)
    raise Unfittable(
        "The absorbed effects did not converge, because their levels are joined by very few or very light rows. "
        "Absorb fewer or coarser factors, or leave out the rows of least weight with --where.",
        "not_converged",
    )


def _lengths(effects: Floats, root_totals: Floats) -> Floats:
    """Of what a factor's effects take from each column."""
    return np.concatenate([norms((found * root_totals).reshape(-1, 1)) for found in effects])


def _explained_share(effects: Sequence[Floats], found: LevelSums) -> Floats:
    """Of each column's sum of squares."""
    scale, shares = np.where(found.lengths > 0, found.lengths, 1.0), np.zeros(len(found.lengths))
    for by_column, sums in zip(effects, found.sums, strict=True):
        shares += [np.vdot(a / length, b) for a, b, length in zip(by_column, sums, scale, strict=True)]
    return np.asarray(np.abs(shares) / scale).clip(max=1.0)
