"""--save, predict and score."""

import json
import random
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import lmcli
from tests import nist
from tests.conftest import FIXTURES
from tests.reference import answers
from tests.tables import assert_close, columns_of, note_codes, write

V1 = FIXTURES / "model-v1.json"
V2 = FIXTURES / "model-v2.json"
WEIGHT_1 = ("--interval", "prediction", "--weights", "1")
R_ANSWERS = json.loads((FIXTURES / "reference" / "model-v1.json").read_text())


def predicted(lmfit, *arguments, **options):
    return columns_of(lmfit.out("predict", *arguments, **options), ["predicted"])["predicted"]


def test_version_1_predicts_what_r_does(lmfit, mtcars):
    assert_close(columns_of(lmfit.out("predict", V1, mtcars, *WEIGHT_1), R_ANSWERS), R_ANSWERS)
    lmcli.load(V1).save("again.json")
    asked = (mtcars, "--interval", "prediction")
    assert lmfit.out("predict", V1, *asked) == lmfit.out("predict", "again.json", *asked)


def test_version_2_predicts_what_r_does(lmfit, mtcars):
    formula = json.loads(V2.read_text())["formula"]
    (expected,) = (case["expected"] for case in answers("predictions") if formula in case["args"])
    assert_close(columns_of(lmfit.out("predict", V2, mtcars, "--interval", "prediction"), expected), expected)


def test_version_1_reads_rows_as_it_did_when_it_was_fitted():
    """Its estimates are 1, 10 and 100 for the three conditions, and 1000 for the second dose."""
    rows = pa.table(
        {
            "dose": pa.array([0.1, 0.2], pa.float32()),
            "born": ["13/02/45", "13/02/85"],
            "at": ["2024-01-02T01:00:00+02:00", "2024-01-02T03:00:00+02:00"],
        }
    )
    found = lmcli.predict(FIXTURES / "model-v1-reading.json", rows)
    assert_close(found["predicted"].to_pylist(), [1 + 10.0, 100 + 1000.0], abs=1e-9)


@pytest.mark.parametrize(
    ("cells", "options", "new", "value"),
    [
        (["1,000", "2,000", "3,000"], ["--thousands", ","], "2,500", 1.5),
        (["1,000", "2,000", "3,000"], ["--decimal", ","], "2,500", 1.5),
        (["1.000,0", "2.000,0", "3.000,0"], [], "2.500", 1.5),
        (["1,0", "2,0", "3,0"], [], "2.5", 1.5),
        (["01/02/2024", "02/02/2024", "03/02/2024"], ["--date-format", "%d/%m/%Y"], "05/02/2024", 4.0),
        (["01/30/2024", "01/31/2024", "02/01/2024"], [], "02/03/2024", 4.0),
        (["01/30/2024", "01/31/2024", "02/01/2024"], [], "2024-02-03", 4.0),
        (["29/12/50", "30/12/50", "31/12/50"], ["--first-year", "1930"], "02/01/51", 4.0),
        (["1", "2", "3", "-99"], ["--na", "-99"], "-99", None),
    ],
)
def test_a_model_keeps_how_its_cells_were_written(lmfit, cells, options, new, value):
    path = write("d.csv", "y,x\n" + "".join(f'{y},"{cell}"\n' for y, cell in enumerate(cells)))
    lmfit.out(path, "y ~ x", *options, "--save", "m.json")
    assert_close(predicted(lmfit, "m.json", write("new.csv", f'k,x\na,"{new}"\n')), [value], rel=1e-9)


def test_a_model_saved_now_does_too(lmfit, mtcars):
    lmfit.out(mtcars, json.loads(V1.read_text())["formula"], "--weights", "drat", "--save", "m.json")
    assert_close(columns_of(lmfit.out("predict", "m.json", mtcars, *WEIGHT_1), R_ANSWERS), R_ANSWERS)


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
    assert_close(lmfit.json("score", V1, mtcars, "--weights", "1")["score"], expected, rel=1e-9)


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
    newer = json.dumps(json.loads(V1.read_text()) | {"version": 3})
    assert "Upgrade" in lmfit.error("predict", write("m.json", newer), mtcars)
    assert "not a saved lmfit model" in lmfit.error("predict", mtcars, mtcars)
    assert "damaged" in lmfit.error("predict", write("m.json", V1.read_text()[:-99]), mtcars)
    code = json.dumps(json.loads(V1.read_text()) | {"formula": "y ~ I(open('ran', 'w'))"})
    assert "no function open" in lmfit.error("predict", write("m.json", code), mtcars)


def test_nesting_without_end_is_refused(lmfit, mtcars):
    assert "[damaged_model]" in lmfit.error("predict", write("m.json", '{"format": ' + "[" * 500_000), mtcars)
    nested = json.dumps(json.loads(V2.read_text()) | {"weights": "(" * 50_000})
    assert "[damaged_model]" in lmfit.error("predict", write("m.json", nested), mtcars)


@pytest.mark.parametrize("model", [V1, V2, "mpg ~ lag(wt) + ns(hp, 2) | cyl[drat]"])
def test_damage_never_ends_in_a_traceback(lmfit, mtcars, model):
    if isinstance(model, str):
        lmfit.out(mtcars, model, "--time", "row_number()", "--save", model := Path("whole.json"))
    generator = random.Random(5)
    for _ in range(200):
        entry = content = json.loads(model.read_text())
        while True:
            key = generator.choice(list(entry) if isinstance(entry, dict) else range(len(entry)))
            if not isinstance(entry[key], dict | list) or not entry[key] or generator.random() < 0.25:
                break
            entry = entry[key]
        entry[key] = generator.choice([None, "x", [], {}, -1, 0, 1e308, True, [1], [[1]], ["a"], 10**400])
        if generator.random() < 0.2:
            del entry[key]
        run = lmfit("predict", write("m.json", json.dumps(content)), mtcars, "--interval", "prediction")
        assert run.status in (0, 2) and "[internal]" not in run.err
