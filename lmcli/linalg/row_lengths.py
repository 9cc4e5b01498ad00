"""The length of each row of X A, for a square A, at a cost by the nonzeros in a row of X.

Leverages and the standard errors of predictions are such lengths. With a large factor, forming X A would cost a
number for each level in each row, and x'AA'x would lose twice the digits that an ill-conditioned design cancels.
So A is split. The dense columns reach only a few directions of the result, and X A is formed along those. In the
other directions only the cells matter, and their share is looked up in tables of inner products.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
lazy from scipy import sparse

from lmcli.arrays import Floats, Integers
from lmcli.linalg import compensated
from lmcli.linalg.block import Block, CellCoding, dense_columns
from lmcli.linalg.compensated import Pair
from lmcli.linalg.indicators import places
from lmcli.linalg.triangle import norms

# What earlier rows leave of a row is rounding, in double-double, below this share of it.
_DEPENDENT = 1e-24
_CACHED_CELLS = 1 << 16


def _along(rows: Pair, directions: Pair) -> Pair:
    """rows directions', with full precision in each row whatever its units."""
    return compensated.matmul(directions, rows.transposed).transposed


def _orthonormal(rows: Pair) -> Pair:
    """Rows with the same span, by Gram-Schmidt in double-double."""
    found = rows.at(slice(0))
    for index, length in enumerate(norms(rows.high, axis=1)):
        row = rows.at([index])
        for _ in range(2):
            row = compensated.subtract(row, compensated.matmul(_along(row, found), found))
        if (left := norms(row.high, axis=1)) > _DEPENDENT * length:
            row = compensated.divide(row, Pair(left))
            excess = compensated.subtract(_along(row, row), Pair(np.ones(1))).high
            found = compensated.concatenate([found, compensated.add(row, Pair(row.high * (-excess / 2)))])
    return found


@dataclass(frozen=True, eq=False)
class Split:
    """X A = (X transform) directions + S by_cell. The directions are orthonormal, and orthogonal to `by_cell`."""

    transform: Pair
    directions: Floats
    by_cell: Pair

    @classmethod
    def of(cls, matrix: Pair, dense: Integers, steps: Sequence[Any], precise: bool) -> Split:
        """`steps` are sparse matrices that, in turn, restate combinations of the coded columns as ones of S."""
        arithmetic, directions = compensated.arithmetic(precise), _orthonormal(matrix.at(dense))
        step, width = max(16, _CACHED_CELLS // len(matrix.high)), matrix.high.shape[1]
        transform = compensated.concatenate(
            [_along(matrix.at(slice(start, start + step)), directions) for start in range(0, len(matrix.high), step)]
        )
        high = np.empty((steps[-1].shape[0], width))
        low = np.empty(high.shape if precise else (1, width))
        for start in range(0, width, step):
            columns = (slice(None), slice(start, start + step))
            reached = arithmetic.matmul(directions.at(columns).transposed, transform.transposed).transposed
            rest = arithmetic.add(matrix.at(columns), compensated.negative(reached))
            high[columns], low[columns] = reduce(lambda rest, step: arithmetic.sparse_matmul(step, rest), steps, rest)
        return cls(transform, directions.high, Pair(high, low if precise else 0.0))


@dataclass(frozen=True, eq=False)
class CellForm:
    """Each row's squared length in S A, from the inner products of the rows of A that can meet in a row of S."""

    # For each pair of slots: a vector if they belong to the same cells, or else a matrix.
    tables: tuple[Pair, ...]
    precise: bool

    @classmethod
    def of(cls, by_cell: Pair, codings: Sequence[CellCoding], precise: bool) -> CellForm:
        arithmetic, tables = compensated.arithmetic(precise), []
        slots = [(group, slice(own[0], own[-1] + 1)) for group, rows in enumerate(places(codings)) for own in rows]
        step = max(1, _CACHED_CELLS // max(1, by_cell.high.shape[1]))
        for (group, rows), (other_group, other_rows) in combinations_with_replacement(slots, 2):
            a, b = by_cell.at(rows), by_cell.at(other_rows)
            if group == other_group:
                runs = (slice(start, start + step) for start in range(0, len(a.high), step))
                tables.append(compensated.concatenate([arithmetic.row_products(a.at(run), b.at(run)) for run in runs]))
            else:
                tables.append(arithmetic.matmul(a, b.transposed))
        return cls(tuple(tables), precise)

    def __call__(self, slots: Sequence[tuple[Integers, Pair | None]]) -> Floats:
        """`slots` has the rows' codes and slope for each slot of S."""
        arithmetic, total = compensated.arithmetic(self.precise), Pair(np.zeros(len(slots[0][0])))
        for (a, b), table in zip(combinations_with_replacement(slots, 2), self.tables, strict=True):
            term = table.at(a[0] if table.high.ndim == 1 else (a[0], b[0]))
            term = reduce(arithmetic.multiply, (slope for _, slope in (a, b) if slope is not None), term)
            total = arithmetic.add(total, term if a is b else Pair(2 * term.high, 2 * term.low))
        return total.high.clip(min=0)


@dataclass(frozen=True, eq=False)
class RowLengths:
    """The length of each row of [X y] A, for blocks with these codings or with none."""

    transform: Pair
    form: CellForm | None
    precise: bool
    # A power of two that A was divided by, so that squares neither overflow nor vanish.
    unit: float

    @classmethod
    def of(cls, matrix: Pair, codings: Sequence[CellCoding], precise: bool, size: float = 1.0) -> RowLengths:
        """`precise` is for products in which most digits cancel, and `size` is near that of the lengths."""
        unit = float(np.ldexp(1.0, np.frexp(size)[1]))
        matrix = Pair(matrix.high / unit, matrix.low / unit)
        if not codings or not matrix.high.size:
            return cls(matrix, None, precise, unit)
        identity = sparse.eye_array(len(matrix.high), format="csr")
        coding = sparse.vstack([coding.matrix @ identity[coding.columns] for coding in codings], format="csr")
        # Slopes are not centred here, so digits cancel, and a quadratic form loses twice as many.
        careful = precise or any(len(coding.spans) > 1 for coding in codings)
        split = Split.of(matrix, dense_columns(len(matrix.high), list(codings)), [coding], careful)
        return cls(split.transform, CellForm.of(split.by_cell, codings, careful), precise, unit)

    def __call__(self, block: Block) -> Floats:
        product = block.times(self.transform, self.precise)
        squares: Floats = np.einsum("ij,ij->i", product, product)
        if self.form is not None:
            for rows in block.slices():
                cells = block.take(rows).cells
                squares[rows] += self.form([(terms.codes, slope) for terms in cells for slope in (None, *terms.slopes)])
        return self.unit * np.sqrt(squares)
