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


def null_space(combinations: Floats, inverse: Floats, lengths: Floats, noise: Floats) -> Floats:
    """`inverse` is R⁻¹, and `noise` the length of each column's rounding.

    Columns that nearly depend on each other, such as powers of a year, turn a little rounding into large terms that
    cancel. Those go only all together, so each combination is solved again without them.
    """
    if not (combinations.size and inverse.size):
        return combinations
    allowed = noise @ np.abs(combinations)
    doubtful = np.abs(combinations) < np.outer(norms(inverse, axis=1), allowed)
    suspects = np.flatnonzero((doubtful & (without_rounding(combinations, lengths) != 0)).any(axis=1))
    if not len(suspects):
        return without_rounding(combinations, lengths)
    patterns, which = np.unique(doubtful[suspects], axis=1, return_inverse=True)
    found = combinations.copy()
    for number, pattern in enumerate(patterns.T):
        columns, left_out = np.flatnonzero(which == number), suspects[pattern]
        directions, triangle = np.linalg.qr(inverse[left_out].T)
        # The shortest change in the fitted values that brings these terms to zero.
        change = np.linalg.solve(triangle.T, found[np.ix_(left_out, columns)])
        harmless = np.linalg.norm(change, axis=0) <= allowed[columns]
        found[:, columns[harmless]] -= inverse @ (directions @ change[:, harmless])
        found[np.ix_(left_out, columns[harmless])] = 0.0
    return without_rounding(found, lengths)


def orthogonal(rows: Floats, combinations: Floats) -> Mask:
    """Whether each row is orthogonal to all the combinations. Against the null space, that is being estimable."""
    loads = np.abs(rows @ combinations)
    result: Mask = (loads <= NEGLIGIBLE_SHARE * (np.abs(rows) @ np.abs(combinations))).all(axis=1)
    return result
