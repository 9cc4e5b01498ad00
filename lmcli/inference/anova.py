"""ANOVA tables, and F tests of nested models."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, product

import numpy as np

from lmcli.arrays import Floats, Integers
from lmcli.errors import LmfitError, listed
from lmcli.estimators.auxiliary import rank_of
from lmcli.estimators.estimate import Estimate
from lmcli.formula.design import Coding, Term
from lmcli.inference.axes import GridAxis, crossed, points_at
from lmcli.inference.design_notes import design_notes
from lmcli.inference.grid import Grid
from lmcli.inference.nesting import ancestors_of, group_numbers
from lmcli.linalg.covariance import Covariance
from lmcli.linalg.distributions import f_p_value
from lmcli.linalg.fit import Fit
from lmcli.linalg.null_space import orthogonal
from lmcli.reports import Note, Record, record

# Averages of contrasts are of order 1, so anything this small is a rounded zero.
_ROUNDING = 1e-12


def _restrictions(fit: Fit, removed: Integers) -> Floats:
    """Orthonormal directions among the effects that are lost with some columns.

    An aliased column that stays can stand in for a kept one that goes, and then costs no direction.
    """
    gone = np.intersect1d(fit.kept, removed)
    loadings = fit.inverse[gone] * fit.lengths[gone, None]
    stand_ins = fit.null_space[np.ix_(gone, ~np.isin(fit.aliased, removed))] * fit.lengths[gone, None]
    if (stand_ins := stand_ins[:, stand_ins.any(axis=0)]).size:
        vectors, values, _ = np.linalg.svd(stand_ins / np.abs(stand_ins).max(axis=0))
        loadings = vectors[:, np.count_nonzero(values > 1e-8) :].T @ loadings
    return np.linalg.qr(loadings.T).Q


def _spanned(grid: Grid, term: Term) -> frozenset[str]:
    """A term's variables, and the factors that they are nested in."""
    ancestors = ancestors_of(grid.nests)
    return term.variables.union(*(ancestors.get(label, ()) for label in term.variables))


def _mean_contrasts(grid: Grid, term: Term) -> Floats | None:
    """Type 3 for a term with factors nested under it: the directions in which its marginal means differ.

    Sum-to-zero columns average over all of a factor's levels, and so cannot give these if the nested levels differ
    from parent to parent. None if the term has no such factor, or empty cells leave its means open.
    """
    design, fit, ancestors = grid.model.design, grid.model.fit, ancestors_of(grid.nests)
    spanned, numbers = _spanned(grid, term), [part for part in term.parts if part.levels is None]
    alike = [other.variables - design.factors.keys() == spanned - design.factors.keys() for other in design.terms]
    wider = (_spanned(grid, other) for other, same in zip(design.terms, alike, strict=True) if same)
    if fit.rank == fit.width or not any(spanned < other and ancestors.keys() & (other - spanned) for other in wider):
        return None
    axes = [GridAxis.of(coding) for label, coding in design.factors.items() if label in spanned]
    points = points_at(axes, crossed(grid, axes))
    zeros = {p.node.label: np.zeros((points.size, p.width)) for t in design.terms for p in t.parts if p.levels is None}
    wanted = np.repeat([False, *alike], [design.intercept, *(other.width for other in design.terms)])
    blocks = []
    for units in product(*(np.eye(part.width) for part in numbers)):
        values = {part.node.label: np.tile(unit, (points.size, 1)) for part, unit in zip(numbers, units, strict=True)}
        rows = grid.rows(points.levels, zeros | values, points.size) * wanted
        for label in (part.node.label for part in term.parts if part.contrasts):
            if not any(label in ancestors.get(other, ()) for other in spanned):
                groups = group_numbers([codes for other, codes in points.levels.items() if other != label], points.size)
                members = np.equal.outer(groups, groups)
                rows = rows - members @ rows / members.sum(axis=1, keepdims=True)
        rows[np.abs(rows) < _ROUNDING] = 0.0
        if not orthogonal(rows, fit.null_space).all() or not np.isfinite(rows).all() or not rows.any():
            return None
        loadings = fit.functions(rows)[1]
        blocks.append(loadings / np.abs(loadings).max())
    vectors, sizes, _ = np.linalg.svd(np.vstack(blocks).T, full_matrices=False)
    return vectors[:, sizes > 1e-8]


