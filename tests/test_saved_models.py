"""--save, predict and score."""

import csv
import io
import json
import random

import numpy as np
import pytest

from tests import nist
from tests.conftest import FIXTURES
from tests.tables import assert_close, note_codes, write

V1 = FIXTURES / "model-v1.json"
R_ANSWERS = json.loads((FIXTURES / "reference" / "model-v1.json").read_text())


def columns_of(text, names):
    rows = list(csv.DictReader(io.StringIO(text)))
    return {name: [float(row[name]) if row[name] else None for row in rows] for name in names}


def predicted(lmfit, *arguments, **options):
    return columns_of(lmfit.out("predict", *arguments, **options), ["predicted"])["predicted"]


def test_version_1_predicts_what_r_does(lmfit, mtcars):
    assert_close(columns_of(lmfit.out("predict", V1, mtcars, "--interval", "prediction"), R_ANSWERS), R_ANSWERS)


def test_a_model_saved_now_does_too(lmfit, mtcars):
    lmfit.out(mtcars, json.loads(V1.read_text())["formula"], "--weights", "drat", "--save", "m.json")
    assert_close(columns_of(lmfit.out("predict", "m.json", mtcars, "--interval", "prediction"), R_ANSWERS), R_ANSWERS)


def test_one_row_alone_gives_what_it_gives_among_many(lmfit, mtcars):
    header, *rows = mtcars.read_text().replace(",mpg,", ",other,").splitlines(keepends=True)
    for index in (0, 14, 30):
        alone = predicted(lmfit, V1, stdin=(header + rows[index]).encode())
        assert_close(alone, [R_ANSWERS["predicted"][index]])


def test_score(lmfit, mtcars):
    observed = np.log(columns_of(mtcars.read_text(), ["mpg"])["mpg"])
    errors = observed - R_ANSWERS["predicted"]
    expected = {
        "nobs": 32,
        "rmse": np.sqrt(np.mean(errors**2)),
        "mae": np.abs(errors).mean(),
        "bias": errors.mean(),
        "r_squared": 1 - np.mean(errors**2) / observed.var(),
        "coverage": np.mean((observed >= R_ANSWERS["lower"]) & (observed <= R_ANSWERS["upper"])),
    }
    assert_close(lmfit.json("score", V1, mtcars)["score"], expected, rel=1e-9)


def test_intervals_follow_the_saved_covariance(lmfit, mtcars):
    intercept = lmfit.json(mtcars, "mpg ~ wt", "--cluster", "gear", "--save", "m.json")["coefficients"][0]
    text = lmfit.out("predict", "m.json", "--interval", "confidence", stdin=b"wt\n0\n")
    expected = {"std_error": [intercept["std_error"]], "lower": [intercept["conf_low"]]}
    assert_close(columns_of(text, expected), expected)


def test_an_ill_conditioned_model_keeps_its_digits(lmfit):
    filip = nist.load("Filip")
    path = write("d.csv", filip.csv)
    lmfit.out(path, filip.formula, "--save", "m.json")
    rmse = filip.sigma * np.sqrt((len(filip.rows) - 11) / len(filip.rows))
    assert lmfit.json("score", "m.json", path)["score"]["rmse"] == pytest.approx(rmse, rel=1e-12)


@pytest.fixture
def cells(lmfit):
    """Cell means of 1, 2 and 4. The fourth cell is empty."""
    rows = [
        f"{mean + step},{a},{b}\n" for mean, a, b in ((1, "u", "07"), (2, "u", "8"), (4, "v", "07")) for step in (-1, 1)
    ]
    lmfit.out(write("d.csv", "y,a,b\n" + "".join(rows)), "y ~ a * factor(b)", "--save", "m.json")
    return "m.json"


def test_rows_that_cannot_be_predicted_are_blank(lmfit, cells):
    path = write("new.csv", "b,a,y\n07,v,5\n8,v,1\n7,u,1\n,u,1\n8,u,1\n")
    run = lmfit("predict", cells, path, "--unseen", "missing")
    assert_close(columns_of(run.out, ["predicted"])["predicted"], [4.0, None, None, None, 2.0])
    assert all(word in run.err for word in ("not seen", "aliased", "missing values"))
    scored = lmfit.json("score", cells, path, "--unseen", "missing")
    assert_close(scored, {"score": {"nobs": 2, "rmse": 1.0}, "rows": {"read": 5, "used": 2, "dropped": 3}})
    assert 'level "7" in row 3 of new.csv' in lmfit.error("predict", cells, path)


def test_columns_keep_their_saved_kind(lmfit):
    path = write("d.csv", "y,day,g\n1,2024-01-01,F\n2,2024-01-02,M\n3,2024-01-03,F\n4,2024-01-04,M\n")
    lmfit.out(path, "y ~ day + g", "--save", "m.json")
    assert_close(predicted(lmfit, "m.json", stdin=b"day,g\n20/01/2024,F\n"), [20.0])
    assert "extrapolation" in note_codes(lmfit.json("score", "m.json", stdin=b"y,day,g\n1,2025-01-01,F\n"))
    assert '"soon"' in lmfit.error("predict", "m.json", stdin=b"day,g\n2024-01-01,F\nsoon,F\n")


def test_a_late_change_of_spelling_while_streaming(lmfit, small_parts):
    lmfit.out(write("d.csv", "y,x\n0,0\n2,1\n4,2\n"), "y ~ x", "--save", "m.json")
    small_parts()
    path = write("new.csv", "x;k\n" + "3;a\n" * 500 + "1,5;a\n")
    assert_close(predicted(lmfit, "m.json", path), [6.0] * 500 + [3.0])
    assert lmfit("predict", "m.json", write("new.csv", "x\tk\n" + "1.234\ta\n" * 500 + "1.234,5\ta\n")).status == 2


def test_other_files_are_refused(lmfit, mtcars):
    newer = json.dumps(json.loads(V1.read_text()) | {"version": 2})
    assert "Upgrade" in lmfit.error("predict", write("m.json", newer), mtcars)
    assert "not a saved lmfit model" in lmfit.error("predict", mtcars, mtcars)
    assert "damaged" in lmfit.error("predict", write("m.json", V1.read_text()[:-99]), mtcars)
    code = json.dumps(json.loads(V1.read_text()) | {"formula": "y ~ I(open('ran', 'w'))"})
    assert "no function open" in lmfit.error("predict", write("m.json", code), mtcars)


def test_damage_never_ends_in_a_traceback(lmfit, mtcars):
    generator = random.Random(5)
    for _ in range(200):
        entry = content = json.loads(V1.read_text())
        while True:
            key = generator.choice(list(entry) if isinstance(entry, dict) else range(len(entry)))
            if not isinstance(entry[key], dict | list) or not entry[key] or generator.random() < 0.25:
                break
            entry = entry[key]
        entry[key] = generator.choice([None, "x", [], {}, -1, 0, 1e308, True, [1], [[1]], ["a"], 10**400])
        if generator.random() < 0.2:
            del entry[key]
        assert lmfit("predict", write("m.json", json.dumps(content)), mtcars, "--interval", "prediction").status in (
            0,
            2,
        )
