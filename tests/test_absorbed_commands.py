"""Absorbed effects in each command. fixtures/absorbed.R gives R's answers, mostly from dummies."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import lmcli
from tests.conftest import FIXTURES
from tests.reference import answers
from tests.tables import assert_close, column, note_codes, write

STORES = FIXTURES / "stores.csv"
in_parts_too = pytest.mark.parametrize("in_parts", [False, True])


def each_case(*commands):
    cases = [case for case in answers("absorbed") if case["args"][0] in commands]
    return pytest.mark.parametrize("case", cases, ids=lambda case: " ".join(case["args"]))


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def numbers(text, key):
    return [float(cell) if cell else None for cell in column(rows_of(text), key)]


@in_parts_too
@each_case("fit", "means", "anova", "diagnose")
def test_reports_agree_with_r(lmfit, small_parts, in_parts, case):
    if in_parts:
        small_parts(1024)
    command, _, *rest = case["args"]
    assert_close(lmfit.json(command, STORES, *rest), case["expected"], rel=1e-7, abs=1e-9)


@in_parts_too
@each_case("augment")
def test_augment_agrees_with_r(lmfit, small_parts, in_parts, case):
    if in_parts:
        small_parts(1024)
    text = lmfit.out("augment", STORES, *case["args"][2:])
    assert_close({key: numbers(text, key) for key in case["expected"]}, case["expected"], rel=1e-8, abs=1e-10)


@each_case("predict")
def test_a_saved_model_predicts_as_r_does(lmfit, case):
    store, year = np.indices((24, 8)).reshape(2, -1)
    new = {
        "store": [f"S{i + 1:02}" for i in store],
        "year": 2015 + year,
        "region": np.where(store < 9, "north", "south"),
    }
    path = write("new.csv", new | {"price": [9] * 192, "display": ["end"] * 192})
    lmfit.out(STORES, *case["args"][2:], "--save", "m.json")
    assert_close(numbers(lmfit.out("predict", "m.json", path), "predicted"), case["expected"], rel=1e-9)


@each_case("effects")
def test_effects_are_those_of_fixest(lmfit, case):
    lmfit.out(STORES, case["args"][2], "--effects", "e.parquet")
    assert_close(pq.read_table("e.parquet").to_pylist(), case["expected"], rel=1e-6, abs=1e-8)
    assert lmcli.fit(STORES, case["args"][2]).effects.equals(pq.read_table("e.parquet"))


def test_effects_of_each_group(lmfit):
    path = write("d.csv", {"g": "aaaabbbb", "id": [10, 10, 9, 9] * 2, "y": [1, 3, 5, 7, 0, 2, 8, 10]})
    lmfit.out(path, "y ~ 1 | id", "--by", "g", "--effects", "e.csv")
    found = [(row["g"], row["level"], float(row["estimate"])) for row in rows_of(Path("e.csv").read_text())]
    assert found == [("a", "9", 6), ("a", "10", 2), ("b", "9", 9), ("b", "10", 1)]


@pytest.fixture
def islands(lmfit):
    """Workers 1 and 2 are in firms a and b, and workers 3 and 4 in c and d. y is 10 x worker + firm + 2 x."""
    worker, firm, x = np.repeat([1, 2, 3, 4], 4), np.array([0, 0, 1, 1] * 2 + [2, 2, 3, 3] * 2), np.arange(16) ** 2 % 7
    columns = {"worker": worker, "firm": np.array([*"abcd"])[firm], "x": x, "y": 10 * worker + firm + 2 * x}
    return write("d.csv", columns | {"age": 30 + worker, "kind": ["p", "q", "q"] * 5 + ["p"]})


@pytest.mark.parametrize("absorbed", ["worker + firm", "worker + firm + kind"])
def test_unseen_levels_and_unconnected_pairs_follow_unseen(lmfit, islands, absorbed):
    lmfit.out(islands, f"y ~ x | {absorbed}", "--save", "m.json")
    new = write("new.csv", "worker,firm,kind,x,y\n1,b,p,1,14\n1,c,p,1,0\n5,a,p,1,0\n,a,p,1,0\n4.0,c,p,0,41\n")
    assert "worker has the level" in lmfit.error("predict", "m.json", new)
    assert "never connected" in lmfit.error("predict", "m.json", write("apart.csv", "worker,firm,kind,x\n1,c,p,1\n"))
    run = lmfit("predict", "m.json", new, "--unseen", "missing", "--interval", "prediction")
    assert_close(numbers(run.out, "predicted"), [13.0, None, None, None, 42.0])
    assert numbers(run.out, "lower") == [None] * 5
    assert "no standard errors" in run.err
    score = lmfit.json("score", "m.json", new, "--unseen", "missing")
    assert_close(score["score"], {"nobs": 2, "rmse": 1.0, "coverage": None})


def test_an_absorbed_predictor_must_keep_its_value(lmfit, islands):
    lmfit.out(islands, "y ~ x + age | worker + firm", "--save", "m.json")
    run = lmfit("predict", "m.json", write("new.csv", "worker,firm,x,age\n1,b,1,31\n1,b,1,32\n"))
    assert_close(numbers(run.out, "predicted"), [13.0, None])


def test_inverse_prediction_at_a_level(lmfit, islands):
    text = lmfit.out(
        "predict",
        islands,
        "y ~ x | worker + firm",
        "--at",
        'worker = 2, firm = "b"',
        "--inverse",
        "27",
        "--format",
        "csv",
    )
    assert_close(numbers(text, "estimate"), [3.0])


@pytest.mark.parametrize(("key", "value"), [("levels", [["S01", "S01"]]), ("estimates", [[1.0]]), ("term", "year")])
def test_damaged_effects_are_refused(lmfit, key, value):
    lmfit.out(STORES, "sales ~ price | store", "--save", "m.json")
    content = json.loads(Path("m.json").read_text())
    content["absorbed"]["terms"][0][key] = value
    assert "damaged" in lmfit.error("predict", write("m.json", json.dumps(content)), STORES)


@pytest.mark.parametrize("absorbed", ["store[year] + year", "store + region:year"])
def test_effects_that_cannot_count_alike_are_averaged_over_rows(lmfit, absorbed):
    result = lmfit.json("means", STORES, f"sales ~ price + display | {absorbed}", "--of", "display")
    rows = rows_of(STORES.read_text())
    shares = [column(rows, "display").count(level) / len(rows) for level in column(result["means"], "level")]
    assert np.dot(shares, column(result["means"], "estimate")) == pytest.approx(
        np.mean(numbers(STORES.read_text(), "sales"))
    )
    assert "effects_by_rows" in note_codes(result)


def test_a_difference_of_means_is_the_coefficient(lmfit):
    arguments = STORES, "sales ~ price + display + area | store + year", "--cluster", "store"
    pair, end = (
        lmfit.json("means", *arguments, "--of", "display")["pairs"][0],
        lmfit.json(*arguments)["coefficients"][1],
    )
    assert_close(pair, {"estimate": -end["estimate"], "std_error": end["std_error"]})


@pytest.mark.parametrize("options", [{}, {"se": "hc1"}])
def test_the_plotted_fit_is_that_with_dummies(options):
    absorbed, dummies = (
        lmcli.plot(STORES, f"sales ~ price + display {joint} store", of="price", **options)
        .figure.panels[0]
        .series[0]
        .band
        for joint in "|+"
    )
    np.testing.assert_allclose([absorbed.low, absorbed.high], [dummies.low, dummies.high], rtol=1e-9)


def test_what_needs_leverage_is_blank_with_two_factors(lmfit):
    result = lmfit.json("diagnose", STORES, "sales ~ price | store + year")
    assert_close(result["diagnostics"], {"max_leverage": None, "max_cooks_distance": None, "press": None})
    assert result["diagnostics"]["jarque_bera"] > 0
    assert "no_leverage" in note_codes(result)
    assert "Residuals" in lmfit.out("plot", STORES, "sales ~ price | store + year")
    lmfit.out("report", STORES, "sales ~ price + display | store + year", "--cluster", "store", "-o", "r.html")


def test_models_with_other_effects_are_not_nested(lmfit):
    assert "not nested" in lmfit.error("anova", STORES, "sales ~ price | year", "sales ~ price | store")
