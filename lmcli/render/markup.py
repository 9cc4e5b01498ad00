"""Tables as Markdown, LaTeX and HTML. Every piece of text is escaped, whoever wrote it."""

import html
import re

from lmcli.render.table import MISSING, Column, Table, headings


def _caption(table: Table) -> str:
    return f"{table.title} ({table.aside})" if table.aside else table.title


def _spaced(line: str) -> str:
    return re.sub(r" {3,}", "; ", line.strip())


def _markdown_text(text: str) -> str:
    escaped = re.sub(r"([\\`*_\[\]|#~$!@])|(:(?=\w+:|//))", r"\\\g<0>", html.escape(text, quote=False))
    return re.sub(r"^([-+]) |^(\d+)([.)]) ", lambda m: f"\\{m[1]} " if m[1] else f"{m[2]}\\{m[3]} ", escaped)


def markdown(tables: list[Table]) -> str:
    blocks = []
    for table in tables:
        blocks += [f"**{_markdown_text(_caption(table))}**"] * bool(table.title)
        if table.columns:
            rows = [[_markdown_text(cell) for cell in row] for row in [[c.heading for c in table.columns], *table.rows]]
            rows.insert(1, ["--:" if column.numeric else ":--" for column in table.columns])
            blocks.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
        blocks += ["  \n".join(_markdown_text(_spaced(line)) for line in table.lines)] * bool(table.lines)
    return "\n\n".join(blocks) + "\n"


_LATEX = str.maketrans(
    {mark: "\\" + mark for mark in "&%$#_{}"}
    | {mark: "{" + mark + "}" for mark in "[]*"}
    | {
        "\\": r"\textbackslash{}", "~": r"$\sim$", "^": r"\textasciicircum{}", "<": r"\textless{}",
        ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}", '"': r'\texttt{"}', "²": "$^2$",
        "≤": r"$\le$", "≥": r"$\ge$", "−": "$-$",
    }
)  # fmt: skip


def _latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", text.translate(_LATEX))


def _latex_cell(cell: str, column: Column) -> str:
    if not column.numeric and column.heading:
        return _latex_text(cell)
    if not (match := re.fullmatch(r"([(<-]*[\d.,]*)(?:e\+?(-?)0*(\d+))?(\)?)(\**)", cell)) or not cell:
        return _latex_text(cell)
    digits, sign, exponent, bracket, stars = match.groups()
    value = digits.replace(",", "{,}") + (rf" \times 10^{{{sign}{exponent}}}" if exponent else "") + bracket
    marks = (rf"\rlap{{$^{{{stars}}}$}}" if value else f"$^{{{stars}}}$") if stars else ""
    return "--" if cell == MISSING else (f"${value}$" if value else "") + marks


def _latex_table(table: Table) -> list[str]:
    lines = [r"\begin{table}[htbp]", r"\centering\small"]
    lines += [rf"\caption{{{_latex_text(_caption(table))}}}"] * bool(table.title)
    if table.columns:
        starred = any(cell.endswith("*") for column in table.columns if column.numeric for cell in column.cells)
        kinds = ((r"r@{\hspace{2em}}" if starred else "r") if column.numeric else "l" for column in table.columns)
        top = (
            _latex_text(heading) if count == 1 else rf"\multicolumn{{{count}}}{{c}}{{{_latex_text(heading)}}}"
            for heading, count in headings(table.columns)
        )
        lines += [rf"\begin{{tabular}}{{{''.join(kinds)}}}", r"\toprule", " & ".join(top) + r" \\", r"\midrule"]
        for index, (name, *cells) in enumerate(table.rows):
            lines += [r"\midrule"] * (index in table.rules)
            lines.append(" & ".join([_latex_text(name), *map(_latex_cell, cells, table.columns[1:])]) + r" \\")
        lines += [r"\bottomrule", r"\end{tabular}", r"\par\smallskip\footnotesize"]
    return [*lines, *(_latex_text(_spaced(line)) + r"\par" for line in table.lines), r"\end{table}"]


def latex(tables: list[Table]) -> str:
    return (
        "% Needs \\usepackage{booktabs}\n" + "\n".join(line for table in tables for line in _latex_table(table)) + "\n"
    )


_STYLE = """\
.lmfit { font-family: system-ui, sans-serif; margin: 2em; max-width: 60em; }
.lmfit h2 { font-size: 1em; }
.lmfit table { border-collapse: collapse; border-block: 2px solid; font-variant-numeric: tabular-nums; }
.lmfit th, .lmfit td { padding: 0.2em 0.8em; text-align: left; }
.lmfit thead, .lmfit tbody:not(:last-child) { border-bottom: 1px solid; }
.lmfit .number { text-align: right; white-space: nowrap; }
.lmfit .number sup { display: inline-block; width: 0; line-height: 0; }
.lmfit [colspan] { text-align: center; }
.lmfit p { font-size: 0.9em; margin: 0.4em 0; }"""


def _html_cell(cell: str, column: Column) -> str:
    if not column.numeric:
        return f"<td>{html.escape(cell)}</td>"
    return '<td class="number">' + re.sub(r"\*+", r"<sup>\g<0></sup>", html.escape(cell)) + "</td>"


def _html_table(table: Table) -> list[str]:
    lines = ['<section class="lmfit">', *[f"<h2>{html.escape(_caption(table))}</h2>"] * bool(table.title)]
    if table.columns:
        leading = (column for column in table.columns if not column.joined)
        top = "".join(
            "<th"
            + (f' colspan="{count}"' if count > 1 else ' class="number"' * column.numeric)
            + f">{html.escape(heading)}</th>"
            for column, (heading, count) in zip(leading, headings(table.columns), strict=True)
        )
        lines += ["<table>", f"<thead><tr>{top}</tr></thead>", "<tbody>"]
        for index, row in enumerate(table.rows):
            lines += ["</tbody><tbody>"] * (index in table.rules)
            lines.append(f"<tr>{''.join(map(_html_cell, row, table.columns))}</tr>")
        lines += ["</tbody>", "</table>"]
    return [*lines, *(f"<p>{html.escape(_spaced(line))}</p>" for line in table.lines), "</section>"]


def page(tables: list[Table]) -> str:
    head = [
        "<!DOCTYPE html>",
        '<html lang="en">',
        '<meta charset="utf-8">',
        f"<title>{html.escape(tables[0].title)}</title>",
    ]
    body = (line for table in tables for line in _html_table(table))
    return "\n".join([*head, f"<style>\n{_STYLE}\n</style>", *body, "</html>"]) + "\n"
