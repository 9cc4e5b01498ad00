"""Tables as one HTML page that loads nothing. Every piece of text is escaped, whoever wrote it."""

import re
from collections.abc import Iterator
from html import escape

from lmcli.render.table import Table, TableColumn, in_prose, spans

STYLE = """\
.lmfit { font-family: system-ui, sans-serif; margin: 2em; max-width: 60em; }
.lmfit h2 { font-size: 1em; }
.lmfit table { border-collapse: collapse; border-block: 2px solid; font-variant-numeric: tabular-nums; }
.lmfit th, .lmfit td { padding: 0.2em 0.8em; text-align: left; }
.lmfit thead, .lmfit tbody:not(:last-child) { border-bottom: 1px solid; }
.lmfit td.number { text-align: right; white-space: nowrap; }
.lmfit th.number { text-align: center; }
.lmfit .number::after { content: attr(data-pad); visibility: hidden; }
.lmfit .number sup { display: inline-block; width: 0; line-height: 0; }
.lmfit p { font-size: 0.9em; margin: 0.4em 0; }"""


def _number(cell: str, padding: str) -> str:
    attribute = f' data-pad="{padding}"' if padding else ""
    return f'<td class="number"{attribute}>' + re.sub(r"\*+$", r"<sup>\g<0></sup>", escape(cell)) + "</td>"


def _cells(column: TableColumn) -> list[str]:
    if column.numeric:
        return list(map(_number, column.cells, column.paddings(), strict=False))
    return [f"<td>{escape(cell)}</td>" for cell in column.cells]


def _heading(span: list[TableColumn]) -> str:
    kind = ' class="number"' if span[0].numeric else ""
    width = f' colspan="{len(span)}"' if len(span) > 1 else ""
    return f"<th{kind}{width}>{escape(span[0].heading)}</th>"


def _section(table: Table) -> Iterator[str]:
    yield from ('<section class="lmfit">', f"<h2>{escape(table.caption)}</h2>")
    if table.columns:
        yield from ("<table>", f"<thead><tr>{''.join(map(_heading, spans(table.columns)))}</tr></thead>", "<tbody>")
        for index, row in enumerate(zip(*map(_cells, table.columns), strict=True)):
            if index in table.rules:
                yield "</tbody><tbody>"
            yield f"<tr>{''.join(row)}</tr>"
        yield from ("</tbody>", "</table>")
    yield from (f"<p>{escape(in_prose(line))}</p>" for line in table.lines)
    yield "</section>"


def fragment(tables: list[Table]) -> str:
    """One section a table, for a page that includes STYLE."""
    return "\n".join(line for table in tables for line in _section(table))


def render(tables: list[Table]) -> str:
    head = [
        "<!DOCTYPE html>",
        '<html lang="en">',
        '<meta charset="utf-8">',
        f"<title>{escape(tables[0].title)}</title>",
    ]
    return "\n".join([*head, f"<style>\n{STYLE}\n</style>", fragment(tables), "</html>"]) + "\n"
