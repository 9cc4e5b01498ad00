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
from tests.conftest import FIXTURES
from tests.reference import MADE_UP
from tests.tables import write

HOSTILE = ["<script>", "R&D_5%", "[/b]", "a|b", r"\input{x}", "=1+1", "\x1b[31m", "$^#~*`"]
COMMANDS = [
    ["fit", "y ~ 0 + g", "--test", "x", "y ~ g + x"],
    ["fit", "y ~ x", "--by", "g"],
    ["anova", "y ~ g + x"],
    ["anova", "y ~ x", "y ~ g + x"],
    ["means", "y ~ g", "--of", "g"],
    ["means", "log(y + 1) ~ g + (x > 15)", "--of", "x", "--within", "g"],
    ["fit", "y ~ x", "--estimate", "1 / x", "--label", r"x=\end{table} & <b>|"],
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


@pytest.mark.parametrize(
    ("formulas", "options", "comparable"),
    [
        (["y ~ x", "y ~ m"], [], True),
        (["y ~ x", "y ~ z"], ["--own-rows"], True),
        (["y ~ x", "log(y) ~ x"], [], False),
        (["y ~ x", "y ~ m"], ["--own-rows"], False),
        # Each loses five rows, but not the same ones.
        (["y ~ e", "y ~ m"], ["--own-rows"], False),
    ],
)
def test_only_comparable_fits_share_a_row(lmfit, formulas, options, comparable):
    text = lmfit.out(MADE_UP, *formulas, *options, "--cv", "3")
    starts = {line.split("  ")[0] for line in text.splitlines()}
    rows = {"R²", "AIC", "Cross-validated RMSE"}
    assert starts & rows == (rows if comparable else set())
    assert ("not comparable" in text) != comparable


@pytest.mark.parametrize("formulas", [["y ~ a * x + z"], ["y ~ a * x + z", "y ~ z"]])
def test_options_shape_the_table_and_never_the_json(lmfit, formulas):
    options = "--keep", "^a", "--keep", "^z$", "--drop", "cherry", "--label", "a=Fruit", "--label", "x=Size = cm"
    text = lmfit.out(MADE_UP, *formulas, *options, "--stars", "0.9")
    assert "Fruit: Banana × Size = cm" in text
    assert "* p < 0.9" in text
    assert not re.search(r"Intercept|cherry|\*\*", text)
    assert lmfit.json(MADE_UP, *formulas, *options) == lmfit.json(MADE_UP, *formulas)


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [("--keep", "(", "regular"), ("--keep", "w", "no row"), ("--label", "x", "x=New"), ("--stars", "5", "0.1,0.05")],
)
def test_slips_in_those_options_are_refused(lmfit, option, value, message):
    assert message in lmfit.error(MADE_UP, "y ~ x", option, value)


@pytest.mark.parametrize("formulas", [["y ~ x"], ["y ~ x", "y ~ x + z"]])
def test_a_bootstrap_claims_no_more_than_its_draws_show(lmfit, formulas):
    text = lmfit.out(MADE_UP, *formulas, "--cluster", "firm", "--bootstrap", "99")
    (row,) = (line for line in text.splitlines() if line.startswith("x "))
    assert "<0.01" in text
    assert set(re.findall(r"\*+", row)) == {"**"}


def test_latex_is_plain(lmfit, mtcars):
    text = lmfit.out(mtcars, "mpg ~ wt", "mpg ~ wt + hp", "--format", "latex")
    assert r"\begin{tabular}{lcc}" in text
    assert "wt & $-5.344^{***}$ & $-3.878^{***}$" in re.sub(" +", " ", text)
    assert "$^{***}p < 0.001$" in text
    assert "phantom" not in text


@pytest.mark.parametrize(
    "arguments",
    [
        ["fit", "wages.csv", "log(wage) ~ educ + exper + I(exper^2) + union"],
        ["anova", "trial.csv", "grain ~ factor(block) + variety * factor(nitrogen)"],
        ["means", "trial.csv", "grain ~ variety * factor(nitrogen)", "--of", "variety", "--within", "nitrogen"],
    ],
)
def test_an_ordinary_table_has_each_row_on_one_line(lmfit, arguments):
    command, data, *rest = arguments
    lines = lmfit.out(command, FIXTURES / data, *rest).splitlines()
    assert max(map(len, lines)) <= 80
    assert not [line for line in lines if re.match(r" +[-\d]", line)]
