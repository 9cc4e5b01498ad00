"""Which tables show each command's report."""

from collections.abc import Callable

from lmcli.errors import counted
from lmcli.options import Output
from lmcli.render import findings
from lmcli.render.table import STAR_LEGEND, Column, Table, estimate, number, p_value, stars, statistic
from lmcli.report import Record, Report, result_name

_Format = Callable[[float | None, int], str]
_HEADINGS: dict[str, tuple[str, _Format]] = {
    "estimate": ("Estimate", estimate),
    "std_error": ("Std. Error", number),
    "p_value": ("p", p_value),
    "std_estimate": ("Std. Est.", number),
    "vif": ("VIF", number),
    "gvif": ("GVIF", number),
    "df": ("df", number),
    "df1": ("df1", number),
    "df2": ("df2", number),
    "df_residual": ("Res. df", number),
    "ss_residual": ("RSS", number),
    "sum_sq": ("Sum Sq", number),
    "mean_sq": ("Mean Sq", number),
    "cooks_distance": ("Cook's distance", number),
    "leverage": ("Leverage", number),
    "stud_residual": ("Studentized residual", statistic),
}


def _columns(heading: str, names: list[str], rows: list[Record], keys: list[str], output: Output) -> list[Column]:
    """`t` and `F` both show the statistic; `interval` and `stars` are what they say."""
    columns = [Column(heading, names, numeric=False)]
    for key in keys:
        if key == "interval":
            low, high = ([estimate(row[end], output.digits) for row in rows] for end in ("conf_low", "conf_high"))
            columns += [Column(f"{100 * output.level:g}% interval", low), Column("", high, joined=True)]
        elif key == "stars":
            columns.append(Column("", [stars(row["p_value"]) for row in rows], numeric=False))
        else:
            title, written = _HEADINGS.get(key, (key, statistic))
            columns.append(Column(title, [written(row.get(key, row.get("statistic")), output.digits) for row in rows]))
    return columns


def _listing(heading: str, key: str, rows: list[Record], keys: list[str], output: Output) -> list[Column]:
    return _columns(heading, [str(row[key]) for row in rows], rows, keys, output)


def _rows(result: Record) -> str:
    used, read = result["rows"]["used"], result["rows"]["read"]
    return counted(used, "row") if used == read else f"{used:,} of {counted(read, 'row')}"


def _error_kind(covariance: Record) -> str:
    if covariance["clusters"]:
        return "clustered by " + " and ".join(
            f"{c['column']} ({c['count']:,} clusters)" for c in covariance["clusters"]
        )
    if covariance["lags"] is not None:
        return f"HAC (Newey-West, {counted(covariance['lags'], 'lag')})"
    return "classical" if covariance["type"] == "classical" else f"robust ({covariance['type'].upper()})"


def _error_lines(result: Record) -> list[str]:
    covariance = result["covariance"]
    lines = [f"Weights: {result['weights']}"] if result["weights"] else []
    if covariance["type"] != "classical":
        lines.append(f"Standard errors: {_error_kind(covariance)}, {covariance['df']:,} df")
    return lines


def _fit_lines(result: Record, digits: int) -> list[str]:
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


def _tests(results: list[Record], output: Output) -> list[Table]:
    numbered = [(f"({i}) " if len(results) > 1 else "", t) for i, r in enumerate(results, 1) for t in r["tests"]]
    names, tests = [prefix + test["hypothesis"] for prefix, test in numbered], [test for _, test in numbered]
    keys = ["F", "df1", "df2", "p_value", "stars"]
    return [Table("Wald tests", _columns("Hypothesis", names, tests, keys, output))] if tests else []


def _summary(result: Record, output: Output) -> list[Table]:
    if result["fit"]["rank"] is None:
        return [Table(result_name(result), [], _rows(result), ["Not fitted."])]
    extras = ["std_estimate"] * output.standardized + ["vif"] * output.vif
    keys = ["estimate", "std_error", "t", "p_value", "interval", "stars", *extras]
    lines = [*_fit_lines(result, output.digits), *_error_lines(result)]
    if result["absorbed"]:
        lines.append(
            "Absorbed: " + ",   ".join(f"{a['term']} ({counted(a['levels'], 'level')})" for a in result["absorbed"])
        )
    if result["baselines"]:
        lines.append(
            "Baselines: " + ",   ".join(f"{factor} = {level}" for factor, level in result["baselines"].items())
        )
    columns = _listing("", "term", result["coefficients"], keys, output) if result["coefficients"] else []
    return [Table(result_name(result), columns, _rows(result), lines), *_tests([result], output)]


