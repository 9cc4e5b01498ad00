"""The lines of text around a table."""

from lmcli.errors import counted
from lmcli.options import Output
from lmcli.render import terms
from lmcli.render.table import number, p_value
from lmcli.reports import Record


def rows(result: Record) -> str:
    used, read = result["rows"]["used"], result["rows"]["read"]
    return counted(used, "row") if used == read else f"{used:,} of {counted(read, 'row')}"


def models(formulas: list[str]) -> str:
    responses = dict.fromkeys(formula.partition("~")[0].strip() for formula in formulas)
    return formulas[0] if len(formulas) == 1 else f"{len(formulas)} models of {', '.join(responses)}"


def error_kind(covariance: Record) -> str:
    if covariance["clusters"]:
        return "clustered by " + " and ".join(
            f"{c['column']} ({c['count']:,} clusters)" for c in covariance["clusters"]
        )
    if covariance["lags"] is not None:
        lags = counted(covariance["lags"], "lag")
        return f"Driscoll-Kraay ({lags})" if covariance["type"] == "dk" else f"HAC (Newey-West, {lags})"
    return "classical" if covariance["type"] == "classical" else f"robust ({covariance['type'].upper()})"


def weights(result: Record) -> list[str]:
    return [f"Weights: {result['weights']}"] if result["weights"] else []


def baselines(results: list[Record], output: Output) -> list[str]:
    """Of the factors that --keep and --drop leave in the table."""
    names = [row["term"] for result in results for row in result["coefficients"] if terms.kept(row["term"], output)]
    pairs = dict.fromkeys(
        f"{terms.label(factor, output)} = {level}"
        for result in results
        for factor, level in result["baselines"].items()
        if not (output.keep or output.drop) or any(factor in name for name in names)
    )
    return ["Baselines: " + ",   ".join(pairs)] if pairs else []


def star_legend(output: Output) -> list[str]:
    marks = [f"{'*' * count} p < {bound:g}" for count, bound in enumerate(sorted(output.stars, reverse=True), 1)]
    return ["   ".join(reversed(marks))] if marks else []


def unusual_stars(output: Output) -> list[str]:
    """Beside a column of p-values, R's stars need no legend."""
    return [] if output.stars == Output().stars else star_legend(output)


def absorbed(result: Record, output: Output) -> list[str]:
    factors = [f"{terms.label(e['term'], output)} ({counted(e['levels'], 'level')})" for e in result["absorbed"]]
    return ["Absorbed: " + ",   ".join(factors)] if factors else []


def errors(result: Record) -> list[str]:
    covariance = result["covariance"]
    lines = weights(result)
    if covariance["type"] != "classical":
        lines.append(f"Standard errors: {error_kind(covariance)}, {covariance['df']:,} df")
    return lines


def fit_statistics(result: Record, digits: int) -> list[str]:
    fit, lines = result["fit"], []
    if result["residuals"]["min"] is not None:
        names = ("min", "Q1", "median", "Q3", "max")
        quartiles = (f"{name} {number(v, digits)}" for name, v in zip(names, result["residuals"].values(), strict=True))
        lines.append("   ".join(["Weighted residuals" if result["weights"] else "Residuals", *quartiles]))
    lines.append(f"Residual standard error {number(fit['sigma'], digits)} on {fit['df_residual']:,} df")
    quality = f"R² {number(fit['r_squared'], digits)}, adjusted {number(fit['adj_r_squared'], digits)}"
    if fit.get("within_r_squared") is not None:
        quality += f", within {number(fit['within_r_squared'], digits)}"
    elif not result["intercept"] and not result.get("absorbed"):
        quality += " (against zero: no intercept)"
    if fit["f_statistic"] is not None:
        degrees = f"{fit['f_df1']:,} and {fit['f_df2']:,} df"
        quality += f"     F {number(fit['f_statistic'], digits)} on {degrees}, p {p_value(fit['f_p_value'], digits)}"
    lines.append(quality)
    if fit.get("cv_rmse") is not None:
        lines.append(cross_validation(fit, digits))
    return lines


def cross_validation(fit: Record, digits: int) -> str:
    rmse, r_squared = (number(fit[key], digits) for key in ("cv_rmse", "cv_r_squared"))
    return f"Cross-validated RMSE {rmse}, R² {r_squared} ({fit['cv_folds']:,} folds)"


def instruments(result: Record, output: Output) -> list[str]:
    if not (found := result.get("instruments")):
        return []
    digits = output.digits
    lines = [
        f"First stage for {terms.label(stage['term'], output)}: F {number(stage['f_statistic'], digits)} "
        f"on {number(stage['df1'], digits)} and {number(stage['df2'], digits)} df, "
        f"p {p_value(stage['p_value'], digits)}"
        for stage in found["first_stage"]
    ]
    for key, name in (("wu_hausman", "Wu-Hausman (endogeneity)"), ("sargan", "Sargan (overidentification)")):
        if found[key] is not None:
            lines.append(f"{name}: {number(found[key], digits)}, p {p_value(found[f'{key}_p'], digits)}")
    return lines
