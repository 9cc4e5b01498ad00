"""The tables of `lmfit anova`."""

from lmcli.options import Output
from lmcli.render import captions, terms
from lmcli.render.columns import listing
from lmcli.render.table import Table
from lmcli.reports import Record


def tables(results: list[Record], output: Output) -> list[Table]:
    (result,) = results
    if "comparison" in result:
        rows = result["comparison"]
        keys = ["df_residual", "ss_residual", "df", "sum_sq", "F", "p_value", "stars"]
        columns = listing("", "formula", rows, keys, output)
        # The first model has none before it to be compared with.
        for column in columns[3:]:
            column.cells[0] = ""
        lines = [*captions.errors(result), *captions.unusual_stars(output)]
        return [Table("Nested models", columns, captions.rows(result), lines)]
    *tested, residuals = result["anova"]
    terms.check_kept((row["term"] for row in tested), output)
    keys = ["df", "sum_sq", "mean_sq", "partial_eta_sq", "F", "p_value", "stars"]
    columns = listing("", "term", [*terms.shown(tested, output), residuals], keys, output)
    # The residuals have no test.
    for column in columns[4:]:
        column.cells[-1] = ""
    meaning = ("each term after those above it", "each term after all that do not contain it", "sum-to-zero coding")
    lines = [
        f"Type {result['type']} sums of squares: {meaning[result['type'] - 1]}",
        *captions.errors(result),
        *captions.absorbed(result, output),
        *captions.unusual_stars(output),
    ]
    return [Table(result["formula"], columns, captions.rows(result), lines)]
