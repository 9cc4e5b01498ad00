"""The tables of `lmfit score`."""

from lmcli.options import Output
from lmcli.render import captions
from lmcli.render.table import Table, TableColumn, number
from lmcli.reports import Record


def tables(results: list[Record], output: Output) -> list[Table]:
    (result,) = results
    names = {
        "rmse": "RMSE",
        "mae": "MAE",
        "bias": "Bias (observed - predicted)",
        "r_squared": "R²",
        "coverage": f"Share inside the {100 * output.level:g}% prediction interval",
        "sigma": "Residual standard error when fitted",
    }
    if result["score"]["rmse_response"] is not None:
        names |= {"rmse_response": "RMSE on the column's own scale", "mae_response": "MAE on the column's own scale"}
    values = [number(result["score"][key], output.digits) for key in names]
    return [
        Table(
            result["formula"],
            [TableColumn("", list(names.values()), "text"), TableColumn("Value", values)],
            captions.rows(result),
        )
    ]
