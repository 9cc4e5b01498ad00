"""Two-stage least squares."""

from fractions import Fraction

import numpy as np
import pytest

from tests.conftest import FIXTURES
from tests.reference import each_answer
from tests.tables import assert_close, column, note_codes, write

SCHOOLING = FIXTURES / "schooling.csv"
MODEL = "log(wage) ~ exper | educ ~ miles + fees"


@each_answer("instruments")
def test_agrees_with_ivreg_and_fixest(lmfit, arguments, expected):
    assert_close(lmfit.json(*arguments), expected, rel=1e-8)


def test_large_factors_as_codes_give_the_same(lmfit, monkeypatch):
    arguments = [SCHOOLING, "log(wage) ~ exper + state | educ ~ miles + factor(cohort) * fees", "--se", "hc3"]
    dense = lmfit.json(*arguments)
    monkeypatch.setattr("lmcli.estimators.least_squares.SPARSE_WORK", 0)
    assert_close(lmfit.json(*arguments), dense, rel=1e-8)


def test_keeps_its_digits_far_from_zero(lmfit):
    random = np.random.default_rng(0)
    z, noise, error = random.integers(-50, 50, (3, 200))
    x = 10**9 + z + noise
    y = 3 * x + noise + error
    columns = {"y": y.tolist(), "x": x.tolist(), "z": (z + 2 * 10**9).tolist()}
    centred = [Fraction(value) - Fraction(int(z.sum()), 200) for value in z.tolist()]
    slope = np.dot(centred, columns["y"]) / np.dot(centred, columns["x"])
    found = lmfit.json(write("d.csv", columns), "y ~ 1 | x ~ z")
    assert found["coefficients"][1]["estimate"] == pytest.approx(float(slope), rel=1e-13)


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("wage ~ 1 | educ + exper ~ miles", "only 1 instrument for 2"),
        ("wage ~ miles | educ ~ I(2 * miles)", "repeat"),
        ("wage ~ 1 | cohort | educ ~ I(cohort^2)", "repeat"),
    ],
)
def test_too_few_instruments_stop_the_run(lmfit, formula, cause):
    message = lmfit.error(SCHOOLING, formula)
    assert cause in message
    assert "[not_identified]" in message


def test_weak_instruments_get_a_note_and_fail_a_check(lmfit):
    assert "weak_instruments" not in note_codes(lmfit.json(SCHOOLING, MODEL))
    assert "weak_instruments" in note_codes(lmfit.json(SCHOOLING, "wage ~ 1 | educ ~ size"))
    assert lmfit(SCHOOLING, "wage ~ 1 | educ ~ size", "--check", "min_first_stage_f > 10").status == 1
    assert lmfit(SCHOOLING, MODEL, "--check", "min_first_stage_f > 10").status == 0


def test_by_group_and_beside_least_squares(lmfit):
    models = lmfit.json(SCHOOLING, "log(wage) ~ educ", MODEL, "--by", "urban")["models"]
    assert [model["instruments"] is None for model in models] == [True, False, True, False]
    alone = lmfit.json(SCHOOLING, MODEL, "--where", 'urban == "yes"')
    assert_close(models[3], {key: alone[key] for key in ("coefficients", "fit", "instruments", "residuals")})


def test_a_test_of_one_coefficient_is_its_t_squared(lmfit):
    found = lmfit.json(SCHOOLING, MODEL, "--cluster", "state", "--test", "educ = 0")
    assert found["tests"][0]["statistic"] == pytest.approx(found["coefficients"][1]["statistic"] ** 2)


def test_augment_and_a_saved_model_use_the_observed_columns(lmfit):
    b = column(lmfit.json(SCHOOLING, MODEL, "--save", "m.json")["coefficients"], "estimate")
    rows = np.genfromtxt(lmfit.out("augment", SCHOOLING, MODEL).splitlines(), delimiter=",", names=True)
    expected = b[0] + b[1] * rows["educ"] + b[2] * rows["exper"]
    assert rows["fitted"] == pytest.approx(expected, rel=1e-12)
    new = write("new.csv", {"educ": rows["educ"][:5].tolist(), "exper": rows["exper"][:5].tolist()})
    predicted = np.genfromtxt(lmfit.out("predict", "m.json", new).splitlines(), delimiter=",", names=True)
    assert predicted["predicted"] == pytest.approx(expected[:5], rel=1e-12)
