"""`import lmcli`: the same results as the command, and no effect on the process."""

import inspect
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import get_args

import pyarrow as pa
import pytest
from pyarrow import csv

import lmcli
from lmcli.cli.app import COMMANDS, command_named
from tests.conftest import FIXTURES
from tests.tables import assert_close

CARS = FIXTURES / "mtcars.csv"


@pytest.mark.parametrize("name", COMMANDS)
def test_each_option_is_a_keyword(name):
    function = getattr(lmcli, name)
    (keywords,) = get_args(inspect.signature(function).parameters["options"].annotation)
    options = {parameter.name for parameter in command_named(name).params} - {"arguments", "model", "json", "quiet"}
    assert options <= keywords.__optional_keys__ <= options | {"format", "progress", "keep_model"}
    assert function.__doc__


@pytest.mark.parametrize(
    ("name", "formulas", "keywords"),
    [
        ("fit", ["mpg ~ wt + hp"], {"se": "hc3", "test": "wt = 0", "check": "r_squared > 0.5", "level": 0.9}),
        ("fit", ["mpg ~ wt", "mpg ~ hp | gear"], {"by": "am"}),
        ("anova", ["mpg ~ wt * factor(cyl)"], {"type": 2}),
        ("means", ["mpg ~ wt + factor(cyl)"], {"of": "cyl"}),
        ("diagnose", ["mpg ~ wt"], {"weights": "1 / hp"}),
        ("select", ["mpg ~ wt + hp + qsec + drat"], {"criterion": "bic"}),
        ("columns", [], {}),
    ],
)
def test_a_function_gives_what_its_command_prints(lmfit, name, formulas, keywords):
    result = getattr(lmcli, name)(CARS, *formulas, **keywords)
    arguments = [name, CARS, *formulas, *[*(f"--{key}", value) for key, value in keywords.items()]]
    assert result.to_dict() == lmfit.json(*arguments)
    assert f"{result}\n" == lmfit.out(*arguments)
    assert "<table" in result._repr_html_()


class Stream:
    """All that lmcli may ask of a data frame."""

    def __init__(self, table):
        self.__arrow_c_stream__ = table.__arrow_c_stream__


@pytest.mark.parametrize("wrap", [lambda table: table, Stream, lambda table: table.to_reader(5)])
def test_a_table_gives_what_its_file_does(wrap):
    found, expected = (
        lmcli.fit(data, "mpg ~ poly(wt, 2) + factor(cyl)", se="hc1") for data in (wrap(csv.read_csv(CARS)), CARS)
    )
    assert_close(found.to_dict(), expected.to_dict(), rel=1e-12)


def test_lists_are_tables():
    fit = lmcli.fit(CARS, "mpg ~ wt", by="am")
    assert fit.coefficients.select(["am", "term"]).to_pydict() == {
        "am": ["0", "0", "1", "1"],
        "term": ["(Intercept)", "wt"] * 2,
    }
    assert fit[1].coefficients["estimate"].to_pylist() == pytest.approx([46.294478, -9.084268])
    assert fit[1].fit["nobs"] == 13
    assert fit.tests.num_rows == 0


def test_a_model_predicts_before_and_after_it_is_saved(tmp_path):
    fit, new = lmcli.fit(CARS, "mpg ~ wt + hp"), pa.table({"wt": [3.0], "hp": [150]})
    fit.save(tmp_path / "m.json")
    assert fit.predict(new).to_pylist() == [{"wt": 3.0, "hp": 150, "predicted": pytest.approx(20.827836)}]
    assert lmcli.load(tmp_path / "m.json").predict(new).equals(fit.predict(new))


@pytest.mark.parametrize(
    ("arguments", "keywords", "code"),
    [
        ((CARS, "mpg ~ weight"), {}, "unknown_column"),
        ((CARS, "mpg ~ wt"), {"see": "hc1"}, "invalid_option"),
        ((CARS, "mpg ~ wt"), {"level": "high"}, "invalid_option"),
        (({"x": [1]}, "y ~ x"), {}, "invalid_option"),
        ((FIXTURES / "absent.csv", "y ~ x"), {}, "no_file"),
    ],
)
def test_errors_are_lmfit_errors_with_codes(arguments, keywords, code):
    with pytest.raises(lmcli.LmfitError) as raised:
        lmcli.fit(*arguments, **keywords)
    assert raised.value.code == code


def test_calls_from_several_threads_do_not_mix():
    formulas = [f"mpg ~ {name} + factor(cyl)" for name in ("wt", "hp", "qsec", "drat")] * 3
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda formula: lmcli.fit(CARS, formula).to_dict(), formulas))
    assert found == [lmcli.fit(CARS, formula).to_dict() for formula in formulas]


def test_the_library_prints_nothing_and_changes_no_setting(tmp_path):
    script = f"""if True:
        import gc, json, os, signal, sys, warnings
        import matplotlib, matplotlib.figure, numpy, pyarrow, scipy.sparse.linalg, scipy.special

        def settings():
            return repr([
                dict(os.environ), gc.get_threshold(), sys.getswitchinterval(), sys.get_lazy_imports(), sys.meta_path,
                sys.getrecursionlimit(), list(map(signal.getsignal, (signal.SIGINT, signal.SIGTERM))), warnings.filters,
                numpy.geterr(), pyarrow.cpu_count(), pyarrow.default_memory_pool().backend_name,
                dict.copy(matplotlib.rcParams),
            ])

        before = settings()
        import lmcli
        cars, formula = {str(CARS)!r}, "mpg ~ wt + I(2 * wt) + factor(cyl)"
        assert not lmcli.fit(cars, formula, check="r_squared > 0.99").passed
        lmcli.diagnose(cars, formula), lmcli.augment(cars, formula), lmcli.report(cars, formula)
        lmcli.plot(cars, formula, output="plot.png")
        with open("settings.json", "w") as file:
            json.dump([before, settings()], file)
    """
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    before, after = json.loads((tmp_path / "settings.json").read_text())
    assert after == before


def test_the_manuals_examples(tmp_path):
    (tmp_path / "fixtures").symlink_to(FIXTURES)
    page = (FIXTURES.parent / "docs" / "python.md").read_text(encoding="utf-8")
    (tmp_path / "examples.txt").write_text("\n".join(re.findall(r"```pycon\n(.*?)```", page, re.S)), encoding="utf-8")
    done = subprocess.run([sys.executable, "-m", "doctest", "-v", "examples.txt"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout.decode()
    assert done.stdout.count(b"\nok\n") == page.count(">>> ")
