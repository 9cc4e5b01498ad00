"""--check and --junit."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.conftest import FIXTURES
from tests.tables import column, write

FORMULA = "mpg ~ wt * hp + factor(cyl) + I(2 * wt)"


@pytest.mark.parametrize(
    ("check", "status"),
    [
        ("r_squared > 0.8 & rows_dropped == 0", 0),
        ("abs(estimate(wt)) > 2 * std_error(wt) | nobs < 5", 0),
        ('p_value("factor(cyl)6") > 0.05', 0),
        ("conf_low(wt:hp) > 0 & estimate((Intercept)) > 0", 0),
        ("rank %in% c(5, 6)", 0),
        ("estimate(wt) > 0", 1),
        ("!(estimate(I(2*wt)) > 0)", 1),
        ("is.na(estimate(I(2*wt))) | TRUE", 1),
        ("log(-sigma) < 1", 1),
        ("estimate(weight) < 0", 2),
        ("r_squared", 2),
        ("rmse < 1", 2),
        ("system('ls') == 0", 2),
    ],
)
def test_status(lmfit, mtcars, check, status):
    run = lmfit(mtcars, FORMULA, "--check", check, "--json")
    assert run.status == status
    if status < 2:
        assert column(json.loads(run.out)["checks"], "passed") == [status == 0]
        assert run.err.splitlines()[-1].startswith(("pass", "FAIL")[status])
    else:
        assert run.out == ""


def test_a_mistyped_name_is_refused_before_the_data_is_read(lmfit):
    assert "Did you mean r_squared?" in lmfit.error("nowhere.csv", "y ~ x", "--check", "r_sqared > 0")


def test_diagnose_and_score_have_their_own_names(lmfit, mtcars):
    assert lmfit("diagnose", mtcars, "mpg ~ wt + hp", "--check", "max_vif < 2 & nobs == 32").status == 0
    assert lmfit("score", FIXTURES / "model-v1.json", mtcars, "--check", "rmse > 1").status == 1


def test_a_check_must_hold_for_every_model(lmfit, mtcars):
    run = lmfit(mtcars, "mpg ~ wt", "mpg ~ hp", "--check", "estimate(wt) < 0", "--quiet")
    assert (run.status, run.err) == (1, "FAIL  estimate(wt) < 0  (estimate(wt) = null)  [mpg ~ hp]\n")


def test_junit_names_the_group_that_failed(lmfit):
    path = write("d.csv", "y,g\n1,a\n2,a\n3,<b>&\x01\n")
    assert lmfit(path, "y ~ 1", "--by", "g", "--check", "nobs > 1", "--junit", "r.xml").status == 1
    suite = ElementTree.parse("r.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert [case.get("classname") for case in suite if case.find("failure") is not None] == [r"y ~ 1, g = <b>&\x01"]


def test_nothing_is_written_when_a_check_cannot_run(lmfit, mtcars):
    lmfit.error(mtcars, "mpg ~ wt", "--check", "vif(hp) < 5", "--junit", "r.xml", "--save", "m.json", "-o", "o.csv")
    assert list(Path().iterdir()) == []


def test_checks_see_statistics_that_csv_does_not_show(lmfit, mtcars):
    run = lmfit(mtcars, "mpg ~ wt + hp", "--format", "csv", "--check", "r_squared > 0.82")
    assert (run.status, run.out) == (0, lmfit.out(mtcars, "mpg ~ wt + hp", "--format", "csv"))
    assert "r_squared = 0.8267" in run.err
