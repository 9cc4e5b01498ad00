"""lmfit diagnose"""

from typing import Any

import lmcli
from lmcli.cli import calling, flags


@flags.command(short_help="Tests of assumptions, collinearity and influential rows.")
@flags.arguments()
@flags.rows
@flags.checks
@flags.report
@flags.common
def diagnose(arguments: tuple[str, ...], **values: Any) -> int:
    """Test a model's assumptions, and find collinear terms and influential rows.

    \b
    Examples:
      lmfit diagnose cars.csv "mpg ~ wt + hp"
      lmfit diagnose cars.csv "mpg ~ wt + hp" --check "max_vif < 10"
    """
    return calling.call(lmcli.diagnose, calling.data_and_formulas(arguments), values)
