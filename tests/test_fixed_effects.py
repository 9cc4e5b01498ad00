"""The absorbed-effects solver on hard designs, against least squares on dummies."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lmcli.linalg.fixed_effects import equations, rank, solvers
from lmcli.linalg.fixed_effects.factor import AbsorbedFactor
from lmcli.linalg.fixed_effects.levels import shared_rows
from lmcli.linalg.fixed_effects.rounding import stored_rounding
from tests.tables import assert_close, column, note_codes, write


def dummies(*factors):
    return np.hstack([codes[:, None] == np.unique(codes) for codes in factors]).astype(float)


def with_dummies(y, predictors, absorbed, weights=None):
    """The part of a report that least squares on the columns `absorbed` gives."""
    root = np.sqrt(np.ones(len(y)) if weights is None else weights)[:, None]
    _, values, vectors = np.linalg.svd(absorbed, full_matrices=False)
    basis = np.linalg.qr(root * (absorbed @ vectors[values > 1e-9 * values[0]].T))[0]
    left = root * np.column_stack([*predictors, y])
    for _ in range(2):
        left -= basis @ (basis.T @ left)
    r, df = np.linalg.qr(left, mode="r"), len(y) - basis.shape[1] - len(predictors)
    inverse = np.linalg.inv(r[:-1, :-1])
    errors = np.linalg.norm(inverse, axis=1) * abs(r[-1, -1]) / df**0.5
    rows = [{"estimate": b, "std_error": e} for b, e in zip(inverse @ r[:-1, -1], errors, strict=True)]
    return {"coefficients": rows, "fit": {"df_residual": df}}


def parquet(**columns):
    pq.write_table(pa.table(columns), "d.parquet")
    return "d.parquet"


@pytest.fixture(params=["direct", "iterative", "never formed"])
def solver(request, monkeypatch):
    if request.param == "iterative":
        monkeypatch.setattr(solvers, "_SMALL_SYSTEM", 0)
        monkeypatch.setattr(solvers, "_MOST_OPERATIONS", 0)
    if request.param == "never formed":
        monkeypatch.setattr(equations.NormalEquations, "_formed", None)
        monkeypatch.setattr(equations, "_PRODUCT_COST", 1e9)
        monkeypatch.setattr(equations, "_FEW_PRODUCTS", 0)


def random_factors(random, rows):
    row, (a, b, c) = np.arange(rows), random.integers(2, 30, size=3)
    first = random.integers(a, size=rows)
    return [
        [first, random.integers(b, size=rows)],
        [row * a // rows, row % b],
        [first, first // 3],
        [first, first % 3 * b + random.integers(b, size=rows)],
        [first, random.integers(b, size=rows), random.integers(c, size=rows)],
        [row % 7, row // 7 % 9, row % 7 + row // 7 % 9],
        [row % 20, row // 4 % 30, row % 4 * 6 + row // 20 % 6, first],
    ]


@pytest.mark.parametrize("seed", range(14))
def test_random_designs_equal_dummies(lmfit, small_parts, solver, seed):
    random, rows = np.random.default_rng(seed), 1200
    small_parts(8192)
    factors = random_factors(random, rows)[seed % 7]
    d = (random.random(rows) < 0.3) * 1
    x = random.choice([0.1, 0.7, 2019.3], size=rows) + factors[0]
    y = 0.3 * d + 0.01 * x + np.sin(factors[1]) + random.normal(size=rows)
    w = [np.ones(rows), np.full(rows, 0.1), 10 ** random.uniform(-6, 6, rows)][seed % 3]
    columns = {"y": y, "d": d, "x": x, "w": w} | {f"f{i}": codes for i, codes in enumerate(factors)}
    path = parquet(**columns) if seed % 2 else write("d.csv", columns)
    result = lmfit.json(path, f"y ~ d + x | {' + '.join(list(columns)[4:])}", "--weights", "w")
    assert_close(result, with_dummies(y, [d, x], dummies(*factors), w), rel=1e-9)


def test_a_large_balanced_panel_with_a_treatment(lmfit, solver):
    random, units = np.random.default_rng(0), 100_000
    s, t = np.repeat(np.arange(units), 10), np.tile(np.arange(10), units)
    d = ((random.random(units) < 0.4)[s] & (t >= 5)) * 1
    y = 0.3 * d + random.normal(size=len(s))
    # In a balanced panel, the estimate is the difference in differences.
    change = y.reshape(units, 2, 5).mean(axis=2) @ [-1, 1]
    expected = change[d[9::10] == 1].mean() - change[d[9::10] == 0].mean()
    result = lmfit.json(parquet(y=y, d=d, s=s, t=t), "y ~ d | s + t")
    assert_close(result["coefficients"], [{"estimate": expected}], rel=1e-11)


def test_levels_that_meet_only_in_light_rows(lmfit, solver):
    random, row = np.random.default_rng(1), np.arange(600)
    a, heavy = row // 6, row % 6 < 4
    b = np.where(heavy, a % 25, random.integers(25, size=600))
    x, w = np.where(heavy, np.sin(a), random.normal(size=600)), np.where(heavy, 1e6, 1e-6)
    y = x + np.cos(b) + np.where(heavy, 0, random.normal(size=600))
    result = lmfit.json(parquet(y=y, x=x, a=a, b=b, w=w), "y ~ x | a + b", "--weights", "w")
    assert_close(result, with_dummies(y, [x], dummies(a, b), w), rel=1e-8)


def test_a_long_chain_of_levels(lmfit):
    row = np.arange(80_000)
    x, y = np.random.default_rng(2).normal(size=(2, len(row)))
    # The levels form a tree, so every cell has a free mean.
    result = lmfit.json(parquet(y=y + row, x=x, a=row // 4, b=(row + 2) // 4), "y ~ x | a + b")
    dx, dy = np.diff(x)[::2], np.diff(y + row)[::2]
    assert_close(result, {"coefficients": [{"estimate": dx @ dy / (dx @ dx)}], "fit": {"df_residual": 39_999}}, 1e-9)


@pytest.mark.parametrize("absorbed", ["g", "g + h"])
def test_huge_effects_leave_the_estimate(lmfit, solver, absorbed):
    random = np.random.default_rng(3)
    (g, h), (x, noise) = random.integers(20, size=(2, 2000)), random.normal(size=(2, 2000))
    y = x + noise + 1e10 * np.sin(g)
    result = lmfit.json(parquet(y=y, x=x, g=g, h=h), f"y ~ x | {absorbed}")
    factors = dummies(g, h) if "h" in absorbed else dummies(g)
    assert_close(result, with_dummies(y - 1e10 * np.sin(g), [x], factors), rel=1e-10)


def test_equations_that_were_not_solved_give_no_result(lmfit, monkeypatch):
    for name, value in {"_SMALL_SYSTEM": 0, "MOST_ITERATIONS": 1, "_MOST_OPERATIONS": 0}.items():
        monkeypatch.setattr(solvers, name, value)
    row = np.arange(400)
    path = parquet(y=np.sin(row), x=np.cos(row * row), a=row // 4, b=(row + 2) // 4)
    assert "[not_converged]" in lmfit.error(path, "y ~ x | a + b")


@pytest.mark.parametrize("seed", range(30))
def test_rank_is_that_of_the_columns(seed, monkeypatch):
    random = np.random.default_rng(seed)
    rows = random.integers(20, 200)
    factors = [np.unique(codes, return_inverse=True)[1] for codes in random_factors(random, rows)[seed % 7]]
    slopes = [[factors[-1] + 2000.0], [random.integers(2, size=rows) * 0.1], [], []][seed % 4]
    columns = np.hstack([dummies(*factors), *(dummies(factors[0]) * slope[:, None] for slope in slopes)])
    absorbed = [AbsorbedFactor.of(codes, () if place else slopes, None) for place, codes in enumerate(factors)]
    assert rank.rank_of(absorbed) == (np.linalg.matrix_rank(columns), True)
    monkeypatch.setattr(rank, "MOST_UNKNOWNS", 0)
    assert rank.rank_of(absorbed).value >= np.linalg.matrix_rank(columns)


def test_a_trade_panel_too_large_to_factorise_has_the_right_rank(monkeypatch):
    monkeypatch.setattr(rank, "MOST_UNKNOWNS", 0)
    source, target, year = np.indices((5, 6, 7)).reshape(3, -1)
    factors = [source * 7 + year, target * 7 + year, source * 6 + target]
    assert rank.rank_of([AbsorbedFactor.of(codes, (), None) for codes in factors]) == (210 - 4 * 5 * 6, False)


@pytest.mark.parametrize("seed", range(12))
def test_singletons_go_as_they_would_one_round_at_a_time(seed):
    random = np.random.default_rng(seed)
    factors = random.integers([140, 90, 70][seed % 3], size=(2 + seed % 3, 300))
    kept = np.ones(300, dtype=bool)
    for _ in range(300):
        for codes in factors:
            kept &= np.bincount(codes[kept], minlength=300)[codes] > 1
    assert (shared_rows(list(factors), map) == kept).all()


def test_a_chain_of_singletons_goes_in_a_few_rounds():
    row = np.arange(200_000)
    a, b = np.append(row // 2, [0, 0]), np.append((row + 1) // 2, [0, 0])
    assert np.flatnonzero(shared_rows([a, b], map)).tolist() == [0, 200_000, 200_001]


STORAGE = {
    "float32": lambda values: values.astype(np.float32),
    "shortest": lambda values: values.astype(np.float32).astype(str).astype(float),
    "7 digits": lambda values: np.strings.mod("%.7g", values).astype(float),
    "6 digits": lambda values: np.strings.mod("%.6g", values).astype(float),
    "5 decimals": lambda values: values.round(5),
    "12 digits": lambda values: np.strings.mod("%.12g", values).astype(float),
}


@pytest.fixture
def people():
    random, (person, year) = np.random.default_rng(4), np.indices((60, 8)).reshape(2, -1)
    age = random.uniform(2, 120, 60)[person] + year + random.random(8)[year]
    return {"y": random.normal(size=480), "x": random.normal(size=480), "person": person, "year": year, "age": age}


@pytest.mark.parametrize("storage", STORAGE)
def test_stored_rounding_is_not_variation(lmfit, people, storage):
    path = parquet(**people | {"age": STORAGE[storage](people["age"])})
    result = lmfit.json(path, "y ~ age + x | person + year")
    expected = with_dummies(people["y"], [people["x"]], dummies(people["person"], people["year"]))
    assert_close(result["coefficients"], [{"estimate": None}, *expected["coefficients"]])
    assert "aliased" in note_codes(result)
    assert column(lmfit.json(path, "y ~ factor(year) + age | person")["coefficients"], "estimate")[-1] is None


@pytest.mark.parametrize(("size", "change"), [(0, 1), (1_234_567, 1), (10**12, 1), (12_345.67, 0.01), (1.234, 0.001)])
def test_a_rare_change_in_exact_values_is_variation(lmfit, people, size, change):
    changed = (np.arange(480) % 97 == 0) * 1
    price = (size * (people["person"] % 3) + change * changed).round(3)
    result = lmfit.json(parquet(**people, price=price), "y ~ price | person + year")
    expected = with_dummies(people["y"], [change * changed], dummies(people["person"], people["year"]))
    assert_close(result, expected, rel=1e-8)


def test_full_doubles_and_zeros_have_no_stored_rounding():
    assert stored_rounding(np.random.default_rng(0).normal(size=100)) == stored_rounding(np.zeros(5)) == 0
