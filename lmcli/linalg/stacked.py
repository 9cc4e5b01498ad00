"""Matrix work on many groups of rows at once, with no loop over the groups.

Groups differ in size, but numpy can stack only matrices of one shape. So each group is cut into slabs of equal
height, and its last slab is filled up with rows of zeros, which change neither a Gram matrix nor a QR factor.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from lmcli.arrays import Floats, Integers, Mask

_TALLEST = 256


@dataclass(frozen=True, eq=False)
class Slabs:
    # Slab, row, column. The slabs are in the order of their groups.
    stack: Floats
    groups: Integers
    # Which rows of the stack are not filling.
    filled: Mask

    @classmethod
    def of(cls, matrix: Floats, codes: Integers, lowest: int = 1) -> Slabs:
        """Every code up to the largest must occur."""
        sizes = np.bincount(codes)
        height = max(lowest, min(_TALLEST, math.ceil(sizes.mean() + 2 * sizes.mean() ** 0.5), int(sizes.max())))
        counts = -(-sizes // height)
        groups = np.repeat(np.arange(len(sizes)), counts)
        before = (np.arange(len(groups)) - (counts.cumsum() - counts)[groups]) * height
        filled = np.arange(height) < (sizes[groups] - before)[:, None]
        sources = np.zeros(filled.shape, np.intp)
        # numpy sorts short integers by radix.
        sources[filled] = np.argsort(codes.astype(np.min_scalar_type(len(sizes))), kind="stable")
        columns = matrix.T.take(sources.ravel(), axis=1)
        columns[:, np.flatnonzero(~filled)] = 0.0
        return cls(columns.reshape(len(columns), -1, height).transpose(1, 2, 0), groups, filled)

    @property
    def firsts(self) -> Integers:
        """Each group's first slab."""
        return np.flatnonzero(np.diff(self.groups, prepend=-1))

    def times(self, matrices: Floats) -> Slabs:
        """Each group's rows times its own matrix."""
        return replace(self, stack=self.stack @ matrices[self.groups])

    def grams(self) -> Floats:
        sums: Floats = np.add.reduceat(self.stack.mT @ self.stack, self.firsts)
        return sums

    def triangles(self) -> Floats:
        """Each group's R factor. A slab must be at least twice as high as it is wide."""
        found: Floats = np.linalg.qr(self.stack, mode="r")
        width, whole = found.shape[-1], found[self.firsts]
        cut = np.bincount(self.groups) > 1
        if cut.any():
            slabs = cut[self.groups]
            codes = np.repeat((cut.cumsum() - 1)[self.groups[slabs]], width)
            whole[cut] = Slabs.of(found[slabs].reshape(-1, width), codes, 2 * width).triangles()
        return whole

    def quantiles(self, column: int, probabilities: Floats) -> Floats:
        """R's default (type 7) quantiles of a column. There is a row for each probability."""
        values, groups = self.stack[self.filled, column], np.repeat(self.groups, self.filled.sum(axis=1))
        ordered, sizes = values[np.lexsort([values, groups])], np.bincount(groups)
        ranks, shares = np.divmod(np.outer(probabilities, sizes - 1), 1)
        places = sizes.cumsum() - sizes + ranks.astype(np.intp)
        found: Floats = (1 - shares) * ordered[places] + shares * ordered[places + (shares > 0)]
        return found
