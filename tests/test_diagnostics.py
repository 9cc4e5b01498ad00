"""Tests of assumptions, and each row's influence."""

import csv
import io

import numpy as np
import pytest

from tests.reference import MADE_UP, answers, each_answer
from tests.tables import ANSCOMBE_4, assert_close, column, write

in_parts_too = pytest.mark.parametrize("in_parts", [False, True])


def augmented(lmfit, arguments, keys):
    rows = list(csv.DictReader(io.StringIO(lmfit.out(*arguments))))
    return {key: [float(cell) if cell else None for cell in column(rows, key)] for key in keys}


@in_parts_too
@each_answer("diagnose")
def test_diagnose_agrees_with_lmtest_and_car(lmfit, small_parts, in_parts, arguments, expected):
    if in_parts:
        small_parts(512)
    assert_close(lmfit.json(*arguments), expected, abs=1e-13)


@in_parts_too
@each_answer("augment")
def test_augment_agrees_with_r(lmfit, small_parts, in_parts, arguments, expected):
    if in_parts:
        small_parts(512)
    assert_close(augmented(lmfit, arguments, expected), expected, abs=1e-13)


@pytest.mark.parametrize("case", answers("shapiro"), ids=lambda case: case["count"])
def test_shapiro_wilk_at_each_size(lmfit, case):
    result = lmfit.json("diagnose", write("d.csv", {"y": range(1, case["count"] + 1)}), "sqrt(y) ~ 1")
    assert_close(result["diagnostics"], {"shapiro": case["statistic"], "shapiro_p": case["p.value"]})


def test_influential_rows_are_numbered_as_in_the_file(lmfit, small_parts):
    small_parts(512)
    model = [MADE_UP, "y ~ x + m", "--where", "k > 0"]
    distances = augmented(lmfit, ["augment", *model], ["cooks_distance"])["cooks_distance"]
    largest = sorted(range(1, 61), key=lambda row: -(distances[row - 1] or 0))[:5]
    assert column(lmfit.json("diagnose", *model)["influential"], "row") == largest


def test_weighted_tests_are_those_of_the_rescaled_model(lmfit):
    weighted = lmfit.json("diagnose", MADE_UP, "y ~ x", "--weights", "w")["diagnostics"]
    rescaled = lmfit.json("diagnose", MADE_UP, "y * sqrt(w) ~ 0 + sqrt(w) + I(x * sqrt(w))")["diagnostics"]
    assert_close(weighted, {key: rescaled[key] for key in ("durbin_watson", "jarque_bera", "shapiro", "press")})


def test_a_two_stage_fit_is_diagnosed_by_its_structural_residuals(lmfit, mtcars):
    model = [mtcars, "mpg ~ wt | hp ~ disp + carb"]
    found = lmfit.json("diagnose", *model)["diagnostics"]
    residuals = np.array([float(row["residual"]) for row in csv.DictReader(io.StringIO(lmfit.out("augment", *model)))])
    assert found["durbin_watson"] == pytest.approx(np.square(np.diff(residuals)).sum() / np.square(residuals).sum())
    assert found["max_cooks_distance"] is found["breusch_pagan"] is None


def test_reset_is_undefined_where_no_curve_could_fit_better(lmfit):
    assert lmfit.json("diagnose", MADE_UP, "y ~ a")["diagnostics"]["reset"] is None


@in_parts_too
def test_a_row_of_leverage_one_is_named_first_and_fails_the_check(lmfit, small_parts, in_parts):
    if in_parts:
        small_parts(32)
    model = ["diagnose", write("d.csv", ANSCOMBE_4), "y ~ x"]
    assert column(lmfit.json(*model)["influential"], "row") == [8, 4, 7, 5, 9]
    assert lmfit(*model, "--check", "max_cooks_distance < 1").status == 1
    assert "Row 8 alone decides" in lmfit.out(*model)
