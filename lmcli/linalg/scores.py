"""The rows that a sandwich sums: each row of U, as `basis` describes it, times its weighted residual."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy import sparse

from lmcli.arrays import Floats, Integers
from lmcli.linalg.basis import SPARSE_COST, Projected, netted
from lmcli.linalg.triangle import norms

_CACHED_CELLS = 1 << 17
_PAIRS_AT_ONCE = _DENSE_CELLS = 1 << 20


@dataclass(frozen=True, eq=False)
class Scores:
    """The columns of large factors are in `indicators`, a scipy.sparse array, and come before the `dense` ones."""

    dense: Floats
    indicators: Any = None

    @classmethod
    def of(cls, projected: Projected, sigma: float) -> Scores:
        """Overwrites the projected rows."""
        factor = projected.score_factor(sigma)
        return cls(projected.scaled(factor), projected.indicators and projected.indicators.matrix(factor))

    @classmethod
    def summed(cls, pieces: Sequence[Scores], codes: Integers, count: int) -> Scores:
        """A row for each code. The codes run through the rows of all the pieces."""
        codes, totals = codes.astype(np.intp), np.empty((pieces[0].dense.shape[1], count))
        # A column at a time, so that the pieces are never held twice.
        for total, first, *later in zip(totals, *(piece.dense.T for piece in pieces), strict=True):
            total[:] = np.bincount(codes, np.concatenate([first, *later]) if later else first, count)
        if pieces[0].indicators is None:
            return cls(totals.T)
        members = sparse.csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), (count, len(codes)))
        return cls(totals.T, members.tocsr() @ _stacked_indicators(pieces))

    def __getitem__(self, rows: Integers | slice) -> Scores:
        dense = self.dense[rows] if isinstance(rows, slice) else self.dense.T.take(rows, axis=1).T
        return Scores(dense, None if self.indicators is None else self.indicators[rows])

    @property
    def nbytes(self) -> int:
        return int(self.dense.nbytes + (0 if self.indicators is None else 12 * self.indicators.nnz))

    def netted(self, netting: Any) -> Scores:
        """Times a `Basis.netting`."""
        if netting is None:
            return self
        cells = self.indicators.shape[1]
        if sparse.issparse(netting):
            return Scores(self.dense, self.indicators @ netting[:cells, : netting.shape[1] - self.dense.shape[1]])
        return Scores(self.indicators @ netting[:cells] + self.dense @ netting[cells:])

    def products(self, other: Scores, netting: Any = None) -> Floats:
        """The inner products of these columns with the other's, after any `Basis.netting`."""
        dense: Floats = self.dense.T @ other.dense
        if self.indicators is None:
            return dense
        own = self.indicators.T.tocsr()
        blocks = [[own @ other.indicators, own @ other.dense], [(other.indicators.T @ self.dense).T, dense]]
        products = sparse.block_array([[*map(sparse.csr_array, row)] for row in blocks], format="csr")
        return np.asarray(products.toarray() if netting is None else netted(products, netting))

    def gram(self, netting: Any = None) -> Floats:
        """For sums of many rows, each of which may hold too many levels for their pairs to be formed."""
        if self.indicators is None:
            return self.products(self)
        width = self.indicators.shape[1] + self.dense.shape[1] if netting is None else netting.shape[1]
        step = _DENSE_CELLS // width + 1
        if netting is None or sparse.issparse(netting):
            net = self.netted(netting)
            if pairs_are_quicker(1, float(norms(np.diff(net.indicators.indptr) / len(net.dense) ** 0.5)), width):
                return net.products(net)
        runs = (self[start : start + step].netted(netting).filled() for start in range(0, len(self.dense), step))
        return np.asarray(sum(run.T @ run for run in runs))

    def filled(self) -> Floats:
        """All the columns, with their zeros."""
        return self.dense if self.indicators is None else np.hstack([self.indicators.toarray(), self.dense])


def _stacked_indicators(pieces: Sequence[Scores]) -> Any:
    return sparse.vstack([piece.indicators for piece in pieces], format="csr")


