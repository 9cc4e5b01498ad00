"""lmfit means"""

from functools import partial
from typing import Any

import lmcli
from lmcli.cli import calling, flags
from lmcli.options import ADJUSTMENTS

_option = partial(flags.option, "Means")


@flags.command(short_help="Marginal means or slopes, and their differences.")
@flags.arguments()
@_option("--of", metavar="FACTOR", once=True, help="The factor whose levels are compared, or a:b for cells.")
@_option("--within", metavar="FACTOR", once=True, help="Compare them at each level of this factor.")
@_option("--control", metavar="LEVEL", once=True, help="Compare each level with this one, by Dunnett's method.")
@_option("--adjust", type=flags.choice(ADJUSTMENTS), metavar="METHOD", help=f"One of {', '.join(ADJUSTMENTS)}.")
@_option("--slope", metavar="COLUMN", once=True, help="Compare the slopes on this column, not the means.")
@_option("--at", metavar="'X = 10'", multiple=True, help="Hold a predictor at this value. Repeatable.")
@flags.rows
@flags.errors
@flags.report
@flags.level
@flags.common
def means(arguments: tuple[str, ...], **values: Any) -> int:
    """Marginal means of a factor, and their differences. All pairs get Tukey's adjustment by default.

    \b
    Examples:
      lmfit means plants.csv "height ~ soil + feed" --of feed --control none
      lmfit means plants.csv "height ~ soil * feed" --of feed --within soil
      lmfit means cars.csv "mpg ~ factor(cyl) * wt" --of cyl --slope wt
    """
    return calling.call(lmcli.means, calling.data_and_formulas(arguments), values)
