"""Records as a table's columns: each key's heading, and how its numbers are written."""

from collections.abc import Callable

from lmcli.options import Output
from lmcli.render.table import TableColumn, estimate, number, p_value, stars, statistic
from lmcli.report import Record

_Format = Callable[[float | None, int], str]
HEADINGS: dict[str, tuple[str, _Format]] = {
    "estimate": ("Estimate", estimate),
    "std_error": ("Std. Error", number),
    "p_value": ("p", p_value),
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


def columns_of(
    heading: str, names: list[str], rows: list[Record], keys: list[str], output: Output
) -> list[TableColumn]:
    """`t` and `F` both show the statistic; `interval` and `stars` are what they say."""
    columns = [TableColumn(heading, names, "text")]
    for key in keys:
        if key == "interval":
            low, high = ([estimate(row[end], output.digits) for row in rows] for end in ("conf_low", "conf_high"))
            columns += [TableColumn(f"{100 * output.level:g}% interval", low), TableColumn("", high, joined=True)]
        elif key == "stars":
            columns.append(TableColumn("", [stars(row["p_value"]) for row in rows], "stars"))
        else:
            title, written = HEADINGS.get(key, (key, statistic))
            cells = [written(row[key if key in HEADINGS else "statistic"], output.digits) for row in rows]
            columns.append(TableColumn(title, cells, "p" if key == "p_value" else "number"))
    return columns


def listing(heading: str, key: str, rows: list[Record], keys: list[str], output: Output) -> list[TableColumn]:
    return columns_of(heading, [str(row[key]) for row in rows], rows, keys, output)


def extra_keys(output: Output) -> list[str]:
    return [key for key, wanted in (("std_estimate", output.standardized), ("vif", output.vif)) if wanted]
