"""The coefficient table and the statistics of a fit, as summary.lm has them."""

from typing import Any

import numpy as np

from lmcli.arrays import Floats, Integers
from lmcli.errors import listed
from lmcli.estimators.estimate import Estimate
from lmcli.linalg.covariance import Covariance
from lmcli.linalg.distributions import f_p_value, t_critical, t_p_value
from lmcli.linalg.fit import EPSILON, Fit
from lmcli.reports import Note, Record, record, records
lazy from lmcli.inference.aliasing import aliasing_notes
lazy from lmcli.linalg.stacked_fit import StackedFit

# A column with this variance inflation is within one part in 10,000 of a combination of the others.
NEAR_SINGULAR = 1e8
_FEW_DIGITS = 8
_LARGE_TRIANGLE = 700


def estimate_columns(estimates: Floats, errors: Floats, df: int | Integers, level: float) -> dict[str, Floats]:
    statistic, margin = estimates / errors, t_critical(level, df) * errors
    return {
        "estimate": estimates,
        "std_error": errors,
        "statistic": statistic,
        "p_value": t_p_value(statistic, df),
        "conf_low": estimates - margin,
        "conf_high": estimates + margin,
    }


def variance_inflation(fit: Fit) -> Floats:
    return np.square(fit.centred_lengths * fit.unit_errors)


def standardized(estimates: Floats, lengths: Floats, centred: bool) -> Floats:
    """`lengths` are those of [X y], which say nothing of their spread unless they are `centred`."""
    return estimates * lengths[..., :-1] / lengths[..., -1:] * (1.0 if centred else np.nan)


def coefficient_table(model: Estimate, covariance: Covariance, level: float) -> list[Record]:
    fit, effects = model.fit, model.blocks.effects
    estimates, errors = fit.coefficients, covariance.errors(fit.inverse)
    if fit.rank < fit.width:
        estimates[fit.aliased] = errors[fit.aliased] = np.nan
    centred = fit.intercept or effects is not None
    return records(
        term=model.design.names,
        **estimate_columns(estimates, errors, covariance.df, level),
        std_estimate=standardized(estimates, model.centred_lengths, centred),
        vif=variance_inflation(fit) * (1.0 if centred else np.nan),
        **({} if covariance.p_bootstrap is None else {"p_bootstrap": covariance.p_bootstrap}),
    )


def norm_product(pair: Floats) -> Any:
    """The product of the spectral norms of two matrices, or of two stacks."""
    return np.sqrt(np.linalg.eigvalsh(pair @ pair.mT)[..., -1].prod(axis=0))


def condition_number(fit: Fit) -> float:
    """Of the kept columns, each scaled to unit length: the product of the norms of R and its inverse."""
    if not fit.rank:
        return np.nan
    lengths = fit.lengths[fit.kept]
    scaled = np.array([fit.r / lengths, fit.inverse[fit.kept] * lengths[:, None]])
    if fit.rank <= _LARGE_TRIANGLE:
        return float(norm_product(scaled))
    from scipy.sparse.linalg import svds

    start = np.cos(np.arange(fit.rank))
    return float(np.prod([svds(matrix, k=1, v0=start, tol=1e-5, return_singular_vectors=False) for matrix in scaled]))


def statistic_columns(fit: Fit | StackedFit, total: Any, explained: Any, wald: Any, df: Any) -> Record:
    """For one fit or a stack. `total` and `explained` are lengths, and `wald` tests all the slopes on `df`."""
    rows, rank, residual = fit.rows, fit.rank + fit.absorbed_df, np.asarray(fit.residual_norm)
    slopes, centred = fit.rank - fit.intercept, fit.intercept or fit.absorbed_df > 0
    f_statistic = wald / (slopes or np.nan)
    log_lik = fit.log_weights / 2 - rows * (np.log(2 * np.pi / rows) / 2 + 0.5 + np.log(residual))
    adjusted = 1 - np.square(fit.sigma / total) * (rows - centred)
    return {
        "nobs": rows,
        "rank": rank,
        "df_residual": fit.df_residual,
        "sigma": fit.sigma,
        "mse": np.square(fit.sigma),
        "r_squared": np.square(explained / total).clip(max=1),
        "adj_r_squared": adjusted if slopes or fit.absorbed_df else 0.0 / total,
        "f_statistic": f_statistic,
        "f_df1": slopes or np.nan,
        "f_df2": df if slopes else np.nan,
        "f_p_value": f_p_value(f_statistic, slopes, df),
        "ss_model": np.square(explained),
        "ss_residual": np.square(residual),
        "ss_total": np.square(total),
        "log_lik": log_lik,
        "aic": 2 * (rank + 1) - 2 * log_lik,
        "bic": np.log(rows) * (rank + 1) - 2 * log_lik,
    }


