"""Large factors beside absorbed effects stay as codes, and give what their dummy columns do."""

import numpy as np
import pyarrow as pa
import pytest

import lmcli
from lmcli.estimators import least_squares
from tests.tables import assert_close
from tests.test_fixed_effects import dummies, with_dummies

ROWS = 1500


@pytest.fixture
def data():
    random = np.random.default_rng(0)
    firm, year, g = np.arange(ROWS) // 15, random.integers(2000, 2008, ROWS), random.integers(40, size=ROWS)
    # The last firm has a level to itself, so that dummy is absorbed.
    g[firm == 99] = 40
    z, noise = random.normal(size=(2, ROWS))
    x = z + np.sin(g) + np.cos(firm) + random.normal(size=ROWS)
    columns = {"firm": firm, "year": year, "g": g, "x": x, "z": z, "w": random.integers(1, 5, ROWS), "state": firm // 9}
    return columns | {"of_g": np.sqrt(g), "on": g % 2 * (year > 2003), "y": x + g / 9 + firm / 7 + noise}


@pytest.fixture
def both_ways(monkeypatch, small_parts, data):
    """Runs a command with dense dummies and then with codes, and checks that the codes were used."""

    def run(command, *formulas, **options):
        dense = command(pa.table(data), *formulas, **options)
        small_parts(32 * 400)
        monkeypatch.setattr(least_squares, "SPARSE_WORK", 0)
        monkeypatch.setattr(least_squares, "fitted", None)
        return command(pa.table(data), *formulas, **options), dense

    return run


MODELS = [
    "y ~ x + factor(g) | firm",
    "y ~ factor(g) + x | year + firm",
    "y ~ of_g + factor(g) + x | firm + year + w",
    "y ~ x + factor(g) | firm[year]",
    "y ~ z + year * factor(g) | firm",
    "y ~ i(g, z, ref = 3) + factor(year) | firm + year",
    "y ~ x + factor(g) | g:year",
]
ERRORS = [{}, {"se": "hc1", "weights": "w"}, {"cluster": "state"}, {"cluster": ["firm", "year"], "weights": "w"}]


def numbers(result):
    return {key: value for key, value in result.to_dict().items() if key not in ("notes", "residuals")}


@pytest.mark.parametrize("options", ERRORS, ids=str)
@pytest.mark.parametrize("formula", [*MODELS, "y ~ factor(g) | firm + year | x ~ z"])
def test_fit(both_ways, data, formula, options):
    coded, dense = both_ways(lmcli.fit, formula, **options)
    assert_close(numbers(coded), numbers(dense), rel=1e-6, abs=1e-9)
    assert_close(coded.effects.to_pylist(), dense.effects.to_pylist(), rel=1e-7, abs=1e-7)
    new = pa.table(data | {"g": np.roll(data["g"], 20)})
    assert_close(*(model.predict(new, unseen="missing")["predicted"].to_pylist() for model in (coded, dense)), rel=1e-8)


@pytest.mark.parametrize("formula", MODELS)
@pytest.mark.parametrize("panel", [{}, {"panel": "state"}], ids=str)
def test_newey_west_by_pairs(both_ways, monkeypatch, formula, panel):
    monkeypatch.setattr("lmcli.linalg.scores.SPARSE_COST", 0)
    coded, dense = both_ways(lmcli.fit, formula, se="hac", lags=3, time="row_number()", weights="w", **panel)
    assert_close(numbers(coded), numbers(dense), rel=1e-6, abs=1e-9)


@pytest.mark.parametrize("errors", [*ERRORS[1:], {"se": "hac", "lags": 2}, {"se": "dk", "lags": 2}], ids=str)
@pytest.mark.parametrize("formula", MODELS)
def test_sums_are_netted_before_they_are_lifted(both_ways, monkeypatch, formula, errors):
    monkeypatch.setattr("lmcli.linalg.basis._stays_sparse", lambda *_: True)
    monkeypatch.setattr("lmcli.linalg.scores.SPARSE_COST", 1 if "weights" in errors else 0)
    coded, dense = both_ways(lmcli.fit, formula, **errors, **({"time": "row_number()"} if "lags" in errors else {}))
    assert_close(numbers(coded), numbers(dense), rel=1e-6, abs=1e-9)


def test_the_slope_is_that_of_least_squares_on_every_dummy(both_ways, data):
    coded, _ = both_ways(lmcli.fit, "y ~ x + factor(g) | firm + year")
    expected = with_dummies(data["y"], [data["x"]], dummies(data["g"], data["firm"], data["year"]))
    assert_close(coded.to_dict()["coefficients"][:1], expected["coefficients"], rel=1e-9)


@pytest.mark.parametrize("formula", MODELS)
def test_augment(both_ways, formula):
    coded, dense = both_ways(lmcli.augment, formula, weights="w")
    assert_close(coded.to_pydict(), dense.to_pydict(), rel=1e-7, abs=1e-9)


@pytest.mark.parametrize(
    ("command", "options"),
    [
        (lmcli.fit, {"se": "hc3"}),
        (lmcli.fit, {"se": "hac", "lags": 2, "time": "row_number()"}),
        (lmcli.fit, {"se": "dk", "lags": 2, "time": "floor(row_number() / 20)"}),
        (lmcli.fit, {"cluster": "state", "bootstrap": 99}),
        (lmcli.diagnose, {}),
        (lmcli.anova, {"type": 3}),
        (lmcli.means, {"of": "g", "adjust": "none"}),
        (lmcli.means, {"of": "g", "adjust": "none", "se": "hc2"}),
        (lmcli.means, {"of": "g", "adjust": "none", "cluster": "year"}),
    ],
)
@pytest.mark.parametrize("formula", ["y ~ x + factor(g) | firm", "y ~ x + factor(g) | year"])
def test_other_commands(both_ways, formula, command, options):
    coded, dense = both_ways(command, formula, **options)
    assert_close(numbers(coded), numbers(dense), rel=1e-6, abs=1e-9)
