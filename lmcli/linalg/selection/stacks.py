"""Operations on many small triangles at once. The last axis runs over the triangles, and the last column is y."""

import numpy as np

from lmcli.arrays import Floats, Integers
from lmcli.linalg.reflections import PANEL, householder, invert

# Bounds are not trusted beyond this variance inflation, at which they keep about eight digits.
_MOST_INFLATION = 1e14
_SAFETY = 1 - 1e-6
# A sum of correlations that cancels to less than this has too few digits left.
_LEAST_SUM = 1e-2


def without_first(r: Floats, count: int) -> Floats:
    """The triangles of all but the first `count` columns, by Householder reflections of `count` + 1 rows."""
    size = r.shape[1] - count
    if size > PANEL:
        found = [householder(own) for own in np.moveaxis(r[:, count:], -1, 0)]
        return np.moveaxis(np.reshape(found, (-1, size, size)), 0, -1)
    work = r[:, count:].copy()
    for column in range(size):
        rows = work[column : column + count + 1, column:]
        normal, rest = rows[:, 0], rows[:, 1:]
        length = np.copysign(np.sqrt(np.einsum("in,in->n", normal, normal)), normal[0])
        if column < size - 1:
            normal[0] += length
            loads = np.einsum("in,ijn->jn", normal, rest)
            loads /= np.maximum(length * normal[0], 1e-300)
            rest -= normal[:, None] * loads
        normal[0], normal[1:] = -length, 0.0
    return work[:size]


def with_first(r: Floats, tolerances: Floats) -> tuple[Floats, Integers]:
    """What the first columns leave of the others, and their rank. One within its tolerance of zero is aliased."""
    rank = np.zeros(r.shape[-1], dtype=np.intp)
    for tolerance in tolerances:
        aliased = np.abs(r[0, 0]) <= tolerance
        rest = r[1:, 1:]
        if aliased.any():
            rest = rest.copy()
            rest[..., aliased] = without_first(r.compress(aliased, axis=-1), 1)
        r = rest
        rank += ~aliased
    return r, rank


def _inverses(r: Floats) -> tuple[Floats, Floats]:
    """R⁻¹ and (R'R)⁻¹. They are not finite for a triangle that is singular."""
    size = len(r)
    inverse, covariance = np.zeros((2, *r.shape))
    if size > PANEL:
        # Triangles this large come a few at a time.
        for place, triangle in enumerate(np.moveaxis(r, -1, 0).copy()):
            inverse[..., place] = own = invert(triangle) if triangle.diagonal().all() else triangle * np.nan
            covariance[..., place] = own @ own.T
        return inverse, covariance
    for row in reversed(range(size)):
        later, reciprocal = slice(row + 1, size), 1 / r[row, row]
        inverse[row, row] = reciprocal
        inverse[row, later] = np.einsum("kn,kjn->jn", r[row, later] * -reciprocal, inverse[later, later])
        covariance[row, row:] = np.einsum("kn,jkn->jn", inverse[row, row:], inverse[row:, row:])
        covariance[later, row] = covariance[row, later]
    return inverse, covariance


def _t_values(r: Floats) -> tuple[Floats, Floats]:
    """Each coefficient over the root of its entry in (X'X)⁻¹, made positive, and the correlations of those.

    Both are zero for a triangle that is too near singular.
    """
    size = len(r) - 1
    with np.errstate(all="ignore"):
        inverse, covariance = _inverses(r[:size, :size])
        variances = np.einsum("iin->in", covariance)
        singular = ~(variances < _MOST_INFLATION).all(axis=0)
        coefficients = np.einsum("ijn,jn->in", inverse, r[:size, size])
        scale = np.copysign(1 / np.sqrt(variances), coefficients)
        covariance *= scale
        covariance *= scale[:, None]
        coefficients *= scale
    coefficients[:, singular] = covariance[..., singular] = 0.0
    return coefficients, covariance


def deletion_costs(r: Floats, edges: Integers) -> Floats:
    """In row q - 1, a lower bound on what deleting any q terms adds to the residual sum of squares.

    The terms' columns lie between `edges`. Deleting a set of columns adds t' C⁻¹ t, with t their t values and C their
    correlations. Each of three bounds on that is the best for some designs:
    - the largest t²;
    - the sum of t², each divided by the sum of its row of |C| (Gershgorin), if columns are nearly orthogonal;
    - (Σ t)² / Σ C (Cauchy and Schwarz), if they are all alike and stand in for each other.
    """
    t, correlations = _t_values(r)
    starts, stop = edges[:-1], edges[-1]
    alone = np.square(t[:stop])
    together = alone / np.maximum(np.abs(correlations[:stop, :stop]).sum(axis=1), 1.0)
    if len(starts) < len(t):
        alone, together = np.maximum.reduceat(alone, starts), np.add.reduceat(together, starts)
        # Deleting a term costs at least as much as deleting its first column.
        t, correlations = t[starts], correlations[np.ix_(starts, starts)]
    counts = np.arange(1, len(starts) + 1)[:, None]
    correlations[np.diag_indices(len(starts))] = -1.0
    largest = -np.sort(-correlations.max(axis=1), axis=0).cumsum(axis=0)
    alike = np.sort(t, axis=0).cumsum(axis=0) ** 2 / np.maximum(counts + (counts - 1) * largest, _LEAST_SUM)
    bounds = np.maximum(np.sort(alone, axis=0), np.sort(together, axis=0).cumsum(axis=0))
    return np.asarray(np.maximum(bounds, alike) * _SAFETY)
