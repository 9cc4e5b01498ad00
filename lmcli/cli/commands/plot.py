"""lmfit plot"""

from functools import partial
from typing import Any

import lmcli
from lmcli.cli import calling, flags
from lmcli.options import PANELS

_figure = partial(flags.option, "Figure")


@flags.command(short_help="Plots of residuals, effects or coefficients.")
@flags.arguments("DATA... FORMULA...")
@_figure(
    "--which",
    metavar="PANELS",
    multiple=True,
    help=f"Any of {', '.join(PANELS)}, with commas between. Default: the first four.",
)
@_figure("--of", metavar="PREDICTOR", once=True, help="Draw the fit along this predictor, with the others held.")
@_figure("--within", metavar="PREDICTOR", once=True, help="One curve, or set of means, for each level of this.")
@_figure("--at", metavar="'X = 10'", multiple=True, help="Hold a predictor at this value, not its mean. Repeatable.")
@_figure("--keep", metavar="REGEX", multiple=True, help="Draw only the coefficients that match. Repeatable.")
@_figure("--drop", metavar="REGEX", multiple=True, help="Do not draw the coefficients that match. Repeatable.")
@_figure("--label", metavar="TERM=TEXT", multiple=True, help="Show a term or an axis under another name. Repeatable.")
@flags.rows
@flags.own_rows
@flags.errors
@flags.path
@flags.level
@flags.common
def plot(arguments: tuple[str, ...], **values: Any) -> int:
    """Draw R's four diagnostic panels, the fit along one predictor, or the coefficients.

    The figure goes to the terminal, or with -o to a .png, .svg or .pdf file.

    \b
    Examples:
      lmfit plot cars.csv "mpg ~ wt + hp"
      lmfit plot cars.csv "mpg ~ wt * factor(cyl) + hp" --of wt --within cyl -o fit.png
      lmfit plot cars.csv "mpg ~ wt" "mpg ~ wt + qsec" --which coefficients
      lmfit plot firms.csv "y ~ i(year, treated, ref = 2010) | firm + year" --which coefficients
    """
    return calling.call(lmcli.plot, calling.data_and_formulas(arguments, several=True), values)
