"""lmfit columns, and lmfit with no formula."""

import shlex

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lmcli
from tests.conftest import FIXTURES
from tests.tables import assert_close, column, write


def by_name(result):
    return {record["name"]: record for record in result["columns"]}


def test_each_type(lmfit):
    path = write(
        "d.csv", "n,l,d,t,s\n1,TRUE,2024-01-01,2024-01-01 10:00,b\n,F,2024-01-05,,a\n4,F,,2024-01-01 11:00,b\n"
    )
    keys = "name", "type", "missing", "distinct", "min", "max", "mean"
    found = lmfit.json(path)
    assert [tuple(map(record.get, keys)) for record in found["columns"]] == [
        ("n", "number", 1, 2, 1, 4, 2.5),
        ("l", "logical", 0, 2, 0, 1, 1 / 3),
        ("d", "date", 1, 2, "2024-01-01", "2024-01-05", "2024-01-03"),
        ("t", "timestamp", 1, 2, "2024-01-01T10:00:00Z", "2024-01-01T11:00:00Z", "2024-01-01T10:30:00Z"),
        ("s", "text", 0, 2, None, None, None),
    ]
    assert found["columns"][4]["levels"] == [{"level": "b", "rows": 2}, {"level": "a", "rows": 1}]
    assert found == lmfit.json("columns", path) == lmcli.columns(path).to_dict()
    assert lmcli.columns(path).columns["name"].to_pylist() == list("nldts")
    assert lmfit.out(path, "--format", "csv").startswith(",".join(keys))
    assert by_name(lmfit.json(path, "--where", 's == "b"'))["l"]["mean"] == 0.5


@pytest.mark.parametrize("part_bytes", [2000, 1 << 20])
def test_any_part_size_gives_the_exact_counts(lmfit, small_parts, part_bytes):
    random = np.random.default_rng(1)
    data = {
        "sorted": np.sort(random.lognormal(size=3000) - 2),
        "offset": 2e9 + random.normal(size=3000),
        "huge": random.uniform(-1, 1, 3000) * 1.7e308,
        "late": np.where(np.arange(3000) < 2500, 0, random.normal(size=3000) * 1e-9),
        "most": np.arange(3000) % 1000,
        "more": np.arange(3000) % 1001,
    }
    small_parts(part_bytes)
    found = by_name(lmfit.json(write("d.csv", data)))
    assert column(found.values(), "distinct") == [None, None, None, 501, 1000, None]
    for name, values in data.items():
        assert_close(found[name], {"min": float(values.min()), "max": float(values.max())}, rel=0)
        assert found[name]["mean"] == pytest.approx((values / 3000).sum(), rel=1e-11)
        # The end of a bar may be off by a 500th of the range.
        shares = (values / 2 - values.min() / 2) / (values.max() / 2 - values.min() / 2)
        for bar, rows in enumerate(np.cumsum(found[name]["histogram"]), 1):
            assert (shares < bar / 10).sum() <= rows <= (shares <= bar / 10 + 1 / 500).sum()


def test_a_column_with_a_fault_is_listed_with_its_reason(lmfit):
    faults = {
        "day": (["01/02/2024", "03/04/2024"] * 6, "--date-format"),
        "stray": ([*range(11), "?"], "--na '?'"),
        "coded": ([*range(10), -999, -999], "--na -999"),
        "country": (["NA", "ZA", "BW"] * 4, "Namibia"),
        "soil": (["Clay", "clay"] * 6, "tolower(soil)"),
        "rate": ([*range(11), "inf"], "infinite"),
        "town": (["K\udcf6ln", "Bonn"] * 6, "--encoding"),
    }
    data = {name: cells for name, (cells, _) in faults.items()} | {"y": np.arange(12) ** 2, "x": [3, 1, 4] * 4}
    rows = [[*data, "twin", "twin"], *([*row, 1, 2] for row in zip(*data.values(), strict=True))]
    path = write("d.csv", "".join(",".join(map(str, row)) + "\n" for row in rows).encode(errors="surrogateescape"))
    found, shown = lmfit.json(path), " ".join(lmfit.out(path).split())
    for name, (_, words) in (faults | {"twin": (None, "more than one column")}).items():
        assert words in by_name(found)[name]["problems"][0] and words in shown
    assert found["formula"] == "y ~ x" and by_name(found)["y"]["max"] == 121


def test_typed_columns(lmfit):
    table = {"tags": [[1], [2]], "dose": pa.array([0.1, 0.2], pa.float32()), "none": [None, None]}
    pq.write_table(pa.table(table), "d.parquet")
    tags, dose, none = lmfit.json("d.parquet")["columns"]
    assert tags["type"] is None and "list<" in tags["problems"][0]
    assert (dose["min"], dose["max"], none["missing"], none["distinct"]) == (0.1, 0.2, 2, 0)


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        (",x,y\n0,1.5,3\n1,2.5,4\n2,3.1,9\n", ["", "x", "y"], 3),
        ("Source,Census,\nland,2019,2020\na,1.5,3\nb,2.5,4\n", ["land", "2019", "2020"], 2),
        ("x,y\n", ["x", "y"], 0),
    ],
)
def test_the_header_is_found_without_a_formula(lmfit, text, names, rows):
    found = lmfit.json(write("d.csv", text))
    assert (column(found["columns"], "name"), found["rows"]["read"]) == (names, rows)


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.csv")), ids=lambda path: path.name)
def test_the_formula_can_be_typed_as_it_is_shown(lmfit, path):
    (formula,) = shlex.split(lmfit.out(path).partition("A formula to try")[2])
    assert lmfit.json(path, formula)["fit"]["df_residual"] > 0


def test_a_formula_that_lacks_its_tilde_is_not_taken_for_a_file(lmfit, mtcars):
    assert '"y ~ x + z"' in lmfit.error(mtcars, "mpg = wt")


def test_names_are_shown_as_text(lmfit):
    path = write("d.csv", {"\x1b[31m<b>": ["\x1b[2J", "b"], "y": [1, 2]})
    assert "\x1b" not in lmfit.out(path) and "<b>" not in lmfit.out(path, "--format", "html")
