"""Which tables show each command's report."""

from lmcli.options import Output
from lmcli.render import captions, findings, side_by_side
from lmcli.render.columns import columns_of, extra_keys, listing
from lmcli.render.table import Table, TableColumn, number, p_value
from lmcli.report import Record, Report, result_name


def _tests(results: list[Record], output: Output) -> list[Table]:
    numbered = [(f"({i}) " if len(results) > 1 else "", t) for i, r in enumerate(results, 1) for t in r["tests"]]
    names, tests = [prefix + test["hypothesis"] for prefix, test in numbered], [test for _, test in numbered]
    keys = ["F", "df1", "df2", "p_value", "stars"]
    return [Table("Wald tests", columns_of("Hypothesis", names, tests, keys, output))] if tests else []


def _summary(result: Record, output: Output) -> Table:
    keys = ["estimate", "std_error", "t", "p_value", "interval", "stars", *extra_keys(output)]
    columns = listing("", "term", result["coefficients"], keys, output) if result["coefficients"] else []
    lines = [
        *captions.fit_statistics(result, output.digits),
        *captions.errors(result),
        *captions.absorbed(result),
        *captions.baselines(result["baselines"].items()),
    ]
    return Table(result_name(result), columns, captions.rows(result), lines)


def _models(results: list[Record], output: Output) -> list[Table]:
    """The models of one group, which are fitted all or none."""
    if results[0]["fit"]["rank"] is None:
        return [Table(result_name(result), [], captions.rows(result), ["Not fitted."]) for result in results]
    main = side_by_side.table(results, output) if len(results) > 1 else _summary(results[0], output)
    return [main, *_tests(results, output)]


def _fit(results: list[Record], output: Output) -> list[Table]:
    by_group: dict[tuple[str, ...], list[Record]] = {}
    for result in results:
        by_group.setdefault(tuple(result.get("group", {}).values()), []).append(result)
    return [table for group in by_group.values() for table in _models(group, output)]


def _anova(result: Record, output: Output) -> list[Table]:
    if "comparison" in result:
        rows = result["comparison"]
        keys = ["df_residual", "ss_residual", "df", "sum_sq", "F", "p_value", "stars"]
        columns = listing("", "formula", rows, keys, output)
        # The first model has none before it to be compared with.
        for column in columns[3:]:
            column.cells[0] = ""
        return [Table("Nested models", columns, captions.rows(result), captions.errors(result))]
    columns = listing("", "term", result["anova"], ["df", "sum_sq", "mean_sq", "F", "p_value", "stars"], output)
    # The residuals have no test.
    for column in columns[4:]:
        column.cells[-1] = ""
    meaning = ("each term after those above it", "each term after all that do not contain it", "sum-to-zero coding")
    lines = [f"Type {result['type']} sums of squares: {meaning[result['type'] - 1]}", *captions.errors(result)]
    return [Table(result["formula"], columns, captions.rows(result), lines)]


def _means(result: Record, output: Output) -> list[Table]:
    means = listing(result["of"], "level", result["means"], ["estimate", "std_error", "interval"], output)
    names = [f"{pair['first']} - {pair['second']}" for pair in result["pairs"]]
    pairs = columns_of("", names, result["pairs"], ["estimate", "std_error", "t", "p_value", "stars"], output)
    method = "Marginal means: other factors weighted equally, covariates at their means"
    return [
        Table(result["formula"], means, captions.rows(result), [method, *captions.errors(result)]),
        Table("Differences", pairs, lines=[f"p-values are Tukey-adjusted, on {result['covariance']['df']:,} df"]),
    ]


def _diagnose(result: Record, output: Output) -> list[Table]:
    found = findings.of(result, output.digits)
    columns = [
        TableColumn("", [finding.name for finding in found], "text"),
        TableColumn("Value", [number(finding.value, output.digits) for finding in found]),
        TableColumn(
            "p", [p_value(finding.p, output.digits) if finding.p is not None else "" for finding in found], "p"
        ),
        TableColumn("Size", [finding.size for finding in found], "text"),
    ]
    readings = [f"{'!' if finding.concern else ' '} {finding.reading}" for finding in found if finding.reading]
    tables = [
        Table(result["formula"], columns, captions.rows(result), captions.fit_statistics(result, output.digits)),
        Table("Reading", [], lines=readings),
        Table("Collinearity", listing("", "term", result["collinearity"], ["gvif", "df"], output)),
        Table(
            "Most influential rows",
            listing("Row", "row", result["influential"], ["cooks_distance", "leverage", "stud_residual"], output),
        ),
    ]
    return [table for table in tables if table.lines or any(column.cells for column in table.columns)]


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
            result["formula"],
            [TableColumn("", list(names.values()), "text"), TableColumn("Value", values)],
            captions.rows(result),
        )
    ]


def tables(report: Report, output: Output) -> list[Table]:
    views = {"anova": _anova, "means": _means, "diagnose": _diagnose, "score": _score}
    found = (
        _fit(report.results, output) if report.command == "fit" else views[report.command](report.results[0], output)
    )
    return [table.spelled() for table in found]
