"""The degrees of freedom that absorbed factors cost: the rank of their columns.

Two factors lose one for each connected group of levels. More factors, or slopes, can depend on each other in ways
that no count of groups shows, as age, period and cohort do. Their rank needs a factorisation, which is affordable
only up to a few thousand unknowns, so the factors are first made as small as they can be.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
lazy from scipy import linalg

from lmcli.arrays import Integers
from lmcli.linalg.fixed_effects.equations import NormalEquations
from lmcli.linalg.fixed_effects.factor import AbsorbedFactor, reciprocal
from lmcli.linalg.fixed_effects.levels import cells, connected, level_count

MOST_UNKNOWNS = 5000
# Squared pivots of the scaled, unweighted system are rounding below this.
_NULL_PIVOT = 1e-10


class Rank(NamedTuple):
    value: int
    # If not exact, the value is an upper bound.
    exact: bool = True


def rank_of(factors: Sequence[AbsorbedFactor]) -> Rank:
    if len(factors) < 2:
        return Rank(sum(factor.rank for factor in factors))
    factors = sorted(factors, key=lambda factor: -factor.basis.totals.size)
    if any(factor.slopes for factor in factors):
        return _factorised([AbsorbedFactor.of(factor.codes, factor.slopes, None) for factor in factors])
    codes, certain = _merged([factor.codes for factor in factors])
    rest = Rank(_bound(codes)) if len(codes) <= 2 else _factorised([AbsorbedFactor.of(c, (), None) for c in codes])
    return Rank(certain + rest.value, rest.exact)


def _merged(factors: list[Integers]) -> tuple[list[Integers], int]:
    """Fewer or smaller factors, and how much lower their rank is.

    Two rows that differ in just one factor give the difference between those two levels, whatever the other effects
    are. The two can then count as one level, and one degree of freedom. Years beside workers and firms all merge.
    """
    certain = 0
    for place in reversed(range(len(factors))):
        if len(factors) <= 2:
            break
        codes, others = factors[place], factors[:place] + factors[place + 1 :]
        groups = connected(cells(others), codes).second
        certain += len(groups) - level_count(groups)
        factors = [*others[:place], groups[codes], *others[place:]] if groups.any() else others
    return factors, certain


def _bound(factors: Sequence[Integers]) -> int:
    """Each factor costs its levels, less what the earlier ones explain of its connected groups with them."""
    total = level_count(factors[0])
    for place, codes in enumerate(factors[1:], 1):
        groupings = [connected(earlier, codes).second for earlier in factors[:place]]
        total += level_count(codes) - max(map(_bound, combinations(groupings, min(2, place))))
    return total


def _factorised(factors: Sequence[AbsorbedFactor]) -> Rank:
    largest = max(factors, key=lambda factor: factor.basis.totals.size)
    unknowns = sum(factor.basis.totals.size for factor in factors) - largest.basis.totals.size
    if unknowns > MOST_UNKNOWNS or not (equations := NormalEquations(factors, None, map)).can_form:
        slopes = sum(factor.rank - factor.basis.levels for factor in factors)
        return Rank(_bound([factor.codes for factor in factors]) + slopes, exact=False)
    scale = np.sqrt(reciprocal(equations.totals))
    system = equations.reduced.toarray(order="F")
    system *= scale
    system *= scale[:, None]
    root, _, rank, _ = linalg.lapack.dpstrf(system, tol=_NULL_PIVOT, overwrite_a=True)
    # LAPACK does not apply the tolerance to the first pivot.
    return Rank(largest.rank + int(np.count_nonzero(np.square(root.diagonal()[:rank]) > _NULL_PIVOT)))
