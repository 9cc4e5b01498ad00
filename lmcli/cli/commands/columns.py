"""lmfit columns"""

from typing import Any

import lmcli
from lmcli.cli import calling, flags
from lmcli.options import REPORT_FORMATS


@flags.command(short_help="What a file holds: types, missing values, ranges and levels.")
@flags.arguments("DATA...")
@flags.where
@flags.format_option(REPORT_FORMATS)
@flags.json
@flags.path
@flags.digits
@flags.output_option("--keep", metavar="REGEX", multiple=True, help="Print only the columns that match. Repeatable.")
@flags.output_option("--drop", metavar="REGEX", multiple=True, help="Do not print the columns that match. Repeatable.")
@flags.common
def columns(arguments: tuple[str, ...], **values: Any) -> int:
    """List each column's type, missing values, and range or commonest levels, and offer a formula to try.

    It is what lmfit runs when it is given no formula.

    \b
    Examples:
      lmfit cars.csv
      lmfit columns sales.xlsx --sheet 2024 --json
    """
    return calling.call(lmcli.columns, [calling.data_alone(arguments)], values)
