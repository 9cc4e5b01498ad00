"""One part's rows as numbers.

A term with a large factor has many columns, but each row falls in one cell of its factors. Such terms are held
as cell codes and a small matrix that turns cells into columns, so that work on a row costs by its nonzeros.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from lmcli.arrays import Floats, Integers, Mask
from lmcli.linalg import compensated
from lmcli.linalg.compensated import Pair
from lmcli.linalg.row_product import CellFactor, Factors, SlicedFactors

# Work that makes many temporaries goes in slices that stay in the processor's cache.
_SLICE_CELLS = 1 << 15
_SLICE_ROWS = 1024


@dataclass(frozen=True, eq=False)
class CellCoding:
    """The columns of X that come from the cells of some factors, alone or times numeric variables (slopes)."""

    cells: int
    # A scipy.sparse array with a column for each of `columns`. It has a row for each cell, and as many again for
    # each slope.
    matrix: Any
    columns: Integers

    @property
    def spans(self) -> list[slice]:
        """The rows of `matrix` for the cells alone, then for each slope."""
        return [slice(start, start + self.cells) for start in range(0, self.matrix.shape[0], self.cells)]


@dataclass(frozen=True, eq=False)
class SparseTerms:
    """A row's columns are its cell's rows of the coding: the first, plus each further one times its slope."""

    coding: CellCoding
    codes: Integers
    slopes: tuple[Pair, ...] = ()

    def take(self, rows: Integers | slice) -> SparseTerms:
        return SparseTerms(self.coding, self.codes[rows], tuple(slope.at(rows) for slope in self.slopes))


def dense_columns(width: int, codings: list[CellCoding]) -> Integers:
    """The columns that no coding describes."""
    dense = np.ones(width, dtype=bool)
    for coding in codings:
        dense[coding.columns] = False
    return np.flatnonzero(dense)


@dataclass(frozen=True, eq=False)
class Block:
    """The matrix [X y], unweighted. Columns that `cells` describes are left out of `values`."""

    values: Floats
    intercept: bool
    weights: Floats | None = None
    cells: tuple[SparseTerms, ...] = ()
    # What rounding took from `values`, when the block was built in extra precision.
    low: Floats | None = None
    # For each absorbed factor, the rows' levels, and their values of its columns (None for ones).
    absorbed: Sequence[tuple[Integers, Sequence[Floats | None]]] = ()

    @property
    def rows(self) -> int:
        return len(self.values)

    @property
    def width(self) -> int:
        return int(self.values.shape[1]) + sum(len(terms.coding.columns) for terms in self.cells)

    @property
    def dense_columns(self) -> Integers:
        return dense_columns(self.width, [terms.coding for terms in self.cells])

    @property
    def pair(self) -> Pair:
        return Pair(self.values, 0.0 if self.low is None else self.low)

    def weighted(self, matrix: Floats) -> Floats:
        """Scale each row by the root of its weight, in place."""
        if self.weights is not None:
            matrix *= np.sqrt(self.weights)[:, None]
        return matrix

    def take(self, rows: Integers | slice) -> Block:
        weights, low = (None if part is None else part[rows] for part in (self.weights, self.low))
        return Block(self.values[rows], self.intercept, weights, tuple(terms.take(rows) for terms in self.cells), low)

    def slices(self) -> Iterator[slice]:
        """The rows in cache-sized runs. There is always one."""
        step = max(_SLICE_ROWS, _SLICE_CELLS // self.values.shape[1])
        return (slice(start, start + step) for start in range(0, max(1, self.rows), step))

    def _factors(self, matrix: Pair, chosen: Mask, precise: bool) -> Factors:
        """Of the product of the chosen columns with their rows of the matrix. A coding's columns go together."""
        dense, cells = self.dense_columns, []
        for terms in (terms for terms in self.cells if chosen[terms.coding.columns].any()):
            coding = terms.coding
            table = compensated.arithmetic(precise).sparse_matmul(coding.matrix, matrix.at(coding.columns))
            pairs = zip((None, *terms.slopes), coding.spans, strict=True)
            cells += [CellFactor(terms.codes, slope, table.at(span)) for slope, span in pairs]
        if chosen[dense].all():
            return Factors(self.pair, matrix.at(dense), cells)
        if precise:
            return Factors(self.pair.each(lambda part: part.T[chosen[dense]].T), matrix.at(dense[chosen[dense]]), cells)
        # Multiplying by zeros is quicker than copying the other columns.
        return Factors(self.pair, Pair(matrix.high[dense] * chosen[dense, None]), cells)

    def precise_times(self, matrix: Pair) -> Pair:
        """[X y] times a matrix, in double-double."""
        high, low = np.empty((2, matrix.high.shape[1], self.rows)).mT
        product = SlicedFactors.of(self._factors(matrix, np.ones(self.width, dtype=bool), precise=True))
        for rows in self.slices():
            high[rows], low[rows] = compensated.total(product.parts(rows))
        return Pair(high, low)

    def times(self, matrix: Pair, precise: bool | Mask = False) -> Floats:
        """[X y] times a matrix. `precise` is for products in which most digits cancel. It may pick out columns."""
        exact = np.full(self.width, precise)
        product = self._factors(matrix, ~exact, precise=False).product()
        if exact.any():
            sliced = SlicedFactors.of(self._factors(matrix, exact, precise=True))
            for rows in self.slices():
                first, second, rest = sliced.parts(rows)
                # What cancels does so in the exact parts, so only their sum is rounded.
                first += second
                first += rest
                product[rows] += first
        return product

    def inner_products(self, column: Pair) -> Pair:
        """Of each column of [X y] with another, in double-double."""
        pieces = [(self.take(rows), column.at(rows)) for rows in self.slices()]
        dense = reduce(compensated.add, (compensated.matmul(part.at(None), piece.pair) for piece, part in pieces))
        high, low = np.empty((2, self.width))
        high[self.dense_columns], low[self.dense_columns] = dense.at(0)
        for index, coding in enumerate(terms.coding for terms in self.cells):
            sums = reduce(compensated.add, (_cell_sums(piece.cells[index], part) for piece, part in pieces))
            coded = compensated.sparse_matmul(coding.matrix.T, sums.at((slice(None), None)))
            high[coding.columns], low[coding.columns] = coded.at((slice(None), 0))
        return Pair(high, low)

    def explaining(self, *columns: Floats) -> Block:
        """X with further columns in place of y. The last of them is the new response."""
        values = np.empty((self.rows, self.values.shape[1] - 1 + len(columns)), order="F")
        np.concatenate([self.values[:, :-1].T, columns], out=values.T)
        return replace(self, values=values, low=None)


def _cell_sums(terms: SparseTerms, column: Pair) -> Pair:
    products = [column, *(compensated.multiply(column, slope) for slope in terms.slopes)]
    return compensated.concatenate([compensated.sums_by_code(terms.codes, p, terms.coding.cells) for p in products])
