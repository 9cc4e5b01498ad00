"""The tables of `lmfit predict --at` and `--inverse`."""

from typing import Any

from lmcli.options import Output
from lmcli.render.table import MISSING, Table, TableColumn, estimate, number
from lmcli.reports import Record


def _typed(heading: str, values: list[Any]) -> TableColumn:
    cells = [str(value).upper() if isinstance(value, bool) else str(value) for value in values]
    return TableColumn(heading, cells, "text" if isinstance(values[0], str | bool) else "number")


def _found(heading: str, values: list[Any], output: Output, joined: bool = False) -> TableColumn:
    """What --inverse finds may be dates."""
    if any(isinstance(value, str) for value in values):
        return TableColumn(heading, [value or MISSING for value in values], "text", joined)
    return TableColumn(heading, [estimate(value, output.digits) for value in values], joined=joined, values=values)


def _limits(lower: list[Any], upper: list[Any], output: Output) -> list[TableColumn]:
    return [_found(f"{100 * output.level:g}% interval", lower, output), _found("", upper, output, joined=True)]


def tables(results: list[Record], output: Output) -> list[Table]:
    (result,) = results
    rows, title, kind = result["predictions"], result["formula"], result["interval"]
    given = [_typed(name, [row[name] for row in rows]) for name in result["given"]]
    # By their places, since --prefix changes their names.
    first, *rest = ([row[name] for row in rows] for name in list(rows[0])[len(given) :])
    if unknown := result["solved_for"]:
        columns = [
            _typed(result["response"], first),
            _found(unknown, rest[0], output),
            *_limits(rest[1], rest[2], output),
        ]
        line = f"The interval holds each {unknown} whose {kind} interval holds that {result['response']}"
        return [Table(title, given + columns, lines=[line])]
    columns, lines = [_found("Predicted", first, output)], []
    if kind:
        errors, lower, upper, *rest = rest
        columns.append(TableColumn("Std. Error", [number(value, output.digits) for value in errors], values=errors))
        columns += _limits(lower, upper, output)
        lines.append("The interval is for one new row" if kind == "prediction" else "The interval is for the mean")
    found = [Table(title, given + columns, lines=lines)]
    if rest:
        columns = [_found("Median", rest[0], output), *(_limits(rest[1], rest[2], output) if kind else [])]
        found.append(Table(f"On the scale of {result['response']}", given + columns))
    return found
