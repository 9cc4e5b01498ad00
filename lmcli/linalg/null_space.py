"""The combinations of columns that vanish, with exact zeros for the columns that take no part."""

import numpy as np

from lmcli.arrays import Floats, Mask
from lmcli.linalg.triangle import norms

NEGLIGIBLE_SHARE = 1e-9
# Below this share of a combination's largest term, another term is only rounding.
ROUNDING_SHARE = 0.1 * NEGLIGIBLE_SHARE


def without_rounding(combinations: Floats, lengths: Floats) -> Floats:
    """Combinations of columns, with zeros for the columns whose share in them is only rounding."""
    if not combinations.size:
        return combinations
    shares = np.abs(combinations) * lengths[:, None]
    return np.where(shares < ROUNDING_SHARE * shares.max(axis=0, initial=0.0), 0.0, combinations)


def null_space(combinations: Floats, r: Floats, inverse: Floats, lengths: Floats, noise: Floats) -> Floats:
    """`r` has every column of X in the kept ones' basis, `inverse` is R⁻¹, and `noise` is each column's rounding.

    Columns that nearly depend on each other, such as powers of a year, turn a little rounding into large terms that
    cancel. Those go only all together, so each combination that has some is solved again without them.
    """
    if not (combinations.size and inverse.size):
        return combinations
    # How far rounding may leave each combination from vanishing, and the terms that so little could have made.
    slack, unit_errors = noise @ np.abs(combinations), norms(inverse, axis=1)
    doubtful = np.abs(combinations) < np.outer(unit_errors, slack)
    affected = np.flatnonzero((doubtful & (without_rounding(combinations, lengths) != 0)).any(axis=0))
    found = combinations.copy()
    for pattern in np.unique(doubtful[:, affected], axis=1).T if len(affected) else ():
        own, others = affected[(pattern == doubtful[:, affected].T).all(axis=1)], ~pattern & (unit_errors > 0)
        lost = r[:, pattern] @ found[np.ix_(pattern, own)]
        basis, triangle = np.linalg.qr(r[:, others])
        effects = basis.T @ lost
        vanishes = norms(lost - basis @ effects) <= slack[own]
        found[np.ix_(others, own[vanishes])] += np.linalg.solve(triangle, effects[:, vanishes])
        found[np.ix_(pattern, own[vanishes])] = 0.0
    return without_rounding(found, lengths)


def orthogonal(rows: Floats, combinations: Floats) -> Mask:
    """Whether each row is orthogonal to all the combinations. Against the null space, that is being estimable."""
    loads = np.abs(rows @ combinations)
    result: Mask = (loads <= NEGLIGIBLE_SHARE * (np.abs(rows) @ np.abs(combinations))).all(axis=1)
    return result
