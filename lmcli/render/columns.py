"""Records as a table's columns: each key's heading, and how its numbers are written."""

import math
from collections.abc import Callable

from lmcli.options import Output
from lmcli.render.table import TableColumn, estimate, number, p_value, share, stars, statistic
from lmcli.reports import Record

_Format = Callable[[float | None, int], str]
HEADINGS: dict[str, tuple[str, _Format]] = {
    "estimate": ("Estimate", estimate),
    "std_error": ("Std. Error", number),
    "p_value": ("p", p_value),
    "partial_eta_sq": ("Partial η²", share),
    "std_estimate": ("Std. Est.", number),
    "vif": ("VIF", number),
    "gvif": ("GVIF", number),
    "df": ("df", number),
    "df1": ("df1", number),
    "df2": ("df2", number),
    "df_residual": ("Res. df", number),
    "ss_residual": ("RSS", number),
    "sum_sq": ("Sum Sq", number),
    "mean_sq": ("Mean Sq", number),
    "cooks_distance": ("Cook's distance", number),
    "leverage": ("Leverage", number),
    "stud_residual": ("Studentized residual", statistic),
}


def interval(lows: list[float | None], highs: list[float | None], output: Output) -> list[TableColumn]:
    low, high = ([estimate(value, output.digits) for value in values] for values in (lows, highs))
    return [
        TableColumn(f"{100 * output.level:g}% interval", low, values=lows),
        TableColumn("", high, joined=True, values=highs),
    ]


def columns_of(
    heading: str, names: list[str], rows: list[Record], keys: list[str], output: Output
) -> list[TableColumn]:
    """`t` and `F` both show the statistic; `interval` and `stars` are what they say."""
    columns = [TableColumn(heading, names, "text")]
    for key in keys:
        if key == "interval":
            columns += interval([row["conf_low"] for row in rows], [row["conf_high"] for row in rows], output)
        elif key == "stars":
            columns.append(TableColumn("", [stars(row["p_value"], output.stars) for row in rows], "stars"))
        else:
            title, written = HEADINGS.get(key, (key, statistic))
            values = [row[key if key in HEADINGS else "statistic"] for row in rows]
            cells = [written(value, output.digits) for value in values]
            columns.append(TableColumn(title, cells, "p" if key == "p_value" else "number", values=values))
    return columns


def listing(heading: str, key: str, rows: list[Record], keys: list[str], output: Output) -> list[TableColumn]:
    return columns_of(heading, [str(row[key]) for row in rows], rows, keys, output)


def bootstrap_cells(row: Record, draws: int, output: Output) -> tuple[str, str]:
    """The p-value and its stars. If no draw was as extreme, p is only known to be below what the draws can show."""
    if (p := row["p_bootstrap"]) == 0:
        return f"<{1 / (draws + 1):.2g}", stars(math.nextafter(1 / (draws + 1), 0), output.stars)
    return p_value(p, output.digits), stars(p, output.stars)


def extra_keys(output: Output) -> list[str]:
    return [key for key, wanted in (("std_estimate", output.standardized), ("vif", output.vif)) if wanted]
