"""--by: small groups are solved as a stack, which must give what each gives alone."""

import numpy as np
import pytest

import lmcli
from lmcli.commands import fit_groups
from tests.tables import assert_close, write


def stores(groups=200, seed=0):
    """Groups of 1 to 600 rows. Some lack a level, have a constant predictor, or are fitted exactly."""
    random = np.random.default_rng(seed)
    sizes = np.concatenate([random.integers(1, 40, groups - 2), [300, 600]])
    store = random.permutation(np.repeat(np.arange(groups), sizes))
    rows = len(store)
    x, sale = random.normal(size=rows).round(2), (random.random(rows) < 0.4) * (store % 17 > 0)
    y = np.where(store % 23, 5 + x + sale + random.normal(size=rows) * (1 + abs(x)), 2 * x).round(3)
    return {
        "store": store,
        "y": y,
        "x": np.where(random.random(rows) < 0.03, None, x),
        "sale": sale * 1,
        "year": random.integers(1995, 2025, rows),
        "shift": np.array(["early", "late", "night"])[random.integers(0, 2 + store % 2)],
        "w": random.integers(0, 12, rows),
    }


@pytest.fixture
def alone(monkeypatch):
    """Call it to have each group fitted alone from then on. It gives the number of groups stacked until then."""
    stacked, together = [], fit_groups.fitted_together
    monkeypatch.setattr(
        fit_groups, "fitted_together", lambda *given: stacked.append(found := together(*given)) or found
    )
    for module in ("fit_batch", "fit_stacked"):
        monkeypatch.setattr(f"lmcli.commands.{module}.FEWEST_GROUPS", 2)
    return lambda: monkeypatch.setattr(fit_groups, "fitted_together", lambda *_: {}) or sum(map(len, stacked))


@pytest.mark.parametrize(
    "arguments",
    [
        ["y ~ x + sale + year"],
        ["y ~ 1"],
        ["y ~ 0 + x + year", "--se", "hc0"],
        ["y ~ x + shift + offset(sale)", "--se", "hc1", "--level", "0.9"],
        ["y ~ x * sale", "--se", "hc2", "--weights", "w"],
        ["y ~ x + year", "--se", "hc3", "--where", "year > 1999"],
        ["sale ~ x + year + I(store %% 3) + I(2 * x - 1)"],
        ["sale ~ 0 + x + I(w == 3) + I(w > 5)", "--se", "hc1"],
        ["y ~ I(shift == 'late') + shift + sale", "--se", "hc3"],
        ["y ~ x + sale", "--cluster", "year", "--weights", "w"],
        ["sale ~ x", "--cluster", "w:shift"],
        ["y ~ shift", "y ~ factor(sale)", "--where", "store > 20 & year > 2015"],
        ["y ~ ifelse(store < 30, NA, x) + relevel(shift, ref = 'night')"],
        ["y ~ poly(x, 2, raw = TRUE) + cut(w, c(0, 5, 12))", "--where", "year > mean(year) - 9"],
        ["y ~ x", "y ~ year", "--own-rows", "--weights", "w"],
        ["y ~ x + sale", "--se", "hac", "--time", "row_number()", "--where", "w > 2"],
        ["y ~ x + sale", "--se", "hac", "--time", "row_number()", "--lags", "14", "--weights", "w"],
        ["y ~ x + lag(x)", "--se", "hac", "--time", "row_number()", "--panel", "shift"],
        ["y ~ x + sale + I(2 * x) + year", "--test", "x = sale, year", "--estimate", "x / sale", "--se", "hc1"],
        ["sale ~ x + shift", "--test", "x = 1", "--estimate", "log(x + 1)", "--estimate", "sqrt(x + 0.3)"],
    ],
    ids=" ".join,
)
def test_a_stack_gives_what_each_group_gives_alone(lmfit, alone, arguments):
    arguments = [write("d.csv", stores()), *arguments, "--by", "store"]
    together = lmfit.json(*arguments)
    assert alone() > 80
    expected = lmfit.json(*arguments)
    assert_close(together, expected, rel=1e-9, abs=1e-11)
    assert [list(model) for model in together["models"]] == [list(model) for model in expected["models"]]


@pytest.mark.parametrize(
    ("terms", "errors"),
    [
        ("year", {}),
        ("year", {"se": "hc1"}),
        ("I(year + 1e6)", {"se": "hc1"}),
        ("I(w == 3) + I(store %% 3) + sale", {}),
        ("I(w == 3) + year", {"cluster": "year"}),
    ],
)
def test_a_stack_predicts_what_each_group_predicts_alone(lmfit, alone, terms, errors):
    def predictions():
        fit = lmcli.fit(write("d.csv", stores()), f"y ~ x + {terms}", by="store", **errors)
        return fit.predict(write("new.csv", stores(seed=1)), interval="prediction", unseen="missing").to_pydict()

    together = predictions()
    assert alone() > 80
    assert_close(together, predictions(), rel=1e-8, abs=1e-10)


