"""lmfit predict"""

import os
from functools import partial
from typing import Any

import click

import lmcli
from lmcli import options
from lmcli.cli import calling, flags

_predictions = partial(flags.option, "Predictions")


@flags.command(short_help="Predictions for a file's rows, or for typed values.")
@flags.arguments("MODEL DATA... | DATA... FORMULA")
@_predictions("--at", metavar="VALUES", multiple=True, help="Predict here, as in 'wt = 3, cyl = c(4, 6)'. Repeatable.")
@_predictions("--inverse", type=float, metavar="Y", multiple=True, help="Find the x that gives Y. Repeatable.")
@_predictions(
    "--interval",
    type=flags.choice(["confidence", "prediction"]),
    metavar="KIND",
    help="confidence or prediction: adds std_error, lower and upper.",
)
@flags.row_option(
    "--where",
    metavar="EXPR",
    once=True,
    help="Predict only where this holds, and write other rows with blanks. With a formula: fit on these rows.",
)
@flags.row_option(
    "--weights", metavar="EXPR", once=True, help="Each row's weight, for prediction intervals and for a formula's fit."
)
@flags.unseen
@flags.row_option("--by", metavar="EXPR", multiple=True, help="With a formula, one fit for each group. Repeatable.")
@flags.time_order
@flags.errors
@flags.format_option(options.PREDICTION_FORMATS)
@flags.json
@flags.path
@flags.prefix
@flags.digits
@flags.level
@flags.common
def predict(arguments: tuple[str, ...], **values: Any) -> int:
    """Predict with a model from fit --save, or with one that is fitted first.

    Every input row is written again with its prediction. --at and --inverse answer for typed values instead: as a
    table in a terminal, and as CSV elsewhere.

    \b
    Examples:
      lmfit predict model.json cars.csv --interval prediction
      lmfit predict model.json --at "wt = 3, hp = 150"
      lmfit predict standards.csv "area ~ conc" --weights "1/conc^2" --inverse 5200
    """
    # The shell turns the ~ of an unquoted formula into the home folder.
    if any(map(calling.is_formula, arguments)) or os.path.expanduser("~") in arguments:
        return calling.call(lmcli.predict, calling.data_and_formulas(arguments), values)
    if not arguments:
        raise click.UsageError('Give a saved model, or a data file and a formula such as "y ~ x".')
    model, *data = arguments
    typed = values["at"] or values["inverse"]
    return calling.call(lmcli.predict, [model, data or None if typed else calling.data(data)], values)
