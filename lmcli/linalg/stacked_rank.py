"""Aliased columns in a stack of fits.

Small groups often lack what a column needs: a dummy is never 1, a size never changes, or there are fewer rows than
columns. Groups that lose the same column for the same reason are set apart, to be solved again without it.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lmcli.arrays import Floats, Integers
from lmcli.linalg.null_space import ROUNDING_SHARE
from lmcli.linalg.stacked_fit import StackedFit

# Groups near a threshold of `solve` are left to it. The margins are on a column's noise, and on a negligible share.
_NOISE_MARGIN, _SHARE_MARGIN = 2, 30


@dataclass(frozen=True, eq=False)
class Aliasing:
    """The columns of X that every group of a stack keeps, and each group's `Fit.null_space`."""

    kept: Integers
    null_spaces: Floats

    @classmethod
    def none(cls, groups: int, width: int) -> Aliasing:
        return cls(np.arange(width), np.zeros((groups, width, 0)))

    @property
    def width(self) -> int:
        return int(self.null_spaces.shape[1])

    def spread(self, values: Floats, filling: float, axis: int) -> Floats:
        """From an entry for each kept column along an axis, to one for each column."""
        if len(self.kept) == self.width:
            return values
        whole = np.full((*values.shape[:axis], self.width, *values.shape[axis + 1 :]), filling)
        whole.swapaxes(0, axis)[self.kept] = values.swapaxes(0, axis)
        return whole

    def further(self, fit: StackedFit) -> Iterator[tuple[Integers, Aliasing]]:
        """`fit` is of the kept columns. Gives each set of groups whose next aliased column has the same cause."""
        weak = fit.weak[:, :-1]
        firsts = np.where(weak.any(axis=1), weak.argmax(axis=1), -1)
        for column in np.unique(firsts[firsts >= 0]).tolist() if fit.rank > 1 else ():
            groups, combinations = _vanishing(fit, np.flatnonzero(firsts == column), column)
            causes = np.unique(combinations != 0, axis=0, return_inverse=True)[1]
            for own in (causes == cause for cause in np.unique(causes)):
                found = np.dstack([self.null_spaces[groups[own]], self.spread(combinations[own], 0.0, axis=1)])
                yield groups[own], Aliasing(np.delete(self.kept, column), found)


def _vanishing(fit: StackedFit, groups: Integers, column: int) -> tuple[Integers, Floats]:
    """The groups in which earlier columns clearly reproduce this one, and the combination that shows it in each."""
    triangles, combinations = fit.triangles[groups], np.zeros((len(groups), fit.rank))
    earlier = triangles[:, :column, :column], triangles[:, :column, column, None]
    combinations[:, :column], combinations[:, column] = -np.linalg.solve(*earlier)[..., 0], 1.0
    noise = np.vecdot(np.abs(combinations), fit.noise[groups, :-1])
    combinations[:, 0] -= np.vecdot(combinations, fit.shift[groups, :-1])
    shares = np.abs(combinations) * fit.lengths[groups, :-1]
    limit = ROUNDING_SHARE * shares.max(axis=1, keepdims=True)
    doubtful = ((shares > limit / _SHARE_MARGIN) & (shares < limit * _SHARE_MARGIN)).any(axis=1)
    clear = ~doubtful & (_NOISE_MARGIN * np.abs(triangles[:, column, column]) <= noise)
    return groups[clear], np.where(shares < limit, 0.0, combinations)[clear]
