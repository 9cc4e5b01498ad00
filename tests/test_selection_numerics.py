"""Cross-validation, stepwise, subsets and the lasso on triangles, against R (fixtures/selection.R) and brute force."""

import csv
import pickle
from functools import cache, reduce
from itertools import combinations, product

import numpy as np
import pytest

from lmcli.errors import LmfitError
from lmcli.linalg.block import Block
from lmcli.linalg.selection import subsets
from lmcli.linalg.selection.candidates import Candidates
from lmcli.linalg.selection.cross_validation import cross_validate
from lmcli.linalg.selection.folds import FoldTriangles
from lmcli.linalg.selection.lasso import Lasso, lasso_errors
from lmcli.linalg.selection.stepwise import stepwise
from lmcli.linalg.selection.subsets import MOST_TERMS, best_subsets
from lmcli.linalg.selection.terms import CONSTANT, TermStructure
from lmcli.linalg.triangle import Triangle
from lmcli.options import MOST_FOLDS
from lmcli.sample.folds import drawn_folds
from tests.conftest import FIXTURES
from tests.reference import answers

FACTORS = frozenset({"a", "b", "g", "nested", "lone"})


@cache
def column(name):
    """As a matrix, with treatment contrasts for a factor."""
    cells = np.array([row[name] for row in csv.DictReader((FIXTURES / "selection.csv").read_text().splitlines())])
    return (cells[:, None] == np.unique(cells)[1:] if name in FACTORS else cells[:, None]).astype(float)


def crossed(variables):
    def times(left, right):
        return (left[:, None, :] * right[:, :, None]).reshape(len(left), -1)

    return reduce(times, map(column, sorted(variables)), np.ones_like(column("y")))


def each_case(kind):
    cases = [case for case in answers("selection") if case["kind"] == kind]
    return pytest.mark.parametrize("case", cases, ids=lambda case: "+".join(case["terms"]))


def block_of(case, components, rows=None):
    values = np.hstack([*map(crossed, components), column("y")])[:rows]
    return Block(values, CONSTANT in components, column("w")[:rows, 0] if case["weighted"] else None)


def terms_of(case):
    return tuple(frozenset(term.split(":")) for term in case["terms"])


def candidates_of(case, criterion):
    structure = TermStructure(terms_of(case), FACTORS, case["intercept"])
    components = sorted([*[CONSTANT] * case["intercept"], *structure.terms, *structure.extras], key=bool)
    edges = np.cumsum([0, *(crossed(component).shape[1] for component in components)])
    columns = {component: slice(*edges[i : i + 2]) for i, component in enumerate(components)}
    return Candidates.of(Triangle.of(block_of(case, components)), structure, columns, criterion)


def with_constant(x, y, weights=None):
    return Block(np.column_stack([np.ones(len(y)), x, y]), True, weights)


def plain_candidates(x, y, criterion="bic"):
    terms = tuple(frozenset({str(i)}) for i in range(x.shape[1]))
    columns = {term: slice(i + 1, i + 2) for i, term in enumerate(terms)}
    return Candidates.of(Triangle.of(with_constant(x, y)), TermStructure(terms, frozenset(), True), columns, criterion)


def in_blocks(block, folds, size):
    def summary(rows):
        weights = None if block.weights is None else block.weights[rows]
        return FoldTriangles.of(Block(block.values[rows], block.intercept, weights), folds[rows], folds.max() + 1)

    pieces = [slice(start, start + size) for start in range(0, block.rows, size)]
    return pickle.loads(pickle.dumps(reduce(FoldTriangles.merge, map(summary, pieces))))


