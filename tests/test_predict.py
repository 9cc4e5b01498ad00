"""predict --at and --inverse, weights, groups and the response's scale."""

import json
import sys

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import lmcli
from tests.reference import each_answer
from tests.tables import assert_close, columns_of, note_codes, write

FOR_FITTING = ("--by", "--weights")


@each_answer("predictions")
def test_against_r(lmfit, arguments, expected):
    assert_close(columns_of(lmfit.out(*arguments), expected), expected, rel=1e-9)


@each_answer("predictions")
def test_a_saved_model_gives_the_same(lmfit, arguments, expected):
    _, data, formula, *options = arguments
    pairs = list(zip(options[::2], options[1::2], strict=True))
    lmfit.out(data, formula, *[*pair for pair in pairs if pair[0] in FOR_FITTING], "--save", "m.json")
    rows = [] if {"--at", "--inverse"} & set(options) else [data]
    text = lmfit.out("predict", "m.json", *rows, *[*pair for pair in pairs if pair[0] not in FOR_FITTING])
    assert_close(columns_of(text, expected), expected, rel=1e-9)


def test_weighted_intervals_cover_their_share_at_every_weight(lmfit):
    random = np.random.default_rng(19)
    for name, size in (("old.csv", 5000), ("new.csv", 20_000)):
        conc = random.choice([1, 10, 100], size)
        write(name, {"conc": conc, "area": random.normal(5 + 20 * conc, conc)})
    lmfit.out("old.csv", "area ~ conc", "--weights", "1/conc^2", "--save", "m.json")
    rows = lmcli.predict("m.json", "new.csv", interval="prediction")
    conc, area, lower, upper = (rows[name].to_numpy() for name in ("conc", "area", "lower", "upper"))
    inside = (lower <= area) & (area <= upper)
    assert [inside[conc == value].mean() for value in (1, 10, 100)] == pytest.approx([0.95] * 3, abs=0.012)
    assert lmfit.json("score", "m.json", "new.csv")["score"]["coverage"] == inside.mean()


def test_rows_without_the_weights(lmfit, mtcars):
    lmfit.out(mtcars, "mpg ~ wt", "--weights", "hp", "--save", "m.json")
    bare, interval = write("bare.csv", "mpg,wt,n\n20,3,100\n20,3,\n20,3,0\n"), ("--interval", "prediction")
    assert "--weights" in lmfit.error("predict", "m.json", bare, *interval)
    assert "--weights" in lmfit.error("predict", "m.json", "--at", "wt = 3", *interval)
    assert None not in columns_of(lmfit.out("predict", "m.json", bare, "--interval", "confidence"), ["upper"])["upper"]
    scored = lmfit.json("score", "m.json", bare)
    assert scored["score"]["coverage"] is None and "no_weight" in note_codes(scored)
    assert lmfit.json("score", "m.json", bare, "--weights", "n")["score"]["coverage"] == 1

    (own,) = lmfit.json("predict", "m.json", "--at", "wt = 3, hp = 100", *interval)["predictions"]
    run = lmfit("predict", "m.json", bare, *interval, "--weights", "n")
    expected = {"predicted": [own["predicted"]] * 3, "upper": [own["upper"], None, None]}
    assert_close(columns_of(run.out, expected), expected)
    assert "2 rows with no weight" in run.err


def test_the_models_own_weights_keep_what_they_learned(lmfit, mtcars):
    lmfit.out(mtcars, "mpg ~ wt", "--weights", "hp/mean(hp)", "--save", "m.json")
    asked = ("predict", "m.json", write("new.csv", "wt,hp\n3,50\n"), "--interval", "prediction")
    assert lmfit.out(*asked) == lmfit.out(*asked, "--weights", "hp / mean(hp)") != lmfit.out(*asked, "--weights", "1")


def test_score_on_the_responses_scale(lmfit):
    """The fit is log10(y) = x, so the errors are 100 - 10 and 10 - 100, and then 0."""
    lmfit.out(write("d.csv", "y,x\n1,0\n10,1\n100,2\n"), "log10(y) ~ x", "--save", "m.json")
    scored = lmfit.json("score", "m.json", write("new.csv", "y,x\n100,1\n10,2\n1,0\n"), "--check", "mae_response < 61")
    assert_close(scored["score"], {"rmse_response": 5400**0.5, "mae_response": 60.0, "mae": 2 / 3})
    lmfit.out("d.csv", "I(1/y) ~ x", "--save", "m.json")
    scored = lmfit.json("score", "m.json", "new.csv")
    assert scored["score"]["rmse_response"] is None and "transformed_response" in note_codes(scored)