def _term_directions(grid: Grid, index: int, kind: int) -> tuple[Floats, int]:
    """The directions of the terms that this one is not adjusted for, then its own, and the number of its own."""
    design, fit = grid.model.design, grid.model.fit
    columns = [np.arange(span.start, span.stop) for span in design.spans]
    if kind == 1:
        own = np.eye(fit.rank)[:, np.isin(fit.kept, columns[index])]
        return own, own.shape[1]
    term = design.terms[index]
    if kind == 3 and grid.nests and (contrasts := _mean_contrasts(grid, term)) is not None:
        return contrasts, contrasts.shape[1]
    relatives = [
        columns[place]
        for place, other in enumerate(design.terms)
        if kind == 2
        and (term.variables < other.variables or (grid.nests and _spanned(grid, term) < _spanned(grid, other)))
    ]
    joint = _restrictions(fit, np.concatenate([columns[index], *relatives]))
    if not relatives:
        return joint, joint.shape[1]
    theirs = _restrictions(fit, np.concatenate(relatives))
    return joint @ np.linalg.qr(joint.T @ theirs, mode="complete").Q, joint.shape[1] - theirs.shape[1]


def anova_table(model: Estimate, covariance: Covariance, kind: int) -> tuple[list[Record], list[Note]]:
    fit, grid = model.fit, Grid(model)
    residual = np.square(fit.residual_norm)
    table, confounded = [], []
    for index, term in enumerate(model.design.terms):
        directions, df = _term_directions(grid, index, kind)
        if not df:
            confounded.append(term.label)
            continue
        effects = fit.effects @ directions
        whitened = covariance.whitened(directions, effects)[-df:]
        squares, statistic = float(effects[-df:] @ effects[-df:]), float(whitened @ whitened) / df
        p_value = f_p_value(statistic, df, covariance.df)
        table.append(
            record(term=term.label, df=df, sum_sq=squares, mean_sq=squares / df)
            | record(statistic=statistic, p_value=p_value, partial_eta_sq=squares / (squares + residual))
        )
    table.append(
        record(term="Residuals", df=fit.df_residual, sum_sq=residual, mean_sq=np.square(fit.sigma))
        | dict.fromkeys(("statistic", "p_value", "partial_eta_sq"))
    )
    notes = design_notes(model, grid.nests)
    if confounded:
        notes.append(
            Note("confounded_term", f"Wholly confounded with other terms, so not tested: {listed(confounded)}.")
        )
    return table, notes


def _refuse_unnested(first: Estimate, second: Estimate) -> None:
    """Judged by the columns' span, so that `x` is nested in `poly(x, 2)`."""
    small, large = sorted((first, second), key=lambda model: model.fit.rank + model.fit.absorbed_df)
    a, b = small.design, large.design
    offsets = {node.label: node for node in a.formula.offsets}.items() ^ {n.label: n for n in b.formula.offsets}.items()
    shared = {node.label for node in a.formula.offsets} & {node.label for node in b.formula.offsets}
    known = {(term.label, term.width) for term in b.terms}
    extra = [term for term in a.terms if (term.label, term.width) not in known]
    extra += [Term((Coding(node),)) for label, node in offsets if label not in shared]
    effects = small.blocks.effects
    theirs = {term.label for term in b.formula.absorbed}
    absorbed = [coded for coded in effects.terms if coded.term.label not in theirs] if effects else []
    intercept = (a.intercept or b.intercept) and not b.formula.absorbed
    if not extra and not absorbed and intercept == b.intercept:
        return
    joint = replace(b, terms=(*b.terms, *extra), intercept=intercept)
    if rank_of(large, joint, absorbed) > large.fit.rank:
        raise LmfitError(
            f"{a.formula.text} is not nested in {b.formula.text}, so an F test cannot compare them. "
            "Compare their AIC instead, with lmfit fit.",
            "not_nested",
        )


def comparison_table(models: Sequence[Estimate]) -> list[Record]:
    if len({model.design.formula.response.label for model in models}) > 1:
        raise LmfitError(
            "Models with different responses are not nested. Give every formula the same left side.", "not_nested"
        )
    largest = min((model.fit for model in models), key=lambda fit: fit.df_residual)
    changes = [dict.fromkeys(("df", "sum_sq", "statistic", "p_value"))]
    for first, second in pairwise(models):
        _refuse_unnested(first, second)
        before, after = first.fit.residual_norm, second.fit.residual_norm
        df = first.fit.df_residual - second.fit.df_residual
        squares = np.float64(np.sign(df) * abs(before - after)) * (before + after)
        statistic = squares / df / np.square(largest.sigma)
        p_value = f_p_value(statistic, abs(df), largest.df_residual)
        changes.append(record(df=df, sum_sq=squares, statistic=statistic, p_value=p_value))
    return [
        record(formula=m.design.formula.text, df_residual=m.fit.df_residual, ss_residual=np.square(m.fit.residual_norm))
        | change
        for m, change in zip(models, changes, strict=True)
    ]
