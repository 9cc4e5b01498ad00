"""Tests of a linear model's assumptions. With weights, they are tests of the weighted residuals."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lmcli.arrays import Floats
from lmcli.diagnostics.influence import Influences, largest, pull
from lmcli.diagnostics.shapiro import shapiro_wilk
from lmcli.estimators.auxiliary import pooled_regression, regression
from lmcli.estimators.estimate import Blocks, Estimate
from lmcli.inference.residuals import quartiles, residuals, weighted_residuals
from lmcli.inference.summary import variance_inflation
from lmcli.linalg.block import Block
from lmcli.linalg.distributions import chi_squared_p_value, f_p_value, t_p_value
from lmcli.linalg.fit import Fit
from lmcli.linalg.quantiles import Sketch
from lmcli.linalg.reflections import householder
from lmcli.linalg.triangle import norms
from lmcli.reports import DIAGNOSTIC_KEYS, Note, Record, record, records
from lmcli.sample.rows import Rows
lazy from lmcli.sample.time.order import TimeOrder
lazy from lmcli.sample.time.sequence import successive_differences, timed
lazy from lmcli.sample.time.windows import Timed

INFLUENTIAL_ROWS = 5
SHAPIRO_ROWS = 5000


@dataclass(frozen=True, eq=False)
class _Survey:
    """Residuals are weighted, and in units of sigma."""

    powers: Floats
    first: float
    last: float
    squared_steps: float
    press: float
    # The largest leverage, Cook's distance and studentized residual, and fitted value each way.
    extremes: Floats
    studentized_rows: int
    # Columns: row number, Cook's distance, leverage, studentized residual.
    influential: Floats
    sketch: Sketch
    kept: Floats

    @classmethod
    def of(cls, influences: Influences, fit: Fit, block: Block, rows: Rows) -> _Survey:
        found = influences(block, rows)
        weighted = weighted_residuals(fit, block)
        e = weighted / fit.sigma
        squares, steps, deleted = e * e, np.diff(e), found.std_residual**2 / (1 - found.leverage)
        top = largest(pull(found.cooks_distance, found.leverage), INFLUENTIAL_ROWS)
        columns = (rows.frame.start + rows.positions + 1, found.cooks_distance, found.leverage, found.stud_residual)
        measures = (found.leverage, found.cooks_distance, np.abs(found.stud_residual), found.fitted, -found.fitted)
        return cls(
            powers=np.array([e.sum(), squares.sum(), squares @ e, squares @ squares]),
            first=e[0],
            last=e[-1],
            squared_steps=float(steps @ steps),
            press=float(deleted.sum()),
            extremes=np.array([np.fmax.reduce(values) for values in measures]),
            studentized_rows=int(np.count_nonzero(~np.isnan(found.stud_residual))),
            influential=np.column_stack([values[top] for values in columns]),
            sketch=Sketch.of(weighted),
            kept=e if fit.rows <= SHAPIRO_ROWS else np.zeros(0),
        )

    def merge(self, later: _Survey) -> _Survey:
        influential = np.concatenate([self.influential, later.influential])
        return _Survey(
            powers=self.powers + later.powers,
            first=self.first,
            last=later.last,
            squared_steps=self.squared_steps + later.squared_steps + (later.first - self.last) ** 2,
            press=self.press + later.press,
            extremes=np.fmax(self.extremes, later.extremes),
            studentized_rows=self.studentized_rows + later.studentized_rows,
            influential=influential[largest(pull(*influential.T[1:3]), INFLUENTIAL_ROWS)],
            sketch=self.sketch.merge(later.sketch),
            kept=np.concatenate([self.kept, later.kept]),
        )


def _squared_residuals(fit: Fit, block: Block, _: Rows) -> Block:
    excess = np.square(weighted_residuals(fit, block) / fit.sigma) - fit.df_residual / fit.rows
    return replace(block.explaining(excess), weights=None)


def _pooled_squares(blocks: Blocks, fit: Fit, block: Block, rows: Rows) -> Block:
    excess = _squared_residuals(fit, blocks(rows), rows).values[:, -1]
    return replace(block.explaining(excess), weights=None)


def _breusch_pagan(model: Estimate) -> Record:
    """Koenker's studentized form: n R² of the squared residuals on the predictors.

    Absorbed factors are left out of those, since the few residuals of one level have like squares by construction.
    """
    fit = model.fit
    if model.blocks.effects:
        variance = pooled_regression(model, partial(_pooled_squares, model.blocks, fit))
    else:
        variance = regression(model, partial(_squared_residuals, fit))
    df = (variance.rank if model.blocks.effects else fit.rank) - 1
    if df < 1:
        return {}
    share = np.square(variance.explained_norm / np.hypot(variance.explained_norm, variance.residual_norm))
    p_value = chi_squared_p_value(fit.rows * share, df)
    return record(breusch_pagan=fit.rows * share, breusch_pagan_p=p_value, variance_r_squared=share)


def _fitted_powers(blocks: Blocks, fit: Fit, centre: float, reach: float, block: Block, rows: Rows) -> Block:
    residual = residuals(fit, block)
    response = (Blocks(blocks.encoder)(rows) if blocks.effects else block).values[:, -1]
    fitted = (response - residual - centre) / reach
    return block.explaining(fitted * fitted, fitted * fitted * fitted, residual)


def _reset(model: Estimate, highest: float, lowest: float) -> Record:
    """Ramsey's test: do the square and the cube of the fitted values add anything?"""
    fit = model.fit
    if fit.rank <= fit.intercept or not fit.explained_norm:
        return {}
    # Centring changes nothing where the model spans a constant, and keeps the powers apart.
    centre = float(fit.effects[0] / fit.r[0, 0]) if fit.intercept else (highest + lowest) / 2 * bool(fit.absorbed_df)
    reach = max(abs(highest - centre), abs(lowest - centre))
    curved = regression(model, partial(_fitted_powers, model.blocks, fit, centre, reach))
    added = curved.rank - fit.rank
    if added < 1 or not curved.df_residual:
        return {}
    gain = norms(curved.effects[-added:])
    statistic = float(np.square(gain / curved.sigma)) / added
    p_value = f_p_value(statistic, added, curved.df_residual)
    return record(reset=statistic, reset_p=p_value, reset_r_squared=np.square(gain / fit.residual_norm))


