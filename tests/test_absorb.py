"""Absorbed fixed effects."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.reference import MADE_UP, each_answer
from tests.tables import assert_close, column, note_codes, write


@each_answer("absorb")
def test_agrees_with_fixest(lmfit, arguments, expected):
    # Both sides iterate to their answer.
    assert_close(lmfit.json(*arguments), expected, rel=1e-8)


@pytest.mark.parametrize("options", [[], ["--weights", "w"]])
@pytest.mark.parametrize(
    ("absorbed", "dummies"),
    [
        ("firm", "factor(firm)"),
        ("firm + year", "factor(firm) + factor(year)"),
        ("year:b", "factor(year):b"),
        ("firm + year + a", "factor(firm) + factor(year) + a"),
        # These fall into disconnected groups.
        ("year:b + a:b", "factor(year):b + a:b"),
    ],
)
def test_equals_the_fit_with_dummies(lmfit, absorbed, dummies, options):
    result = lmfit.json(MADE_UP, f"y ~ x + z | {absorbed}", *options)
    full = lmfit.json(MADE_UP, f"y ~ x + z + {dummies}", *options)
    for key in ("term", "estimate", "std_error", "p_value"):
        assert_close(column(result["coefficients"], key), column(full["coefficients"], key)[1:3], rel=1e-8)
    assert_close(result["fit"], {key: full["fit"][key] for key in ("df_residual", "sigma")}, rel=1e-8)


@pytest.mark.parametrize(("first", "step"), [(0, 1), (7, 3), (-5, 1), (10**17, 1), (0, 2**32)])
def test_numbered_groups_give_what_named_ones_do(lmfit, first, step):
    random = np.random.default_rng(0)
    (x, y), (a, b) = random.normal(size=(2, 200)), random.integers(20, size=(2, 200))
    arguments = "y ~ x | a + a:b", "--cluster", "a", "--where", "x > -1"
    named = lmfit.json(write("named.csv", {"x": x, "y": y, "a": [f"g{i}" for i in a], "b": b % 3}), *arguments)
    expected = {key: named[key] for key in ("coefficients", "fit", "rows")}
    numbered = {"x": x, "y": y, "a": first + step * a, "b": b % 3}
    pq.write_table(pa.table(numbered), "d.parquet", row_group_size=70)
    for path in (write("d.csv", numbered), "d.parquet"):
        assert_close(lmfit.json(path, *arguments), expected, rel=1e-9)


def test_an_absorbed_predictor_is_aliased(lmfit):
    result = lmfit.json(MADE_UP, "y ~ x + I(firm / 3 + year) | firm + year")
    assert result["coefficients"][1]["estimate"] is None
    assert any("I(firm/3 + year)" in message for message in column(result["notes"], "message"))


def test_effects_alone_with_a_singleton(lmfit):
    result = lmfit.json(write("d.csv", {"y": [0, 2, 4, 6, 9], "g": "aabbc"}), "y ~ 1 | g")
    assert_close(result, {"coefficients": [], "rows": {"used": 4, "dropped": 1}})
    assert_close(result["fit"], {"df_residual": 2, "ss_residual": 4.0, "r_squared": 0.8, "within_r_squared": 0.0})
    assert "singletons" in note_codes(result)
