"""One part's rows as numbers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lmcli.arrays import Floats, Integers
from lmcli.linalg import compensated
from lmcli.linalg.compensated import Pair

# Work that makes many temporaries goes in slices that stay in the processor's cache.
_SLICE_CELLS = 1 << 15
_SLICE_ROWS = 1024


@dataclass(frozen=True, eq=False)
class SparseTerm:
    """Columns of a term with factors: row i holds `coding[codes[i]]`, times `slope[i]` if there is one."""

    codes: Integers
    slope: Floats | None
    coding: Any  # a scipy.sparse array, with a row for each cell
    columns: Integers


@dataclass(frozen=True, eq=False)
class Block:
    """The matrix [X y], unweighted. Columns that `cells` describes are left out of `values`."""

    values: Floats
    intercept: bool
    weights: Floats | None = None
    cells: tuple[SparseTerm, ...] = ()
    # What rounding took from `values`, when the block was built in extra precision.
    low: Floats | None = None

    @property
    def rows(self) -> int:
        return len(self.values)

    @property
    def width(self) -> int:
        return int(self.values.shape[1]) + sum(len(term.columns) for term in self.cells)

    @property
    def dense_columns(self) -> Integers:
        sparse = [column for term in self.cells for column in term.columns]
        return np.delete(np.arange(self.width), sparse)

    def weighted(self, matrix: Floats) -> Floats:
        """Scale each row by the root of its weight, in place."""
        if self.weights is not None:
            matrix *= np.sqrt(self.weights)[:, None]
        return matrix

    def slices(self) -> Iterator[Block]:
        """A dense block's rows in cache-sized pieces."""
        step = max(_SLICE_ROWS, _SLICE_CELLS // self.width)
        for start in range(0, self.rows, step):
            rows = slice(start, start + step)
            weights, low = (None if part is None else part[rows] for part in (self.weights, self.low))
            yield Block(self.values[rows], self.intercept, weights, (), low)

    def precise_times(self, matrix: Pair) -> Pair:
        return compensated.matmul(Pair(self.values, 0.0 if self.low is None else self.low), matrix)

    def times(self, matrix: Pair, precise: bool = False) -> Floats:
        """[X y] times a matrix; `precise` is for products in which most digits cancel."""
        if precise and self.rows:
            return np.concatenate([piece.precise_times(matrix).high for piece in self.slices()])
        dense = matrix.high[self.dense_columns] if self.cells else matrix.high
        product: Floats = (dense.T @ self.values.T).T
        for term in self.cells:
            effect = (term.coding @ matrix.high[term.columns]).take(term.codes, axis=0)
            product += effect if term.slope is None else effect * term.slope[:, None]
        return product

    def explaining(self, *columns: Floats) -> Block:
        """X with further columns in place of y. The last of them is the new response."""
        values = np.empty((self.rows, self.values.shape[1] - 1 + len(columns)), order="F")
        np.concatenate([self.values[:, :-1].T, columns], out=values.T)
        return replace(self, values=values, low=None)
