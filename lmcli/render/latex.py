"""Tables as plain LaTeX for a person to edit, which needs only booktabs. Every piece of text is escaped."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace

from lmcli.render.table import MISSING, Table, TableColumn, in_prose, spans

_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi"
_CAPITAL_GREEK = "Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
_IN_MATHS = dict(
    zip("αβγδεζηθικλμνξπρστυφχψΓΔΘΛΞΠΣΦΨΩω~≤≥", f"{_GREEK} {_CAPITAL_GREEK} omega sim le ge".split(), strict=True)
)
_ESCAPES = (
    {mark: "\\" + mark for mark in "&%$#_{}"}
    | {mark: "{" + mark + "}" for mark in "[]*"}
    | {letter: f"$\\{name}$" for letter, name in _IN_MATHS.items()}
    | {
        "\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "<": r"\textless{}", ">": r"\textgreater{}",
        "|": r"\textbar{}", "`": r"\textasciigrave{}", '"': r'\texttt{"}', "²": "$^2$", "−": "$-$",
        "×": r"$\times$",
    }
)  # fmt: skip
# What pdflatex can set with no packages. Any other character would stop it.
_SETTABLE = re.compile("[ -ªÀ-ÏÑ-Ýß-ïñ-ýÿ-ăĆ-ďĒ-ėĚ-ĥĨ-ĭİıĹ-ľŁ-ňŌ-ťŨ-űŴ-ž°±³µ·¼-¿–—‘’“”…€]")
_FALLBACK = r"\providecommand{\lmfitchar}[2]{\ifdefined\Umathchar#1\else#2\fi} % pdflatex gets the second form"
_NUMBER = re.compile(r"([(\[]?)([<-]?)(\d[\d.,]*)(?:e\+?(-?)0*(\d+))?([)\]]?)(\**)")
_LONGEST_UNWRAPPED = 36
_LONGEST_NUMBER = 10
# In points: the width of an article's text, and at each size that of a digit and of the gap between columns.
_PAGE = 345
_SIZES = ((5, 12, ""), (4.6, 12, r"\small"), (4.6, 6, r"\small\setlength{\tabcolsep}{3pt}"))
_SMALLEST = r"\footnotesize\setlength{\tabcolsep}{3pt}"


def _character(character: str) -> str:
    if character in _ESCAPES or _SETTABLE.match(character):
        return _ESCAPES.get(character, character)
    base = unicodedata.normalize("NFD", character)[0]
    stand_in = base if base.isascii() and base.isalpha() else f"{{[U+{ord(character):04X}]}}"
    return rf"\lmfitchar{{{character}}}{{{stand_in}}}"


def _text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", "".join(map(_character, text.replace(" - ", " − "))))


def _line(line: str) -> str:
    text = _text(re.sub(r"(?<= )-(?=\d)", "−", in_prose(line)))
    text = re.sub(r"\bp \\textless\{\} ([\d.]*\d)(?!e)\b", r"$p < \1$", text)
    text = re.sub(r"((?:\{\*\})+) \$(?=p <)", lambda m: f"$^{{{'*' * m[1].count('*')}}}", text)
    return re.sub(r"(?<=p )(?:\\textless\{\})?[\d.]+e-\d+", lambda m: _number(m[0].replace(r"\textless{}", "<")), text)


def _number(cell: str) -> str:
    if not (match := _NUMBER.fullmatch(cell)):
        return "--" if cell == MISSING else _text(cell)
    opening, sign, digits, power_sign, power, closing, stars = match.groups()
    if not (sign or power or stars or opening == "["):
        return cell
    scale = rf" \times 10^{{{power_sign}{power}}}" if power else ""
    marks = f"{'{}' if power else ''}^{{{stars}}}" if stars else ""
    return f"${opening}{sign}{digits.replace(',', '{,}')}{scale}{closing}{marks}$"


def _even_decimals(column: TableColumn) -> list[str]:
    """With the same decimal places, a right-aligned column lines up at the point."""
    if column.kind != "number" or not column.values or any("e" in cell for cell in column.cells):
        return column.cells
    places = max(len(cell.partition(".")[2]) for cell in column.cells)
    pairs = zip(column.cells, column.values, strict=True)
    cells = [f"{value:.{places}f}" if cell and isinstance(value, float) else cell for cell, value in pairs]
    return cells if max(map(len, cells)) <= max(_LONGEST_NUMBER, *map(len, column.cells)) else column.cells


def _cells(column: TableColumn) -> list[str]:
    if column.numeric:
        return list(map(_number, column.cells))
    if column.kind == "stars":
        return [f"$^{{{cell}}}$" if cell else "" for cell in column.cells]
    return list(map(_text, column.cells))


def _alignment(column: TableColumn) -> str:
    if column.kind == "text":
        return r"p{0.3\linewidth}" if max(map(len, column.cells), default=0) > _LONGEST_UNWRAPPED else "l"
    return {"model": "c", "stars": r"@{\,}l"}.get(column.kind, "r")


def _heading(span: list[TableColumn]) -> str:
    text = _text(span[0].heading)
    return rf"\multicolumn{{{len(span)}}}{{c}}{{{text}}}" if len(span) > 1 else text


def _size(columns: list[TableColumn]) -> str:
    characters = 0.0
    for span in spans(columns):
        # A minus sign is wider than a digit, and a power of ten than its "e".
        widths = (max((len(c) + c.count("-") / 2 + 2 * ("e-" in c) for c in own.cells), default=0) for own in span)
        characters += max(len(span[0].heading), sum(min(_LONGEST_UNWRAPPED, width) for width in widths))
    return next((size for digit, gap, size in _SIZES if characters * digit + len(columns) * gap <= _PAGE), _SMALLEST)


def _tabular(columns: list[TableColumn], rules: tuple[int, ...]) -> Iterator[str]:
    cells = list(map(_cells, columns))
    # Padded, so that the columns line up in an editor too.
    widths = [min(_LONGEST_UNWRAPPED, max(map(len, column), default=0)) for column in cells]
    yield rf"\begin{{tabular}}{{{''.join(map(_alignment, columns))}}}"
    yield from (r"\toprule", " & ".join(map(_heading, spans(columns))) + r" \\", r"\midrule")
    for index, row in enumerate(zip(*cells, strict=True)):
        if index in rules:
            yield r"\midrule"
        yield " & ".join(map(str.ljust, row, widths, strict=True)) + r" \\"
    yield from (r"\bottomrule", r"\end{tabular}")


def _float(table: Table) -> Iterator[str]:
    columns = [replace(c, cells=_even_decimals(c)) for c in table.columns if c.kind != "stars" or any(c.cells)]
    yield r"\begin{table}[htbp]"
    if columns:
        yield from (r"\centering" + _size(columns), rf"\caption{{{_text(table.caption)}}}\smallskip")
        yield from _tabular(columns, table.rules)
    else:
        yield rf"\raggedright\textbf{{{_text(table.caption)}}}"
    if table.lines:
        yield from (r"\par\smallskip\footnotesize", *(_line(line) + r"\par" for line in table.lines))
    yield r"\end{table}"


def render(tables: list[Table]) -> str:
    body = "".join(line + "\n" for table in tables for line in _float(table))
    fallback = _FALLBACK + "\n" if r"\lmfitchar" in body else ""
    return "% Needs \\usepackage{booktabs}\n" + fallback + body
