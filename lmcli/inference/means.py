"""Marginal means of a factor, and Tukey-adjusted differences between them."""

from functools import partial

import numpy as np

from lmcli.arrays import Floats
from lmcli.errors import LmfitError, listed, suggestion
from lmcli.estimators.estimate import Estimate
from lmcli.formula.design import Coding, Design
from lmcli.formula.evaluate import Evaluator, references
from lmcli.formula.values import Numeric
from lmcli.inference.summary import estimate_columns
from lmcli.linalg.covariance import Covariance
from lmcli.linalg.fit import orthogonal
from lmcli.linalg.largest_t import tukey
from lmcli.readers.frame import Column, Frame
from lmcli.readers.header import Header
from lmcli.reports import Note, Record, records

MOST_LEVELS = 500


def _factor(design: Design, name: str) -> Coding:
    """A factor by its label, or by the one column that it is made from."""
    factors = design.factors
    squeezed = "".join(name.split())
    found = [coding for label, coding in factors.items() if "".join(label.split()) == squeezed] or [
        coding for coding in factors.values() if Header([n.text for n, _ in references(coding.node)]).matches(name)
    ]
    if len(found) != 1:
        numeric = any(node.text == name for node in design.formula.predictors)
        advice = (
            f"Write factor({name}) in the formula." if numeric or not factors else suggestion(name, factors, "factors")
        )
        raise LmfitError(f"--of {name} does not name one factor of the formula. {advice}")
    if len(found[0].levels or ()) > MOST_LEVELS:
        raise LmfitError(f"The limit for --of is {MOST_LEVELS} levels, and {name} has more.")
    return found[0]


def _at_means(model: Estimate) -> dict[str, Floats]:
    """Each numeric variable's value where the columns that it uses are at their means."""
    design = model.design
    nodes = [node for node in design.formula.variables[1:] if node.label not in design.factors]
    kinds = model.sample.runner.scan.kinds
    means = model.sample.extents
    for node in nodes:
        if others := [name.text for name, _ in references(node) if name.text in kinds and name.text not in means]:
            raise node.error(f"{listed(others)} has no mean to set this term at. Use it as a factor of its own.")
    frame = Frame(1, {name: Column(kinds[name], np.array([found.mean]), finite=True) for name, found in means.items()})
    values = {node.label: Evaluator(frame, model.sample.selector.state).column(node) for node in nodes}
    return {label: value.values.ravel() for label, value in values.items() if isinstance(value, Numeric)}


def _grid_row(design: Design, numbers: dict[str, Floats], label: str, level: int) -> Floats:
    """The average row of X over all other factors' levels. A term's is the product of its parts' averages."""

    def part_row(part: Coding) -> Floats:
        if part.levels is None:
            return numbers[part.node.label]
        row: Floats = part.matrix[level] if part.node.label == label else part.matrix.mean(axis=0)
        return row

    terms = [term.row([part_row(part) for part in term.parts]) for term in design.terms]
    return np.concatenate([np.ones(int(design.intercept)), *terms])


def marginal_means(model: Estimate, covariance: Covariance, name: str, level: float) -> tuple[Record, list[Note]]:
    design, fit = model.design, model.fit
    factor = _factor(design, name)
    label, levels = factor.node.label, factor.levels or ()
    numbers = _at_means(model)
    grid = np.array(list(map(partial(_grid_row, design, numbers, label), range(len(levels)))))
    first, second = np.triu_indices(len(levels), 1)

    def estimated(rows: Floats, offset: float) -> dict[str, Floats]:
        estimates, loadings = fit.functions(rows)
        known = np.where(orthogonal(rows, fit.null_space), 1.0, np.nan)
        return estimate_columns((estimates + offset) * known, covariance.errors(loadings) * known, covariance.df, level)

    means = estimated(grid, sum(numbers[node.label][0] for node in design.formula.offsets))
    by_first = [estimated(grid[i] - grid[i + 1 :], 0.0) for i in range(len(levels) - 1)]
    pairs = {key: np.concatenate([found[key] for found in by_first]) for key in ("estimate", "std_error", "statistic")}
    compared = np.isfinite(pairs["estimate"])
    family = len(np.union1d(first[compared], second[compared]))
    notes = []
    if any(label in term.variables and len(term.parts) > 1 for term in design.terms):
        notes.append(Note("interaction", f"{label} is part of an interaction, which these means average over."))
    if unknown := [levels[i] for i in np.flatnonzero(np.isnan(means["estimate"]))]:
        notes.append(Note("not_estimable", f"Empty cells or aliased terms leave no mean for {listed(unknown)}."))
    return {
        "of": label,
        "means": records(level=levels, **{k: v for k, v in means.items() if k not in ("statistic", "p_value")}),
        "pairs": records(
            first=[levels[i] for i in first],
            second=[levels[i] for i in second],
            **pairs,
            p_value=tukey(family, covariance.df).p_value(pairs["statistic"]),
        ),
    }, notes
