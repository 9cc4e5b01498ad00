"""Several models as the columns of one table, the way journals print them."""

from collections import Counter

from lmcli.errors import listed
from lmcli.options import Output
from lmcli.render import captions
from lmcli.render.columns import HEADINGS, extra_keys
from lmcli.render.table import Table, TableColumn, estimate, number, stars
from lmcli.report import Record, result_name

_STATISTICS = {
    "nobs": "n",
    "r_squared": "R²",
    "adj_r_squared": "Adjusted R²",
    "within_r_squared": "Within R²",
    "sigma": "Residual SE",
    "aic": "AIC",
}


def _by_term(result: Record) -> dict[tuple[str, int], Record]:
    """A name can repeat within a model, so its occurrences are numbered."""
    seen: Counter[str] = Counter()
    found = {}
    for row in result["coefficients"]:
        seen[row["term"]] += 1
        found[row["term"], seen[row["term"]]] = row
    return found


def _coefficient_cells(row: Record | None, extras: list[str], digits: int) -> list[str]:
    if row is None:
        return [""] * (2 + len(extras))
    error = "" if row["estimate"] is None else f"({number(row['std_error'], digits)})"
    return [estimate(row["estimate"], digits) + stars(row["p_value"]), error, *(number(row[k], digits) for k in extras)]


def _lines(results: list[Record]) -> list[str]:
    first, covariance = results[0], results[0]["covariance"]
    baselines = dict.fromkeys(pair for result in results for pair in result["baselines"].items())
    degrees = f", {covariance['df']:,} df" if covariance["clusters"] else ""
    lines = [f"({index}) {result['formula']}" for index, result in enumerate(results, 1)]
    if uncentred := [f"({i})" for i, r in enumerate(results, 1) if not r["intercept"] and not r["absorbed"]]:
        lines.append(f"R² is against zero in {listed(uncentred)}: no intercept")
    return [
        *lines,
        *captions.weights(first),
        *captions.baselines(baselines),
        f"Standard errors in brackets: {captions.error_kind(covariance)}{degrees}",
        "*** p < 0.001   ** p < 0.01   * p < 0.05",
    ]


def table(results: list[Record], output: Output) -> Table:
    found, extras = list(map(_by_term, results)), extra_keys(output)
    terms = list(dict.fromkeys(key for by_term in found for key in by_term))
    absorbed = list(dict.fromkeys(entry["term"] for result in results for entry in result["absorbed"]))
    statistics = {key: name for key, name in _STATISTICS.items() if any(key in result["fit"] for result in results)}
    names = [name for term, _ in terms for name in (term, "", *(f"  {HEADINGS[key][0]}" for key in extras))]
    columns = [TableColumn("", [*names, *(f"Absorbed: {name}" for name in absorbed), *statistics.values()], "text")]
    for index, (result, by_term) in enumerate(zip(results, found, strict=True), 1):
        cells = [cell for term in terms for cell in _coefficient_cells(by_term.get(term), extras, output.digits)]
        cells += ["yes" if any(entry["term"] == name for entry in result["absorbed"]) else "no" for name in absorbed]
        cells += [number(result["fit"][key], output.digits) if key in result["fit"] else "" for key in statistics]
        columns.append(TableColumn(f"({index})", cells))
    responses = dict.fromkeys(result["formula"].partition("~")[0].strip() for result in results)
    title = result_name(results[0] | {"formula": f"Models of {listed(responses)}"})
    return Table(title, columns, captions.rows(results[0]), _lines(results), rules=(len(names),) if names else ())
