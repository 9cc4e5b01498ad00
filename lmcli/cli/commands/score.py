"""lmfit score"""

from typing import Any

import click

import lmcli
from lmcli.cli import calling, flags


@flags.command(short_help="How well a saved model fits new rows.")
@click.argument("model", type=flags.FILE)
@flags.arguments("DATA...")
@flags.where
@flags.row_option("--weights", metavar="EXPR", once=True, help="Each row's weight, for coverage. Default: the model's.")
@flags.unseen
@flags.checks
@flags.report
@flags.level
@flags.common
def score(model: str, arguments: tuple[str, ...], **values: Any) -> int:
    """RMSE, MAE, bias, R-squared and interval coverage of a saved model on new rows.

    \b
    Example:
      lmfit score model.json cars.csv --check "rmse < 1.5 * sigma"
    """
    return calling.call(lmcli.score, [model, calling.data(arguments)], values)
