"""Wide triangles are worked on by panels, and give what one column at a time does."""

import numpy as np
import pyarrow as pa
import pytest

import lmcli
from lmcli.linalg.rank import echelon
from lmcli.linalg.reflections import first_entries, householder
from tests.tables import assert_close

WIDTH = 230


def staircases():
    random = np.random.default_rng(0)
    a, b, c = np.triu(random.normal(size=(3, WIDTH, WIDTH))) + 20 * np.eye(WIDTH)
    gaps = a * (np.arange(WIDTH) % 5 > 0)[:, None]
    return {
        "a triangle": a,
        "three stacked": np.vstack([a, b, c]),
        "columns left out": np.delete(a, [3, 70, 71, 200], axis=1),
        "empty rows": np.vstack([gaps, gaps[::-1] * 2]),
        "fewer rows than columns": np.vstack([a[:60], b[100:180]]),
        "a few full rows": np.vstack([a, random.normal(size=(9, WIDTH))]),
    }


@pytest.mark.parametrize("name", staircases())
def test_a_staircase_keeps_its_inner_products(name):
    matrix = staircases()[name]
    assert first_entries(matrix) is not None
    r = householder(matrix)
    assert r.shape == (min(matrix.shape), matrix.shape[1]) and not np.tril(r, -1).any()
    assert np.abs(r.T @ r - matrix.T @ matrix).max() < 1e-11


@pytest.mark.parametrize("share", [0.02, 0.3, 0.9])
def test_aliased_columns_are_found_in_every_panel(share):
    random = np.random.default_rng(1)
    matrix = random.normal(size=(600, WIDTH + 1))
    aliased = np.flatnonzero(random.random(WIDTH - 2) < share) + 2
    for column in aliased:
        matrix[:, column] = matrix[:, random.choice(column, 2, replace=False)] @ [0.6, 0.8]
    kept, r, inverse = echelon(np.linalg.qr(matrix / 25, mode="r"), np.full(WIDTH + 1, 1e-12))
    assert kept.tolist() == sorted({*range(WIDTH)} - {*aliased})
    expected = np.linalg.lstsq(matrix[:, kept], matrix)[0]
    assert np.abs(inverse @ r[: len(kept)] - expected).max() < 1e-11


@pytest.fixture
def table():
    random = np.random.default_rng(2)
    store, (x, z, noise) = random.integers(110, size=4000), random.normal(size=(3, 4000))
    y = x * np.sin(store) + store % 3 + noise
    return pa.table(
        {
            "y": y,
            "x": x,
            "z": z,
            "both": x + z,
            "store": np.char.add("s", store.astype(str)),
            "fold": np.arange(4000) % 3,
        }
    )


def test_wide_folds_are_refits(table):
    formula, errors = "y ~ x * store + z + both", []
    for fold in range(3):
        held_out = table.filter(table["fold"].to_numpy() == fold)
        predicted = lmcli.fit(table, formula, where=f"fold != {fold}").predict(held_out)["predicted"]
        errors += [*held_out["y"].to_numpy() - predicted.to_numpy()]
    found = [lmcli.fit(table, formula, cv_by="fold", threads=count).to_dict()["fit"]["cv_rmse"] for count in (1, 3)]
    assert found[0] == found[1] == pytest.approx(np.sqrt(np.mean(np.square(errors))), rel=1e-11)


def test_subsets_of_wide_terms_are_those_of_the_stacked_loops(table, monkeypatch):
    def search():
        return lmcli.select(table, "y ~ x * store + z + both + fold", method="subsets").to_dict()

    by_products = search()
    monkeypatch.setattr("lmcli.linalg.selection.stacks.PANEL", 10_000)
    assert_close(by_products, search(), rel=1e-9)
