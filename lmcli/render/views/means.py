"""The tables of `lmfit means`."""

from lmcli.options import Output
from lmcli.render import captions
from lmcli.render.columns import columns_of, listing
from lmcli.render.table import Table
from lmcli.reports import Record


def tables(results: list[Record], output: Output) -> list[Table]:
    (result,) = results
    means = listing(result["of"], "level", result["means"], ["estimate", "std_error", "interval"], output)
    names = [f"{pair['first']} - {pair['second']}" for pair in result["pairs"]]
    pairs = columns_of("", names, result["pairs"], ["estimate", "std_error", "t", "p_value", "stars"], output)
    method = "Marginal means: other factors weighted equally, covariates at their means"
    return [
        Table(result["formula"], means, captions.rows(result), [method, *captions.errors(result)]),
        Table("Differences", pairs, lines=[f"p-values are Tukey-adjusted, on {result['covariance']['df']:,} df"]),
    ]