def fit_statistics(model: Estimate, covariance: Covariance) -> Record:
    fit, absorbed = model.fit, model.blocks.effects is not None
    total, within = model.centred_lengths[-1], np.float64(model.within_norm)
    residual = np.float64(fit.residual_norm)
    explained = np.sqrt(max(0.0, total - residual)) * np.sqrt(total + residual) if absorbed else fit.explained_norm
    slopes = slice(int(fit.intercept), None)
    whitened = covariance.whitened(slopes, fit.effects[slopes])
    statistics = record(
        **statistic_columns(fit, total, explained, whitened @ whitened, covariance.df),
        condition_number=condition_number(fit),
        cv_rmse=model.validation and model.validation.rmse,
        cv_r_squared=model.validation and model.validation.r_squared(float(total)),
        cv_folds=model.validation and len(model.validation.rows),
    )
    within_r_squared = np.square(fit.explained_norm / within)
    if model.stages:
        # These residuals are not orthogonal to the fit, so R² can be negative. And no likelihood was maximised.
        within_r_squared = 1 - np.square(residual / within)
        statistics |= record(
            r_squared=1 - np.square(residual / total), ss_model=(total - residual) * (total + residual)
        )
        statistics |= dict.fromkeys(("log_lik", "aic", "bic"))
    return statistics | (record(within_r_squared=within_r_squared) if absorbed else {})


def covariance_record(covariance: Covariance) -> Record:
    clusters = [{"column": name, "count": count} for name, count in covariance.clusters]
    return record(
        type=covariance.type, df=covariance.df, clusters=clusters, lags=covariance.lags, draws=covariance.draws
    )


def fit_notes(model: Estimate) -> list[Note]:
    fit, names = model.fit, model.design.names
    notes = [*model.notes, *(aliasing_notes(model) if fit.rank < fit.width else ())]
    if not fit.df_residual:
        notes.append(Note("no_residual_df", "There are no residual degrees of freedom, so errors are undefined."))
    elif not model.centred_lengths[-1]:
        notes.append(Note("constant_response", "The response is constant, so R-squared and tests are undefined."))
    elif fit.exact:
        notes.append(Note("perfect_fit", "The fit is exact up to rounding, so errors and tests mean little."))
    inflation = variance_inflation(fit)
    if (near := (inflation > NEAR_SINGULAR).nonzero()[0]).size:
        message = (
            f"The design is nearly singular: {listed(names[i] for i in near)} nearly depend on each other "
            f"(VIF up to {inflation[near].max():.1e}). Centre them, use poly(), or drop one."
        )
        notes.append(Note("near_singular", message))
    sensitivity = EPSILON * (fit.lengths[:-1] * fit.unit_errors).max(initial=1.0)
    if (digits := int(-np.log10(sensitivity))) < _FEW_DIGITS:
        message = (
            f"A change in the data's 16th digit could alter the estimates after about {max(digits, 0)} digits. "
            "Data written with fewer digits leaves fewer still."
        )
        notes.append(Note("few_digits", message))
    return notes


def singular_note(covariance: Covariance, statistics: list[float | None]) -> list[Note]:
    if covariance.meat is None or None not in statistics:
        return []
    cause = "too few clusters for the coefficients tested" if covariance.clusters else "rows that are fitted exactly"
    return [
        Note("singular_covariance", f"A Wald F or an error is undefined, because the covariance is singular ({cause}).")
    ]
