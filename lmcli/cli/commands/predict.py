"""lmfit predict"""

from typing import Any

import click

import lmcli
from lmcli.cli import calling, flags


@flags.command(short_help="The input rows with a saved model's predictions.")
@click.argument("model", type=flags.FILE)
@flags.arguments("DATA...")
@flags.option(
    "Predictions",
    "--interval",
    type=flags.choice(["confidence", "prediction"]),
    metavar="KIND",
    help="confidence or prediction: adds std_error, lower and upper.",
)
@flags.row_option(
    "--where", metavar="EXPR", once=True, help="Predict only where this holds. Other rows are written with blanks."
)
@flags.unseen
@flags.row_output
@flags.level
@flags.common
def predict(model: str, arguments: tuple[str, ...], **values: Any) -> int:
    """Write every input row again, with the prediction of a model from fit --save.

    \b
    Example:
      lmfit predict model.json cars.csv --interval prediction
    """
    return calling.call(lmcli.predict, [model, calling.data(arguments)], values)
