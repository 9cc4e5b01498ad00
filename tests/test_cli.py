"""Arguments, options and output files."""

import sys
from pathlib import Path

import pytest

from lmcli.cli.app import lmfit as application
from tests.tables import write

FIT = ("d.csv", "y ~ x")


@pytest.fixture(autouse=True)
def data(lmfit):
    return write("d.csv", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]})


def files():
    return sorted(path.name for path in Path().iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "Usage:"),
        (("fit", "d.csv"), "Give a formula"),
        (("d.csv", "y", "~", "x"), "Put the formula in quotes"),
        (("d.csv", "y", Path.home(), "x"), "Put the formula in quotes"),
        (("anvoa", *FIT), "Did you mean anova?"),
        (("--json", "anova", *FIT), "Put the command first"),
        (("diagnose", *FIT, "y ~ 1"), "one formula"),
        (("diagnose", *FIT, "--by", "x"), "--by does not apply to diagnose"),
        (("augment", *FIT, "--json"), "--json does not apply to augment"),
        (("augment", *FIT, "--prefix", "\udcff"), "printable"),
        (("predict", "model.json", "d.csv", "--level", "0.95"), "--level applies only"),
        (("plot", *FIT, "--level", "0.9"), "--level applies only"),
        ((*FIT, "--where", "x > 1", "--where", "x < 4"), "join the conditions with &"),
        ((*FIT, "--weights", "x", "--weights", "y"), "only once"),
        ((*FIT, "--lags", "2"), "--se hac"),
        ((*FIT, "--cluster", "x", "--se", "hc3"), "cannot go with"),
        ((*FIT, "y ~ 1", "--save", "m.json"), "several formulas"),
        ((*FIT, "--encoding", "klingon"), "klingon"),
        ((*FIT, "--level", "95"), "between 0 and 1"),
        ((*FIT, "--level", "nan"), "between 0 and 1"),
        ((*FIT, "--json", "--format", "csv"), "cannot go with"),
        ((*FIT, "--junit", "checks.xml"), "needs at least one --check"),
        ((*FIT, "-o", "fit.xlsx"), "cannot write .xlsx"),
        ((*FIT, "-o", "folder/"), "name of a file"),
        ((*FIT, "-o", "absent/fit.txt"), "Cannot write to absent/fit.txt"),
        ((*FIT, "--save", "-"), "name of a file"),
        ((*FIT, "--save", ""), "name of a file"),
        ((*FIT, "-o", "./d.csv"), "is an input"),
        ((*FIT, "--save", "d.csv"), "is an input"),
        ((*FIT, "--save", "m.json", "-o", "m.json"), "already an output"),
        (("predict", "m.csv", "d.csv", "-o", "m.csv"), "is an input"),
    ],
)
def test_refusals_leave_everything_as_it_was(lmfit, data, arguments, message):
    before = data.read_bytes()
    assert message in lmfit.error(*arguments)
    assert (files(), data.read_bytes()) == (["d.csv"], before)


def test_ways_to_say_the_same(lmfit, data):
    expected = lmfit.out(*FIT)
    assert lmfit.out("fit", "y ~ x", "d.csv", "-o", "-") == expected
    assert lmfit.out("y ~ x", stdin=data.read_bytes()) == expected
    assert lmfit.out(write("a~b.csv", data.read_bytes()), "y ~ x") == expected


@pytest.mark.parametrize(
    ("ending", "format"), [("json", "json"), ("CSV", "csv"), ("md", "markdown"), ("tex", "latex"), ("html", "html")]
)
def test_the_ending_chooses_the_format(lmfit, ending, format):
    assert lmfit.out(*FIT, "-o", f"out.{ending}") == ""
    assert Path(f"out.{ending}").read_text(encoding="utf-8") == lmfit.out(*FIT, "--format", format)


def test_a_failed_run_keeps_the_old_file(lmfit):
    old = write("out.txt", "old")
    lmfit.error("d.csv", "y ~ absent", "-o", old)
    assert (files(), old.read_text()) == (["d.csv", "out.txt"], "old")


def test_a_link_to_an_input_is_an_input(lmfit):
    Path("link.csv").symlink_to("d.csv")
    assert "is an input" in lmfit.error(*FIT, "-o", "link.csv")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("arguments", [(*FIT, "--save", "model.json"), ("augment", *FIT, "--format", "parquet")])
def test_a_full_disk(lmfit, arguments):
    assert "No space left" in lmfit.error(*arguments, "-o", "/dev/full")
    assert files() == ["d.csv"]


@pytest.mark.parametrize("command", application.commands)
def test_help_has_an_example(lmfit, command):
    text = lmfit.out(command, "--help")
    assert "Example" in text and max(map(len, text.splitlines())) <= 100
    assert lmfit.out("help", command) == text


@pytest.mark.parametrize(
    ("module", "arguments", "extra"),
    [("matplotlib", ("plot", *FIT, "-o", "fit.png"), "plot"), ("distributed", (*FIT, "--scheduler", "x"), "dask")],
)
def test_a_missing_extra_says_how_to_install_it(lmfit, monkeypatch, module, arguments, extra):
    monkeypatch.setitem(sys.modules, module, None)
    assert f'pip install ".[{extra}]"' in lmfit.error(*arguments)
