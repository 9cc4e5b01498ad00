"""The rows that a sandwich sums: each row of U, as `basis` describes it, times its weighted residual."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy import sparse

from lmcli.arrays import Floats, Integers
from lmcli.linalg.basis import Projected

# A product of two sparse entries costs as much as this many in a dense Gram matrix.
_SPARSE_COST = 200
_CACHED_CELLS = 1 << 17
_PAIRS_AT_ONCE = 1 << 20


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

    def lifted(self, lift: Floats) -> Scores:
        """As rows of Q, which has no indicators."""
        cells = self.indicators.shape[1]
        return Scores(self.indicators @ lift[:cells] + self.dense @ lift[cells:])

    def products(self, other: Scores) -> Floats:
        """The inner products of these columns with the other's."""
        dense: Floats = self.dense.T @ other.dense
        if self.indicators is None:
            return dense
        upper = [(self.indicators.T @ other.indicators).toarray(), self.indicators.T @ other.dense]
        return np.block([upper, [(other.indicators.T @ self.dense).T, dense]])

    def lifted_products(self, other: Scores, lift: Floats) -> Floats:
        """Those of the two as rows of Q. Neither those rows nor a table of all pairs of indicators is formed."""
        cells, used = self.indicators.shape[1], np.flatnonzero(np.bincount(self.indicators.indices))
        own = self.indicators.T.tocsr()[used]
        upper = Scores(own @ other.dense, own @ other.indicators).lifted(lift)
        lower = Scores(self.dense.T @ other.dense, self.dense.T @ other.indicators).lifted(lift)
        products: Floats = lift[used].T @ upper.dense + lift[cells:].T @ lower.dense
        return products


def _stacked_indicators(pieces: Sequence[Scores]) -> Any:
    return sparse.vstack([piece.indicators for piece in pieces], format="csr")


def pairs_are_quicker(pairs_per_row: float, entries_per_row: float, width: int) -> bool:
    """Than moving sums of dense scores that are this wide."""
    return _SPARSE_COST * pairs_per_row * entries_per_row**2 < width**2


def bartlett(keys: Integers, pieces: Sequence[Scores], lags: int, lift: Floats | None = None) -> Floats:
    """The sum of the products of all pairs of scores, each weighted by 1 - distance / (lags + 1) if that is positive.

    The distance is that of their keys, of which there is one for each row of the pieces. With a `lift`, sparse scores
    are taken by pairs, and the sum is in Q.
    """
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    if pieces[0].indicators is None:
        return _by_moving_sums(keys, order, [piece.dense for piece in pieces], lags)
    scores = Scores(np.concatenate([piece.dense for piece in pieces]), _stacked_indicators(pieces))
    firsts = keys.searchsorted(keys - lags)
    pairs_per_row, entries_per_row = np.mean(np.arange(len(keys)) - firsts) + 1, scores.indicators.nnz / len(keys)
    if lift is not None or pairs_are_quicker(float(pairs_per_row), entries_per_row, scores.indicators.shape[1]):
        return _by_pairs(keys, firsts, scores[order], lags, lift)
    return _by_moving_sums(keys, order, [np.hstack([scores.indicators.toarray(), scores.dense])], lags)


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


def _by_pairs(keys: Integers, firsts: Integers, scores: Scores, lags: int, lift: Floats | None) -> Floats:
    """For sparse scores in order of key. Each row meets the weighted sum of those from its entry in `firsts` on."""
    half, size = np.zeros(()), max(1, _PAIRS_AT_ONCE // (lags + 1))
    for start in range(0, len(keys), size):
        rows, reached = slice(start, start + size), slice(firsts[start], start + size)
        counts = np.arange(start + 1, start + 1 + len(firsts[rows])) - firsts[rows]
        ends = np.append(0, counts.cumsum())
        partners = np.arange(ends[-1]) + np.repeat(firsts[rows] - ends[:-1], counts)
        weights = 1 - (np.repeat(keys[rows], counts) - keys[partners]) / (lags + 1)
        # Adding the transpose counts a row with itself twice.
        weights[ends[1:] - 1] = 0.5
        earlier = scores[reached]
        band = sparse.csr_array((weights, partners - reached.start, ends), (len(counts), len(earlier.dense)))
        met = Scores(band @ earlier.dense, band @ earlier.indicators)
        half = half + (scores[rows].products(met) if lift is None else scores[rows].lifted_products(met, lift))
    return half + half.T
