"""The table of `lmfit columns`."""

import math
import re
import shlex

from lmcli.options import Output
from lmcli.render import captions, terms
from lmcli.render.screen import BARS
from lmcli.render.table import MISSING, Table, TableColumn, number
from lmcli.reports import Record

_VALUES_WIDTH = 26


def _number(value: float, digits: int) -> str:
    return (
        str(int(value))
        if value.is_integer() and abs(value) < 1e12
        else re.sub(r"(\.\d*[1-9])0+$", r"\1", number(value, digits))
    )


def _levels(record: Record) -> str:
    names: list[str] = [level["level"] for level in record["levels"]]
    for count in range(len(names), 0, -1):
        text = ", ".join(names[:count] + ["..."] * (count < record["distinct"]))
        if len(text) <= _VALUES_WIDTH:
            return text
    return names[0][: _VALUES_WIDTH - 3] + "..."


def _values(record: Record, digits: int) -> str:
    low, high = record["min"], record["max"]
    if low is None:
        return _levels(record) if record["levels"] else ""
    if record["type"] == "logical":
        return f"{100 * record['mean']:.3g}% TRUE"
    if record["type"] == "number":
        low, high = _number(low, digits), _number(high, digits)
    elif record["type"] == "timestamp":
        (first_day, start), (last_day, end) = (moment[:-4].split("T") for moment in (low, high))
        low, high = (f"{first_day} {start}", end) if first_day == last_day else (first_day, last_day)
    return str(low) if record["min"] == record["max"] else f"{low} to {high}"


def _bars(record: Record) -> str:
    counts = record["histogram"] or [level["rows"] for level in record["levels"] or ()]
    return "".join(BARS[math.ceil((len(BARS) - 1) * count / max(counts))] for count in counts)


def _distinct(record: Record) -> str:
    return ">1,000" if record["type"] and record["distinct"] is None else number(record["distinct"], 0)


def _for_shell(formula: str) -> str:
    return shlex.quote(formula) if re.search(r'[`$"!\\]', formula) else f'"{formula}"'


def tables(results: list[Record], output: Output) -> list[Table]:
    (result,) = results
    terms.check_kept((record["name"] for record in result["columns"]), output)
    records = [record for record in result["columns"] if terms.kept(record["name"], output)]
    names = [(record["name"] or "(no name)") + " !" * bool(record["problems"]) for record in records]
    columns = [
        TableColumn("Column", names, "text"),
        TableColumn("Type", [record["type"] or MISSING for record in records], "text"),
        TableColumn("Missing", [number(record["missing"], 0) for record in records], "p"),
        TableColumn("Distinct", list(map(_distinct, records)), "p"),
        TableColumn("Range or commonest", [_values(record, output.digits) for record in records], "text"),
    ]
    # LaTeX has no such characters.
    columns += [] if output.format == "latex" else [TableColumn("", list(map(_bars, records)), "text")]
    problems = dict.fromkeys(f"! {problem}" for record in records for problem in record["problems"])
    shown = [Table("Columns", columns, captions.rows(result), list(problems))]
    return shown + ([Table("A formula to try", [], lines=[_for_shell(result["formula"])])] if result["formula"] else [])
