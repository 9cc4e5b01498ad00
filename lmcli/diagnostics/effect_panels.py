"""What the model predicts as one predictor changes: a curve through the data, or the means of a factor's levels."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from lmcli.arrays import Floats, Integers
from lmcli.diagnostics.coefficient_panels import MOST_INTERVALS
from lmcli.diagnostics.effects import Effect, Variable, level_count, name_of
from lmcli.diagnostics.points import PlottedRows, data_points, sample_caption
from lmcli.errors import listed
from lmcli.figure import Band, Curve, Figure, Intervals, Scatter, Series
from lmcli.formula.design import Coding
from lmcli.inference.axes import GridAxis, points_at
from lmcli.inference.grid import Grid, Points
from lmcli.linalg.covariance import Covariance
from lmcli.linalg.distributions import t_critical
from lmcli.readers.labels import value_names

_CURVE_POINTS = 200
# Terms such as month(date) make a curve over time change often.
_TIME_POINTS = 1500
# A number with more values than this is split at three of its quantiles.
_FEW_VALUES = 6
_QUANTILES = (0.1, 0.5, 0.9)
# Names longer than this in all do not fit along the x axis.
_AXIS_CHARACTERS = 48


class _Grouping(NamedTuple):
    """The series of a panel: their names, their levels or values, and the series of each plotted row."""

    names: Sequence[str]
    values: Floats | Integers
    members: Integers
    caption: str = ""


def _set(points: Points, variable: Variable | None, values: Floats | Integers) -> Points:
    if isinstance(variable, Coding):
        return Points(points.size, {**points.levels, variable.node.label: values.astype(np.intp)}, points.columns)
    columns = {} if variable is None else {variable: values.astype(float)}
    return Points(points.size, points.levels, {**points.columns, **columns})


@dataclass(frozen=True, eq=False)
class EffectPlots:
    """`label` gives the name to show for a variable, and `at` holds some predictors at given values."""

    grid: Grid
    covariance: Covariance
    level: float
    label: Callable[[str], str]
    at: Mapping[str, GridAxis] = field(default_factory=dict)

    def figures(self, effects: Sequence[Effect]) -> list[Figure]:
        """One for each effect, from one pass over the rows."""
        numbers = list(dict.fromkeys(name for effect in effects for name in effect if isinstance(name, str)))
        groups = [(within, of) for of, within in effects if isinstance(of, str) and isinstance(within, Coding)]
        rows = data_points(self.grid.model, numbers, groups) if numbers else None
        figures = []
        for of, within in effects:
            split = self._split(within, rows)
            if isinstance(of, Coding):
                figures.append(self._means(of, within, split))
            elif rows:
                figures.append(self._curves(of, within, split, rows))
        return figures

    def _scale(self, name: str) -> Literal["number", "date", "timestamp"]:
        kind = self.grid.model.sample.runner.scan.kinds[name]
        return kind if kind in ("date", "timestamp") else "number"

    def _written(self, name: str, value: float) -> str:
        scale = self._scale(name)
        if scale == "number":
            return f"{value:.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"
        return str(value_names(np.array([value]).round(), scale)[0].as_py())

    def _split(self, within: Variable | None, rows: PlottedRows | None) -> _Grouping:
        columns = rows.columns if rows else {}
        if within is None:
            return _Grouping([""], np.zeros(1), np.zeros(len(columns.get("row", ())), int))
        if isinstance(within, Coding):
            codes = columns.get(f"levels {within.node.label}", np.zeros(0)).astype(int)
            return _Grouping(within.levels or (), np.arange(level_count(within)), codes)
        assert rows
        found, caption = columns[f"values {within}"], ""
        if within in self.at:
            values = np.unique(np.asarray(self.at[within].values))
            caption = f"{self.label(within)} is set at the values given."
        elif len(values := np.unique(found[np.isfinite(found)])) > _FEW_VALUES:
            values = np.unique(np.nanquantile(found[rows.sampled], _QUANTILES, method="nearest"))
            caption = f"{self.label(within)} is set at its 10th, 50th and 90th percentiles."
        names = [self._written(within, value) for value in values.tolist()]
        return _Grouping(names, values, np.abs(found[:, None] - values).argmin(axis=1), caption)

    def _points(self, effect: Effect, x: Floats | Integers, split_value: float) -> Points:
        size = len(x)
        points = points_at(list(self.at.values()), np.zeros((len(self.at), size), int))
        return _set(_set(points, effect.of, x), effect.within, np.full(size, split_value))

    def _limits(self, points: Points) -> Floats:
        """Rows of estimates, lower limits and upper limits."""
        estimates, errors = self.grid.estimated(self.grid.means(points), self.covariance)
        estimates = np.where(self.grid.occurring(points) & np.isfinite(estimates), estimates, np.nan)
        margin = t_critical(self.level, self.covariance.df) * errors
        return np.array([estimates, estimates - margin, estimates + margin])

    def _captions(
        self, effect: Effect, x: Floats | Integers, split: _Grouping, limits: Sequence[Floats]
    ) -> Iterator[str]:
        """Where the other predictors are."""
        grid, label, design = self.grid, self.label, self.grid.model.design
        points = grid.completed(self._points(effect, x[:1], split.values[0]))
        given = [f"{label(name)} = {axis.labels[0]}" for name, axis in self.at.items() if name != effect.within]
        held = [f"{label(shown)} = {self._written(k, mean)}" for shown, k, mean in grid.held_means(points.columns)]
        averaged = [label(name) for name in design.factors if name not in points.levels]
        absorbed = [label(term.label) for term in design.formula.absorbed]
        yield split.caption
        yield f"Set at {listed(given)}." if given else ""
        yield f"Held at {'their means' if held[1:] else 'its mean'}: {listed(held)}." if held else ""
        yield f"Averaged over the levels of {listed(averaged)}." if averaged else ""
        yield f"The absorbed effects of {listed(absorbed)} are at their mean." if absorbed else ""
        for name in grid.steady(points.columns):
            yield f"{label(name)} has the same value in every period, so its lags equal it and its differences are 0."
        if any(np.isnan(estimates).any() for estimates, *_ in limits):
            yield "Nothing is drawn where empty cells or aliased terms leave the model with no estimate."

    def _curves(self, name: str, within: Variable | None, split: _Grouping, rows: PlottedRows) -> Figure:
        x, y, scale = rows.columns[f"values {name}"], rows.columns["observed"], self._scale(name)
        effect, known = Effect(name, within), np.isfinite(x)
        series, limits = [], []
        for index, (series_name, value) in enumerate(zip(split.names, split.values.tolist(), strict=True)):
            own = known & (split.members == index)
            # Each curve spans its own rows, and claims nothing beyond them.
            span = x[own] if own.any() and np.ptp(x[own]) else x[known]
            at = np.linspace(span.min(), span.max(), _CURVE_POINTS if scale == "number" else _TIME_POINTS)
            # More places where the rows are dense, which is where a logarithm bends.
            at = np.append(at, np.quantile(span, np.linspace(0, 1, _CURVE_POINTS // 4)))
            at = np.unique(at.round() if scale == "date" else at)
            limits.append(found := self._limits(self._points(effect, at, value)))
            series.append(Series(series_name, x[own], y[own], Curve("fit", at, found[0]), Band(at, *found[1:])))
        panel = Scatter(
            f"Fitted {'curves' if within else 'curve'} and {100 * self.level:g}% confidence band{'s' * bool(within)}",
            self.label(name),
            self.label(self.grid.model.design.formula.response.label),
            series=tuple(series),
            legend_title=self.label(name_of(within)) if within else "",
            x_scale="whole" if scale == "number" and (x[known] == x[known].round()).all() else scale,
        )
        captions = list(self._captions(effect, x[known], split, limits))
        nearest = ", marked by the nearest of those values" if split.caption else ""
        observed = f"Points are the rows as observed{nearest}." if any(captions) else ""
        return Figure.of([panel], *captions, observed, sample_caption(self.grid.model))

    def _means(self, factor: Coding, within: Variable | None, split: _Grouping) -> Figure:
        names, effect = (factor.levels or ())[:MOST_INTERVALS], Effect(factor, within)
        x = np.arange(len(names), dtype=float)
        limits = [self._limits(self._points(effect, x, value)) for value in split.values.tolist()]
        title = f"Fitted means and {100 * self.level:g}% confidence intervals"
        own, response = self.label(factor.node.label), self.label(self.grid.model.design.formula.response.label)
        legend = self.label(name_of(within)) if within else ""
        panel: Scatter | Intervals
        if len(names) * (max(map(len, names)) + 2) <= _AXIS_CHARACTERS:
            series = tuple(
                Series(name, x, found[0], bars=Band(x, *found[1:]), joined=within is not None)
                for name, found in zip(split.names, limits, strict=True)
            )
            panel = Scatter(title, own, response, series=series, legend_title=legend, x_names=names)
        else:
            estimate, low, high = np.stack(limits, axis=1) if within else limits[0]
            shown = tuple(split.names) if within else ()
            panel = Intervals(f"{title}, by {own}", response, names, estimate, low, high, None, shown, legend)
        cut = f"The first {len(names)} of {level_count(factor):,} levels." if level_count(factor) > len(names) else ""
        return Figure.of([panel], *self._captions(effect, x, split, limits), cut)
