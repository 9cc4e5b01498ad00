"""The tables of `lmfit select`: the path, and then the chosen model."""

from dataclasses import replace
from itertools import pairwise

from lmcli.options import Output
from lmcli.render import captions, terms
from lmcli.render.columns import listing
from lmcli.render.table import Table, TableColumn, number, statistic
from lmcli.render.views import fit
from lmcli.reports import Record

_OVERSTATED = "Errors and p-values after selection overstate the evidence"
# A longer path of the lasso is thinned to about this many rows.
_PATH_ROWS = 12


def _criteria(result: Record, values: list[float], output: Output) -> TableColumn:
    return TableColumn(result["criterion"].upper(), [statistic(v, output.digits) for v in values], values=values)


def _marks(chosen: list[bool]) -> TableColumn:
    return TableColumn("", ["chosen" if flag else "" for flag in chosen], "text")


def _steps(result: Record, output: Output) -> Table:
    names = ["all terms", *(f"{step['action']} {terms.label(step['term'], output)}" for step in result["steps"])]
    values = [result["start"], *(step["criterion"] for step in result["steps"])]
    return Table("Stepwise selection", [TableColumn("Step", names, "text"), _criteria(result, values, output)])


def _subsets(result: Record, output: Output) -> Table:
    """Each set is told by how it differs from the one above, which keeps the lines short."""
    best, changes = result["best"], ["none"]
    for before, after in pairwise(best):
        gone = [f"- {terms.label(term, output)}" for term in before["terms"] if term not in after["terms"]]
        new = [f"+ {terms.label(term, output)}" for term in after["terms"] if term not in before["terms"]]
        changes.append(" ".join(gone + new))
    columns = [
        TableColumn("Terms, from the row above", changes, "text"),
        TableColumn("Size", [str(row["size"]) for row in best]),
        _criteria(result, [row["criterion"] for row in best], output),
        _marks([row["terms"] == result["selected"] for row in best]),
    ]
    return Table("The best subset of each size", columns)


def _path(result: Record, output: Output) -> Table:
    path = result["path"]
    stride = -(-len(path) // _PATH_ROWS)
    rows = [row for i, row in enumerate(path) if i % stride == 0 or row["lambda"] == result["lambda"]]
    headings = {"nonzero": "Nonzero", "r_squared": "R²"} | ({"cv_rmse": "CV RMSE"} if result["fit"]["cv_folds"] else {})
    columns = [
        TableColumn("Lambda", [number(row["lambda"], output.digits) for row in rows], "text"),
        *(TableColumn(name, [number(row[key], output.digits) for row in rows]) for key, name in headings.items()),
        _marks([row["lambda"] == result["lambda"] for row in rows]),
    ]
    return Table("The lasso's path", columns, f"{len(rows)} of {len(path)} values" * (len(rows) < len(path)))


def _lasso(result: Record, output: Output) -> Table:
    statistics, everything = result["fit"], result["coefficients"]
    terms.check_kept((row["term"] for row in everything), output)
    nonzero = [row for row in everything if row["estimate"]]
    rows = terms.shown(nonzero, output, terms.levelled_factors(result | {"formula": result["largest"]}))
    lines = [
        f"R² {number(statistics['r_squared'], output.digits)}" + " (against zero)" * (not result["intercept"]),
        *([captions.cross_validation(statistics, output.digits)] if statistics["cv_folds"] else []),
        *captions.weights(result),
        *captions.baselines([result], output),
        f"Zero, and not shown: {len(everything) - len(nonzero):,} of {len(everything):,} coefficients",
    ]
    title = f"The lasso at lambda {number(result['lambda'], output.digits)}"
    return Table(title, listing("", "term", rows, ["estimate"], output) if rows else [], captions.rows(result), lines)


def tables(results: list[Record], output: Output) -> list[Table]:
    (result,) = results
    if result["method"] == "lasso":
        return [_path(result, output), _lasso(result, output)]
    (summary,) = fit.tables(results, output)
    repeated = ["Cross-validation repeats the selection without each fold"] * bool(result["fit"]["cv_folds"])
    path = _steps if result["method"] == "stepwise" else _subsets
    return [path(result, output), replace(summary, lines=[*summary.lines, *repeated, _OVERSTATED])]
