"""Many rows times one small matrix, in plain doubles or to about 28 digits of each column's largest terms.

The latter is `compensated.matmul` arranged for a pass over the rows: the matrix is sliced once, and the columns of
large factors join the same exact sums by looking up their cells.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lmcli.arrays import Floats, Integers
from lmcli.linalg.compensated import Pair, bounds, partners, scaled, slice_bits, slices


class CellFactor(NamedTuple):
    """Each row adds its cell's row of the table to the product, times its slope if there is one."""

    codes: Integers
    slope: Pair | None
    table: Pair


class Factors(NamedTuple):
    values: Pair
    matrix: Pair
    cells: list[CellFactor]

    def product(self) -> Floats:
        """In plain doubles, with contiguous columns."""
        matrix, values = self.matrix.high.T, self.values.high.T
        product: Floats = matrix @ values if matrix.any() else np.zeros((len(matrix), values.shape[1]))
        for codes, slope, table in self.cells:
            effect = table.high.T.take(codes, axis=1)
            product += effect if slope is None else effect * slope.high
        return product.T


class _SlicedCells(NamedTuple):
    codes: Integers
    # The slope's slices, if there is one, and for each part of the product a stack of the table's `partners`.
    slopes: Floats | None
    tables: list[Floats]


@dataclass(frozen=True, eq=False)
class SlicedFactors:
    values: Pair
    scale: Floats
    bits: int
    # For each part of the product, the matrix's `partners`, one below the other.
    matrices: list[Floats]
    cells: list[_SlicedCells]

    @classmethod
    def of(cls, factors: Factors) -> SlicedFactors:
        values, matrix, cells = factors
        inners = [bounds(values.high)[:, None], *(np.ones(1) if s is None else bounds(s.high) for _, s, _ in cells)]
        small = list(map(scaled, [matrix, *(cell.table for cell in cells)], inners, strict=True))
        outer = bounds(np.concatenate([own.high for own in small]))
        bits = slice_bits(len(matrix.high) + len(cells))
        dense, *tables = (slices(own, 1 / outer, bits) * outer for own in small)
        sliced = [
            _SlicedCells(codes, None, list(table))
            if slope is None
            else _SlicedCells(codes, slices(slope, 1 / inner, bits), list(map(np.array, partners(table))))
            for (codes, slope, _), inner, table in zip(cells, inners[1:], tables, strict=True)
        ]
        return cls(values, 1 / inners[0], bits, list(map(np.concatenate, partners(dense))), sliced)

    def parts(self, rows: slice) -> Floats:
        """A stack of three that add up to these rows of the product. The first two have no rounding errors."""
        left = slices(self.values.at(rows).transposed, self.scale, self.bits)
        left = left.reshape(3 * len(self.scale), left.shape[2])
        parts = np.empty((3, self.matrices[0].shape[1], left.shape[1]))
        for part, matrix in zip(parts, self.matrices, strict=True):
            np.matmul(matrix.T, left[: len(matrix)], out=part)
        for codes, slopes, tables in self.cells:
            for part, table in zip(parts, tables, strict=True):
                found = table.take(codes[rows], axis=-2)
                part += (found if slopes is None else np.einsum("sr,src->rc", slopes[: len(table), rows], found)).T
        return parts.mT
