"""Coefficients with their intervals, for several models together. An i() term over time is an event study."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from lmcli.arrays import Floats
from lmcli.errors import InvalidOption, listed
from lmcli.figure import Band, Curve, Figure, Intervals, Panel, Rule, Scale, Scatter, Series
from lmcli.formula.design import Design, EventTerm
from lmcli.reports import Record

MOST_INTERVALS = 60
LIMITS = ("estimate", "conf_low", "conf_high")


class DrawnCoefficients(NamedTuple):
    """One model's. `rows` has those to draw, by their names in the design."""

    name: str
    design: Design
    rows: Mapping[str, Record]


def _times(levels: Sequence[str]) -> tuple[Floats, Scale] | None:
    """Levels as places on an axis, if they are all numbers or all dates."""
    with suppress(ValueError):
        numbers = np.array(levels, float)
        return numbers, "whole" if (numbers == numbers.round()).all() else "number"
    with suppress(ValueError):
        return np.array(levels, "datetime64[D]").astype(float), "date"
    return None


def _limits(rows: Sequence[Record | None]) -> Floats:
    return np.array([[row[key] if row else None for row in rows] for key in LIMITS], float)


def _event_series(model: DrawnCoefficients, term: EventTerm, times: Floats, named: bool) -> tuple[Series, Floats]:
    """With the times of its references, where the effect is 0 by definition."""
    columns = list(term.columns.values())
    limits = _limits([None if column is None else model.rows.get(model.design.names[column]) for column in columns])
    reference = np.array([column is None for column in columns])
    estimated = np.isfinite(limits[0])
    # A reference far from the other periods, such as -1000 for the units that are never treated, is no period.
    reach = 2 * np.diff(np.sort(times[~reference])).min() if (~reference).sum() > 1 else np.inf
    reference &= (times >= times[estimated].min() - reach) & (times <= times[estimated].max() + reach)
    limits[0, reference] = 0.0
    order = np.flatnonzero(estimated | reference)
    order = order[np.argsort(times[order])]
    x, (y, low, high) = times[order], limits[:, order]
    return Series(model.name if named else "", x, y, bars=Band(x, low, high), joined=True), times[reference]


def _event_studies(
    models: Sequence[DrawnCoefficients], intervals: str, label: Callable[[str], str]
) -> tuple[list[Panel], set[str]]:
    """A panel for each i() term over numbers or dates, and the names of the coefficients that they show."""
    found: dict[tuple[str, str, Scale], dict[int, tuple[Series, Floats]]] = {}
    shown: set[str] = set()
    for index, model in enumerate(models):
        for term in model.design.indicators:
            names = {model.design.names[column] for column in term.columns.values() if column is not None}
            if names & model.rows.keys() and (times := _times(list(term.columns))):
                series = _event_series(model, term, times[0], named=len(models) > 1)
                found.setdefault((term.term, term.variable, times[1]), {})[index] = series
                shown |= names
    panels: list[Panel] = []
    for (name, variable, scale), each in found.items():
        lines, references = zip(*each.values(), strict=True)
        ends = np.array([min(line.x[0] for line in lines), max(line.x[-1] for line in lines)])
        zero = Curve("reference", ends + (np.ptp(ends) + 1) * np.array([-1, 1]), np.zeros(2), "no effect")
        rules = tuple(Rule(x, "reference") for x in np.unique(np.concatenate(references)).tolist())
        titles = (f"{label(name)}, {intervals}", label(variable), "Estimate")
        # A model without the term keeps its place, so that each has one colour in every panel.
        lines = tuple(each[index][0] if index in each else Series("") for index in range(len(models)))
        panels.append(Scatter(*titles, curves=(zero,), series=lines, rules=rules, x_scale=scale))
    return panels, shown


def coefficient_figure(models: Sequence[DrawnCoefficients], level: float, label: Callable[[str], str]) -> Figure:
    intervals = f"{100 * level:g}% confidence intervals"
    estimated = [
        model._replace(rows={name: row for name, row in model.rows.items() if row["estimate"] is not None})
        for model in models
    ]
    known = dict.fromkeys([*model.rows for model in estimated])
    if not known:
        raise InvalidOption("No coefficient is left to draw. Check --keep and --drop.", "nothing_to_draw")
    aliased = dict.fromkeys(name for model in models for name in model.rows if name not in known)
    sentences = [f"Aliased, so not drawn: {listed(map(label, aliased))}."] if aliased else []
    panels, shown = _event_studies(estimated, intervals, label)
    if names := [name for name in known if name not in shown]:
        if len(names) > MOST_INTERVALS:
            sentences.append(f"The first {MOST_INTERVALS} of {len(names):,} coefficients: --keep chooses others.")
        names, several = names[:MOST_INTERVALS], len(models) > 1
        limits = np.stack([_limits([model.rows.get(name) for name in names]) for model in estimated], axis=1)
        estimate, low, high = limits if several else limits[:, 0]
        series = tuple(model.name for model in models) if several else ()
        title = f"Coefficients, {intervals}"
        panels.append(Intervals(title, "Estimate", tuple(map(label, names)), estimate, low, high, 0.0, series))
    return Figure.of(panels, *sentences)
