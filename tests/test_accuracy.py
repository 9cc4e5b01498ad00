"""Digits against NIST's certified values and against rational arithmetic."""

import math
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lmcli.linalg import compensated
from lmcli.linalg.triangle import r_factor
from tests import nist
from tests.tables import assert_close, column, note_codes, write


def exact_fit(x, y, weights=None):
    """Estimates, their errors and sigma, by Gauss-Jordan elimination on fractions."""
    x, y = np.array(x, dtype=object), np.array([Fraction(value) for value in y], dtype=object)
    w = np.array([Fraction(value) for value in weights or [1] * len(y)], dtype=object)
    size = x.shape[1]
    table = np.column_stack([x.T * w @ x, x.T * w @ y, np.eye(size, dtype=int).astype(object)])
    for i in range(size):
        table[i] = table[i] / Fraction(table[i, i])
        for j in set(range(size)) - {i}:
            table[j] = table[j] - table[j, i] * table[i]
    variance = w @ (y - x @ table[:, size]) ** 2 / (len(y) - size)
    errors = [math.sqrt(variance * table[i, size + 1 + i]) for i in range(size)]
    return [float(value) for value in table[:, size]], errors, math.sqrt(variance)


def found_in(result):
    rows = [row for row in result["coefficients"] if row["estimate"] is not None]
    return [column(rows, "estimate"), column(rows, "std_error"), result["fit"]["sigma"]]


@pytest.mark.parametrize("name", nist.NAMES)
def test_thirteen_digits_on_nist(lmfit, name):
    problem = nist.load(name)
    result = lmfit.json(write("d.csv", problem.csv), problem.formula)
    estimates, errors, sigma = found_in(result)
    found = [*estimates, *errors, sigma, result["fit"]["r_squared"]]
    certified = [*problem.estimates, *problem.std_errors, problem.sigma, problem.r_squared]
    assert min(nist.correct_digits(a, b) for a, b in zip(found, certified, strict=True)) >= 13


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ poly(x, 10, raw = TRUE)",
        "y ~ poly(x, 8, raw = TRUE) + I(x^4 * x^5) + I(x^4):I(x^6)",
        "y ~ poly(x, 9, raw = TRUE) + I(3 * x^2 - x) + I(x^11 / x)",
    ],
)
def test_powers_keep_their_precision_wherever_they_come_from(lmfit, formula):
    filip = nist.load("Filip")
    found = found_in(lmfit.json(write("d.csv", filip.csv), formula))
    assert_close(found, [list(filip.estimates), list(filip.std_errors), filip.sigma], rel=1e-13)


