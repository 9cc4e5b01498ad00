"""lmfit means"""

from typing import Any

import lmcli
from lmcli.cli import calling, flags


@flags.command(short_help="Marginal means and Tukey-adjusted pairs.")
@flags.arguments()
@flags.option("Means", "--of", metavar="FACTOR", once=True, help="The factor whose levels are compared.")
@flags.rows
@flags.errors
@flags.report
@flags.level
@flags.common
def means(arguments: tuple[str, ...], **values: Any) -> int:
    """Marginal means of a factor, and their differences with Tukey's adjustment.

    \b
    Example:
      lmfit means cars.csv "mpg ~ factor(cyl) + wt" --of cyl
    """
    return calling.call(lmcli.means, calling.data_and_formulas(arguments), values)
