"""lmfit report"""

import sys
from typing import Any

import click

import lmcli
from lmcli.cli import calling, flags


@flags.command(short_help="Tables, figures and diagnostics in one HTML file.")
@flags.arguments("DATA... FORMULA...")
@flags.rows
@flags.own_rows
@flags.errors
@flags.output_option("-o", "--output", type=flags.FILE, metavar="FILE", help="The .html file to write.")
@flags.table_style
@flags.level
@flags.common
def report(arguments: tuple[str, ...], **values: Any) -> int:
    """Write one HTML file with the rows used, the coefficients, ANOVA, a figure for each effect, and diagnostics.

    \b
    Examples:
      lmfit report cars.csv "mpg ~ wt * factor(cyl)" -o report.html
      lmfit report cars.csv "mpg ~ wt" "mpg ~ wt + hp" --se hc3 --label wt=Weight -o report.html
    """
    if values["output"] is None and sys.stdout.isatty():
        raise click.UsageError("Name the file to write, as in -o report.html.")
    return calling.call(lmcli.report, calling.data_and_formulas(arguments, several=True), values)
