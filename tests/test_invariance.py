"""Block size, thread count, file format and the sparse route never change an answer."""

import csv
import gzip
import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lmcli.engine.summaries import total
from lmcli.estimators import sparse_triangles
from lmcli.linalg.quantiles import Bracketed, Sketch
from lmcli.readers.labels import r_number, value_names
from tests.tables import assert_close, column, note_codes, write


def made_up(seed, rows=400):
    random = np.random.default_rng(seed)
    x, z, noise = random.normal(size=(3, rows)).round(4)
    store = random.integers(40, size=rows)
    return {
        "y": (x + store / 20 + noise * (1 + abs(z))).round(4).tolist(),
        "x": [None if random.random() < 0.03 else value for value in x.tolist()],
        "z": z.tolist(),
        "t": (1.7e9 + random.integers(1000, size=rows)).tolist(),
        "w": random.integers(0, 9, rows).tolist(),
        # The baseline comes last.
        "g": [*random.choice(["b", "C", "d"], rows - 9).tolist(), *"aaaaaaaaa"],
        "store": [f"s{code}" for code in store],
        "state": [f"t{code // 2}" for code in store],
        "day": random.integers(25, size=rows).tolist(),
    }


COMMANDS = [
    ["fit", "y ~ x * g + t", "--weights", "w"],
    ["fit", "y ~ poly(x, 3) + ns(z, df = 4) + scale(t) + I(w > median(w))", "--where", "z > mean(z) - 1"],
    ["fit", "y ~ cut(z, 3) + x", "y ~ bs(z, df = 5)", "--se", "hc3"],
    ["fit", "y ~ x + z", "--se", "hac", "--lags", "17", "--test", "x = z"],
    ["fit", "y ~ x + g", "--cluster", "store", "--cluster", "day"],
    ["fit", "y ~ x + z | store + g:day", "--cluster", "store", "--weights", "w"],
    ["fit", "y ~ scale(x) + z", "--by", "g", "--se", "hc1"],
    ["anova", "y ~ g * x", "--type", "2"],
    ["means", "y ~ g + log(t) + x", "--of", "g"],
    ["diagnose", "y ~ x + g + z", "--weights", "w"],
]


@pytest.mark.parametrize(("seed", "arguments"), list(enumerate(COMMANDS)), ids=[" ".join(a) for a in COMMANDS])
def test_any_blocks_threads_and_format(lmfit, small_parts, seed, arguments):
    command, *rest = arguments
    data = made_up(seed)
    path = write("d.csv", data)
    write("d.csv.gz", gzip.compress(path.read_bytes()))
    pq.write_table(pa.table(data), "d.parquet", row_group_size=90)
    whole = lmfit.json(command, path, *rest)
    for size in (300, 4000):
        small_parts(size)
        one, three = (lmfit.out(command, path, *rest, "--json", "--threads", threads) for threads in (1, 3))
        assert one == three == lmfit.out(command, "d.csv.gz", *rest, "--json")
        assert_close(json.loads(one), whole, rel=1e-8, abs=1e-12)
        assert_close(lmfit.json(command, "d.parquet", *rest), whole, rel=1e-8, abs=1e-12)


@pytest.mark.parametrize("odd", ["plain", "gaps", "quoted lines", "long row"])
def test_wide_rows_in_any_parser_blocks(lmfit, monkeypatch, odd):
    random = np.random.default_rng(17)
    data = {f"x{i}": values.tolist() for i, values in enumerate(random.normal(size=(40, 600)).round(3))}
    data["g"] = [*random.choice(["b", "c\nd" if odd == "quoted lines" else "c"], 590).tolist(), *"a" * 10]
    data["remark"] = [""] * 599 + ["so " * 5000 * (odd == "long row")]
    if odd == "gaps":
        data["x7"][450] = data["g"][500] = None
    pq.write_table(pa.table(data), "d.parquet")
    with open("d.csv", "w", newline="") as file:
        csv.writer(file).writerows([data, *zip(*data.values(), strict=True)])
    expected = lmfit.json("d.parquet", "x0 ~ . - remark")
    for size in (7, 20, 101):
        monkeypatch.setattr("lmcli.readers.delimited.parser._CACHED_BYTES_PER_FIELD", size)
        assert_close(lmfit.json("d.csv", "x0 ~ . - remark"), expected, rel=1e-12)


