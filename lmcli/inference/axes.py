"""From --of, --within and --at to the points of the reference grid that they ask for."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lmcli.arrays import Floats, Integers
from lmcli.errors import InvalidOption, LmfitError, suggestion
from lmcli.formula.at import column_of, settings
from lmcli.formula.design import Coding
from lmcli.formula.evaluate import Evaluator
from lmcli.formula.lags import held_constant
from lmcli.inference.grid import Grid, Points
from lmcli.inference.nesting import ancestors_of
from lmcli.readers.frame import Frame

_MOST_POINTS = 50_000
# A colon or star that is outside brackets and backticks.
_CROSS = re.compile(r"[:*](?![^(]*\))(?=(?:[^`]*`[^`]*`)*[^`]*$)")


@dataclass(frozen=True, eq=False)
class GridAxis:
    """A factor with some of its levels, or a number column with some values."""

    name: str
    labels: tuple[str, ...]
    codes: Integers | None = None
    values: Floats | None = None
    # A parent that its nested factor's level already implies is left out of the labels.
    shown: bool = True

    @classmethod
    def of(cls, factor: Coding) -> GridAxis:
        levels = factor.levels or ()
        return cls(factor.node.label, levels, np.arange(len(levels)))


def _set_axis(grid: Grid, name: str, cells: list[str]) -> GridAxis:
    sample = grid.model.sample
    column = column_of(name, cells, sample.runner.scan.kinds[name])
    assert column.labels
    labels, factor = column.labels.texts().to_pylist(), grid.factor(name)
    if factor and name not in grid.held and grid.columns_of(factor.node) == [name]:
        frame = held_constant(Frame(len(cells), {name: column}), [factor.node])
        codes, levels = factor.codes(Evaluator(frame, sample.selector.state).column(factor.node)), factor.levels or ()
        if (codes < 0).any():
            wrong = labels[codes.argmin()]
            message = f"--at sets {name} to {wrong}, which is no level of {factor.node.label} in the rows used."
            raise LmfitError(f"{message} {suggestion(wrong, levels, 'levels')}", "unknown_level")
        places = list(dict.fromkeys(codes.tolist()))
        return GridAxis(factor.node.label, tuple(levels[place] for place in places), np.array(places))
    if column.values is None or name not in sample.extents:
        raise InvalidOption(f"--at cannot set {name}, which is not a factor of its own in the formula.")
    distinct = dict(zip(labels, column.values, strict=True))
    return GridAxis(name, tuple(distinct), values=np.array([*distinct.values()]))


def set_axes(grid: Grid, texts: Sequence[str]) -> dict[str, GridAxis]:
    """By column. Repeating --at adds values."""
    formula = grid.model.design.formula
    known = dict.fromkeys(name for node in (*formula.predictors, *formula.offsets) for name in grid.columns_of(node))
    cells: dict[str, list[str]] = {}
    for text in texts:
        for name, found in settings(text, known).items():
            cells.setdefault(name, []).extend(found)
    return {name: _set_axis(grid, name, found) for name, found in cells.items()}


def _named_axis(grid: Grid, flag: str, name: str, at: dict[str, GridAxis]) -> GridAxis:
    factor, column = grid.factor(name), grid.column(name)
    if factor:
        columns = grid.columns_of(factor.node)
        return at[columns[0]] if len(columns) == 1 and columns[0] in at else GridAxis.of(factor)
    if column in at:
        return at[column]
    if column:
        low, high, _ = grid.model.sample.extents[column]
        advice = f"Write factor({name}) in the formula"
        if grid.model.sample.runner.scan.kinds[column] == "number":
            advice += f", or give values, as in --at '{name} = c({low:g}, {high:g})'"
        raise LmfitError(f"{flag} {name} is a number, not a factor. {advice}.", "not_a_factor")
    advice = suggestion(name, grid.model.design.factors, "factors")
    if name in {node.label for term in grid.model.design.formula.absorbed for node in term.factors}:
        advice = "An absorbed factor has no means of its own. Write it before the |."
    raise LmfitError(f"{flag} {name} does not name one factor of the formula. {advice}", "not_a_factor")


def named_axes(grid: Grid, flag: str, text: str | None, at: dict[str, GridAxis]) -> list[GridAxis]:
    if text is None:
        return []
    names = [text] if grid.factor(text) else _CROSS.split(text)
    return [_named_axis(grid, flag, name.strip(), at) for name in names]


def with_parents(grid: Grid, axes: list[GridAxis], others: list[GridAxis], at: dict[str, GridAxis]) -> list[GridAxis]:
    """A nested factor's level means something only beside its parents'."""
    ancestors, found = ancestors_of(grid.nests), {axis.name: axis for axis in axes}
    for child in axes:
        missing = ancestors.get(child.name, frozenset()) - {axis.name for axis in others}
        for label in (label for label in grid.model.design.factors if label in missing and label not in found):
            cells = next(nest.cells for nest in grid.nests if label in nest.cells)
            implied = len({*zip(cells[child.name], cells[label], strict=True)}) == len({*cells[child.name]})
            found[label] = replace(_named_axis(grid, "--of", label, at), shown=not implied)
    return list(found.values())


def points_at(axes: Sequence[GridAxis], places: Integers) -> Points:
    """`places` has a row for each axis, and a column for each point."""
    pairs = list(zip(axes, places, strict=True))
    levels = {axis.name: axis.codes[own] for axis, own in pairs if axis.codes is not None}
    columns = {axis.name: axis.values[own] for axis, own in pairs if axis.values is not None}
    return Points(places.shape[1], levels, columns)


def crossed(grid: Grid, axes: Sequence[GridAxis]) -> Integers:
    """The places on each axis of all their combinations that exist. The first axis varies fastest."""
    sizes = [len(axis.labels) for axis in axes]
    if math.prod(sizes) > _MOST_POINTS:
        raise LmfitError(f"The limit for --of, --within and --at is {_MOST_POINTS:,} combinations.", "limit")
    places: Integers = np.indices(sizes[::-1]).reshape(len(sizes), math.prod(sizes))[::-1]
    return places[:, grid.occurring(points_at(axes, places))]


def labels_at(axes: Sequence[GridAxis], places: Integers) -> list[str]:
    shown = [[axis.labels[place] for place in own] for axis, own in zip(axes, places, strict=True) if axis.shown]
    return list(map(":".join, zip(*shown, strict=True)))


def name_of(axes: Sequence[GridAxis]) -> str:
    return ":".join(axis.name for axis in axes if axis.shown)