@pytest.mark.parametrize("name", ["Filip", "Wampler5"])
def test_large_ill_conditioned_inputs_are_refined(lmfit, name):
    problem = nist.load(name)
    header, body = problem.csv.split("\n", 1)
    result = lmfit.json(write("d.csv", f"{header}\n" + body * (300_000 // len(problem.rows))), problem.formula)
    assert_close(found_in(result)[0], list(problem.estimates), rel=1e-12)


@pytest.mark.parametrize("seed", range(12))
def test_random_ill_conditioned_designs_agree_with_rational_arithmetic(lmfit, small_parts, seed):
    small_parts(1024 if seed % 2 else 1 << 20)
    random = np.random.default_rng(seed)
    rows, degree = 40, int(random.integers(2, 7))
    x = (random.uniform(1, 10) + random.random(rows)).tolist()
    z = (1e6 + random.normal(size=rows)).tolist()
    v = (z + 10.0 ** -random.integers(1, 5) * random.normal(size=rows)).tolist()
    y = (np.sin(x) + 10.0 ** -random.integers(0, 8) * random.normal(size=rows)).tolist()
    weights = random.uniform(0.1, 10, rows).tolist() if seed % 3 else None
    path = write("d.csv", {"y": y, "x": x, "z": z, "v": v, "w": weights or [1] * rows})
    intercept = seed % 4 > 0
    formula = f"y ~ {int(intercept)} + poly(x, {degree}, raw = TRUE) + z + v + I(z - 2 * v)"
    matrix = [
        [*(Fraction(a) ** k for k in range(1 - intercept, degree + 1)), Fraction(b), Fraction(c)]
        for a, b, c in zip(x, z, v, strict=True)
    ]
    result = lmfit.json(path, formula, *(["--weights", "w"] if weights else []))
    assert_close(found_in(result), list(exact_fit(matrix, y, weights)), rel=1e-13)


@pytest.mark.parametrize("spread", [0, 2, 12])
def test_extra_precision_in_only_the_columns_that_cancel_keeps_14_digits(lmfit, spread):
    random = np.random.default_rng(spread)
    year, (x, z, flag) = random.integers(1995, 2026, 4500), random.integers([[99], [999], [2]], size=(3, 4500))
    y = (2 * 10**9 + x + 9 * flag + z + (year - 2000) ** 3 + random.integers(50, size=4500)).tolist()
    weights = (2.0 ** (spread * random.standard_t(5, 4500)).clip(-60, 60).round()).tolist()
    path = write("d.csv", {"y": y, "x": x, "z": z, "flag": flag, "year": year, "w": weights})
    result = lmfit.json(path, "y ~ x + year + I(year^2) + I(year^3) + flag + z", "--weights", "w")
    matrix = np.column_stack([year**0, x, year, year**2, year**3, flag, z]).tolist()
    assert_close(found_in(result), list(exact_fit(matrix, y, weights)), rel=1e-14)


@pytest.mark.parametrize("terms", ["factor(region) + factor(store)", "poly(year, 2) + I(x + year)"])
def test_powers_of_a_year_take_no_part_in_other_columns_aliasing(lmfit, either_path, terms):
    random = np.random.default_rng(3)
    store, year, (x, y) = random.integers(24, size=900), random.integers(2015, 2026, 900), random.normal(size=(2, 900))
    path = write("d.csv", {"y": y, "x": x, "year": year, "store": store, "region": store // 8})
    result = lmfit.json(path, f"y ~ x + year + I(year^2) + I(year^3) + {terms}", "--save", "m.json")
    causes = [note["message"] for note in result["notes"] if note["code"] == "aliased"]
    assert causes and not any("I(year^3)" in cause for cause in causes)
    assert lmfit.json("score", "m.json", path)["score"]["rmse"] == pytest.approx(
        (result["fit"]["ss_residual"] / 900) ** 0.5
    )


@pytest.mark.parametrize("seed", range(6))
def test_an_aliased_dummy_between_two_near_dependences_leaves_every_row_a_prediction(lmfit, seed):
    random = np.random.default_rng(seed)
    (u, y, noise), year, b = random.normal(size=(3, 60)), random.integers(2000, 2021, 60), random.integers(2, size=60)
    path = write("d.csv", {"y": y, "u": u, "v": u + 1e-7 * noise, "b": b, "year": year})
    lmfit.json(path, "y ~ u + v + b + I(3 * b) + year + I(year^2) + I(year^3)", "--save", "m.json")
    assert lmfit.json("score", "m.json", path)["score"]["nobs"] == 60


def test_a_large_factor_with_a_rare_baseline_needs_no_dense_pass(lmfit, monkeypatch):
    random = np.random.default_rng(4)
    codes = np.append(0, random.integers(1, 200, 120_000))
    y = random.normal(size=len(codes))
    # One level's effect is tiny, as some always are among many.
    y[0] = y[codes == 1].mean() + 1e-3
    pq.write_table(pa.table({"y": y, "g": codes}), "d.parquet")
    monkeypatch.setattr("lmcli.linalg.refine.refined", lambda *_: pytest.fail("refined"))
    means = np.array([math.fsum(y[codes == code]) / (codes == code).sum() for code in range(200)])
    estimates = [row["estimate"] for row in lmfit.json("d.parquet", "y ~ factor(g)")["coefficients"]]
    assert estimates == pytest.approx([y[0], *(means[1:] - y[0])], rel=1e-10, abs=0)


def test_later_results_are_consistent_with_the_refined_fit(lmfit):
    filip = nist.load("Filip")
    path = write("d.csv", filip.csv)
    last_t = filip.estimates[-1] / filip.std_errors[-1]
    for kind in "123":
        table = lmfit.json("anova", path, filip.formula, "--type", kind)["anova"]
        assert table[-2]["statistic"] == pytest.approx(last_t**2, rel=1e-12)
    # The same span in a well-conditioned basis has the same robust F.
    raw, orthogonal = (lmfit.json(path, f, "--se", "hc3")["fit"] for f in (filip.formula, "y ~ poly(x, 10)"))
    assert raw["f_statistic"] == pytest.approx(orthogonal["f_statistic"], rel=1e-11)


@pytest.mark.parametrize("rows", [30, 150_000])
def test_exact_dependence_is_aliased_at_any_size(lmfit, rows):
    random = np.random.default_rng(5)
    a, b, y = random.normal(1e3, 1, rows), random.lognormal(size=rows) / 3, random.normal(size=rows)
    male = random.integers(2, size=rows)
    total = np.char.mod("%.15g", a + b)
    path = write("d.csv", {"y": y, "a": a, "b": b, "total": total, "m": male, "f": 1 - male, "k": [0.3] * rows})
    result = lmfit.json(path, "y ~ k + a + b + total + m + f + I(a / 3 + b)")
    assert [row["term"] for row in result["coefficients"] if row["estimate"] is None] == [
        "k",
        "total",
        "f",
        "I(a/3 + b)",
    ]
    messages = column(result["notes"], "message")
    assert "Aliased, so not estimated: f (a linear combination of (Intercept), m)." in messages


def test_near_dependence_is_fitted_with_notes(lmfit):
    random = np.random.default_rng(6)
    a, y = random.normal(size=(2, 50))
    result = lmfit.json(write("d.csv", {"y": y, "a": a, "b": a + 1e-10 * random.normal(size=50)}), "y ~ a + b")
    assert result["fit"]["rank"] == 3
    assert note_codes(result) == ["near_singular", "few_digits"]


@pytest.mark.parametrize("rows", [20, 3000])
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e150, 1), (1e-150, 1), (1, 1e150), (1e-150, 1e-150), (1e155, 1e150)])
def test_extreme_units_neither_overflow_nor_vanish(lmfit, rows, x_unit, y_unit):
    x, z, noise = np.random.default_rng(7).normal(size=(3, rows))
    y = x + noise + 5
    for options in ([], ["--se", "hc3"]):
        plain = lmfit.json(write("a.csv", {"y": y, "x": x, "z": z}), "y ~ x + z", *options)
        scaled = lmfit.json(write("b.csv", {"y": y * y_unit, "x": x * x_unit, "z": z / x_unit}), "y ~ x + z", *options)
        assert_close(column(scaled["coefficients"], "statistic"), column(plain["coefficients"], "statistic"))
        assert_close(scaled["coefficients"][1]["estimate"], plain["coefficients"][1]["estimate"] * y_unit / x_unit)
        assert_close(
            scaled["fit"], {key: plain["fit"][key] for key in ("r_squared", "f_statistic", "condition_number")}
        )


@pytest.mark.parametrize("which", [2, 5])
@pytest.mark.parametrize("closeness", [1, 1e-1, 1e-3, 1e-7, 1e-11])
def test_every_route_to_a_triangle_is_as_accurate_as_householder(which, closeness):
    matrix = np.asfortranarray(np.random.default_rng(8).normal(size=(5000, 6)))
    matrix[:, which] = matrix[:, 0] - matrix[:, 1] + closeness * matrix[:, which]
    expected = np.abs(np.linalg.qr(matrix, mode="r").diagonal())
    assert np.abs(np.abs(r_factor(matrix).diagonal()) / expected - 1).max() < 2e-14 / closeness


def test_the_compensated_product_is_exact_to_27_digits():
    random = np.random.default_rng(9)
    a, b = random.normal(size=(4, 300)) * 10.0 ** random.integers(-9, 9, 300), random.normal(size=(300, 2))
    high, low = compensated.matmul(compensated.Pair(a), compensated.Pair(b))
    exactly = np.vectorize(Fraction, otypes=[object])
    errors = (exactly(high) + exactly(low) - exactly(a) @ exactly(b)).astype(float)
    assert (np.abs(errors) < 1e-27 * (np.abs(a) @ np.abs(b))).all()