def test_augment_in_any_blocks(lmfit, small_parts):
    def rows():
        table = csv.reader(io.StringIO(lmfit.out("augment", "d.csv", "y ~ x + g", "--weights", "w")))
        return [[*row[:9], *(float(cell) if cell else None for cell in row[9:])] for row in list(table)[1:]]

    write("d.csv", made_up(0))
    whole = rows()
    small_parts()
    assert_close(rows(), whole, abs=1e-12)


@pytest.fixture
def sparse_route(monkeypatch):
    """Call it to send small data the way of large factors, with no refinement to hide an error."""
    triangles = []
    assemble = sparse_triangles.assemble

    def switch():
        monkeypatch.setattr("lmcli.estimators.least_squares.SPARSE_WORK", 0)
        monkeypatch.setattr("lmcli.linalg.refine.worthwhile", lambda *_: False)
        monkeypatch.setattr(sparse_triangles, "assemble", lambda *a: triangles.append(assemble(*a)) or triangles[-1])
        return triangles

    return switch


@pytest.mark.parametrize(
    "arguments",
    [
        ["fit", "y ~ x + store + factor(day) + g + z"],
        ["fit", "y ~ state + x + store + I(as.numeric(factor(store))^2)", "--weights", "w", "--se", "hc1"],
        ["fit", "y ~ 0 + store + x", "--se", "hc3", "--weights", "w"],
        ["fit", "y ~ state * x + C(day, Sum)", "--cluster", "store", "--cluster", "day"],
        ["fit", "y ~ poly(z, 2):state + g", "--se", "hc2"],
        ["fit", "y ~ state * I(z > 0) + x", "--se", "hac"],
        ["anova", "y ~ state + store + x", "--type", "2"],
        ["diagnose", "y ~ store + x + z", "--weights", "w"],
    ],
    ids=" ".join,
)
def test_large_factors_give_the_dense_answer(lmfit, small_parts, sparse_route, arguments):
    command, *rest = arguments
    path = write("d.csv", made_up(11, rows=1500))
    dense = lmfit.json(command, path, *rest)
    small_parts(8000)
    triangles = sparse_route()
    assert_close(lmfit.json(command, path, *rest), dense, rel=1e-9, abs=1e-11)
    assert triangles
    assert None not in triangles


