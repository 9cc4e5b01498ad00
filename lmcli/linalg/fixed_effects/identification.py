"""Which sums of absorbed effects the data settle.

With two factors, a constant can move from one's effects to the other's within each connected group of levels, and
no fitted value changes. More factors and slopes allow further such moves. A new row has a prediction only if none
of them changes it. One move drawn at random stands for them all: a row that it leaves alone is left alone by every
move, but for a chance of about one in a million.
"""

from collections.abc import Sequence

import numpy as np

from lmcli.arrays import Floats, Integers
from lmcli.linalg.fixed_effects.equations import NormalEquations
from lmcli.linalg.fixed_effects.factor import AbsorbedFactor, product
from lmcli.linalg.fixed_effects.levels import connected, level_totals

# `free_move` changes effects by about 1. A prediction that changes by less than this does not depend on it.
UNMOVED = 1e-6


def free_move(factors: Sequence[AbsorbedFactor]) -> list[Floats]:
    """For each factor, by constant or slope and then by level: a change that leaves every fitted value as it is."""
    if len(factors) == 2 and not any(factor.slopes for factor in factors):
        first, second = connected(factors[0].codes, factors[1].codes)
        return [first[None] + 0.0, 0.0 - second[None]]
    # Weights change nothing here, and would only make the equations harder.
    factors = [AbsorbedFactor.of(factor.codes, factor.slopes, None) for factor in factors]
    random = np.random.default_rng(0)
    spreads = [np.array([1.0, *(np.ptp(slope) or 1.0 for slope in factor.slopes)]) for factor in factors]
    moves = [random.normal(size=f.basis.totals.shape) / s[:, None] for f, s in zip(factors, spreads, strict=True)]
    equations = NormalEquations(factors, None, map)
    # Take out the part that changes fitted values, and then what rounding left of it.
    for _ in range(2):
        pairs = (*zip(move[:, f.codes], f.columns, strict=True) for move, f in zip(moves, factors, strict=True))
        change = np.asarray(sum(product(*pair) for pair in pairs))
        sums = [np.array([[level_totals(f.codes, product(change, column)) for column in f.columns]]) for f in factors]
        found = equations.solve(sums, np.linalg.norm(change, keepdims=True)).effects
        moves = [move - part[0] for move, part in zip(moves, found, strict=True)]
    return [factor.basis.as_written(move) for factor, move in zip(factors, moves, strict=True)]


def with_references(factors: Sequence[AbsorbedFactor], effects: Sequence[Floats], orders: Sequence[Integers]) -> None:
    """In place: a later factor's first level gets the effect 0, in each group that it forms with the first factor."""
    for factor, own, order in zip(factors[1:], effects[1:], orders[1:], strict=True):
        first, groups = connected(factors[0].codes, factor.codes)
        shifts = own[0, order[np.unique(groups[order], return_index=True)[1]]]
        own[0] -= shifts[groups]
        effects[0][0] += shifts[first]
