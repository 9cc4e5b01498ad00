"""One absorbed factor: a constant for each level, and perhaps slopes.

Within each level, the slope variables are made orthogonal to the constant and to each other. Every effect of the
factor is then a weighted mean of its own, as it is without slopes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lmcli.arrays import Floats, Integers
from lmcli.linalg.fixed_effects.levels import level_totals, one_value_each

# A level has no slope on a variable if the earlier ones leave less than this share of its length there.
_DEPENDENT = 1e-10
# Nor if its values differ only in their last bits.
_CONSTANT = 1e-14


def product[A: Floats | None](first: A, *others: Floats | None) -> A:
    """None stands for ones."""
    result: Any = first
    for other in others:
        result = result if other is None else other if result is None else result * other
    return result  # type: ignore[no-any-return]


def reciprocal(values: Floats) -> Floats:
    """Zero where there is none."""
    return np.divide(1.0, values, out=np.zeros_like(values), where=values > 0)


@dataclass(frozen=True, eq=False)
class LevelBasis:
    """Orthogonal columns for each level: u[0] = 1, and u[j + 1] = t[j] - origins[j] - sum(loadings[j][i] u[i])."""

    # The weighted squared length of each column in each level. It is 0 where a slope cannot be estimated.
    totals: Floats
    origins: tuple[Floats, ...] = ()
    loadings: tuple[tuple[Floats, ...], ...] = ()

    @property
    def levels(self) -> int:
        return int(self.totals.shape[1])

    def columns(self, codes: Integers, slopes: Sequence[Floats]) -> list[Floats | None]:
        """The columns' values in some rows. The first is None, for ones."""
        columns: list[Floats | None] = [None]
        for slope, origin, loadings in zip(slopes, self.origins, self.loadings, strict=True):
            column = slope - origin[codes]
            for loading, earlier in zip(loadings, columns, strict=True):
                column -= product(loading[codes], earlier)
            columns.append(column)
        return columns

    def leverage(self, codes: Integers, columns: Sequence[Floats | None]) -> Floats:
        """Each row's leverage under this factor alone, over its weight."""
        leverage = np.zeros(len(codes))
        for column, totals in zip(columns, self.totals, strict=True):
            leverage += product(reciprocal(totals[codes]), column, column)
        return leverage

    def as_written(self, effects: Floats) -> Floats:
        """Effects of the orthogonal columns, restated for the constant and the slope variables themselves."""
        restated = effects.copy()
        for place in reversed(range(len(self.origins))):
            restated[: place + 1] -= np.array(self.loadings[place]) * restated[place + 1]
            restated[0] -= self.origins[place] * restated[place + 1]
        return restated


@dataclass(frozen=True, eq=False)
class AbsorbedFactor:
    """Over all rows. Every level is present."""

    codes: Integers
    slopes: tuple[Floats, ...]
    basis: LevelBasis
    columns: tuple[Floats | None, ...]

    @classmethod
    def of(cls, codes: Integers, slopes: Sequence[Floats], weights: Floats | None) -> Self:
        columns: list[Floats | None] = [None]
        totals, origins, loadings = [level_totals(codes, weights)], [], []
        for slope in slopes:
            # One of the level's own values is subtracted exactly, however large the variable's offset.
            origins.append(one_value_each(codes, slope))
            column = slope - origins[-1][codes]
            before = level_totals(codes, product(column, column, weights))
            found = []
            for earlier, total in zip(columns, totals, strict=True):
                found.append(level_totals(codes, product(column, earlier, weights)) * reciprocal(total))
                column -= product(found[-1][codes], earlier)
            after = level_totals(codes, product(column, column, weights))
            rounding = _DEPENDENT**2 * before + np.square(_CONSTANT * origins[-1]) * totals[0]
            totals.append(np.where(after > rounding, after, 0.0))
            loadings.append(tuple(found))
            columns.append(column)
        basis = LevelBasis(np.array(totals), tuple(origins), tuple(loadings))
        return cls(codes, tuple(slopes), basis, tuple(columns))

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(self.basis.totals))

    def without_slopes(self) -> AbsorbedFactor:
        return AbsorbedFactor(self.codes, (), LevelBasis(self.basis.totals[:1]), (None,))
