"""Operations on many small triangles at once. The last axis runs over the triangles, and the last column is y."""

import numpy as np

from lmcli.arrays import Floats, Integers

# Bounds are not trusted beyond this variance inflation, at which they keep about eight digits.
_MOST_INFLATION = 1e14
_SAFETY = 1 - 1e-6


def without_first(r: Floats, count: int) -> Floats:
    """The triangles of all but the first `count` columns, by Householder reflections of `count` + 1 rows."""
    work = r[:, count:].copy()
    size = work.shape[1]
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


def deletion_costs(r: Floats) -> tuple[Floats, Floats]:
    """Two lower bounds for each column on what deleting it adds to the residual sum of squares.

    Deleting a set S adds b' C⁻¹ b, with b its coefficients and C its block of (X'X)⁻¹. That is at least the largest
    b² / C[j, j] in S, which is the first bound. By Gershgorin's theorem it is also at least the sum over S of those
    ratios, each divided by its row sum of the absolute correlations in C, which is the second.
    """
    size = len(r) - 1
    inverse = np.zeros((size, size, r.shape[-1]))
    covariance = np.empty_like(inverse)
    with np.errstate(all="ignore"):
        for row in reversed(range(size)):
            later, reciprocal = slice(row + 1, size), 1 / r[row, row]
            inverse[row, row] = reciprocal
            inverse[row, later] = np.einsum("kn,kjn->jn", r[row, later] * -reciprocal, inverse[later, later])
            covariance[row, row:] = np.einsum("kn,jkn->jn", inverse[row, row:], inverse[row:, row:])
            covariance[later, row] = covariance[row, later]
        variances = np.einsum("iin->in", covariance).copy()
        scale = 1 / np.sqrt(variances)
        alone = np.square(np.einsum("ijn,jn->in", inverse, r[:size, size]) * scale) * _SAFETY
        together = alone / (np.einsum("ijn,jn->in", np.abs(covariance, out=covariance), scale) * scale)
        trusted = (variances < _MOST_INFLATION).all(axis=0)
    return np.where(trusted, alone, 0.0), np.where(trusted, together, 0.0)
