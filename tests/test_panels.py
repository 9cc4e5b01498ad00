"""--time and --panel: lags, errors over time and event studies, in any order of the rows."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lmcli.sample.time import shifts
from tests.conftest import FIXTURES
from tests.reference import each_answer
from tests.tables import assert_close, column, note_codes, write

IN_TIME = ("--time", "year", "--panel", "firm")
ORDERS = {
    "by unit and time": lambda d: np.lexsort([d["year"], d["firm"]]),
    "by unit, latest first": lambda d: np.lexsort([-d["year"], d["firm"]]),
    "by time": lambda d: np.argsort(d["year"], kind="stable"),
    "latest first": lambda d: np.argsort(-d["year"], kind="stable"),
    "by unit, but for one row": lambda d: np.roll(np.lexsort([d["year"], d["firm"]]), -1),
    "shuffled": lambda d: np.argsort(d["x"]),
}


def panel(seed, firms=23, years=14):
    """Unbalanced, with a year that no firm has, and a 0/1 column."""
    random = np.random.default_rng(seed)
    firm, year = np.divmod(np.arange(firms * years), years)
    kept = (random.random(len(firm)) < 0.85) & (year != 5)
    x, noise = random.normal(size=(2, kept.sum())).round(4)
    d = (random.random(len(x)) < 0.3).astype(int)
    kind = random.choice(["a", "b", "c"], len(x))
    return {"firm": 7 * firm[kept], "year": 2000 + year[kept], "x": x, "d": d, "kind": kind, "y": x + d + noise}


def in_order(data, order):
    rows = ORDERS[order](data)
    return {name: values[rows].tolist() for name, values in data.items()}


def numbers(result):
    return {key: result[key] for key in ("coefficients", "fit", "diagnostics", "rows") if key in result}


@each_answer("panels")
def test_agrees_with_r(lmfit, arguments, expected):
    assert_close(lmfit.json(*arguments), expected, rel=1e-8)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(
    "arguments",
    [
        ["fit", "diff(y) ~ lag(x, 1:3) + lead(d, 2) + lag(kind)", "--where", "year != 2009"],
        ["fit", "y ~ x + d", "--se", "hac", "--lags", "4", "--where", "x > -1"],
        ["fit", "y ~ lag(x) + d | firm", "--se", "dk"],
        ["fit", "y ~ d | x ~ lag(y) + lead(x)", "--se", "hac"],
    ],
    ids=" ".join,
)
def test_any_order_parts_threads_and_format(lmfit, small_parts, arguments, order):
    command, *rest = *arguments, *IN_TIME
    data = panel(len(order))
    whole = numbers(lmfit.json(command, write("sorted.csv", in_order(data, "by unit and time")), *rest))
    path = write("d.csv", in_order(data, order))
    pq.write_table(pa.table(in_order(data, order)), "d.parquet", row_group_size=70)
    small_parts(600)
    one = lmfit.out(command, path, *rest, "--json", "--threads", 1)
    assert one == lmfit.out(command, "-", *rest, "--json", "--threads", 3, stdin=path.read_bytes())
    assert_close(json.loads(one), whole, rel=1e-9, abs=1e-13)
    assert_close(lmfit.json(command, "d.parquet", *rest), whole, rel=1e-9, abs=1e-13)


@pytest.mark.parametrize("order", ORDERS)
def test_durbin_watson_in_any_order(lmfit, small_parts, order):
    def statistic(order):
        path = write("d.csv", in_order(panel(1), order))
        return lmfit.json("diagnose", path, "y ~ x", *IN_TIME)["diagnostics"]["durbin_watson"]

    whole = statistic("by unit and time")
    small_parts()
    assert statistic(order) == pytest.approx(whole, rel=1e-12)


def test_short_panels_of_independent_rows_do_not_look_correlated(lmfit):
    path = write("d.csv", in_order(panel(2, firms=3000, years=3), "shuffled"))
    found = lmfit.json("diagnose", path, "y ~ x + d", *IN_TIME)["diagnostics"]
    assert found["durbin_watson"] == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("order", ORDERS)
def test_augment_keeps_the_order_of_the_file(lmfit, small_parts, order):
    data = in_order(panel(3), order)
    small_parts()
    rows = lmfit.out("augment", write("d.csv", data), "y ~ 0 + lag(x)", *IN_TIME, "--format", "jsonl").splitlines()
    x = dict(zip(zip(data["firm"], data["year"], strict=True), data["x"], strict=True))
    lagged = np.array([x.get((firm, year - 1), np.nan) for firm, year in x])
    slope = np.nansum(lagged * data["y"]) / np.nansum(lagged**2)
    fitted = np.array(column(map(json.loads, rows), "fitted"), dtype=float)
    assert fitted == pytest.approx(slope * lagged, nan_ok=True)


@pytest.mark.parametrize("order", ["by unit and time", "by unit, latest first", "by time", "latest first"])
def test_rows_in_order_are_paired_a_few_parts_at_a_time(lmfit, small_parts, monkeypatch, order):
    data, held, time_keys = panel(4, firms=40, years=60), [], shifts.time_keys
    monkeypatch.setattr(shifts, "time_keys", lambda *args: held.append(sum(map(len, args[0]))) or time_keys(*args))
    small_parts(2000)
    lmfit.out(write("d.csv", in_order(data, order)), "y ~ lag(x)", *IN_TIME)
    assert max(held) < len(data["y"]) / 6


@pytest.mark.parametrize("order", ["by unit and time", "by time", "shuffled"])
@pytest.mark.parametrize("asked", [["y ~ lag(x)"], ["y ~ x", "--se", "hac"], ["y ~ x", "--se", "dk"]], ids=" ".join)
def test_two_rows_at_one_time_are_both_named(lmfit, small_parts, order, asked):
    data = {name: np.append(values, values[100]) for name, values in panel(5).items()}
    data["x"][-1] = 9
    firm, year, data = data["firm"][-1], data["year"][-1], in_order(data, order)
    first, second = 1 + np.flatnonzero((np.array(data["firm"]) == firm) & (np.array(data["year"]) == year))
    small_parts()
    message = lmfit.error(write("d.csv", data), *asked, *IN_TIME)
    assert f"firm = {firm}, year = {year}: row {first} of d.csv and row {second} of d.csv" in message


def test_lags_cross_files(lmfit):
    data = in_order(panel(6), "by time")
    for name, rows in ("parts/b.csv", slice(130)), ("parts/a.csv", slice(130, None)):
        write(name, {key: values[rows] for key, values in data.items()})
    whole = lmfit.json(write("d.csv", data), "y ~ lag(x, 1:2)", *IN_TIME)
    assert_close(lmfit.json("parts", "y ~ lag(x, 1:2)", *IN_TIME), numbers(whole))


def test_a_row_with_no_time_or_unit_is_dropped_and_counted(lmfit):
    data = in_order(panel(7), "shuffled")
    clean = lmfit.json(write("clean.csv", {name: values[2:] for name, values in data.items()}), "y ~ lag(x)", *IN_TIME)
    data["year"][0] = data["firm"][1] = None
    found = lmfit.json(write("d.csv", data), "y ~ lag(x)", *IN_TIME)
    assert_close(found["coefficients"], clean["coefficients"])
    assert "firm (1)" in found["notes"][0]["message"]
    assert "year (1)" in found["notes"][0]["message"]


def test_each_group_of_by_is_a_series(lmfit):
    path = write("d.csv", in_order(panel(8, firms=3, years=30), "shuffled"))
    models = lmfit.json(path, "y ~ lag(x)", "--by", "firm", "--time", "year", "--se", "hac")["models"]
    alone = lmfit.json(path, "y ~ lag(x)", "--where", "firm == 14", *IN_TIME, "--se", "hac")
    assert_close(models[2]["coefficients"], alone["coefficients"])


def test_the_order_of_the_file_counts_the_rows_of_each_unit(lmfit, small_parts):
    data = in_order(panel(9), "by time")
    data["visit"] = [data["firm"][:row].count(firm) for row, firm in enumerate(data["firm"])]
    arguments = write("d.csv", data), "y ~ lag(x)", "--panel", "firm", "--se", "hac", "--time"
    small_parts()
    assert_close(lmfit.json(*arguments, "row_number()"), numbers(lmfit.json(*arguments, "visit")))


@pytest.mark.parametrize("asked", [["y ~ lag(x)"], ["diff(y) ~ x"], ["y ~ x", "--se", "dk"]], ids=" ".join)
def test_the_order_is_never_assumed(lmfit, asked):
    assert "[needs_time]" in lmfit.error(FIXTURES / "firms.csv", *asked)


@pytest.mark.parametrize(
    ("name", "times", "stops"),
    [
        ("year", [2001, 2002, 2003, 2004, 2005, 2006], False),
        ("year", [2006, 2005, 2004, 2003, 2002, 2001], False),
        ("Year", [2001, 2002, 2003, 2001, 2002, 2003], True),
        ("age", [2001, 2002, 2003, 2001, 2002, 2003], False),
        ("when", [f"2024-01-0{day}" for day in (1, 2, 3, 5, 4, 6)], True),
        ("when", [f"2024-01-01 0{hour}:00" for hour in (1, 2, 3, 5, 4, 6)], True),
    ],
)
def test_hac_stops_if_the_file_is_out_of_time_order(lmfit, name, times, stops):
    path = write("d.csv", {name: times, "x": [1, 4, 2, 8, 5, 7], "y": [3, 1, 4, 1, 5, 9]})
    run = lmfit(path, "y ~ x", "--se", "hac")
    assert (run.status, "[not_in_time_order]" in run.err) == (2 * stops, stops)


def test_hac_in_file_order_points_out_shared_times(lmfit):
    found = lmfit.json(write("d.csv", in_order(panel(10), "by time")), "y ~ x", "--se", "hac")
    assert "repeated_times" in note_codes(found)


def predictions(lmfit, *arguments):
    rows = lmfit.out("predict", *arguments, "--format", "jsonl").splitlines()
    return np.array(column(map(json.loads, rows), "predicted"), dtype=float)


@pytest.mark.parametrize("order", ORDERS)
def test_a_saved_model_takes_its_lags_from_the_new_rows(lmfit, small_parts, order):
    fitted = write("d.csv", in_order(panel(11), "shuffled"))
    found = lmfit.json(fitted, "y ~ lag(y) + diff(x, 2)", *IN_TIME, "--save", "m.json")
    b, new = column(found["coefficients"], "estimate"), in_order(panel(12, firms=30), order)
    rows = {(firm, year): (x, y) for firm, year, x, y in zip(*map(new.get, ["firm", "year", "x", "y"]), strict=True)}
    before = [np.array([rows.get((firm, year - k), (np.nan,) * 2) for firm, year in rows]).T for k in range(3)]
    expected = b[0] + b[1] * before[1][1] + b[2] * (before[0][0] - before[2][0])
    small_parts()
    assert predictions(lmfit, "m.json", write("new.csv", new)) == pytest.approx(expected, nan_ok=True)
    late = np.array(new["year"]) > 2009
    score = lmfit.json("score", "m.json", "new.csv", "--where", "year > 2009")["score"]
    assert score["rmse"] == pytest.approx(np.sqrt(np.nanmean((expected - new["y"])[late] ** 2)))


def test_a_saved_model_keeps_its_step(lmfit):
    months = [f"2023-{month:02}-01" for month in range(1, 13)]
    x = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8]
    data = write("d.csv", {"t": months, "x": x, "y": [0, *x[:-1]]})
    lmfit.out(data, "y ~ lag(x)", "--time", "t", "--save", "m.json")
    # Alone, these dates would be quarterly.
    quarterly = write("q.csv", {"t": months[::3], "x": x[:4]})
    assert np.isnan(predictions(lmfit, "m.json", quarterly)).all()
    message = lmfit.error("predict", "m.json", write("w.csv", {"t": ["2024-01-01", "2024-01-08"], "x": [1, 2]}))
    assert "the same period of 1 month, at t = 2024-01-01 and t = 2024-01-08" in message
    following = write("next.csv", {"t": ["2024-02-01", "2024-01-01"], "x": [None, 7]})
    assert predictions(lmfit, "m.json", following) == pytest.approx([7, np.nan], nan_ok=True)


def test_a_model_saved_by_group_keeps_its_series_apart(lmfit):
    path, formula = write("d.csv", in_order(panel(13, firms=3, years=30), "shuffled")), "y ~ lag(x)"
    lmfit.out(path, formula, "--time", "year", "--by", "firm", "--save", "m.json")
    together = predictions(lmfit, path, "y ~ factor(firm) * lag(x)", *IN_TIME)
    assert predictions(lmfit, "m.json", path) == pytest.approx(together, nan_ok=True)


def test_a_lag_that_may_cross_groups_has_a_note(lmfit):
    data = in_order(panel(8, firms=2, years=30), "by unit and time")
    arguments = write("d.csv", data), "y ~ lag(x)", "--by", "firm", "--time", "row_number()"
    joined, apart = (lmfit.json(*arguments, *more)["models"][1] for more in ((), ("--panel", "firm")))
    assert "lags_across_groups" in set(note_codes(joined)) - set(note_codes(apart))
    assert joined["rows"]["used"] == apart["rows"]["used"] + 1


def test_means_hold_lags_and_differences_at_their_own_means(lmfit):
    data = {name: np.array(values) for name, values in in_order(panel(11), "by unit and time").items()}
    data["x"] = data["x"] + 5 * data["year"]
    follows = (np.diff(data["year"], prepend=0) == 1) & (np.diff(data["firm"], prepend=-1) == 0)
    data |= {"change": np.diff(data["x"], prepend=0), "before": np.roll(data["d"], 1)}
    whole, made = (
        write(f"{name}.csv", {key: values[rows].tolist() for key, values in data.items()})
        for name, rows in (("whole", slice(None)), ("made", follows))
    )
    lagged = "means", whole, "y ~ (diff(x) + lag(d)) * kind", *IN_TIME, "--of", "kind"
    expected = lmfit.json("means", made, "y ~ (change + before) * kind", "--of", "kind")
    assert_close(lmfit.json(*lagged)["means"], expected["means"], rel=1e-8)
    assert "lags_held" in note_codes(lmfit.json(*lagged, "--at", "x = 10000"))
