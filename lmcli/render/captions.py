"""The lines of text around a table."""

from collections.abc import Collection

from lmcli.errors import counted
from lmcli.render.table import number, p_value
from lmcli.report import Record


def rows(result: Record) -> str:
    used, read = result["rows"]["used"], result["rows"]["read"]
    return counted(used, "row") if used == read else f"{used:,} of {counted(read, 'row')}"


def error_kind(covariance: Record) -> str:
    if covariance["clusters"]:
        return "clustered by " + " and ".join(
            f"{c['column']} ({c['count']:,} clusters)" for c in covariance["clusters"]
        )
    if covariance["lags"] is not None:
        return f"HAC (Newey-West, {counted(covariance['lags'], 'lag')})"
    return "classical" if covariance["type"] == "classical" else f"robust ({covariance['type'].upper()})"


def weights(result: Record) -> list[str]:
    return [f"Weights: {result['weights']}"] if result["weights"] else []


def baselines(pairs: Collection[tuple[str, str]]) -> list[str]:
    return ["Baselines: " + ",   ".join(f"{factor} = {level}" for factor, level in pairs)] if pairs else []


def absorbed(result: Record) -> list[str]:
    factors = [f"{entry['term']} ({counted(entry['levels'], 'level')})" for entry in result["absorbed"]]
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
    if "within_r_squared" in fit:
        quality += f", within {number(fit['within_r_squared'], digits)}"
    elif not result["intercept"]:
        quality += " (against zero: no intercept)"
    if fit["f_statistic"] is not None:
        degrees = f"{fit['f_df1']:,} and {fit['f_df2']:,} df"
        quality += f"     F {number(fit['f_statistic'], digits)} on {degrees}, p {p_value(fit['f_p_value'], digits)}"
    return [*lines, quality]