def _normality(survey: _Survey, rows: int) -> Record:
    mean, second, third, fourth = survey.powers / rows
    variance = second - mean**2
    skewness = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
    kurtosis = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2 - 3
    statistic = rows / 6 * (skewness**2 + kurtosis**2 / 4)
    found = record(
        jarque_bera=statistic,
        jarque_bera_p=chi_squared_p_value(statistic, 2),
        skewness=skewness,
        excess_kurtosis=kurtosis,
    )
    if len(survey.kept) < 3 or not np.ptp(survey.kept):
        return found
    shapiro, p_value = shapiro_wilk(survey.kept)
    return found | record(shapiro=shapiro, shapiro_p=p_value)


def _timed_residuals(order: TimeOrder, fit: Fit, block: Block, rows: Rows) -> Timed[Floats]:
    return timed(order, rows, weighted_residuals(fit, block) / fit.sigma)


def _squared_steps(model: Estimate, survey: _Survey) -> float:
    """From each residual to the next: with --time or --panel, the next of its unit in time."""
    order = model.sample.selector.order
    if not order or order.is_file_order:
        return survey.squared_steps
    squares, count = 0.0, 0
    for steps in successive_differences(order, model.map(partial(_timed_residuals, order, model.block_fit))):
        squares, count = squares + float(steps @ steps), count + len(steps)
    # Each unit lacks a step, which would look like correlation. Absorbing the units shrinks the residuals to match.
    unit = {node.label for node in order.panel}
    absorbed = any(unit == {node.label for node in term.factors} for term in model.design.formula.absorbed)
    return squares * (1.0 if absorbed else (model.fit.rows - 1) / count) if count else np.nan


def collinearity(model: Estimate) -> list[Record]:
    """Fox and Monette's generalized variance inflation, over each term's kept columns."""
    fit, table = model.fit, []
    for term, span in zip(model.design.terms, model.design.spans, strict=True):
        own = (fit.kept >= span.start) & (fit.kept < span.stop)
        centred = fit.r[int(fit.intercept) :, own]
        halves = (centred, fit.inverse[fit.kept[own]].T) if (fit.intercept or fit.absorbed_df) and own.any() else ()
        logs = [np.log(np.abs(householder(half).diagonal())).sum() for half in halves]
        table.append(record(term=term.label, gvif=np.exp(2 * sum(logs)) if logs else None, df=int(own.sum())))
    return table


def diagnose(model: Estimate) -> tuple[Record, list[Note]]:
    fit, influences = model.fit, Influences.of(model)
    survey = model.fold(partial(_Survey.of, influences, model.block_fit))
    leverage, cooks_distance, studentized, highest, lowest = survey.extremes
    found = record(
        durbin_watson=_squared_steps(model, survey) / survey.powers[1],
        outlier_p=np.minimum(1.0, survey.studentized_rows * t_p_value(studentized, max(0, fit.df_residual - 1))),
        press=None if influences.two_stage else survey.press * np.square(fit.sigma),
        max_leverage=leverage,
        max_cooks_distance=None if leverage == 1 else cooks_distance,
        max_stud_residual=studentized,
        max_vif=np.fmax.reduce(variance_inflation(fit), initial=np.nan) if fit.intercept or fit.absorbed_df else None,
    )
    if fit.sigma > 0 and not fit.exact:
        found |= _normality(survey, fit.rows)
        if not influences.two_stage:
            found |= _breusch_pagan(model) | _reset(model, highest, -lowest)
    row, cooks, leverages, residual = survey.influential.T
    notes = influences.notes
    if leverage == 1 and fit.df_residual:
        message = "Some rows have leverage 1, so the largest Cook's distance and PRESS are undefined."
        notes.append(Note("leverage_one", message))
    return {
        "diagnostics": dict.fromkeys(DIAGNOSTIC_KEYS) | found,
        "collinearity": collinearity(model),
        "influential": records(
            row=row.astype(int).tolist(), cooks_distance=cooks, leverage=leverages, stud_residual=residual
        ),
        "residuals": quartiles(model, survey.sketch),
    }, notes
