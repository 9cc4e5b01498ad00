"""Marginal means or slopes, and their differences. Each is a row in one matrix of linear functions."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from lmcli.arrays import Floats, Integers
from lmcli.errors import InvalidOption, LmfitError, listed, suggestion
from lmcli.estimators.estimate import Estimate
from lmcli.estimators.response_scale import inverse_of
from lmcli.inference import comparisons
from lmcli.inference.axes import GridAxis, crossed, labels_at, name_of, named_axes, points_at, set_axes, with_parents
from lmcli.inference.design_notes import design_notes
from lmcli.inference.grid import Functions, Grid
from lmcli.inference.nesting import ancestors_of, group_numbers
from lmcli.inference.summary import estimate_columns
from lmcli.linalg.covariance import Covariance
from lmcli.options import Comparing
from lmcli.readers.labels import value_names
from lmcli.reports import Note, Record, records

MOST_LEVELS = 500
_MOST_PAIRS = 250_000
_INTERVAL = ("estimate", "conf_low", "conf_high")


@dataclass(frozen=True, eq=False)
class _Family:
    """The means that are compared with each other: those at one level of --within."""

    within: str | None
    levels: list[str]
    functions: Functions


def _slope_column(grid: Grid, name: str) -> str:
    if (column := grid.column(name)) not in grid.held:
        advice = suggestion(name, grid.held, "columns with a slope")
        raise LmfitError(f"--slope {name} does not name a number column of the formula. {advice}", "unknown_column")
    return column


def _families(
    grid: Grid, of: list[GridAxis], within: list[GridAxis], others: list[GridAxis], slope: str | None
) -> list[_Family]:
    """`others` are set by --at, and averaged over where they have several values."""
    axes = [*others, *of, *within]
    places = crossed(grid, axes)
    if not places.size:
        raise LmfitError("The levels in --at do not occur together, since their factors are nested.", "unknown_level")
    points = points_at(axes, places)
    functions = grid.slopes(points, slope) if slope else grid.means(points)
    places = places[len(others) :]
    _, starts, counts = np.unique(group_numbers(places[::-1], points.size), return_index=True, return_counts=True)
    functions, places = functions.averaged(starts, counts), places[:, starts]
    levels = labels_at(of, places[: len(of)])
    groups: Sequence[str | None] = labels_at(within, places[len(of) :]) or [None] * len(levels)
    runs = ((name, list(run)) for name, run in groupby(range(len(levels)), groups.__getitem__))
    return [_Family(name, [levels[i] for i in run], functions.take(np.array(run))) for name, run in runs]


def _pairs(family: _Family, control: str | None) -> tuple[Integers, Integers]:
    if control is None:
        first, second = np.triu_indices(len(family.levels), 1)
        return first, second
    is_control = np.array(family.levels) == control
    others = np.flatnonzero(~is_control & is_control.any())
    return others, np.full(len(others), is_control.argmax())


def _control_level(families: list[_Family], name: str, control: str) -> str:
    """A number may be typed as the file has it, so 0.50 finds the level 0.5."""
    levels = dict.fromkeys(level for family in families for level in family.levels)
    if control in levels:
        return control
    with suppress(ValueError):
        if (label := value_names(np.array([float(control)]), "number")[0].as_py()) in levels:
            return str(label)
    advice = suggestion(control, levels, "levels")
    raise LmfitError(f"--control {control} is not a level of {name}. {advice}", "unknown_level")


def _refuse_too_many(families: list[_Family], name: str, control: str | None) -> None:
    sizes = [len(family.levels) for family in families]
    if max(sizes) > MOST_LEVELS:
        raise LmfitError(f"The limit for --of is {MOST_LEVELS} levels, and {name} has more.", "limit")
    if control is None and sum(size * (size - 1) // 2 for size in sizes) > _MOST_PAIRS:
        raise LmfitError(f"The limit is {_MOST_PAIRS:,} pairs. Compare fewer, with --control or --at.", "limit")


def _tables(
    grid: Grid, family: _Family, covariance: Covariance, asked: Comparing, level: float
) -> tuple[list[Record], list[Record]]:
    means = estimate_columns(*grid.estimated(family.functions, covariance), covariance.df, level)
    first, second = _pairs(family, asked.control)
    pairs = comparisons.differences(grid, family.functions, first, second, covariance, asked.method, level)
    response = grid.model.design.formula.response
    inverse = None if asked.slope else inverse_of(response)
    logged = response.bare.text.removeprefix("np.") in ("log", "log2", "log10")

    def undone(found: dict[str, Floats], names: Sequence[str], defined: bool) -> dict[str, Floats]:
        columns = (inverse(found[key]) if inverse and defined else found[key] * np.nan for key in _INTERVAL)
        return dict(zip(names, columns, strict=True))

    lettered = asked.control is None
    blank = [None] * len(family.levels)
    return records(
        level=family.levels,
        **{key: means[key] for key in ("estimate", "std_error", "conf_low", "conf_high")},
        within=[family.within] * len(blank),
        letters=comparisons.letters(means["estimate"], pairs["p_value"], 1 - level) if lettered else blank,
        **undone(means, ("response", "response_low", "response_high"), True),
    ), records(
        first=[family.levels[i] for i in first],
        second=[family.levels[i] for i in second],
        **pairs,
        within=[family.within] * len(first),
        **undone(pairs, ("ratio", "ratio_low", "ratio_high"), logged),
    )


def _held(grid: Grid, given: Collection[str], slope: str | None) -> Record:
    """A slope is taken at its column's mean, and its lags move with it."""
    kinds = grid.model.sample.runner.scan.kinds
    return {
        label: mean if kinds[name] in ("number", "logical") else value_names(np.rint([mean]), kinds[name])[0].as_py()
        for label, name, mean in grid.held_means(given)
        if name != slope or label == name
    }