def pairs_are_quicker(pairs_per_row: float, entries_per_row: float, width: int) -> bool:
    """Than moving sums of dense scores that are this wide."""
    return SPARSE_COST * pairs_per_row * entries_per_row**2 < width**2


def bartlett(keys: Integers, pieces: Sequence[Scores], lags: int, netting: Any = None) -> Floats:
    """The sum of the products of all pairs of scores, each weighted by 1 - distance / (lags + 1) if that is positive.

    The distance is that of their keys, of which there is one for each row of the pieces. With a `Basis.netting`,
    sparse scores are taken by pairs, and the sum is after it.
    """
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    if pieces[0].indicators is None:
        return _by_moving_sums(keys, order, [piece.dense for piece in pieces], lags)
    scores = Scores(np.concatenate([piece.dense for piece in pieces]), _stacked_indicators(pieces))
    firsts = keys.searchsorted(keys - lags)
    pairs_per_row, entries_per_row = np.mean(np.arange(len(keys)) - firsts) + 1, scores.indicators.nnz / len(keys)
    if netting is not None or pairs_are_quicker(float(pairs_per_row), entries_per_row, scores.indicators.shape[1]):
        return _by_pairs(keys, scores[order], lags, netting)
    return _by_moving_sums(keys, order, [scores.filled()], lags)


def _by_moving_sums(keys: Integers, order: Integers, scores: Sequence[Floats], lags: int) -> Floats:
    """A pair's weight is the overlap of two windows of lags + 1 periods, so the sum is the Gram matrix of a moving sum.

    That changes only where a score enters or leaves, so gaps and lags cost nothing. `order` sorted the keys.
    """
    places = np.empty_like(order)
    places[order] = np.arange(1, len(keys) + 1)
    running, done = np.zeros((len(keys) + 1, scores[0].shape[1])), 0
    for piece in scores:
        running[places[done : (done := done + len(piece))]] = piece
    np.cumsum(running, axis=0, out=running)
    changes = np.concatenate([keys, keys + (lags + 1)])
    events = np.argsort(changes, kind="stable")
    lengths = np.diff(changes[events])
    lasting = np.flatnonzero(lengths)
    entered = np.cumsum(events < len(keys))[lasting]
    left, weights = lasting + 1 - entered, np.sqrt(lengths[lasting] / (lags + 1))
    meat, size = np.zeros((running.shape[1],) * 2), _CACHED_CELLS // max(1, running.shape[1]) + 256
    for rows in (slice(start, start + size) for start in range(0, len(lasting), size)):
        sums = running.take(entered[rows], axis=0) - running.take(left[rows], axis=0)
        sums *= weights[rows, None]
        meat += sums.T @ sums
    return meat


def earlier_sums(keys: Integers, scores: Scores, lags: int | Integers) -> Iterator[tuple[slice, Scores]]:
    """For runs of scores in order of key: the weighted sum of those within each row's lags, with half of its own."""
    lags = np.broadcast_to(lags, keys.shape)
    firsts, size = keys.searchsorted(keys - lags), max(1, _PAIRS_AT_ONCE // (int(lags.max()) + 1))
    for start in range(0, len(keys), size):
        rows, reached = slice(start, start + size), slice(firsts[start], start + size)
        counts = np.arange(start + 1, start + 1 + len(firsts[rows])) - firsts[rows]
        ends = np.append(0, counts.cumsum())
        partners = np.arange(ends[-1]) + np.repeat(firsts[rows] - ends[:-1], counts)
        weights = 1 - (np.repeat(keys[rows], counts) - keys[partners]) / np.repeat(lags[rows] + 1, counts)
        # Adding the transpose counts a row with itself twice.
        weights[ends[1:] - 1] = 0.5
        earlier = scores[reached]
        band = sparse.csr_array((weights, partners - reached.start, ends), (len(counts), len(earlier.dense)))
        yield rows, Scores(band @ earlier.dense, None if earlier.indicators is None else band @ earlier.indicators)


def _by_pairs(keys: Integers, scores: Scores, lags: int, netting: Any) -> Floats:
    half = np.asarray(sum(scores[rows].products(met, netting) for rows, met in earlier_sums(keys, scores, lags)))
    return np.asarray(half + half.T)