def awkward(seed, rows, width):
    """Correlated or 0/1 columns, with by turns a copy, a sum, a constant and years."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, width)) + seed % 3 * random.normal(size=(rows, 1))
    x = (x > 0).astype(float) if seed % 2 else x
    x[:, 2] = [x[:, 0], x[:, 0] + x[:, 1], np.full(rows, 0.1), random.integers(2000, 2020, rows), x[:, 2]][seed % 5]
    y = x[:, :4] @ random.normal(size=4) + random.normal(size=rows)
    return x, np.round(y) if seed % 2 else y


@each_case("stepwise")
def test_stepwise_takes_the_steps_that_r_does(case):
    candidates = candidates_of(case, case["criterion"])
    result = stepwise(candidates)
    assert {case["terms"][term] for term in result.selected} == set(case["selected"])
    assert [result.start, *(step.criterion for step in result.steps)][-1] == pytest.approx(case["value"], rel=1e-10)
    # R does not list a last step that made things worse.
    listed = result.steps[: len(case["moved"])]
    assert [(step.action, case["terms"][step.term]) for step in listed] == list(
        zip(case["actions"], case["moved"], strict=True)
    )
    assert [result.start, *(step.criterion for step in listed)] == pytest.approx(case["path"], rel=1e-10)


@each_case("subsets")
def test_subsets_match_every_model_fitted_by_r(case):
    result = best_subsets(candidates_of(case, "bic"))
    assert [subset.criterion for subset in result.best] == pytest.approx(case["criteria"], rel=1e-10)
    assert case["criteria"][len(result.selected)] == pytest.approx(min(case["criteria"]), rel=1e-10)


@each_case("leaps")
def test_subsets_match_leaps(case):
    best = best_subsets(candidates_of(case, "aic")).best
    assert [[case["terms"][term] for term in subset.terms] for subset in best[1:]] == case["best"]


@pytest.mark.parametrize("seed", range(15))
def test_subsets_match_brute_force_and_prefer_earlier_terms(seed, monkeypatch):
    # With almost no help from the narrow search, and many batches, the bounds have to be right.
    monkeypatch.setattr(subsets, "_BEAM", 1)
    monkeypatch.setattr(subsets, "_BATCH_CELLS", 500)
    x, y = awkward(seed, 25, 8)
    for size, subset in enumerate(best_subsets(plain_candidates(x, y)).best):
        scores = {}
        for model in combinations(range(8), size):
            design = np.column_stack([np.ones(25), x[:, model] - x[0, model]])
            b, _, rank, _ = np.linalg.lstsq(design, y, rcond=1e-10)
            scores[model] = 25 * np.log(np.square(y - design @ b).sum()) + np.log(25) * rank
        assert subset.terms == next(model for model in scores if scores[model] < min(scores.values()) + 1e-9)


def test_an_exact_fit_keeps_only_the_terms_that_it_needs():
    x = np.random.default_rng(0).normal(size=(60, 25))
    candidates = plain_candidates(x, 3 + x[:, 4] - 2 * x[:, 17])
    assert stepwise(candidates).selected == best_subsets(candidates).selected == (4, 17)


@pytest.mark.parametrize("scale", [1e-170, 1e170])
def test_units_change_nothing(scale):
    x, y = awkward(4, 50, 6)
    assert stepwise(plain_candidates(x * scale, y * scale)).selected == stepwise(plain_candidates(x, y)).selected
    folds = drawn_folds(np.arange(50), 5, 0)
    plain, scaled = (in_blocks(with_constant(x * unit, y * unit), folds, 20) for unit in (1, scale))
    assert cross_validate(scaled).rmse / scale == pytest.approx(cross_validate(plain).rmse)
    slopes = [Lasso(triangles.whole, True).path().coefficients[:, 1:] for triangles in (plain, scaled)]
    assert slopes[0] == pytest.approx(slopes[1])


def test_a_search_that_is_too_long_is_refused(monkeypatch):
    monkeypatch.setattr(subsets, "_MOST_WORK", 1000)
    with pytest.raises(LmfitError, match="gave up"):
        best_subsets(plain_candidates(*awkward(4, 60, 12)))


def test_input_past_the_limits_is_refused():
    x, y = awkward(4, 60, MOST_TERMS + 1)
    with pytest.raises(LmfitError, match=f"can search {MOST_TERMS} terms"):
        best_subsets(plain_candidates(x, y))
    with pytest.raises(LmfitError, match="has no BIC"):
        plain_candidates(x[:20], y[:20])
    with pytest.raises(LmfitError, match="Use fewer folds"):
        FoldTriangles.of(with_constant(x, y), np.arange(60), MOST_FOLDS + 1)


@pytest.mark.parametrize("size", [7, 90])
@each_case("cv")
def test_cross_validation_matches_refitting_in_r(case, size):
    block = block_of(case, [*[CONSTANT] * case["intercept"], *terms_of(case)])
    result = cross_validate(in_blocks(block, column("fold")[:, 0].astype(int), size), case["forward"])
    assert result.error_norms**2 == pytest.approx(case["squares"], rel=1e-10)
    assert bool(result.not_estimable) == ("lone" in case["terms"])


def test_a_level_that_only_one_fold_has_is_reported():
    x, y = awkward(1, 200, 5)
    folds = np.arange(200) % 4
    for rare in (np.arange(200) == 6), (np.arange(200) != 6):
        result = cross_validate(in_blocks(with_constant(np.column_stack([x, rare]), y), folds, 64))
        assert {fold: columns.tolist() for fold, columns in result.not_estimable.items()} == {2: [6]}
        assert result.rows.sum() == 200


def test_leaving_one_out_gives_press():
    x, y = awkward(8, 400, 4)
    weights = np.random.default_rng(0).uniform(0.5, 2, 400)
    block = with_constant(x, y, weights)
    weighted = block.weighted(block.values.copy())
    q = np.linalg.qr(weighted[:, :-1]).Q
    press = np.square((weighted[:, -1] - q @ (weighted[:, -1] @ q)) / (1 - np.square(q).sum(axis=1))).sum()
    result = cross_validate(in_blocks(block, drawn_folds(np.arange(400), 400, 3), 90))
    assert result.rmse == pytest.approx(np.sqrt(press / weights.sum()), rel=1e-10)
    assert result.r_squared(2 * press**0.5) == pytest.approx(0.75)


@pytest.mark.parametrize(("count", "size"), [(3, 9000), (3, 500), (150, 700)])
def test_folds_keep_small_errors_beside_large_offsets(count, size):
    # The errors are those of the noise alone, since the rest of y is exactly linear. All the values are exact.
    random = np.random.default_rng(1)
    x = np.column_stack([np.arange(9000.0), np.arange(9000) + random.integers(0, 2, 9000)])
    noise = random.integers(-9, 10, 9000) / 1024
    folds = drawn_folds(np.arange(9000), count, 0)
    design, squares = np.column_stack([np.ones(9000), x[:, 0] / 9000, x[:, 1] - x[:, 0]]), 0.0
    for held in (folds == fold for fold in range(count)):
        squares += np.square(noise[held] - design[held] @ np.linalg.lstsq(design[~held], noise[~held])[0]).sum()
    result = cross_validate(in_blocks(with_constant(x + 2**31, 2**33 + x @ [3, -1] + noise), folds, size))
    assert result.rmse == pytest.approx(np.sqrt(squares / 9000), rel=1e-9)
    assert not result.not_estimable


def test_drawn_folds_are_even_and_follow_no_cycle():
    rows = np.arange(70_003)
    folds = drawn_folds(rows, 7, 0)
    assert np.ptp(np.bincount(folds)) == 1
    assert (drawn_folds(rows[1234:], 7, 0) == folds[1234:]).all()
    for other in rows % 7, drawn_folds(rows, 7, 1), drawn_folds(rows, 7, 2**63 - 1):
        assert np.bincount(folds * 7 + other) == pytest.approx(np.full(49, len(rows) / 49), rel=0.25)


@each_case("lasso")
def test_the_lasso_matches_glmnet(case):
    rows, at = case["rows"], case["at"]
    triangles = in_blocks(block_of(case, [CONSTANT, *terms_of(case)], rows), column("fold")[:rows, 0].astype(int), 40)
    path = Lasso(triangles.whole, case["intercept"]).path()
    assert len(path.lambdas) == case["count"]
    assert path.lambdas[at] == pytest.approx(case["lambdas"], rel=1e-10)
    assert path.r_squared[at] == pytest.approx(case["r_squared"], rel=1e-8)
    assert path.coefficients[at] == pytest.approx(np.array(case["coefficients"]), rel=1e-7, abs=1e-10)
    if case["best"]:
        errors = lasso_errors(triangles, case["intercept"], path.lambdas)
        assert errors.rmse[at] ** 2 == pytest.approx(case["mse"], rel=1e-8)
        assert errors.rmse_high[at] ** 2 == pytest.approx(case["mse_high"], rel=1e-8)
        assert path.lambdas[errors.best] == pytest.approx(case["best"])


def assert_optimal(x, y):
    """The conditions of Karush, Kuhn and Tucker, on the rows themselves."""
    lasso = Lasso(Triangle.of(with_constant(x, y)), True)
    top = lasso.path().lambdas[0]
    path = lasso.at(top * np.append(np.geomspace(1, 1e-5, 30), 0))
    varies, slopes = ~lasso.constant, path.coefficients[:, 1:]
    assert (varies == (np.ptp(x, axis=0) > 0)).all()
    assert not slopes[0].any() and not slopes[:, ~varies].any()
    residuals = y - path.coefficients[:, :1] - slopes @ x.T
    gradient = residuals @ ((x - x.mean(axis=0))[:, varies] / x.std(axis=0)[varies]) / len(y)
    assert (np.abs(gradient) <= path.lambdas[:, None] + 1e-10 * top).all()
    assert (np.abs(gradient - path.lambdas[:, None] * np.sign(slopes[:, varies])) <= 1e-10 * top)[
        slopes[:, varies] != 0
    ].all()


@pytest.mark.parametrize(("rows", "width"), [(60, 12), (7, 40), (30, 90)])
@pytest.mark.parametrize("seed", range(10))
def test_the_lasso_is_optimal_with_collinear_and_many_columns(seed, rows, width):
    assert_optimal(*awkward(seed, rows, width))


@pytest.mark.parametrize("seed", range(20))
def test_the_lasso_is_optimal_when_columns_nearly_tie(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(60, 1)) + 1e-5 * random.normal(size=(60, 30))
    y = x[:, :5] @ [1, -1, 2, 1, 1] + 1e-6 * random.normal(size=60)
    path = Lasso(Triangle.of(with_constant(x, y)), True).path()
    slopes = path.coefficients[:, 1:]
    residuals = y - path.coefficients[:, :1] - slopes @ x.T
    gradient = residuals @ ((x - x.mean(axis=0)) / x.std(axis=0)) / len(y) / path.lambdas[:, None]
    assert np.abs(gradient).max() < 1 + 1e-8 and np.abs(gradient - np.sign(slopes))[slopes != 0].max() < 1e-8


def test_the_lasso_is_optimal_when_columns_tie():
    x = np.array(list(product([0.0, 1.0], repeat=4)))
    products = np.column_stack([x[:, i] * x[:, j] for i, j in combinations(range(4), 2)])
    assert_optimal(np.hstack([x, 1 - x, products]), x.sum(axis=1) ** 2)


def test_the_lasso_with_nothing_to_explain_is_the_mean():
    x, y = awkward(4, 20, 4)
    for columns, response in (x, np.full(20, 0.3)), (x[:, :0], y):
        path = Lasso(Triangle.of(with_constant(columns, response)), True).path()
        assert path.coefficients == pytest.approx(np.array([[response.mean(), *[0] * columns.shape[1]]]))
