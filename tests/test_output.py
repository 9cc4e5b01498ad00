"""Tables in every format, and where they are written."""

import csv
import html
import io
import json
import re
import shutil
import subprocess

import pytest

from lmcli.reports import COEFFICIENT_KEYS, FIT_KEYS
from tests.tables import write

HOSTILE = ["<script>", "R&D_5%", "[/b]", "a|b", r"\input{x}", "=1+1", "\x1b[31m", "$^#~*`"]
COMMANDS = [
    ["fit", "y ~ 0 + g", "--test", "x", "y ~ g + x"],
    ["fit", "y ~ x", "--by", "g"],
    ["anova", "y ~ g + x"],
    ["anova", "y ~ x", "y ~ g + x"],
    ["means", "y ~ g", "--of", "g"],
    ["diagnose", "y ~ x"],
]


@pytest.fixture
def hostile(lmfit):
    return write("d.csv", {"y": [i * 7 % 11 for i in range(32)], "x": range(32), "g": HOSTILE * 4})


def test_the_summary(lmfit, mtcars):
    """R prints the same numbers."""
    lines = [line.split() for line in lmfit.out(mtcars, "mpg ~ wt + hp").splitlines()]
    assert lines[3] == ["(Intercept)", "37.227", "1.599", "23.28", "2.6e-20", "33.957", "40.497", "***"]
    assert " ".join(lines[-1]) == "R² 0.8268, adjusted 0.8148 F 69.21 on 2 and 29 df, p 9.1e-12"


def test_tables_fit_80_columns_and_cut_nothing(lmfit, iris):
    arguments = [iris, "Sepal.Length ~ poly(Petal.Length, 2) * Species * Petal.Width", "--vif", "--standardized"]
    text = lmfit.out(*arguments, "--digits", "9")
    assert max(map(len, text.splitlines())) <= 80
    assert all(row["term"] in text for row in lmfit.json(*arguments)["coefficients"])
    assert "Species = setosa" in text


def test_decimal_points_line_up(lmfit, mtcars):
    rows = lmfit.out(mtcars, "mpg ~ wt + hp + disp").splitlines()[3:7]
    assert len({row.index(".") for row in rows}) == 1


def test_labels_stay_text(lmfit, hostile):
    def shown(format):
        return lmfit.out(hostile, "y ~ 0 + g", "--format", format)

    assert "\x1b" not in shown("table")
    assert "g[/b]" in shown("table")
    assert "<script>" not in shown("html") + shown("markdown")
    assert all(f"g{label}" in html.unescape(shown("html")) for label in HOSTILE[:6])
    assert len({len(re.findall(r"(?<!\\)\|", row)) for row in shown("markdown").splitlines() if row[:1] == "|"}) == 1
    assert r"\input" not in shown("latex")
    assert r"R\&D\_5\%" in shown("latex")
    groups = [row[0] for row in csv.reader(io.StringIO(lmfit.out(hostile, "y ~ 1", "--by", "g", "--format", "csv")))]
    assert "'=1+1" in groups


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_compiles(lmfit, hostile):
    tables = "".join(lmfit.out(command, hostile, *rest, "--format", "latex") for command, *rest in COMMANDS)
    write("t.tex", r"\documentclass{article}\usepackage{booktabs}\begin{document}" + tables + r"\end{document}")
    done = subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], capture_output=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout[-800:]


@pytest.mark.parametrize("arguments", COMMANDS, ids=" ".join)
@pytest.mark.parametrize("format", ["table", "csv", "markdown", "html"])
def test_every_command_writes_every_format(lmfit, hostile, arguments, format):
    command, *rest = arguments
    text = lmfit.out(command, hostile, *rest, "--format", format)
    assert len(text.splitlines()) > 1
    assert not re.search(r"\b(None|nan)\b", text)


def test_csv_is_the_main_table_in_full(lmfit, mtcars):
    header, *rows = csv.reader(io.StringIO(lmfit.out(mtcars, "mpg ~ wt", "--format", "csv")))
    assert header == ["term", *COEFFICIENT_KEYS]
    assert [float(cell) for cell in rows[1][1:]] == list(lmfit.json(mtcars, "mpg ~ wt")["coefficients"][1].values())[1:]


@pytest.mark.parametrize("content", ["y,x\n1,1\n", "y,x\n1,1\n1,2\n1,4\n", "y,x\n0,0\n0,0\n", "y,x\n1,1\n2,2\n3,3\n"])
@pytest.mark.parametrize("formula", ["y ~ x", "y ~ 0 + x"])
def test_every_key_is_present_whatever_the_data(lmfit, mtcars, content, formula):
    path = write("d.csv", content)
    for command in ("fit", "diagnose"):
        result = json.loads(lmfit.out(command, path, formula, "--json"), parse_constant=pytest.fail)
        assert result.keys() == lmfit.json(command, mtcars, "mpg ~ wt").keys()
        assert tuple(result["fit"]) == FIT_KEYS
        assert formula in lmfit.out(command, path, formula)
