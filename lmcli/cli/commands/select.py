"""lmfit select"""

from functools import partial
from typing import Any

import lmcli
from lmcli.cli import calling, flags
from lmcli.options import CRITERIA, METHODS

_option = partial(flags.option, "Selection")


@flags.command(short_help="Choose terms: stepwise, best subsets or the lasso.")
@flags.arguments()
@_option("--method", type=flags.choice(METHODS), metavar="NAME", help="stepwise (the default), subsets or lasso.")
@_option("--criterion", type=flags.choice(CRITERIA), metavar="NAME", help="aic (the default) or bic.")
@_option("--lambda", "lambda_", type=float, metavar="L", help="The lasso's penalty. Default: by cross-validation.")
@flags.folds
@flags.rows
@flags.errors
@flags.checks
@flags.report
@flags.level
@flags.save
@flags.common
def select(arguments: tuple[str, ...], **values: Any) -> int:
    """Choose among the terms of the formula, which is the largest model.

    \b
    Examples:
      lmfit select cars.csv "mpg ~ ." --criterion bic --save model.json
      lmfit select cars.csv "mpg ~ (wt + hp + qsec)^2" --method subsets
      lmfit select cars.csv "mpg ~ ." --method lasso --cv 5
    """
    return calling.call(lmcli.select, calling.data_and_formulas(arguments), values, keep_model=False)
