"""lmfit augment"""

from typing import Any

import lmcli
from lmcli.cli import calling, flags


@flags.command(short_help="The input rows with fitted values and influence.")
@flags.arguments()
@flags.rows
@flags.row_output
@flags.common
def augment(arguments: tuple[str, ...], **values: Any) -> int:
    """Write every input row again, with its fitted value, residuals and influence.

    \b
    Examples:
      lmfit augment cars.csv "mpg ~ wt + hp" | head
      lmfit augment cars.csv "mpg ~ wt + hp" -o rows.parquet
    """
    return calling.call(lmcli.augment, calling.data_and_formulas(arguments), values)