def _side_by_side(results: list[Record], output: Output) -> list[Table]:
    digits = output.digits
    # A name can repeat within a model, so its occurrences are matched in turn.
    found: list[dict[tuple[str, int], Record]] = [{} for _ in results]
    for result, by_key in zip(results, found, strict=True):
        for row in result["coefficients"]:
            by_key[next(key for i in range(len(by_key) + 1) if (key := (row["term"], i)) not in by_key)] = row
    terms = list(dict.fromkeys(key for by_key in found for key in by_key))
    absorbed = list(dict.fromkeys(entry["term"] for result in results for entry in result["absorbed"]))
    extras = [key for key, wanted in (("std_estimate", output.standardized), ("vif", output.vif)) if wanted]
    statistics = {"nobs": "n", "r_squared": "R²", "adj_r_squared": "Adjusted R²", "sigma": "Residual SE", "aic": "AIC"}
    statistics |= {"within_r_squared": "Within R²"} if absorbed else {}
    names = [name for term, _ in terms for name in (term, "", *(f"  {_HEADINGS[key][0]}" for key in extras))]
    columns = [Column("", [*names, *(f"Absorbed: {name}" for name in absorbed), *statistics.values()], numeric=False)]
    for index, (result, by_key) in enumerate(zip(results, found, strict=True), 1):
        cells = []
        for row in map(by_key.get, terms):
            if row is None:
                cells += [""] * (2 + len(extras))
                continue
            cells += [
                estimate(row["estimate"], digits) + stars(row["p_value"]),
                f"({number(row['std_error'], digits)})",
            ]
            cells += [number(row[key], digits) for key in extras]
        cells += ["yes" if any(a["term"] == name for a in result["absorbed"]) else "no" for name in absorbed]
        columns.append(Column(f"({index})", cells + [number(result["fit"].get(key), digits) for key in statistics]))
    first = results[0]
    lines = [f"({index}) {result['formula']}" for index, result in enumerate(results, 1)]
    lines += [f"Weights: {first['weights']}"] * bool(first["weights"])
    if baselines := {factor: level for result in results for factor, level in result["baselines"].items()}:
        lines.append("Baselines: " + ",   ".join(f"{factor} = {level}" for factor, level in baselines.items()))
    degrees = f", {first['covariance']['df']:,} df" if first["covariance"]["clusters"] else ""
    lines += [f"Standard errors in brackets: {_error_kind(first['covariance'])}{degrees}", STAR_LEGEND]
    title = result_name(first | {"formula": f"{len(results)} models"})
    return [Table(title, columns, _rows(first), lines, rules=(len(names),) if names else ()), *_tests(results, output)]


def _fit(results: list[Record], output: Output) -> list[Table]:
    by_group: dict[tuple[str, ...], list[Record]] = {}
    for result in results:
        by_group.setdefault(tuple(result.get("group", {}).values()), []).append(result)
    groups = by_group.values()
    return [t for g in groups for t in (_side_by_side(g, output) if len(g) > 1 else _summary(g[0], output))]


def _anova(result: Record, output: Output) -> list[Table]:
    if "comparison" in result:
        rows = result["comparison"]
        keys = ["df_residual", "ss_residual", "df", "sum_sq", "F", "p_value", "stars"]
        return [
            Table("Nested models", _listing("", "formula", rows, keys, output), _rows(result), _error_lines(result))
        ]
    columns = _listing("", "term", result["anova"], ["df", "sum_sq", "mean_sq", "F", "p_value", "stars"], output)
    columns[4].cells[-1] = columns[5].cells[-1] = ""
    meaning = ("each term after those above it", "each term after all that do not contain it", "sum-to-zero coding")
    lines = [f"Type {result['type']} sums of squares: {meaning[result['type'] - 1]}", *_error_lines(result)]
    return [Table(result["formula"], columns, _rows(result), lines)]


def _means(result: Record, output: Output) -> list[Table]:
    means = _listing(result["of"], "level", result["means"], ["estimate", "std_error", "interval"], output)
    names = [f"{pair['first']} - {pair['second']}" for pair in result["pairs"]]
    pairs = _columns("", names, result["pairs"], ["estimate", "std_error", "t", "p_value", "stars"], output)
    method = "Marginal means: other factors weighted equally, covariates at their means"
    return [
        Table(result["formula"], means, _rows(result), [method, *_error_lines(result)]),
        Table("Differences", pairs, lines=[f"p-values are Tukey-adjusted, on {result['covariance']['df']:,} df"]),
    ]


def _diagnose(result: Record, output: Output) -> list[Table]:
    found = findings.of(result, output.digits)
    columns = [
        Column("", [finding.name for finding in found], numeric=False),
        Column("Value", [number(finding.value, output.digits) for finding in found]),
        Column("p", [p_value(finding.p, output.digits) if finding.p is not None else "" for finding in found]),
        Column("Size", [finding.size for finding in found], numeric=False),
    ]
    readings = [f"{'!' if finding.concern else ' '} {finding.reading}" for finding in found if finding.reading]
    tables = [
        Table(result["formula"], columns, _rows(result), _fit_lines(result, output.digits)),
        Table("Reading", [], lines=readings),
        Table("Collinearity", _listing("", "term", result["collinearity"], ["gvif", "df"], output)),
        Table(
            "Most influential rows",
            _listing("Row", "row", result["influential"], ["cooks_distance", "leverage", "stud_residual"], output),
        ),
    ]
    return [table for table in tables if table.rows or table.lines]


def _score(result: Record, output: Output) -> list[Table]:
    names = {
        "rmse": "RMSE",
        "mae": "MAE",
        "bias": "Bias (observed - predicted)",
        "r_squared": "R²",
        "coverage": f"Share inside the {100 * output.level:g}% prediction interval",
        "sigma": "Residual standard error when fitted",
    }
    values = [number(result["score"][key], output.digits) for key in names]
    return [
        Table(
            result["formula"], [Column("", list(names.values()), numeric=False), Column("Value", values)], _rows(result)
        )
    ]


def tables(report: Report, output: Output) -> list[Table]:
    if report.command == "fit":
        return _fit(report.results, output)
    view = {"anova": _anova, "means": _means, "diagnose": _diagnose, "score": _score}[report.command]
    return view(report.results[0], output)
