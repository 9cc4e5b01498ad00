"""lmfit anova"""

from typing import Any

import lmcli
from lmcli.cli import calling, flags


@flags.command(short_help="ANOVA table, or F tests of nested models.")
@flags.arguments("DATA... FORMULA...")
@flags.option("Tests", "--type", type=int, metavar="1|2|3", help="The type of sums of squares. Default: 1.")
@flags.rows
@flags.errors
@flags.report
@flags.common
def anova(arguments: tuple[str, ...], **values: Any) -> int:
    """Analysis of variance for one formula, or F tests between several nested ones.

    \b
    Examples:
      lmfit anova cars.csv "mpg ~ factor(cyl) * factor(am)" --type 2
      lmfit anova cars.csv "mpg ~ wt" "mpg ~ wt + hp"
    """
    return calling.call(lmcli.anova, calling.data_and_formulas(arguments, several=True), values)