def test_ill_conditioned_cells_fall_back_to_dense_columns(lmfit, sparse_route):
    path, formula = write("d.csv", made_up(12, rows=1500)), "y ~ state / (z + I(z + 1e-8 * x))"
    dense = lmfit.json(path, formula)
    sparse_route()
    assert_close(lmfit.json(path, formula)["fit"], {key: dense["fit"][key] for key in ("rank", "sigma")}, rel=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_streamed_quantiles_are_exact(seed):
    random = np.random.default_rng(seed)
    values = [random.normal(size=20_000), random.integers(3, size=20_000) / 2, np.arange(20_000.0)][seed % 3]
    blocks = np.split(values, np.unique(random.integers(1, len(values), 2 + 3 * seed)))
    shares = np.array([0, 0.01, 0.25, 0.5, 2 / 3, 1])
    brackets = total(map(Sketch.of, blocks)).brackets(shares)
    found = total(Bracketed.of(block, brackets) for block in blocks).quantiles(shares, brackets, len(values))
    assert found == pytest.approx(np.quantile(values, shares), rel=1e-14)


def test_numbers_get_the_same_labels_together_as_alone():
    random = np.random.default_rng(19)
    sized = zip(
        random.normal(size=5000) * 10.0 ** random.integers(-7, 12, 5000), random.integers(17, size=5000), strict=True
    )
    values = [float(f"{value:.{digits}e}") for value, digits in sized] + [0.001, 0.0001, 0.1 + 0.2, np.inf, 1e300]
    fractions = np.array([value for value in values if not value.is_integer() or value > 1e19])
    assert value_names(fractions, "number").to_pylist() == list(map(r_number, fractions))


def test_each_group_gives_what_a_file_of_its_rows_gives(lmfit, small_parts):
    path, formula = write("d.csv", made_up(13)), "y ~ poly(z, 2) + x + factor(w > 4)"
    small_parts()
    models = lmfit.json(path, formula, "--by", "g", "--where", "day > 1")["models"]
    assert [model["group"] for model in models] == [{"g": label} for label in "abCd"]
    for model in models:
        alone = lmfit.json(path, formula, "--where", f"day > 1 & g == '{model['group']['g']}'")
        assert_close(model, {key: alone[key] for key in ("coefficients", "fit", "residuals")}, rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("part_bytes", [64, 200])
def test_groups_keep_their_rows_in_order_when_buckets_are_dealt_again(lmfit, small_parts, monkeypatch, part_bytes):
    data = made_up(18, rows=3000)
    arguments = [write("d.csv", data), "y ~ x + g", "--by", "day", "--se", "hac", "--lags", "2"]
    whole = lmfit.json(*arguments)
    small_parts(20 * part_bytes)
    monkeypatch.setattr("lmcli.engine.spill.MEMORY_BUDGET", 40 * part_bytes)
    monkeypatch.setattr("lmcli.engine.partition._BATCHES_IN_BUDGET", 2)
    assert_close(lmfit.json(*arguments, "--threads", "3"), whole, rel=1e-8, abs=1e-12)


def test_groups_that_cannot_be_fitted_get_a_note(lmfit):
    path = write("d.csv", "y,x,a,b\n1,1,10,u\n2,3,10,u\n4,4,10,u\n5,,9,u\n1,2,,u\n3,1,10,v\n")
    models = lmfit.json(path, "y ~ x", "--by", "a", "--by", "b")["models"]
    assert column(models, "group") == [{"a": "9", "b": "u"}, {"a": "10", "b": "u"}, {"a": "10", "b": "v"}]
    assert [note_codes(model)[0] for model in models] == ["not_fitted", "no_group", "aliased"]
    assert models[0].keys() == models[1].keys()


def test_a_fault_in_a_group_names_its_row_in_the_file(lmfit, small_parts):
    data = made_up(14)
    data["t"][333] = 0
    small_parts()
    assert "row 334 of d.csv" in lmfit.error(write("d.csv", data), "y ~ log(t)", "--by", "g")


def test_absorbed_ids_match_across_spellings_and_formats(lmfit, small_parts):
    data = made_up(15)
    data["day"][390:] = ["07"] * 5 + ["7.0", " 7", None, "07", "7"]
    texts = [None if day is None else f"d{str(day).strip().removesuffix('.0')}" for day in data["day"]]
    expected = lmfit.json(write("text.csv", data | {"day": texts}), "y ~ x | day", "--cluster", "day")
    pq.write_table(pa.table({name: values[:200] for name, values in data.items()}), "a.parquet")
    small_parts()
    rest = write("b.csv", {name: values[200:] for name, values in data.items()})
    assert_close(lmfit.json("a.parquet", rest, "y ~ x | day", "--cluster", "day"), expected, abs=1e-12)


def test_absorbed_ids_of_any_length(lmfit, small_parts):
    data = made_up(18)
    data["day"][300:] = [day * 10**10 if day % 2 else day for day in data["day"][300:]]
    expected = lmfit.json(write("text.csv", data | {"day": [f"d{day}" for day in data["day"]]}), "y ~ x | day")
    small_parts()
    assert_close(lmfit.json(write("d.csv", data), "y ~ x | day"), expected, abs=1e-12)


def test_absorbing_well_connected_factors_equals_dummies(lmfit):
    path = write("d.csv", made_up(16, rows=6000))
    absorbed, dummies = (lmfit.json(path, f"y ~ x {mark} store + factor(day)") for mark in "|+")
    assert_close(absorbed["coefficients"][0], {k: dummies["coefficients"][1][k] for k in ("estimate", "std_error")})
