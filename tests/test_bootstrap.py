"""The wild cluster bootstrap, against refitting the rows for every pattern of signs."""

from itertools import product

import numpy as np
import pytest

from tests.tables import column, note_codes, write


def states(seed, clusters=7, rows=150):
    random = np.random.default_rng(seed)
    state, year = random.integers(clusters, size=rows), random.integers(2001, 2007, rows)
    treated, x = (state % 2 == 0) & (year > 2003), random.normal(size=rows).round(2)
    y = 0.4 * treated + 0.1 * x + random.normal(size=(clusters, 2007))[state, year] + random.normal(size=rows)
    return {"y": y, "d": treated * 1, "x": x, "state": state, "year": year, "w": random.integers(1, 5, rows)}


def refitted(data, dummies, weights):
    """For d and x. Constant factors in the errors cancel between the draws and the data."""
    members, root = np.eye(data["state"].max() + 1)[data["state"]], np.sqrt(weights)
    others = [np.ones(len(root)), *(data[name] == level for name in dummies for level in np.unique(data[name])[1:])]
    x, y = np.column_stack([data["d"], data["x"], *others]) * root[:, None], data["y"] * root
    solver = np.linalg.pinv(x)

    def statistic(y, j):
        return abs(solver[j] @ y) / np.linalg.norm((solver[j] * (y - x @ solver @ y)) @ members)

    found = []
    for j in (0, 1):
        rest = np.delete(x, j, axis=1)
        fitted = rest @ np.linalg.lstsq(rest, y)[0]
        draws = [fitted + (y - fitted) * (members @ signs) for signs in product((1, -1), repeat=members.shape[1])]
        found.append(np.mean([statistic(draw, j) >= statistic(y, j) - 1e-9 for draw in draws]))
    return found


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("absorbed", [(), ("state",), ("year",), ("state", "year")])
@pytest.mark.parametrize("seed", [1, 2])
def test_equals_refitting(lmfit, small_parts, seed, absorbed, weighted):
    small_parts(1500)
    data = states(seed)
    path = write("d.csv", {name: values.tolist() for name, values in data.items()})
    formula = "y ~ d + x" + " | " * bool(absorbed) + " + ".join(absorbed)
    found = lmfit.json(path, formula, "--cluster", "state", "--bootstrap", 999, *["--weights", "w"] * weighted)
    expected = refitted(data, absorbed, data["w"] if weighted else np.ones(len(data["w"])))
    assert column(found["coefficients"], "p_bootstrap")[-2:] == expected
    plain = lmfit.json(path, formula, "--cluster", "state", *["--weights", "w"] * weighted)
    assert column(found["coefficients"], "std_error") == pytest.approx(column(plain["coefficients"], "std_error"))
    assert ("few_clusters" in note_codes(plain), "few_clusters" in note_codes(found)) == (True, False)


def test_random_draws_follow_the_seed_and_approach_the_exact_value(lmfit, small_parts):
    data = states(3, clusters=12)
    path = write("d.csv", {name: values.tolist() for name, values in data.items()})

    def p_values(*options):
        return column(lmfit.json(path, "y ~ d + x", "--cluster", "state", *options)["coefficients"], "p_bootstrap")

    drawn = p_values("--bootstrap", 4000)
    assert drawn == pytest.approx(p_values("--bootstrap", 4096), abs=0.03)
    assert drawn != p_values("--bootstrap", 4000, "--seed", 2)
    small_parts(500)
    assert drawn == p_values("--bootstrap", 4000)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["mpg ~ wt"], "needs one --cluster"), (["mpg ~ 1 | wt ~ hp", "--cluster", "carb"], "least squares")],
)
def test_refusals(lmfit, mtcars, arguments, words):
    assert words in lmfit.error(mtcars, *arguments, "--bootstrap", 99)
