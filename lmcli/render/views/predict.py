"""The table of `lmfit predict --at` and `--inverse`."""

from typing import Any

from lmcli.options import Output
from lmcli.render.table import MISSING, Table, TableColumn, estimate
from lmcli.reports import Record


def _as_typed(value: Any) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value).upper() if isinstance(value, bool) else value


def _column(heading: str, values: list[Any], digits: int | None) -> TableColumn:
    """With no `digits`, the values are the user's own."""
    if digits is not None and not any(isinstance(value, str) for value in values):
        return TableColumn(heading, [estimate(value, digits) for value in values], values=values)
    cells = [MISSING if value is None else _as_typed(value) for value in values]
    return TableColumn(heading, cells, "number" if isinstance(values[0], float) else "text")


def _explanation(result: Record, names: list[str]) -> list[str]:
    interval = result["interval"] and f"{100 * result['level']:g}% {result['interval']} interval"
    response = result["formula"].partition("~")[0].strip()
    if unknown := result["solved_for"]:
        return [f"estimate: the {unknown} that gives the response", f"lower, upper: where its {interval} ends there"]
    lines = [f"lower, upper: the {interval}"] if interval else []
    if names[-1].endswith("_response"):
        lines += [f"predicted is {response}; predicted_response is on the column's own scale, and a median"]
    return lines


def tables(results: list[Record], output: Output) -> list[Table]:
    (result,) = results
    rows, typed = result["predictions"], len(result["given"]) + bool(result["solved_for"])
    columns = [
        _column(name, [row[name] for row in rows], None if place < typed else output.digits)
        for place, name in enumerate(rows[0])
    ]
    return [Table(result["formula"], columns, lines=_explanation(result, list(rows[0])))]