@pytest.mark.parametrize("errors", [[], ["--se", "hc1"]])
def test_groups_with_no_rows_to_spare_are_stacked(lmfit, alone, errors):
    data = stores(60)
    data["store"] = np.random.default_rng(1).integers(0, len(data["y"]) // 2, len(data["y"]))
    arguments = write("d.csv", data), "y ~ x + sale + year", "--by", "store", *errors
    together = lmfit.json(*arguments)
    assert alone() > 0.7 * len(together["models"])
    assert_close(together, lmfit.json(*arguments), rel=1e-9, abs=1e-11)


@pytest.mark.parametrize("order", [[], ["--time", "t"], ["--time", "step", "--panel", "side"]], ids=" ".join)
def test_stacked_newey_west_follows_each_groups_own_times(lmfit, alone, order):
    random = np.random.default_rng(4)
    fund, t = np.nonzero(random.random((90, 260)) < random.uniform(0.05, 0.9, (90, 1)))
    shuffled, (x, y) = random.permutation(len(t)), random.normal(size=(2, len(t))).cumsum(axis=1) % 7
    columns = {"fund": fund, "x": x, "y": y} | ({"t": t, "step": t // 2, "side": t % 2} if order else {})
    path = write("d.csv", {name: values[shuffled] for name, values in columns.items()})
    together = lmfit.json(path, "y ~ x", "--by", "fund", "--se", "hac", *order)
    assert alone() > 60 and len({model["covariance"]["lags"] for model in together["models"]}) > 1
    assert_close(together, lmfit.json(path, "y ~ x", "--by", "fund", "--se", "hac", *order), rel=1e-9)


def test_a_fault_in_a_stack_names_its_row(lmfit):
    data = stores()
    data["w"] = np.where(np.arange(len(data["w"])) == 333, -1, data["w"])
    assert "row 334 of d.csv" in lmfit.error(write("d.csv", data), "y ~ year", "--by", "store", "--weights", "w")


@pytest.mark.parametrize(
    "arguments",
    [["y ~ x | year"], ["y ~ x", "--cluster", "year"], ["y ~ x | year", "--cluster", "w"], ["y ~ 1 | x ~ y0 + year"]],
    ids=" ".join,
)
def test_each_group_is_the_fit_of_its_own_rows(lmfit, small_parts, arguments):
    data = stores(60)
    path = write("d.csv", data | {"y0": data["y"] + data["w"]})
    expected = {name: lmfit.json(path, *arguments, "--where", f'shift == "{name}"') for name in set(data["shift"])}
    small_parts(4000)
    models = lmfit.json(path, *arguments, "--by", "shift")["models"]
    assert len(models) == 3
    for model in models:
        own = expected[model["group"]["shift"]]
        assert_close(model, {key: own[key] for key in ("coefficients", "fit", "covariance", "absorbed")}, rel=1e-8)


@pytest.fixture
def months(tmp_path):
    """Each day is there twice, once for each sign of `side`."""
    random = np.random.default_rng(3)
    days = np.repeat(np.arange("2023-01-01", "2024-01-01", dtype="datetime64[D]"), 2)
    x, side = random.normal(size=len(days)).round(3), np.tile([-2, 11], 365)
    columns = {"date": days.astype(str), "x": x, "y": (x + random.normal(size=len(days))).round(3), "side": side}
    return write(tmp_path / "months.csv", columns)


@pytest.mark.parametrize(
    ("key", "formula", "groups", "last"),
    [
        ("quarter(date)", "y ~ x", ["Q1", "Q2", "Q3", "Q4"], 'quarter(date) == "Q4"'),
        ("weekday(date)", "y ~ x", ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"], 'weekday(date) == "Sun"'),
        ("day(date)", "y ~ x", [str(day) for day in range(1, 32)], "day(date) == 31"),
        ("x > 0", "y ~ x", ["FALSE", "TRUE"], "x > 0"),
        ("factor(side)", "y ~ x", ["-2", "11"], "side == 11"),
        ("cut(side, c(-5, 2, 20))", "y ~ x + lag(x)", ["(-5,2]", "(2,20]"], "side == 11"),
    ],
)
def test_groups_of_an_expression(lmfit, months, either_path, key, formula, groups, last):
    lagged = "lag" in formula
    time = ["--time", "date"] * lagged
    found = lmfit.json(months, formula, "--by", key, *time, "--save", "m.json")["models"]
    assert [model["group"] for model in found] == [{key: group} for group in groups]
    alone = lmfit.json(months, formula, "--where", last, *time, *["--panel", "side"] * lagged, "--save", "one.json")
    assert_close(found[-1]["coefficients"], alone["coefficients"])
    each, one = (lmcli.load(name).predict(months, where=last)["predicted"] for name in ("m.json", "one.json"))
    assert_close(each.to_pylist(), one.to_pylist())


def test_typed_rows_find_the_group_of_an_expression(lmfit, months):
    by = "predict", months, "y ~ x", "--by", "month(date)", "--at"
    assert "needs a value for date" in lmfit.error(*by, "x = 1")
    found = lmcli.fit(months, "y ~ x", by="month(date)").predict(at='x = 1, date = "2025-03-09"')
    alone = lmcli.fit(months, "y ~ x", where='month(date) == "Mar"').predict(at="x = 1")
    assert_close(found["predicted"].to_pylist(), alone["predicted"].to_pylist())
    assert "chooses the group" in lmfit.error("predict", months, "y ~ x", "--by", "x > 0", "--inverse", 1)


@pytest.mark.parametrize("key", ["x > mean(x)", "cut(x, 3)", "lag(side)", "row_number() > 9"])
def test_a_group_cannot_depend_on_other_rows(lmfit, months, key):
    assert "depends on other rows" in lmfit.error(months, "y ~ x", "--by", key)
