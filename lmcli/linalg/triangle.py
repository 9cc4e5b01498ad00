"""The R factor of [X y]: all that least squares needs to remember of the rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lmcli.arrays import Floats, Mask
from lmcli.linalg.block import Block
from lmcli.linalg.reflections import first_entries, householder, invert

# A Cholesky factor of A'A loses about as many digits as the largest variance inflation has. Below the
# first limit it is as good as Householder's R; below the second, one more round on A R⁻¹ makes it so.
_ONE_ROUND_INFLATION = 50.0
_TWO_ROUND_INFLATION = 1e8
_FEW_CELLS = 256
_SMALL_CELLS = 4096
_SHIFT_SAMPLE = 64
# Reducing rows costs the cube of the width, so it waits until there are this many for each column.
_ROWS_PER_COLUMN = 4


def norms(matrix: Floats, axis: int = 0) -> Floats:
    """Euclidean lengths whose squares may overflow or vanish."""
    if matrix.size <= _FEW_CELLS:
        return np.asarray(np.hypot.reduce(matrix, axis=axis, initial=0.0))
    columns = matrix.T if axis else matrix
    lengths: Floats = np.sqrt(np.einsum("i...,i...->...", columns, columns))
    if lengths.max() < 1e140 and lengths.min() > 1e-140:
        return lengths
    scale = np.abs(columns).max(axis=0, initial=np.finfo(float).tiny)
    scaled = columns / scale
    return np.asarray(np.sqrt(np.einsum("i...,i...->...", scaled, scaled)) * scale)


def _cholesky(gram: Floats, squares: Floats) -> tuple[Floats, Floats, Floats]:
    """R, R⁻¹, and the variance inflations of columns whose squared lengths were `squares`. NaN if there is no R."""
    try:
        r: Floats = np.linalg.cholesky(gram).T
    except np.linalg.LinAlgError:
        return gram, gram, squares * np.nan
    inverse = invert(r)
    return r, inverse, np.vecdot(inverse, inverse) * squares


def safe_cholesky(gram: Floats, squares: Floats) -> Floats | None:
    """R of what other columns leave of ones with these squared lengths, if it is as good as Householder's."""
    r, _, inflation = _cholesky(gram, squares)
    return r if inflation.max() <= _ONE_ROUND_INFLATION and 1e-200 < squares.min() <= squares.max() < 1e200 else None


def _cholesky_qr(matrix: Floats, rounds: int = 2) -> Floats | None:
    gram = matrix.T @ matrix
    squares = gram.diagonal().copy()
    empty = (squares < 1e-200).nonzero()[0]
    if not squares.max() < 1e200 or (len(empty) and matrix[:, empty].any()):
        return None
    gram[empty, empty] = squares[empty] = 1.0
    r, inverse, inflation = _cholesky(gram, squares)
    if not inflation.max() <= _ONE_ROUND_INFLATION:
        if rounds == 1 or not inflation.max() <= _TWO_ROUND_INFLATION:
            return None
        if (inflation - np.square(inverse[:, -1]) * squares).max() <= _ONE_ROUND_INFLATION:
            # Only the last column is close to the others, as a well explained response is. Redo it alone.
            rest = matrix @ inverse[:, -1]
            missed = (rest @ matrix[:, :-1]) @ inverse[:-1, :-1]
            r[:-1, -1] += missed * r[-1, -1]
            r[-1, -1] *= np.sqrt(rest @ rest - missed @ missed)
        else:
            r[empty] = 0.0
            correction = _cholesky_qr((inverse.T @ matrix.T).T, rounds - 1)
            return None if correction is None else correction @ r
    r[empty] = 0.0
    return r


def r_factor(matrix: Floats) -> Floats:
    """R of the QR decomposition, by the fastest route that keeps its accuracy."""
    rows, width = matrix.shape
    r = _cholesky_qr(matrix) if matrix.size > _SMALL_CELLS and rows > width and first_entries(matrix) is None else None
    return householder(matrix) if r is None else r


def typical(values: Floats) -> Floats:
    """A point inside the cloud of rows. Subtracting it keeps large offsets out of the arithmetic."""
    sample = values[:: max(1, len(values) // _SHIFT_SAMPLE)]
    centre: Floats = sample[0] + np.ones(len(sample)) @ (sample - sample[0]) / len(sample)
    return centre


def log_weights(block: Block) -> float:
    return 0.0 if block.weights is None else float(np.log(block.weights).sum())


@dataclass(frozen=True, eq=False)
class Triangle:
    """R of the weighted rows of [X y] - shift. Only a model with an intercept is shifted."""

    # The triangle of some of the rows. Stacked on `waiting`, it has the same R as all of them.
    reduced: Floats
    waiting: tuple[Floats, ...]
    shift: Floats
    rows: int
    log_weights: float
    # Each column's error beyond that of a dense QR, as a length.
    noise: Floats | float = 0.0
    # The columns that came from a well-conditioned table of counts, and so met no row's rounding.
    counted: Mask | None = None

    @cached_property
    def r(self) -> Floats:
        return r_factor(np.concatenate([self.reduced, *self.waiting])) if self.waiting else self.reduced

    @classmethod
    def of(cls, block: Block) -> Triangle:
        """Overwrites the block's values."""
        values, shift = block.values, np.zeros(block.width)
        if block.intercept:
            shift[1:] = typical(values)[1:]
            values -= shift
        values = block.weighted(values)
        if block.rows < _ROWS_PER_COLUMN * block.width:
            return cls(np.empty((0, block.width)), (values,), shift, block.rows, log_weights(block))
        return cls(r_factor(values), (), shift, block.rows, log_weights(block))

    def merge(self, later: Triangle) -> Triangle:
        # The intercept is the first column, so a change of shift adds multiples of it to the others.
        change = later.shift - self.shift
        moved = (rows + np.outer(change, rows[:, 0]).T for rows in (later.reduced, *later.waiting))
        both = Triangle(
            self.reduced,
            (*self.waiting, *moved),
            self.shift,
            self.rows + later.rows,
            self.log_weights + later.log_weights,
        )
        stacked = len(both.reduced) + sum(map(len, both.waiting))
        return both if stacked < _ROWS_PER_COLUMN * len(change) else replace(both, reduced=both.r, waiting=())
