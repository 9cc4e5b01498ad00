"""ANOVA tables, and F tests of nested models."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from lmcli.arrays import Floats, Integers
from lmcli.errors import LmfitError, listed
from lmcli.estimators.auxiliary import rank_of
from lmcli.estimators.estimate import Estimate
from lmcli.formula.design import Coding, Design, Term
from lmcli.linalg.covariance import Covariance
from lmcli.linalg.distributions import f_p_value
from lmcli.linalg.fit import Fit
from lmcli.reports import Note, Record, record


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


def _term_directions(design: Design, fit: Fit, index: int, kind: int) -> tuple[Floats, int]:
    """The directions of the terms that this one is not adjusted for, then its own, and the number of its own."""
    columns = [np.arange(span.start, span.stop) for span in design.spans]
    if kind == 1:
        own = np.eye(fit.rank)[:, np.isin(fit.kept, columns[index])]
        return own, own.shape[1]
    variables = design.terms[index].variables
    relatives = [columns[i] for i, term in enumerate(design.terms) if kind == 2 and variables < term.variables]
    joint = _restrictions(fit, np.concatenate([columns[index], *relatives]))
    if not relatives:
        return joint, joint.shape[1]
    theirs = _restrictions(fit, np.concatenate(relatives))
    return joint @ np.linalg.qr(joint.T @ theirs, mode="complete").Q, joint.shape[1] - theirs.shape[1]


def anova_table(model: Estimate, covariance: Covariance, kind: int) -> tuple[list[Record], list[Note]]:
    fit, design = model.fit, model.design
    table, confounded = [], []
    for index, term in enumerate(design.terms):
        directions, df = _term_directions(design, fit, index, kind)
        if not df:
            confounded.append(term.label)
            continue
        effects = fit.effects @ directions
        whitened = covariance.whitened(directions, effects)[-df:]
        squares, statistic = float(effects[-df:] @ effects[-df:]), float(whitened @ whitened) / df
        p_value = f_p_value(statistic, df, covariance.df)
        table.append(
            record(term=term.label, df=df, sum_sq=squares, mean_sq=squares / df, statistic=statistic, p_value=p_value)
        )
    squares, mean = np.square(fit.residual_norm), np.square(fit.sigma)
    table.append(
        record(term="Residuals", df=fit.df_residual, sum_sq=squares, mean_sq=mean, statistic=None, p_value=None)
    )
    message = f"Wholly confounded with other terms, so not tested: {listed(confounded)}."
    return table, [Note("confounded_term", message)] if confounded else []


def _refuse_unnested(first: Estimate, second: Estimate) -> None:
    """Judged by the columns' span, so that `x` is nested in `poly(x, 2)`."""
    small, large = sorted((first, second), key=lambda model: model.fit.rank)
    a, b = small.design, large.design
    offsets = {node.label: node for node in a.formula.offsets}.items() ^ {n.label: n for n in b.formula.offsets}.items()
    shared = {node.label for node in a.formula.offsets} & {node.label for node in b.formula.offsets}
    known = {(term.label, term.width) for term in b.terms}
    extra = [term for term in a.terms if (term.label, term.width) not in known]
    extra += [Term((Coding(node),)) for label, node in offsets if label not in shared]
    if not extra and b.intercept >= a.intercept:
        return
    joint = replace(b, terms=(*b.terms, *extra), intercept=a.intercept or b.intercept)
    if rank_of(large, joint) > large.fit.rank:
        raise LmfitError(
            f"{a.formula.text} is not nested in {b.formula.text}, so an F test cannot compare them. "
            "Compare their AIC instead, with lmfit fit."
        )


def comparison_table(models: Sequence[Estimate]) -> list[Record]:
    if len({model.design.formula.response.label for model in models}) > 1:
        raise LmfitError("Models with different responses are not nested. Give every formula the same left side.")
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
