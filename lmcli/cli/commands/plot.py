"""lmfit plot"""

from typing import Any

import lmcli
from lmcli.cli import calling, flags
from lmcli.options import PANELS


@flags.command(short_help="Diagnostic plots, in the terminal or a file.")
@flags.arguments()
@flags.option(
    "Figure",
    "--which",
    metavar="PANELS",
    multiple=True,
    help=f"Any of {', '.join(PANELS)}, with commas between. Default: the first four.",
)
@flags.rows
@flags.errors
@flags.path
@flags.level
@flags.common
def plot(arguments: tuple[str, ...], **values: Any) -> int:
    """Draw R's four diagnostic panels, the coefficients, or the fitted curve.

    \b
    Examples:
      lmfit plot cars.csv "mpg ~ wt + hp"
      lmfit plot cars.csv "mpg ~ poly(hp, 2)" --which fit,qq -o fit.png
    """
    return calling.call(lmcli.plot, calling.data_and_formulas(arguments), values)
