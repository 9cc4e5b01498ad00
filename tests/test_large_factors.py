"""Large factors are never expanded into dummy columns, and keep the digits that dummy columns would give."""

from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

from lmcli.formula.encode import Encoder
from lmcli.linalg import compensated
from lmcli.linalg.block import Block, CellCoding, SparseTerms
from lmcli.linalg.compensated import Pair
from lmcli.linalg.estimable import orthogonal_rows
from lmcli.linalg.null_space import orthogonal
from lmcli.linalg.row_lengths import RowLengths
from tests.tables import assert_close, column, write
from tests.test_accuracy import exact_fit, found_in

exactly = np.vectorize(Fraction, otypes=[object])


def panel(seed, rows=900):
    """Stores within states, with years, times that are sorted by day, and a treatment that some stores never get."""
    random = np.random.default_rng(seed)
    store, day, year = random.integers(36, size=rows), np.arange(rows) * 18 // rows, random.integers(1995, 2026, rows)
    x, noise = random.normal(size=(2, rows))
    y = 0.02 * year + random.normal(size=36)[store] + x + noise * (1 + np.abs(x))
    columns = {
        "y": y,
        "big": y + 2e9,
        "x": x,
        "year": year,
        "store": np.char.add("s", store.astype(str)),
        "state": np.char.add("t", (store // 2).astype(str)),
        "day": np.char.add("d", day.astype(str)),
        "time": 1_700_000_000 + 86_400 * day + random.integers(600, size=rows),
        "h": random.choice(["a", "b", "c"], rows, p=[0.6, 0.33, 0.07]),
        "treated": (store % 3 == 0) * random.integers(2, size=rows) + (store == 1),
        "size": random.lognormal(size=36)[store],
        "w": random.lognormal(size=rows),
    }
    return {name: values.tolist() for name, values in columns.items()}


@pytest.fixture
def as_if_large(monkeypatch, small_parts):
    """Call it to send small data the way of large factors. Building their dummy columns then fails the test."""
    block = Encoder.block

    def sparse_block(encoder, *arguments):
        assert encoder.codings, "dummy columns were built"
        return block(encoder, *arguments)

    def switch(refined):
        small_parts(40_000)
        monkeypatch.setattr("lmcli.estimators.least_squares.SPARSE_WORK", 0)
        monkeypatch.setattr("lmcli.linalg.refine.worthwhile", lambda *_: refined)
        monkeypatch.setattr(Encoder, "block", sparse_block)

    return switch


def table(result):
    return [column(result["coefficients"], "estimate"), column(result["coefficients"], "std_error")]


FORMULAS = [
    "y ~ year + I(year^2) + store",
    "y ~ year * store",
    "y ~ (year + I(year^2)) * state",
    "y ~ poly(year, 3, raw = TRUE) * state",
    "big ~ x + store",
    "y ~ h * store",
    "y ~ store + year:state + day",
    "y ~ year * state + year * day",
    "y ~ time * day + x",
    "y ~ treated * store + size",
    "y ~ size * store",
    "y ~ 0 + store",
    "y ~ 0 + x + year:C(state, Helmert)",
    "y ~ year * C(state, Sum) + ordered(day) + store",
    "y ~ x * h * state",
]


@pytest.mark.parametrize("formula", FORMULAS)
def test_the_answer_is_that_of_dummy_columns(lmfit, as_if_large, formula):
    seed = FORMULAS.index(formula)
    errors = [["--se", "hc3"], ["--cluster", "day", "--weights", "w"], ["--se", "hc1", "--weights", "w"]][seed % 3]
    path = write("d.csv", panel(seed))
    classical, robust = (table(lmfit.json(path, formula, *options)) for options in (errors[2:], errors))
    as_if_large(refined=True)
    assert_close(table(lmfit.json(path, formula, *errors[2:])), classical, rel=1e-11)
    assert_close(table(lmfit.json(path, formula, *errors)), robust, rel=1e-8)


@pytest.mark.parametrize("weighted", [False, True])
def test_refined_large_factors_agree_with_rational_arithmetic(lmfit, as_if_large, weighted):
    data = panel(20, rows=200)
    levels = sorted(set(data["state"]))[1:]
    matrix = [
        [1, year, year**2, *(int(state == level) for level in levels), *(year * (state == level) for level in levels)]
        for year, state in zip(data["year"], data["state"], strict=True)
    ]
    as_if_large(refined=True)
    result = lmfit.json(
        write("d.csv", data), "big ~ year + I(year^2) + state + year:state", *["--weights", "w"] * weighted
    )
    assert_close(found_in(result), list(exact_fit(matrix, data["big"], data["w"] if weighted else None)), rel=1e-13)


def test_an_exact_fit_has_no_residual(lmfit, as_if_large):
    data = panel(21)
    data["y"] = [3 * year + 7 * int(store[1:]) for year, store in zip(data["year"], data["store"], strict=True)]
    as_if_large(refined=True)
    assert lmfit.json(write("d.csv", data), "y ~ year + store")["fit"]["sigma"] == 0


def coded_block(seed):
    """An intercept, year, and two factors, the first with slopes on year. Returns the block and its dummy columns."""
    random = np.random.default_rng(seed)
    a, b, year = random.integers(6, size=80), random.integers(5, size=80), random.integers(1995, 2026, 80) * 1.0
    first, second = np.eye(6)[:, 1:], np.vstack([np.eye(4), -np.ones(4)])
    codings = [
        CellCoding(6, sparse.csr_array(np.kron(np.eye(2), first)), np.r_[2:7, 11:16]),
        CellCoding(5, sparse.csr_array(second), np.r_[7:11]),
    ]
    values = np.column_stack([np.ones(80), year, np.zeros(80)])
    cells = SparseTerms(codings[0], a, (Pair(year),)), SparseTerms(codings[1], b)
    dummies = np.column_stack([values[:, :2], first[a], second[b], first[a] * year[:, None], values[:, 2]])
    return Block(values, True, cells=cells), codings, dummies


@pytest.mark.parametrize("columns", [16, 3, 1])
def test_row_lengths_keep_their_digits(columns):
    block, codings, dummies = coded_block(columns)
    root = np.linalg.inv(np.linalg.qr(dummies[:, :-1], mode="r")) @ np.random.default_rng(1).normal(size=(16, columns))
    matrix = np.vstack([root, np.zeros(columns)])
    expected = np.sqrt(np.square(exactly(dummies) @ exactly(matrix)).sum(axis=1).astype(float))
    assert RowLengths.of(Pair(matrix), codings, precise=True)(block) == pytest.approx(expected, rel=1e-13)


def test_estimable_rows_are_those_of_dummy_columns():
    block, _, dummies = coded_block(0)
    combinations = np.zeros((16, 3))
    combinations[[2, 11], 0] = -2010, 1
    combinations[[7, 8], 1] = 1, -1
    combinations[[0, 2, 3, 4, 5, 6], 2] = 1, -1, -1, -1, -1, -1
    expected = orthogonal(dummies[:, :-1], combinations)
    assert 0 < expected.sum() < len(expected)
    assert (orthogonal_rows(block, combinations) == expected).all()


def test_products_with_cells_are_exact_to_25_digits():
    block, _, dummies = coded_block(1)
    random = np.random.default_rng(2)
    matrix, residual = random.normal(size=(17, 2)), random.normal(size=80)
    for found, a, b in [
        (block.precise_times(Pair(matrix)), dummies, matrix),
        (block.inner_products(Pair(residual)), dummies.T, residual),
        (compensated.row_products(Pair(dummies[:2]), Pair(dummies[:1].repeat(2, axis=0))), dummies[:2], dummies[0]),
    ]:
        errors = (exactly(found.high) + exactly(found.low) - exactly(a) @ exactly(b)).astype(float)
        assert (np.abs(errors) <= 1e-25 * (np.abs(a) @ np.abs(b))).all()


@pytest.mark.parametrize(
    "errors",
    [
        "hac --time row_number()",
        "hac --time row_number() --lags 70",
        "hac --time period --panel store --weights w",
        "hac --time period --panel store --lags 4 --where x<1",
        "dk --time period --panel store",
        "dk --time year --lags 2 --weights w",
    ],
)
@pytest.mark.parametrize("sparse_cost", [0, np.inf], ids=["by pairs", "by moving sums"])
def test_errors_over_time(lmfit, as_if_large, monkeypatch, errors, sparse_cost):
    data = panel(5)
    stores = np.array(data["store"])
    # Every other period, and now and then a gap.
    data["period"] = [2 * int(np.sum(stores[:row] == store)) + 2 * (row // 200) for row, store in enumerate(stores)]
    arguments = write("d.csv", data), "y ~ x + year * store + day", "--se", *errors.split()
    dense = lmfit.json(*arguments)
    as_if_large(refined=False)
    monkeypatch.setattr("lmcli.linalg.scores.SPARSE_COST", sparse_cost)
    monkeypatch.setattr("lmcli.linalg.scores._PAIRS_AT_ONCE", 500)
    assert_close(table(lmfit.json(*arguments)), table(dense), rel=1e-8)


@pytest.mark.parametrize("weights", [[], ["--weights", "w"]], ids=["plain", "weighted"])
def test_the_bootstrap(lmfit, as_if_large, weights):
    arguments = write("d.csv", panel(6)), "y ~ x + year * state", "--cluster", "day", "--bootstrap", 199, *weights
    dense = lmfit.json(*arguments)["coefficients"]
    as_if_large(refined=False)
    found = lmfit.json(*arguments)["coefficients"]
    assert column(found, "p_bootstrap") == column(dense, "p_bootstrap")
    assert_close(column(found, "std_error"), column(dense, "std_error"), rel=1e-8)
