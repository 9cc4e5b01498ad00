"""QR by Householder reflections, and the inverse of its R.

Wide matrices are mostly triangles already: two stacked, or one that lacks some columns. With the rows in order of
their first entries, such a matrix is a staircase, and each panel of columns needs only the rows that have begun.
"""

import numpy as np

from lmcli.arrays import Floats, Integers

# From this many columns, work goes by matrix products.
PANEL = 64
_CACHED_CELLS = 1 << 15


def invert(triangle: Floats) -> Floats:
    """The inverse of an upper triangle, by halves so that most of the work is matrix products."""
    size = len(triangle)
    if size <= PANEL:
        return np.linalg.inv(triangle)
    half = size // 2
    inverse = np.zeros_like(triangle)
    inverse[:half, :half] = first = invert(triangle[:half, :half])
    inverse[half:, half:] = second = invert(triangle[half:, half:])
    inverse[:half, half:] = -(first @ triangle[:half, half:]) @ second
    return inverse


def reflect(rows: Floats, normals: Floats) -> None:
    """In place, by each row of `normals` in turn. None may be zero."""
    products = np.triu(normals @ normals.T)
    products[np.diag_indices(len(normals))] /= 2
    rows -= normals.T @ (invert(products).T @ (normals @ rows))


def first_entries(matrix: Floats) -> Integers | None:
    """The column in which each row begins, if the matrix is wide and enough of a staircase for that to pay."""
    rows, width = matrix.shape
    if width <= 3 * PANEL or np.count_nonzero(matrix[:, 0]) >= rows / 2:
        return None
    nonzero = matrix != 0
    firsts = np.where(nonzero.any(axis=1), nonzero.argmax(axis=1), width)
    return firsts if firsts.mean() > width / 8 else None


def _by_panels(matrix: Floats, firsts: Integers) -> Floats:
    width = matrix.shape[1]
    order = np.argsort(firsts, kind="stable")
    work, firsts = matrix.take(order, axis=0), firsts[order]
    for start in range(0, min(work.shape), PANEL):
        stop = min(start + PANEL, width)
        rows = work[start : firsts.searchsorted(stop), start:]
        if not np.tril(rows[:, :PANEL], -1).any():
            continue
        packed, sizes = np.linalg.qr(rows[:, :PANEL], mode="raw")
        normals = np.triu(packed[: len(sizes)], 1) + np.eye(len(sizes), len(rows))
        reflect(rows[:, PANEL:], normals[sizes != 0])
        rows[:, :PANEL] = np.triu(packed.T)
    return work[:width].copy()


def householder(matrix: Floats) -> Floats:
    """R of the QR decomposition."""
    rows, width = matrix.shape
    if (firsts := first_entries(matrix)) is not None:
        return _by_panels(matrix, firsts)
    step = max(_CACHED_CELLS // width, 8 * width)
    if rows >= 2 * step:
        matrix = np.concatenate([householder(matrix[i : i + step]) for i in range(0, rows, step)])
    return np.asarray(np.linalg.qr(matrix, mode="r"))
