"""Reports for programs: JSON, and the main table as CSV. Numbers keep all their digits."""

import csv
import io
import json
import re

from lmcli.report import COEFFICIENT_KEYS, Record, Report

_MAIN_TABLES = ("anova", "comparison", "means", "diagnostics", "score", "coefficients")
_ACTIVE = tuple("=+-@\t\r")


def as_json(report: Report) -> str:
    content = {"models": report.results} if report.several else report.results[0]
    # Indenting turns off the C encoder, which matters for thousands of models.
    indent = 2 if len(report.results) <= 20 else None
    return json.dumps(content, indent=indent, ensure_ascii=False, allow_nan=False) + "\n"


def _as_text(cell: str) -> str:
    """A spreadsheet would run a label that starts like a formula. A leading apostrophe makes it text."""
    runs = cell.startswith(_ACTIVE) and not re.fullmatch(r"-[\d.]+(e[+-]\d+)?", cell)
    return f"'{cell}" if runs else cell


def _main_table(result: Record) -> list[Record]:
    table = next(result[key] for key in _MAIN_TABLES if key in result)
    return [table] if isinstance(table, dict) else table or [dict.fromkeys(("term", *COEFFICIENT_KEYS))]


def as_csv(report: Report) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    several_formulas = len({result["formula"] for result in report.results}) > 1
    for index, result in enumerate(report.results):
        table = _main_table(result)
        keys = [*(["formula"] if several_formulas else []), *table[0]]
        group = result.get("group", {})
        if not index:
            writer.writerow([*(_as_text(f"group_{name}" if name in keys else name) for name in group), *keys])
        lead = [_as_text(label) for label in (*group.values(), *([result["formula"]] if several_formulas else []))]
        writer.writerows(lead + [_as_text(c) if isinstance(c, str) else c for c in row.values()] for row in table)
    return text.getvalue()
