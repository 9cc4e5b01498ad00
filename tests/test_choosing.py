"""`fit --cv` and `lmfit select`, against R (fixtures/choosing.R) and against fits of the same rows."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lmcli
from tests.conftest import FIXTURES
from tests.reference import each_answer
from tests.tables import assert_close, column, note_codes, write

DATA = FIXTURES / "selection.csv"
MIXED = "y ~ x1 + x2 + x3 + x4 + x9 + a + b + x1:b + x2:a"
METHODS = ("stepwise", "subsets", "lasso")


def simulated(seed, rows=600):
    """Sorted by year, with 0/1 values, gaps, stores nested in regions, and a level that comes late."""
    random = np.random.default_rng(seed)
    x, z, noise = random.normal(size=(3, rows)).round(3)
    store, flag = random.integers(30, size=rows), random.integers(2, size=rows)
    return {
        "y": (2e6 + x + flag + np.sin(store) + noise).round(3).tolist(),
        "x": [None if random.random() < 0.03 else value for value in x.tolist()],
        "z": z.tolist(),
        "flag": flag.tolist(),
        "year": np.sort(random.integers(1995, 2026, rows)).tolist(),
        "w": random.integers(0, 5, rows).tolist(),
        "g": [*random.choice(["b", "c"], rows - 20).tolist(), *"a" * 20],
        "store": [f"s{code}" for code in store],
        "region": (store // 10).tolist(),
    }


@each_answer("choosing")
def test_against_r(lmfit, arguments, expected):
    assert_close(lmfit.json(*arguments), expected, rel=1e-8, abs=1e-10)


COMMANDS = [
    ["fit", "y ~ x * g + year", "--cv", "7", "--weights", "w"],
    ["fit", "y ~ x + poly(z, 2)", "y ~ flag", "--cv", "5", "--seed", "3", "--where", "year > 1999"],
    ["fit", "y ~ x + flag", "--cv", "4", "--cluster", "store"],
    ["fit", "y ~ x + g + year", "--cv", "5", "--time", "year"],
    ["fit", "y ~ x + store", "--cv-by", "year"],
    ["fit", "y ~ x + flag", "--cv", "3", "--by", "region"],
    ["select", "y ~ x * g + z * flag + year", "--cv", "4", "--weights", "w"],
    ["select", "y ~ x + z + flag + store + factor(region)", "--method", "subsets", "--criterion", "bic"],
    ["select", "y ~ x * g + z + flag + year", "--method", "lasso"],
]


@pytest.mark.parametrize(("seed", "arguments"), list(enumerate(COMMANDS)), ids=[" ".join(a) for a in COMMANDS])
def test_any_blocks_threads_and_format(lmfit, small_parts, seed, arguments):
    command, *rest = arguments
    data = simulated(seed)
    path = write("d.csv", data)
    pq.write_table(pa.table(data), "d.parquet", row_group_size=170)
    for index, rows in enumerate((slice(133), slice(133, None))):
        write(f"parts/{index}.csv", {name: cells[rows] for name, cells in data.items()})
    whole = lmfit.json(command, path, *rest)
    small_parts(2000)
    one, three = (lmfit.out(command, path, *rest, "--json", "--threads", threads) for threads in (1, 3))
    assert one == three
    others = lmfit.json(command, "d.parquet", *rest), lmfit.json(command, "parts", *rest)
    for other in json.loads(one), lmfit.json(command, "-", *rest, stdin=path.read_bytes()), *others:
        assert_close(other, whole, rel=1e-7, abs=1e-9)


@pytest.mark.parametrize("folds", [["--cv", "3"], ["--cv-by", "region"], ["--cv", "3", "--time", "year"]], ids=" ".join)
@pytest.mark.parametrize("command", ["fit", "select"])
def test_sparse_factors_give_the_dense_answer(lmfit, monkeypatch, command, folds):
    arguments = command, write("d.csv", simulated(0)), "y ~ x + z + store", "--weights", "w", *folds
    dense = lmfit.json(*arguments)
    monkeypatch.setattr("lmcli.estimators.least_squares.SPARSE_WORK", 0)
    assert_close(lmfit.json(*arguments), dense, rel=1e-7, abs=1e-9)


def test_folds_leave_the_fit_alone_and_follow_the_seed(lmfit):
    plain = lmfit.json(DATA, MIXED)
    first, again, other = (lmfit.json(DATA, MIXED, "--cv", 5, "--seed", seed) for seed in (1, 1, 2))
    assert plain["fit"]["cv_rmse"] is None
    assert_close(first["coefficients"], plain["coefficients"])
    assert first["fit"]["cv_rmse"] == again["fit"]["cv_rmse"] != other["fit"]["cv_rmse"]


def test_a_cluster_is_never_split(lmfit):
    """Each cluster has its own effect, so one row of it in training would predict the rest."""
    cluster = np.repeat(np.arange(20), 10)
    path = write(
        "d.csv", {"y": (np.sin(cluster * 7.0) + np.cos(np.arange(200)) / 100).tolist(), "id": cluster.tolist()}
    )
    assert lmfit.json(path, "y ~ factor(id)", "--cv", 5)["fit"]["cv_rmse"] < 0.02
    assert lmfit.json(path, "y ~ factor(id)", "--cv", 5, "--cluster", "id")["fit"]["cv_rmse"] > 0.5


def test_a_level_in_one_fold_is_named(lmfit):
    run = lmfit(DATA, "y ~ x1 + lone", "--cv", 5)
    assert run.status == 0
    assert "In 1 fold" in run.err
    assert "coefficient of lone" in run.err


def test_side_by_side_has_a_row(lmfit):
    arguments = DATA, "y ~ x1", "y ~ x1 + x2", "--cv-by", "fold"
    errors = [f"{model['fit']['cv_rmse']:.3f}" for model in lmfit.json(*arguments)["models"]]
    (row,) = (line for line in lmfit.out(*arguments).splitlines() if line.startswith("Cross-validated RMSE"))
    assert row.split()[2:] == errors


def test_a_group_in_one_fold_is_still_fitted(lmfit):
    models = lmfit.json(DATA, "y ~ x1", "--by", "b", "--cv-by", "b")["models"]
    assert [(model["fit"]["cv_rmse"], note_codes(model)) for model in models] == [(None, ["not_cross_validated"])] * 2


@pytest.mark.parametrize("method", METHODS[:2])
@pytest.mark.parametrize(
    "formula", [MIXED, "log(y + 9) ~ 0 + a + b + I(x1 > 0) + ns(x2, df = 3) + x9 + offset(x3 / 9)"]
)
def test_the_formula_can_be_pasted(lmfit, method, formula):
    arguments = "select", DATA, formula, "--method", method
    pasted = lmfit.json(DATA, lmfit.out(*arguments).splitlines()[-1])
    assert_close(lmfit.json(*arguments), {key: pasted[key] for key in ("formula", "coefficients", "fit")}, abs=1e-12)


def test_awkward_names_can_be_pasted(lmfit):
    x, z, noise = np.random.default_rng(0).normal(size=(3, 50))
    path = write("d.csv", {"net y": (x + noise / 9).tolist(), "dose (mg)": x.tolist(), "z": z.tolist()})
    result = lmfit.json("select", path, "`net y` ~ .", "--criterion", "bic")
    assert result["formula"] == "`net y` ~ `dose (mg)`"


@pytest.mark.parametrize("method", METHODS)
def test_the_saved_model_is_the_chosen_one(lmfit, method):
    options = ["--lambda", "0.3"] if method == "lasso" else ["--criterion", "bic"]
    result = lmfit.json("select", DATA, MIXED, "--method", method, *options, "--save", "m.json")
    assert "x9" not in result["selected"]
    write("new.csv", DATA.read_text().replace("x9", "other"))
    score = lmfit.json("score", "m.json", "new.csv")["score"]
    assert score["rmse"] == pytest.approx(np.sqrt(result["fit"]["ss_residual"] / 90))


def test_candidates_share_their_rows(lmfit):
    data = simulated(1)
    result = lmfit.json("select", write("d.csv", data), "z ~ x + I(z > 0)", "--criterion", "bic")
    assert result["selected"] == ["I(z > 0)"]
    assert result["fit"]["nobs"] == 600 - data["x"].count(None)
    assert {"shared_rows", "after_selection"} <= set(note_codes(result))


@pytest.mark.parametrize("method", METHODS)
def test_each_method_shows_its_path(lmfit, method):
    arguments = "select", DATA, MIXED, "--method", method
    heading = {"stepwise": "Step ", "subsets": "Terms, from", "lasso": "Lambda "}[method]
    run = lmfit(*arguments)
    assert run.out.index("┌") < run.out.index(f"\n{heading}") < run.out.index("Chosen formula")
    assert "overstate the evidence" in run.err
    key = {"stepwise": "steps", "subsets": "best", "lasso": "path"}[method]
    rows = lmfit.out(*arguments, "--format", "csv", "--table", key).splitlines()
    assert len(rows) - 1 == len(lmfit.json(*arguments)[key]) > 1
    for format in ("markdown", "latex", "html"):
        assert "x1" in lmfit.out(*arguments, "--format", format)


@pytest.mark.parametrize(
    ("check", "status"), [("cv_rmse < 2", 0), ("cv_rmse < 0.5", 1), ("estimate(x1) > 0", 0), ("estimate(x9) != 0", 1)]
)
@pytest.mark.parametrize("options", [["--criterion", "bic"], ["--method", "lasso", "--lambda", "0.3"]], ids=" ".join)
def test_checks(lmfit, options, check, status):
    assert lmfit("select", DATA, MIXED, *options, "--cv", 5, "--check", check).status == status


def test_the_lasso_with_repeated_columns_and_few_rows(lmfit):
    x = np.random.default_rng(2).normal(size=(120, 40)).round(3)
    columns = {f"x{i}": values.tolist() for i, values in enumerate([*x, x[0], x[1] + x[2]])}
    path = write("d.csv", {"y": (5 * x[0] - 4 * x[7] + np.cos(np.arange(40)) / 5).tolist(), **columns})
    result = lmfit.json("select", path, "y ~ .", "--method", "lasso")
    estimates = dict(zip(*(column(result["coefficients"], key) for key in ("term", "estimate")), strict=True))
    assert (estimates["x0"] + estimates["x120"], estimates["x7"]) == pytest.approx((5, -4), abs=0.2)
    assert set(column(result["coefficients"], "p_value")) == {None}
    assert "--method lasso" in lmfit.error("select", path, "y ~ .")


def test_the_library(lmfit):
    result = lmcli.select(DATA, MIXED, method="lasso", lambda_=0.1)
    assert result.to_dict() == lmfit.json("select", DATA, MIXED, "--method", "lasso", "--lambda", 0.1)
    errors = np.subtract(*(result.predict(DATA)[name].to_numpy().astype(float) for name in ("y", "predicted")))
    assert errors @ errors == pytest.approx(result.to_dict()["fit"]["ss_residual"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "y ~ x1", "--cv", "1"], "from 2 to"),
        (["fit", "y ~ x1", "--cv", "3", "--cv-by", "a"], "one of them"),
        (["fit", "y ~ x1", "--cv-by", "same"], "[one_fold]"),
        (["fit", "y ~ x1 | a", "--cv", "3"], "factor(firm)"),
        (["fit", "y ~ 1 | x1 ~ x2", "--cv", "3"], "instruments"),
        (["select", "y ~ (x1 + x2 + x3 + x4 + x5 + x6 + x7 + x8)^2", "--method", "subsets"], "30 terms"),
        (["select", "y ~ (x1 + x2 + x3 + x4 + x5 + x6 + x7 + x8 + x9 + x10)^2", "--cv", "2"], "45 rows to train on"),
        (["select", "y ~ x1", "--lambda", "1"], "only to --method lasso"),
        (["select", "y ~ x1", "--method", "lasso", "--lambda", "-1"], "0 or more"),
        (["select", "y ~ x1", "--method", "lasso", "--criterion", "bic"], "--criterion"),
        (["select", "y ~ x1", "--method", "lasso", "--se", "hc1"], "no errors"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_refusals(lmfit, arguments, message):
    assert message in lmfit.error(arguments[0], DATA, *arguments[1:])
