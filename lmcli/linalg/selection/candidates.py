"""The models that can be made from a formula's terms, and their AIC or BIC."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from lmcli.arrays import Floats, Integers
from lmcli.errors import Unfittable, counted
from lmcli.linalg.selection.columns import ScaledColumns, Submodel
from lmcli.linalg.selection.terms import TermStructure, Variables
from lmcli.linalg.triangle import Triangle

type Criterion = Literal["aic", "bic"]

# Criteria are tied if their residual sums of squares differ by no more than this share.
_TIE = 1e-11
_NEGLIGIBLE_SHARE = 1e-9


@dataclass(frozen=True, eq=False)
class Candidates:
    """Every model has the intercept, if there is one, so `matrix` is centred and ranks here do not count it."""

    structure: TermStructure
    matrix: ScaledColumns
    positions: Mapping[Variables, Integers]
    rows: int
    log_weights: float
    # What the criterion charges for a parameter.
    penalty: float

    @classmethod
    def of(
        cls, triangle: Triangle, structure: TermStructure, columns: Mapping[Variables, slice], criterion: Criterion
    ) -> Candidates:
        """`columns` places each of the structure's terms and extras in the triangle, with all factors as contrasts."""
        matrix = ScaledColumns.of(triangle)
        matrix = matrix.centred() if structure.intercept else matrix.unshifted(triangle.shift)
        places = np.arange(len(triangle.shift)) - structure.intercept
        positions = {component: places[columns[component]] for component in (*structure.terms, *structure.extras)}
        penalty = 2.0 if criterion == "aic" else math.log(triangle.rows)
        result = cls(structure, matrix, positions, triangle.rows, triangle.log_weights, penalty)
        if result.largest.rank + structure.intercept >= triangle.rows:
            raise Unfittable(
                f"The largest model has a coefficient for each of the {counted(triangle.rows, 'row')}, so it fits "
                f"them exactly and has no {criterion.upper()}. Offer fewer terms, or use --method lasso.",
                "no_rows",
            )
        return result

    @cached_property
    def largest(self) -> Submodel:
        return self.fit(range(len(self.structure.terms)))

    @cached_property
    def dependent(self) -> Integers:
        """The columns that take part in some aliasing. Each of the others adds one to the rank of any model."""
        fit = self.matrix.fit(self.columns(self.positions))
        return np.append(fit.kept[(np.abs(fit.combinations) > _NEGLIGIBLE_SHARE).any(axis=1)], fit.aliased)

    @property
    def tie(self) -> float:
        """Criteria that are closer than this differ only by rounding."""
        return _TIE * self.rows

    @cached_property
    def least_rss(self) -> float:
        """Less than this is rounding. All exact fits count as this much, so that the smallest of them wins."""
        fit, noise = self.largest, self.matrix.noise
        # Coefficients that are large only because columns nearly cancel say nothing of other models' rounding.
        sizes = np.minimum(np.abs(fit.inverse @ fit.effects), 1.0)
        return max(float(noise[-1] + sizes @ noise[fit.kept]) ** 2, 1e-200)

    def columns(self, components: Iterable[Variables]) -> Integers:
        return np.concatenate([np.empty(0, np.intp), *(self.positions[part] for part in dict.fromkeys(components))])

    def _spanned(self, model: Sequence[int]) -> Integers:
        return self.columns([*parts for parts in self.structure.spans(model).values()])

    def fit(self, model: Sequence[int]) -> Submodel:
        return self.matrix.fit(self._spanned(model))

    def triangle_columns(self, model: Sequence[int]) -> Integers:
        """The model's columns in the triangle, in order."""
        intercept = int(self.structure.intercept)
        return np.append(np.arange(intercept), np.sort(self._spanned(model)) + intercept)

    def criteria(self, rss: Floats | float, rank: Integers | int) -> Floats:
        """R's AIC or BIC, in which the variance is a parameter too."""
        scale = 2 * math.log(self.matrix.scale[-1])
        constant = self.rows * (math.log(2 * math.pi / self.rows) + 1 + scale) - self.log_weights
        constant += self.penalty * (self.structure.intercept + 1)
        return np.asarray(self.rows * np.log(np.maximum(rss, self.least_rss)) + self.penalty * rank + constant)

    def criterion(self, fit: Submodel) -> float:
        return float(self.criteria(fit.rss, fit.rank))