def test_a_negative_root_is_zero_on_the_responses_scale(lmfit, mtcars):
    (row,) = lmfit.json("predict", mtcars, "sqrt(mpg) ~ wt", "--at", "wt = 10", "--interval", "prediction")[
        "predictions"
    ]
    assert row["lower"] < 0 == row["lower_response"] < row["predicted_response"]


def test_groups(lmfit):
    rows = "".join(f"{slope * x},{x},{g}\n" for g, slope in (("a", 2), ("b", 3)) for x in range(4))
    lmfit.out(write("d.csv", f"y,x,g\n{rows}1,,lost\n"), "y ~ x", "--by", "g", "--save", "m.json")
    each = lmfit.json("predict", "m.json", "--at", "x = 2")["predictions"]
    assert_close(each, [{"g": "a", "x": 2, "predicted": 4.0}, {"g": "b", "x": 2, "predicted": 6.0}])
    assert_close(
        lmfit.json("predict", "m.json", "--inverse", "6")["predictions"], [{"estimate": 3.0}, {"estimate": 2.0}]
    )
    new = write("new.csv", "g,x,y\nb,1,4\nlost,1,0\n,1,0\na,1,1\n")
    assert 'level "lost" in row 2' in lmfit.error("predict", "m.json", new)
    found = columns_of(lmfit.out("predict", "m.json", new, "--unseen", "missing"), ["predicted"])
    assert_close(found["predicted"], [3.0, None, None, 2.0])
    scored = lmfit.json("score", "m.json", new, "--unseen", "missing")
    assert_close(scored, {"score": {"rmse": 1.0}, "rows": {"read": 4, "used": 2, "dropped": 2}})


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("mpg ~ wt + hp", ["--at", "wt = 3"], "needs a value for hp"),
        ("mpg ~ wt", ["--at", "wtt = 3"], "Did you mean wt?"),
        ("mpg ~ wt", ["--at", "wt = heavy"], "Write a number"),
        ("mpg ~ wt", ["--at", "wt 3"], "cannot read"),
        ("mpg ~ wt + hp", ["--at", "wt = 1:1000, hp = 1:1000"], "[limit]"),
        ("mpg ~ log(wt)", ["--at", "wt = c(1, -1)"], "row 2 of --at"),
        ("mpg ~ factor(cyl)", ["--at", "cyl = 5"], "It knows 4, 6, 8"),
        ("mpg ~ wt + factor(cyl)", ["--at", "cyl = 5", "--inverse", "20"], "It knows 4, 6, 8"),
        ("mpg ~ wt + hp", ["--inverse", "20"], "Set all but one with --at"),
        ("mpg ~ factor(cyl)", ["--inverse", "20"], "as categories"),
        ("log(mpg) ~ wt", ["--inverse", "0"], "log(mpg) is defined for"),
        ("mpg ~ poly(hp, 2)", ["--inverse", "14"], "[several_solutions]"),
        ("mpg ~ wt", ["--json"], "is for --at and --inverse"),
    ],
)
def test_refusals(lmfit, mtcars, formula, options, words):
    assert words in lmfit.error("predict", mtcars, formula, *options)


def test_a_response_that_the_curve_never_reaches(lmfit, mtcars):
    found = lmfit.json("predict", mtcars, "mpg ~ poly(hp, 2)", "--inverse", "1")
    assert found["predictions"] == [{"response": 1, "estimate": None, "lower": None, "upper": None}]
    assert note_codes(found) == ["no_solution"]


def test_dates(lmfit):
    days = np.datetime64("2024-01-01") + np.arange(21).astype("timedelta64[D]")
    path = write("d.csv", {"day": days, "y": np.arange(21), "z": np.arange(21) % 7})
    assert lmfit.json("predict", path, "y ~ day", "--inverse", "31")["predictions"][0]["estimate"] == "2024-02-01"
    found = lmfit.json("predict", path, "z ~ weekday(day)", "--at", "day = 2025-01-01")
    assert_close(found, {"predictions": [{"day": "2025-01-01", "predicted": 2.0}]})
    assert "extrapolation" not in note_codes(found)


