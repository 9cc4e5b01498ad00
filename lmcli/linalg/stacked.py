"""Matrix work on many groups of rows at once, with no loop over the groups.

Groups differ in size, but numpy can stack only matrices of one shape. So each group is cut into slabs of equal
height, and its last slab is filled up with rows of zeros, which change neither a Gram matrix nor a QR factor.
"""

import numpy as np

from lmcli.arrays import Floats, Integers

_TALLEST = 256


def slabs(matrix: Floats, codes: Integers) -> tuple[Floats, Integers]:
    """The slabs, group by group, and where each group's first one is. Every code up to the largest must occur."""
    sizes = np.bincount(codes)
    height = int(min(_TALLEST, np.ceil(sizes.mean())))
    counts = -(-sizes // height)
    firsts = counts.cumsum() - counts
    # numpy sorts short integers by radix.
    order = np.argsort(codes.astype(np.min_scalar_type(len(sizes))), kind="stable")
    filled = (
        np.arange(height) < (np.repeat(sizes + firsts * height, counts) - np.arange(counts.sum()) * height)[:, None]
    ).ravel()
    sources = np.zeros(len(filled), np.intp)
    sources[filled] = order
    columns = matrix.T.take(sources, axis=1)
    columns[:, np.flatnonzero(~filled)] = 0.0
    return columns.reshape(len(columns), -1, height).transpose(1, 2, 0), firsts


def grams(matrix: Floats, codes: Integers) -> Floats:
    """Each group's Gram matrix."""
    stack, firsts = slabs(matrix, codes)
    sums: Floats = np.add.reduceat(stack.mT @ stack, firsts)
    return sums
