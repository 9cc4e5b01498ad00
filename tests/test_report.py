"""The report holds what the other commands give, as a page that is safe to open."""

import re
import shlex
from html import unescape
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import lmcli
from tests.reference import MADE_UP
from tests.tables import ANSCOMBE_4, write

PAGE_TAGS = (
    "html meta title style header h1 h2 h3 p ul li dl dt dd code pre div section figure figcaption "
    "table thead tbody tr th td sup svg rect g circle path text polyline polygon"
)


class Markup(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.attributes = set(), set()
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}


def sections(page):
    _, *parts = re.split(r"^<h2>(.+)</h2>$(?!\n<table>)", page, flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def tables(html):
    return re.findall(r"<table>.*?</table>", html, re.S)


def words(html):
    return unescape(re.sub(r"<[^>]*>", "", html))


@pytest.mark.parametrize(
    ("formula", "rows", "errors"),
    [
        ("mpg ~ wt * factor(cyl)", [], []),
        ("mpg ~ wt + hp", ["--weights", "1/disp", "--where", "hp < 300"], ["--cluster", "carb"]),
        ("mpg ~ wt + hp | cyl", [], ["--se", "hc1"]),
        ("mpg ~ wt + hp | cyl + am", [], []),
    ],
)
def test_the_tables_are_those_of_the_other_commands(lmfit, mtcars, formula, rows, errors):
    model = [mtcars, formula, *rows, "--label", "wt=Mass"]
    page = lmfit.out("report", *model, *errors)
    for command in (["fit", *errors], ["anova", "--type", "2", *errors], ["diagnose"]):
        expected = tables(lmfit.out(*command, *model, "--format", "html"))
        assert expected
        assert set(expected) <= set(tables(page))
    assert sections(page)["Effects"].count("<svg") == 2
    assert "Normal Q-Q" in sections(page)["Diagnostics"]


def test_it_says_why_rows_were_not_used(lmfit):
    data = write("d.csv", {"x": [1, 2, "", 4, 5, 6, 7], "w": [1, 0, 1, 1, 1, 1, 1], "y": [1, 3, 2, 5, 4, 7, 9]})
    said = words(sections(lmfit.out("report", data, "y ~ x", "--weights", "w", "--where", "y < 9"))["Rows"])
    for part in ("Read7", "Not selected1", "Unusable2", "Used4", "where y < 9", "missing values in x", "zero weight"):
        assert part in said


def test_several_models_keep_their_own_rows_and_notes(lmfit):
    data = write("d.csv", {"x": range(6), "z": [3, "", 1, 2, 9, 4], "y": [1, 3, 2, 5, 4, 7]})
    page = sections(lmfit.out("report", data, "y ~ x + I(2 * x)", "y ~ z", "--own-rows"))
    assert re.search(r"\(1\).*All 6 rows.*\(2\).*Used5", words(page["Rows"]), re.S)
    assert words(page["Notes"]).strip().startswith("(1) ")
    assert page["Diagnostics"].count("<svg") == 2


def test_users_text_stays_text_and_nothing_is_fetched(lmfit):
    markup = "</text></svg></pre><script>x</script><img src=x>"
    y = np.random.default_rng(0).normal(size=12)
    data = write("<i>.csv", {"<u>": range(12), "g": [markup, "a&amp;b\x1b"] * 6, "y": y})
    page = lmfit.out("report", data, "y ~ `<u>` * g", "--label", f"y={markup}", "--where", "g != '<b>' | y > 0")
    found = Markup(page)
    assert found.tags <= set(PAGE_TAGS.split())
    assert not [name for name in found.attributes if name in ("src", "href") or name.startswith("on")]
    assert not re.search(r"url\(|@import|\x1b", page)
    assert markup in words(page)


def test_the_command_that_it_shows_makes_it_again(lmfit, mtcars):
    options = {"where": 'model != "Valiant" & hp > 60', "label": ["wt=Car's mass", "hp=Power"], "stars": [0.1, 0.05]}
    first = lmcli.report(mtcars, "mpg ~ wt + hp", output="r.html", **options).html
    command = words(re.search(r"<pre>(.*)</pre>", first, re.S)[1])
    lmfit.out(*shlex.split(command.replace("\\\n", ""))[1:])
    assert Path("r.html").read_text(encoding="utf-8").partition("<pre>")[0] == first.partition("<pre>")[0]


def test_a_pipe_in_small_parts_gives_the_page_of_the_file(lmfit, small_parts, mtcars):
    from_file = sections(lmfit.out("report", mtcars, "mpg ~ wt + factor(cyl)"))
    small_parts()
    piped = sections(lmfit.out("report", "mpg ~ wt + factor(cyl)", stdin=mtcars.read_bytes()))
    assert list(piped.items())[:-1] == list(from_file.items())[:-1]


@pytest.mark.parametrize(
    ("formula", "section", "reason"),
    [
        ("y ~ 1", "Effects", "no predictor"),
        ("y ~ ifelse(e == 'B', x, 0)", "Effects", "has no mean"),
        ("y ~ k | x ~ z + w", "Analysis of variance", "With instruments"),
        ("twice ~ x", "Diagnostics", "The fit is exact"),
    ],
)
def test_a_part_that_cannot_be_had_gives_its_reason(lmfit, formula, section, reason):
    found = sections(lmfit.out("report", MADE_UP, formula))[section]
    assert reason in found
    assert "<svg" not in found


def test_a_long_factor_is_named_but_not_listed(lmfit):
    x, y = np.random.default_rng(1).normal(size=(2, 300))
    model = [write("d.csv", {"x": x, "g": np.arange(300) % 100, "y": y}), "y ~ x + factor(g)"]
    page = lmfit.out("report", *model)
    assert "the 99 coefficients of factor(g)" in page
    assert "No figure for factor(g)" in page
    assert "factor(g)57" not in page
    assert "factor(g)57" in lmfit.out("report", *model, "--keep", "factor")


def test_lags_and_event_studies_are_drawn_as_coefficients(lmfit):
    data = write("d.csv", {"t": range(40), "p": np.arange(40) // 10, "y": np.random.default_rng(2).normal(size=40)})
    effects = sections(lmfit.out("report", data, "y ~ lag(y) + i(p, ref = 1)", "--time", "t"))["Effects"]
    assert effects.count("<svg") == 1
    assert ">reference<" in effects
    assert ">lag(y)<" in effects


def test_a_finding_that_the_errors_answer_is_no_concern(lmfit):
    x = np.arange(1.0, 201)
    model = [write("d.csv", {"x": x, "y": x * np.random.default_rng(3).normal(size=200)}), "y ~ x"]
    assert "Look at this. The variance is not constant" in words(lmfit.out("report", *model))
    assert "<dd>The variance is not constant, which the standard" in lmfit.out("report", *model, "--se", "hc3")


def test_a_row_of_leverage_one_is_named(lmfit):
    assert "Row 8 alone decides" in lmfit.out("report", write("d.csv", ANSCOMBE_4), "y ~ x")


def test_it_writes_only_html_and_nothing_after_a_fault(lmfit, mtcars):
    assert ".html" in lmfit.error("report", mtcars, "mpg ~ wt", "-o", "r.pdf")
    assert "matches no row" in lmfit.error("report", mtcars, "mpg ~ wt", "--keep", "hp", "-o", "r.html")
    assert not list(Path().iterdir())


def test_the_library_gives_a_page_to_show_or_save(capsysbinary, tmp_path):
    page = lmcli.report(pa.table(ANSCOMBE_4), "y ~ x", level=0.9)
    page.save(tmp_path / "r.html")
    assert capsysbinary.readouterr() == (b"", b"")
    assert (tmp_path / "r.html").read_text(encoding="utf-8") == page.html
    assert "lmcli.report(data, 'y ~ x', level=0.9)" in words(page.html)
    assert unescape(re.search(r'srcdoc="([^"]*)"', page._repr_html_())[1]) == page.html
