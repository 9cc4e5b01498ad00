"""ANOVA tables and nested F tests."""

import pytest

from tests.reference import MADE_UP, each_answer
from tests.tables import assert_close, column, note_codes


@each_answer("anova")
def test_agrees_with_r_and_car(lmfit, arguments, expected):
    assert_close(lmfit.json(*arguments), expected)


def test_a_confounded_term_gets_a_note_and_no_row(lmfit):
    result = lmfit.json("anova", MADE_UP, "y ~ x + twice")
    assert column(result["anova"], "term") == ["x", "Residuals"]
    assert "confounded_term" in note_codes(result)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["y ~ x", "y ~ z + a"], "not nested"),
        (["y ~ offset(z)", "y ~ x"], "not nested"),
        (["y ~ x", "y ~ 0 + x + z"], "not nested"),
        (["y ~ x", "log(y) ~ x + z"], "different responses"),
        (["y ~ x", "--se", "hc1"], "--type 2"),
        (["y ~ x", "y ~ x + z", "--type", "2"], "do not apply"),
    ],
)
def test_refusals(lmfit, arguments, message):
    assert message in lmfit.error("anova", MADE_UP, *arguments)