def _interaction_notes(grid: Grid, of: list[GridAxis], fixed: set[str], slope: str | None) -> Iterator[Note]:
    """`fixed` are the factors and columns that are neither averaged over nor held at a mean."""
    ancestors = ancestors_of(grid.nests)
    for label in (axis.name for axis in of if axis.shown):
        parts = [*term.parts for term in grid.model.design.terms if label in term.variables]
        others = {
            part.node.label: part
            for part in parts
            if part.node.label not in fixed
            and label not in ancestors.get(part.node.label, ())
            and not {*grid.columns_of(part.node)} <= fixed | {slope}
        }
        if others:
            name, other = next(iter(others.items()))
            advice = f"--within {name}" if other.levels else f"--slope {grid.columns_of(other.node)[0]}"
            message = (
                f"{label} interacts with {listed(others)}, so these differences hold only on average. See {advice}."
            )
            yield Note("interaction", message)


def _range_notes(grid: Grid, axes: list[GridAxis]) -> Iterator[Note]:
    for axis in axes:
        if axis.values is not None:
            low, high, _ = grid.model.sample.extents[axis.name]
            if outside := [label for label, v in zip(axis.labels, axis.values, strict=True) if not low <= v <= high]:
                yield Note("extrapolation", f"{axis.name} = {listed(outside)} is outside the range of the rows used.")


def marginal_means(
    model: Estimate, covariance: Covariance, asked: Comparing, level: float
) -> tuple[Record, list[Note]]:
    grid = Grid(model)
    at = set_axes(grid, asked.at)
    of, within = named_axes(grid, "--of", asked.of, at), named_axes(grid, "--within", asked.within, at)
    if len({axis.name for axis in (*of, *within)}) < len(of) + len(within):
        raise InvalidOption("--of and --within name the same factor twice.")
    within = with_parents(grid, within, of, at)
    of = with_parents(grid, of, within, at)
    others = [axis for axis in at.values() if axis.name not in {named.name for named in (*of, *within)}]
    axes, slope = [*of, *within, *others], asked.slope and _slope_column(grid, asked.slope)
    families = _families(grid, of, within, others, slope)
    _refuse_too_many(families, name_of(of), asked.control)
    if asked.control is not None:
        asked = replace(asked, control=_control_level(families, name_of(of), asked.control))
    tables = [_tables(grid, family, covariance, asked, level) for family in families]
    means = [*rows for rows, _ in tables]
    fixed = {axis.name for axis in axes}
    notes = [
        *design_notes(model, grid.nests, {*at, slope}),
        *_interaction_notes(grid, of, fixed, slope),
        *_range_notes(grid, axes),
    ]
    if unknown := [" in ".join(filter(None, [r["level"], r["within"]])) for r in means if r["estimate"] is None]:
        causes = "Empty cells, aliased terms or the values in --at" if at else "Empty cells or aliased terms"
        notes.append(Note("not_estimable", f"{causes} leave no mean for {listed(unknown)}."))
    response = model.design.formula.response
    followed = grid.completed(points_at(axes, np.zeros((len(axes), 1), dtype=np.intp)))
    if steady := grid.steady({*followed.columns, *filter(None, [slope])}):
        message = f"The value of {listed(steady)} is the same in every period, so lags equal it and differences are 0."
        notes.append(Note("lags_held", message))
    return {
        "of": name_of(of),
        "within": name_of(within) or None,
        "slope": slope,
        "control": asked.control,
        "adjust": asked.method,
        "response": grid.columns_of(response)[0] if inverse_of(response) and not slope else None,
        "averaged": [label for label in model.design.factors if label not in followed.levels],
        "held": _held(grid, {*fixed, *followed.columns}, slope),
        "at": [{"column": axis.name, "value": label} for axis in others for label in axis.labels],
        "means": means,
        "pairs": [*rows for _, rows in tables],
    }, notes
