"""Robust errors, Wald tests and tail areas."""

import pytest

from lmcli.linalg import distributions
from tests.reference import MADE_UP, answers, each_answer
from tests.tables import assert_close, column, note_codes


@each_answer("inference")
def test_agrees_with_sandwich_and_car(lmfit, arguments, expected):
    assert_close(lmfit.json(*arguments), expected)


@pytest.mark.parametrize("case", answers("tails"), ids=lambda case: case["kind"])
def test_tail_areas_down_to_1e_300(case):
    p_value = getattr(distributions, f"{case['kind']}_p_value")
    assert min(row[-1] for row in case["rows"]) < 1e-298
    for *arguments, expected in case["rows"]:
        assert p_value(*map(float, arguments)) == pytest.approx(expected, rel=1e-9, abs=0), arguments


def test_leverage_one_blanks_only_the_errors_that_depend_on_it(lmfit):
    result = lmfit.json(MADE_UP, "y ~ x + lone", "--se", "hc3")
    without = lmfit.json(MADE_UP, "y ~ x + lone", "--se", "hc3", "--where", "lone != 'one'")
    assert_close(column(result["coefficients"], "std_error"), [*column(without["coefficients"], "std_error"), None])
    assert "leverage_one" in note_codes(result)


def test_too_few_clusters_leave_the_joint_test_undefined(lmfit):
    assert lmfit.json(MADE_UP, "y ~ x + z + k", "--cluster", "a")["fit"]["f_statistic"] is None


@pytest.mark.parametrize("term", ["(Intercept)", "factor(k)2", "poly(z, 2)1", "x:bv", "cut(m, c(0, 3, 9))(3,9]"])
def test_a_coefficient_is_tested_by_its_printed_name(lmfit, term):
    result = lmfit.json(MADE_UP, "y ~ x * b + factor(k) + poly(z, 2) + cut(m, c(0, 3, 9))", "--test", f"{term} = 0")
    (row,) = (row for row in result["coefficients"] if row["term"] == term)
    assert_close(result["tests"], [{"statistic": row["statistic"] ** 2, "p_value": row["p_value"]}])


@pytest.mark.parametrize(
    ("hypothesis", "message"),
    [
        ("twice = 0", "aliased"),
        ("x * z = 0", "not a linear"),
        ("1 = 2", "not a linear"),
        ("x = 0, 2 * x = 1", "contradicts"),
        ("twise = 0", "Did you mean twice?"),
    ],
)
def test_refused_hypotheses(lmfit, hypothesis, message):
    assert message in lmfit.error(MADE_UP, "y ~ x + z + twice", "--test", hypothesis)
