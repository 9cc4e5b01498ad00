"""Reports for programs: JSON, and one of its tables as CSV. Numbers keep all their digits."""

import json
import re
from collections.abc import Sequence
from functools import cache
from operator import methodcaller
from typing import Any

import numpy as np
import pyarrow as pa

from lmcli.errors import LmfitError, listed
from lmcli.reports import COEFFICIENT_KEYS, Record, Report
from lmcli.shared_table import SharedRow, SharedRows, gathered
lazy from lmcli.render.rows import csv_lines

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
_PLAIN = methodcaller("plain")
_ACTIVE = tuple("=+-@\t\r")


def content(report: Report) -> Record:
    return {"models": report.results} if report.several else report.results[0]


def as_json(report: Report) -> str:
    # Indenting turns off the C encoder, which matters for thousands of models.
    indent = 2 if len(report.results) <= 20 else None
    return json.dumps(content(report), indent=indent, ensure_ascii=False, allow_nan=False, default=_PLAIN) + "\n"


def table_rows(result: Record, name: str) -> Sequence[Record] | None:
    """A list of the JSON, at the top or one level down, as `first_stage` is. An object is a table of one row."""
    if type(found := result.get(name)) is SharedRows:
        return found
    if not isinstance(found, list):
        holders = (value for value in result.values() if isinstance(value, dict))
        found = next((holder[name] for holder in holders if isinstance(holder.get(name), list)), found)
    if isinstance(found, dict | SharedRow):
        return [{key: value for key, value in found.items() if not isinstance(value, list)}]
    return [row if isinstance(row, dict) else {name: row} for row in found] if isinstance(found, list) else None


def table_names(report: Report) -> list[str]:
    names = [*result for result in report.results]
    inner = (value for result in report.results for value in result.values() if isinstance(value, dict))
    names += [key for holder in inner for key, value in holder.items() if isinstance(value, list)]
    return [name for name in dict.fromkeys(names) if any(table_rows(r, name) is not None for r in report.results)]


def _as_text(cell: object) -> str | None:
    """A spreadsheet would run a label that starts like a formula. A leading apostrophe makes it text."""
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False)
    if isinstance(cell, bool):
        return "true" if cell else "false"
    runs = isinstance(cell, str) and cell.startswith(_ACTIVE) and not re.fullmatch(r"-[\d.]+(e[+-]\d+)?", cell)
    return None if cell is None else f"'{cell}" if runs else str(cell)


def _table(report: Report, name: str) -> tuple[list[str], list[Any]]:
    """A header and columns, from all the models. `--by` columns come first, then the formula."""
    results = report.results
    found = [table_rows(result, name) for result in results]
    if all(rows is None for rows in found):
        message = f"--table {name} is not in this result. Its tables are: {listed(table_names(report), 30)}."
        raise LmfitError(message, "invalid_option")
    firsts = (rows.table.columns if type(rows) is SharedRows else rows[0] for rows in found if rows)
    keys = list(dict.fromkeys([*first for first in firsts]) or _KEYS_IF_EMPTY.get(name, ()))
    leading = {name: [result["group"][name] for result in results] for name in results[0].get("group", {})}
    formulas = [result.get("formula") for result in results]
    named = ["formula"] if len(set(formulas)) > 1 else []
    header = [f"group_{name}" if name in named + keys else name for name in leading] + named + keys
    # A group that could not be fitted keeps a blank row of coefficients.
    tables = [rows or [{}] * (name == "coefficients") for rows in found]
    counts = list(map(len, tables))
    owners = [np.repeat(np.array(cells, object), counts) for cells in [*leading.values(), *(formulas for _ in named)]]
    return header, [*owners, *gathered(tables, keys)]


def _array(cells: Any) -> Any:
    """Arrow has one type for a column, so numbers that stand among dates become text too."""
    if isinstance(cells, np.ndarray) and cells.dtype == float:
        return pa.array(cells, mask=~np.isfinite(cells))
    has_text = str in set(map(type, cells))
    return pa.array([cell if cell is None else str(cell) for cell in cells] if has_text else cells)


def as_arrow(report: Report, name: str) -> Any:
    header, columns = _table(report, name)
    arrays = map(_array, columns)
    return pa.table([a.cast(pa.float64()) if len(a) and pa.types.is_null(a.type) else a for a in arrays], names=header)


def _csv_column(cells: Any) -> Any:
    kinds = {float} if getattr(cells, "dtype", None) == np.float64 else set(map(type, cells)) - {type(None)}
    if kinds in ({float}, {int}):
        return _array(cells)
    text = cache(_as_text) if kinds == {str} else _as_text
    return pa.array(map(text, cells), pa.string(), size=len(cells))


def as_csv(report: Report, table: str | None = None) -> str:
    """The table of this name, or the command's main one."""
    header, columns = _table(report, table or next(key for key in _MAIN_TABLES if key in report.results[0]))
    lines = (csv_lines(list(map(_csv_column, part))) for part in ([[name] for name in header], columns))
    return b"".join(lines).decode() if header else "\n"
