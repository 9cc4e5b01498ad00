"""lmfit fit"""

from typing import Any

import lmcli
from lmcli.cli import calling, flags


@flags.command(short_help="Coefficients and fit statistics (the default).")
@flags.arguments("DATA... FORMULA...")
@flags.rows
@flags.row_option("--by", metavar="EXPR", multiple=True, help="One fit for each group. Repeatable.")
@flags.own_rows
@flags.errors
@flags.error_option("--bootstrap", type=int, metavar="N", help="Add wild cluster bootstrap p-values, from N draws.")
@flags.folds
@flags.option(
    "Tests", "--test", metavar="HYPOTHESIS", multiple=True, help='A Wald test, as in "wt = 0, hp = 0". Repeatable.'
)
@flags.option(
    "Tests",
    "--estimate",
    metavar="EXPR",
    multiple=True,
    help='A function of coefficients, as in "wt / hp". Repeatable.',
)
@flags.checks
@flags.report
@flags.level
@flags.output_option("--standardized", is_flag=True, help="Add standardized estimates to the table.")
@flags.output_option("--vif", is_flag=True, help="Add variance inflation factors to the table.")
@flags.save
@flags.output_option("--effects", type=flags.FILE, metavar="FILE", help="Write the absorbed effects, level by level.")
@flags.common
def fit(arguments: tuple[str, ...], **values: Any) -> int:
    """Print what R's summary(lm()) would. Several formulas are shown side by side.

    \b
    Examples:
      lmfit cars.csv "mpg ~ wt + factor(cyl)" --se hc3
      lmfit cars.csv "mpg ~ wt" "mpg ~ wt + hp" -o table.tex
      lmfit cars.csv "mpg ~ wt" --by cyl --format csv
      lmfit cars.csv "mpg ~ wt + hp" --test "wt = 0, hp = 0" --save model.json
    """
    return calling.call(lmcli.fit, calling.data_and_formulas(arguments, several=True), values, keep_model=False)
