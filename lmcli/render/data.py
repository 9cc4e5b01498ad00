"""Reports for programs: JSON, and one of its tables as CSV. Numbers keep all their digits."""

import csv
import io
import json
import re
from typing import Any

import pyarrow as pa

from lmcli.errors import LmfitError, listed
from lmcli.reports import COEFFICIENT_KEYS, Record, Report

_MAIN_TABLES = ("anova", "comparison", "means", "diagnostics", "score", "predictions", "columns", "coefficients")
_TEST_KEYS = ("statistic", "df1", "df2", "p_value")
# So that a table with no rows still has its header.
_KEYS_IF_EMPTY = frozendict(
    coefficients=("term", *COEFFICIENT_KEYS),
    tests=("hypothesis", *_TEST_KEYS),
    estimates=("expression", "estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"),
    first_stage=("term", "f_statistic", "df1", "df2", "p_value"),
    absorbed=("term", "levels"),
    checks=("check", "passed", "observed"),
    notes=("code", "message"),
)
_ACTIVE = tuple("=+-@\t\r")


def content(report: Report) -> Record:
    return {"models": report.results} if report.several else report.results[0]


def as_json(report: Report) -> str:
    # Indenting turns off the C encoder, which matters for thousands of models.
    indent = 2 if len(report.results) <= 20 else None
    return json.dumps(content(report), indent=indent, ensure_ascii=False, allow_nan=False) + "\n"


def table_rows(result: Record, name: str) -> list[Record] | None:
    """A list of the JSON, at the top or one level down, as `first_stage` is. An object is a table of one row."""
    holders = (value for value in (result, *result.values()) if isinstance(value, dict))
    found = next((holder[name] for holder in holders if isinstance(holder.get(name), list)), result.get(name))
    if isinstance(found, dict):
        return [{key: value for key, value in found.items() if not isinstance(value, list)}]
    return [row if isinstance(row, dict) else {name: row} for row in found] if isinstance(found, list) else None


def table_names(report: Report) -> list[str]:
    names = [*result for result in report.results]
    inner = (value for result in report.results for value in result.values() if isinstance(value, dict))
    names += [key for holder in inner for key, value in holder.items() if isinstance(value, list)]
    return [name for name in dict.fromkeys(names) if any(table_rows(r, name) is not None for r in report.results)]


def _as_text(cell: object) -> object:
    """A spreadsheet would run a label that starts like a formula. A leading apostrophe makes it text."""
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False)
    if isinstance(cell, bool):
        return "true" if cell else "false"
    runs = isinstance(cell, str) and cell.startswith(_ACTIVE) and not re.fullmatch(r"-[\d.]+(e[+-]\d+)?", cell)
    return f"'{cell}" if runs else cell


def _table(report: Report, name: str) -> tuple[list[str], list[list[Any]]]:
    """A header and rows, from all the models. `--by` columns come first, then the formula."""
    found = [table_rows(result, name) for result in report.results]
    if all(rows is None for rows in found):
        message = f"--table {name} is not in this result. Its tables are: {listed(table_names(report), 30)}."
        raise LmfitError(message, "invalid_option")
    keys = list(dict.fromkeys(key for rows in found if rows for key in rows[0]) or _KEYS_IF_EMPTY.get(name, ()))
    formulas = ["formula"] if len({result.get("formula") for result in report.results}) > 1 else []
    groups = [f"group_{name}" if name in formulas + keys else name for name in report.results[0].get("group", {})]
    table = []
    for result, rows in zip(report.results, found, strict=True):
        lead = [*result.get("group", {}).values(), *(result[key] for key in formulas)]
        # A group that could not be fitted keeps a blank row of coefficients.
        table += [[*lead, *map(row.get, keys)] for row in rows or [{}] * (name == "coefficients")]
    return groups + formulas + keys, table


def _array(cells: list[Any]) -> Any:
    """Arrow has one type for a column, so numbers that stand among dates become text too."""
    has_text = str in set(map(type, cells))
    return pa.array([cell if cell is None else str(cell) for cell in cells] if has_text else cells)


def as_arrow(report: Report, name: str) -> Any:
    header, rows = _table(report, name)
    columns = [_array([row[place] for row in rows]) for place in range(len(header))]
    return pa.table([c.cast(pa.float64()) if rows and pa.types.is_null(c.type) else c for c in columns], names=header)


def as_csv(report: Report, table: str | None = None) -> str:
    """The table of this name, or the command's main one."""
    header, rows = _table(report, table or next(key for key in _MAIN_TABLES if key in report.results[0]))
    text = io.StringIO()
    cells = ([cell if type(cell) is float else _as_text(cell) for cell in row] for row in (header, *rows))
    csv.writer(text, lineterminator="\n").writerows(cells)
    return text.getvalue()