def test_a_terminal_gets_a_table_and_a_pipe_gets_csv(lmfit, monkeypatch):
    asked = ("predict", write("d.csv", "y,x\n1,0\n3,1\n5,2\n"), "y ~ x", "--at", "x = 1.5")
    assert lmfit.out(*asked) == "x,predicted\n1.5,4\n"
    lmfit.out(*asked, "-o", "out.parquet")
    assert pq.read_table("out.parquet").to_pydict() == {"x": [1.5], "predicted": [4.0]}
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("NO_COLOR", "1")
    assert lmfit.out(*asked).split() == ["y", "~", "x", "x", "Predicted", "1.5", "4.000"]


def test_the_library(tmp_path):
    table = pa.table({"y": [1.0, 3, 5, 0, 1, 2], "x": [0, 1, 2] * 2, "g": list("aaabbb")})
    new = pa.table({"x": [10, 10], "g": ["b", "a"], "y": [11, 20]})
    fit = lmcli.fit(table, "y ~ x", by="g")
    fit.save(path := tmp_path / "m.json")
    loaded = lmcli.load(path)
    for found in (fit.predict(new), loaded.predict(new), *(lmcli.predict(model, new) for model in (fit, loaded, path))):
        assert found.column_names == ["x", "g", "y", "predicted"]
        assert_close(found["predicted"].to_pylist(), [10.0, 21.0])
        assert note_codes({"notes": json.loads(found.schema.metadata[b"notes"])}) == ["extrapolation"]
    assert_close(fit[0].predict(at="x = 10").to_pylist(), [{"x": 10, "predicted": 21.0}])
    assert_close(loaded.predict(inverse=[2])["estimate"].to_pylist(), [0.5, 2.0])
    assert lmcli.score(fit, new).score["mae"] == loaded.score(new).score["mae"] == pytest.approx(1)
    assert lmcli.augment(table, "y ~ x * g")["fitted"].to_pylist() == pytest.approx(table["y"].to_pylist())
    with pytest.raises(lmcli.InvalidOption, match="several formulas"):
        lmcli.fit(table, "y ~ x", "y ~ g").predict(new)
    with pytest.raises(lmcli.InvalidOption, match="must be a path"):
        lmcli.predict(table, new)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ year + I(year^2) + d + factor(g)", []),
        ("y ~ year * factor(g) + d", ["--se", "hc1"]),
        ("y ~ year + d", ["--by", "g"]),
        ("y ~ poly(year, 2) + d", ["--by", "g"]),
    ],
)
def test_any_order_parts_threads_or_format_gives_the_same(lmfit, small_parts, seed, formula, options):
    random, size = np.random.default_rng(seed), 1500
    g, year, d = (
        np.sort(random.integers(45, size=size)),
        random.integers(1995, 2026, size),
        random.integers(2, size=size),
    )
    y = np.sin(g) + year / 10 + d + random.normal(size=size)
    path = write("d.csv", {"y": y, "year": year, "d": d, "g": g, "w": random.integers(1, 4, size)})
    lmfit.out(path, formula, *options, "--weights", "w", "--save", "m.json")
    names = ["predicted", "std_error", "lower", "upper"]
    whole = lmcli.predict("m.json", path, interval="prediction", threads=1).select(names)
    scored = lmfit.json("score", "m.json", path)["score"]
    if not options:
        fitted = lmcli.augment(path, formula, weights="w")["fitted"]
        assert whole["predicted"].to_numpy() == pytest.approx(fitted.to_numpy(), rel=1e-12)

    order = random.permutation(size)
    pq.write_table(shuffled := pyarrow.csv.read_csv(path).take(order), "d.parquet", row_group_size=400)
    pyarrow.csv.write_csv(shuffled, "shuffled.csv")
    small_parts(16_384)
    for data, threads in (("d.parquet", 2), ("shuffled.csv", 3), (shuffled, 1)):
        found = lmcli.predict("m.json", data, interval="prediction", threads=threads)
        for name in names:
            assert found[name].to_numpy() == pytest.approx(whole[name].to_numpy()[order], rel=1e-11)
        assert_close(lmcli.score("m.json", data, threads=threads).score, scored, abs=1e-11)
    row = int(order[0])
    typed = lmcli.predict("m.json", at=f"year = {year[row]}, d = {d[row]}, g = {g[row]}", interval="confidence")
    assert_close(typed.to_pylist()[0], whole.select(names[:2]).to_pylist()[row])
