"""Tables as LaTeX that needs only booktabs. Every piece of text is escaped, whoever wrote it."""

import re
import unicodedata
from collections.abc import Iterator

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
    }
)  # fmt: skip
# What pdflatex can set with no packages. Any other character would stop it.
_SETTABLE = re.compile("[ -ªÀ-ÏÑ-Ýß-ïñ-ýÿ-ăĆ-ďĒ-ėĚ-ĥĨ-ĭİıĹ-ľŁ-ňŌ-ťŨ-űŴ-ž°±³µ·¼-¿–—‘’“”…€]")
_FALLBACK = r"\providecommand{\lmfitchar}[2]{\ifdefined\Umathchar#1\else#2\fi} % pdflatex gets the second form"
_NUMBER = re.compile(r"([(<-]*[\d.,]+)(?:e\+?(-?)0*(\d+))?(\)?)(\**)")
_LONGEST_UNWRAPPED = 36


def _character(character: str) -> str:
    if character in _ESCAPES or _SETTABLE.match(character):
        return _ESCAPES.get(character, character)
    base = unicodedata.normalize("NFD", character)[0]
    stand_in = base if base.isascii() and base.isalpha() else f"{{[U+{ord(character):04X}]}}"
    return rf"\lmfitchar{{{character}}}{{{stand_in}}}"


def _text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", "".join(map(_character, text)))


def _line(line: str) -> str:
    return _text(re.sub(r"(?<= )-(?=\d)", "−", in_prose(line))) + r"\par"


def _number(cell: str, padding: str) -> str:
    filler = rf"\phantom{{{padding}}}" if padding else ""
    if not (match := _NUMBER.fullmatch(cell)):
        return ("--" if cell == MISSING else _text(cell)) + filler
    digits, sign, exponent, bracket, stars = match.groups()
    power = rf" \times 10^{{{sign}{exponent}}}" if exponent else ""
    marks = rf"\rlap{{$^{{{stars}}}$}}" if stars else ""
    return f"${digits.replace(',', '{,}')}{power}{bracket}${marks}{filler}"


def _cells(column: TableColumn) -> list[str]:
    if column.numeric:
        return list(map(_number, column.cells, column.paddings(), strict=False))
    if column.kind == "stars":
        return [f"$^{{{cell}}}$" if cell else "" for cell in column.cells]
    return list(map(_text, column.cells))


def _alignment(column: TableColumn) -> str:
    if column.numeric:
        return r"r@{\hspace{2em}}" if any(cell.endswith("*") for cell in column.cells) else "r"
    if column.kind == "stars":
        return r"@{\,}l"
    return r"p{0.3\linewidth}" if max(map(len, column.cells), default=0) > _LONGEST_UNWRAPPED else "l"


def _heading(span: list[TableColumn]) -> str:
    text = _text(span[0].heading)
    return rf"\multicolumn{{{len(span)}}}{{c}}{{{text}}}" if span[0].numeric else text


def _tabular(table: Table) -> Iterator[str]:
    yield rf"\begin{{tabular}}{{{''.join(map(_alignment, table.columns))}}}"
    yield from (r"\toprule", " & ".join(map(_heading, spans(table.columns))) + r" \\", r"\midrule")
    for index, row in enumerate(zip(*map(_cells, table.columns), strict=True)):
        if index in table.rules:
            yield r"\midrule"
        yield " & ".join(row) + r" \\"
    yield from (r"\bottomrule", r"\end{tabular}")


def _float(table: Table) -> Iterator[str]:
    yield from (r"\begin{table}[htbp]", r"\centering\small")
    if table.columns:
        yield rf"\caption{{{_text(table.caption)}}}\smallskip"
        # In a box, so that the notes can take the table's width, and a wide table can use both margins.
        yield from (r"\sbox0{%", *_tabular(table), "}")
        yield r"\makebox[\linewidth]{\parbox{\ifdim\wd0>18em\wd0\else18em\fi}{\centering\usebox0\par"
        yield from (r"\smallskip\footnotesize\raggedright", *map(_line, table.lines), "}}")
    else:
        yield from (rf"\raggedright\textbf{{{_text(table.caption)}}}\par", *map(_line, table.lines))
    yield r"\end{table}"


def render(tables: list[Table]) -> str:
    body = "".join(line + "\n" for table in tables for line in _float(table))
    fallback = _FALLBACK + "\n" if r"\lmfitchar" in body else ""
    return "% Needs \\usepackage{booktabs}\n" + fallback + body
