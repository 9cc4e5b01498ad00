"""Marginal means and Tukey's comparisons."""

import math

import numpy as np
import pytest

from lmcli.linalg.distributions import t_p_value
from lmcli.linalg.largest_t import tukey
from tests.reference import MADE_UP, each_answer
from tests.tables import assert_close, column, note_codes, write


@each_answer("means")
def test_agrees_with_emmeans(lmfit, arguments, expected):
    result = lmfit.json(*arguments)
    assert_close(result["means"], expected["means"])
    # R's ptukey integrates to about 1e-8.
    assert_close(result["pairs"], expected["pairs"], abs=1e-8)


@pytest.mark.parametrize("groups", [3, 20])
def test_far_in_the_tail_tukey_meets_bonferroni(groups):
    t = np.array([20.0, 37.0])
    bound = math.comb(groups, 2) * t_p_value(t, 10**6)
    assert tukey(groups, 10**6).p_value(t) == pytest.approx(bound, rel=1e-8, abs=0)


def test_one_row_a_level_gives_means_without_tests(lmfit):
    result = lmfit.json("means", write("d.csv", {"g": "abc", "y": [1, 2, 5]}), "y ~ factor(g)", "--of", "g")
    assert_close(column(result["means"], "estimate"), [1.0, 2.0, 5.0])
    assert column(result["pairs"], "p_value") == [None] * 3


def test_an_empty_cell_gets_a_note(lmfit):
    assert {"not_estimable", "interaction"} <= set(note_codes(lmfit.json("means", MADE_UP, "y ~ a * e", "--of", "a")))


@pytest.mark.parametrize(
    ("formula", "name", "message"),
    [
        ("y ~ k + a", "k", "factor(k)"),
        ("y ~ lone", "lon", "Did you mean lone?"),
        ("y ~ b + I(x * (a == 'apple'))", "b", "no mean"),
    ],
)
def test_refusals(lmfit, formula, name, message):
    assert message in lmfit.error("means", MADE_UP, formula, "--of", name)
