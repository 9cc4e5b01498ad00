"""Coefficients and fit statistics, and inputs that leave some of them undefined."""

import pytest

from tests.reference import each_answer
from tests.tables import assert_close, column, note_codes, write


@each_answer("fit")
def test_agrees_with_r(lmfit, arguments, expected):
    assert_close(lmfit.json(*arguments), expected, rel=1e-12)


def test_the_textbook_values_of_mtcars(lmfit, mtcars):
    result = lmfit.json(mtcars, "mpg ~ wt + hp + factor(cyl)")
    assert_close(column(result["coefficients"], "estimate"), [35.846, -3.181, -0.0231, -3.359, -3.186], abs=5e-4)
    assert_close(result["fit"], {"sigma": 2.440, "r_squared": 0.8572, "f_statistic": 40.53}, rel=2e-4)
    assert_close(result["fit"], {"f_df1": 4, "f_df2": 27})
    assert round(lmfit.json(mtcars, "mpg ~ wt - 1")["fit"]["r_squared"], 4) == 0.7197


DEGENERATE = {
    "one row": ({"x": [2], "y": [1]}, [1.0, None], "no_residual_df"),
    "two rows": ({"x": [2, 4], "y": [1, 5]}, [-3.0, 2.0], "no_residual_df"),
    "constant": ({"x": [1, 2, 4, 7], "y": [0.1] * 4}, [0.1, 0.0], "constant_response"),
    "perfect": ({"x": [1, 2, 4, 7], "y": [1.3, 1.6, 2.2, 3.1]}, [1.0, 0.3], "perfect_fit"),
    "zeros": ({"x": [0, 0, 0], "y": [1, 2, 6]}, [3.0, None], "aliased"),
}


@pytest.mark.parametrize("name", DEGENERATE)
def test_degenerate_rows_get_a_note(lmfit, name):
    data, estimates, code = DEGENERATE[name]
    result = lmfit.json(write("d.csv", data), "y ~ x")
    assert_close(column(result["coefficients"], "estimate"), estimates, rel=1e-14)
    assert code in note_codes(result)


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ 0 + x"])
@pytest.mark.parametrize("name", DEGENERATE)
def test_every_command_takes_degenerate_rows(lmfit, name, formula):
    data = write("d.csv", DEGENERATE[name][0])
    for command, *options in (["fit", "--se", "hc3"], ["anova", "--type", "2"], ["diagnose"], ["augment"], ["plot"]):
        assert "nan" not in lmfit.out(command, data, formula, *options).split()
