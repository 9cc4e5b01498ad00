"""Several files, and folders of them, are one table."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.tables import assert_close, note_codes, write

_random = np.random.default_rng(4)
DATA = {
    "y": _random.normal(size=36).round(3).tolist(),
    "x": _random.normal(size=36).round(3).tolist(),
    "site": [site for site in ("a b", "c", "d") for _ in range(12)],
    "year": [2023 + i // 6 % 2 for i in range(36)],
}
FORMULA = "y ~ x + site + year"


def part(index, names=tuple(DATA)):
    return {name: DATA[name][6 * index : 6 * index + 6] for name in names}


@pytest.fixture
def expected(lmfit):
    return lmfit.json(write("all.csv", DATA), FORMULA, "--se", "hac")


def test_columns_match_by_name_across_formats(lmfit, expected):
    paths = [write(f"{i}.csv", part(i, list(DATA)[:: (-1) ** i])) for i in range(5)]
    pq.write_table(pa.table(part(5) | {"extra": range(6)}), "5.parquet")
    assert_close(lmfit.json(*paths, "5.parquet", FORMULA, "--se", "hac"), expected)


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_key_value_folders_are_columns(lmfit, expected, ending):
    for i in range(6):
        site, year = DATA["site"][6 * i].replace(" ", "%20"), DATA["year"][6 * i]
        path = write(f"data/site={site}/year={year}/part-0.{ending}", part(i, ("y", "x")))
        if ending == "parquet":
            pq.write_table(pa.table(part(i, ("y", "x"))), path)
    write("data/_SUCCESS", "")
    assert_close(lmfit.json("data", FORMULA, "--se", "hac"), expected)
    assert_close(lmfit.json("data", "y ~ .", "--se", "hac")["fit"], expected["fit"])


def test_numbered_parts_are_read_in_number_order(lmfit, expected):
    for i in range(6):
        write(f"data/part-{i * 4}.csv", part(i))
    write("data/README.md", "notes")
    found = lmfit.json("data", FORMULA, "--se", "hac")
    assert_close(found["coefficients"], expected["coefficients"])
    assert note_codes(found) == ["files_ignored"]


def test_each_file_may_end_in_its_own_total(lmfit):
    paths = [write(f"{i}.csv", "y,x\n1,2\n2,5\n4,1\n7,Total\n") for i in range(3)]
    assert lmfit.json(*paths, "y ~ x")["rows"]["read"] == 9


@pytest.mark.parametrize(
    ("odd", "words"),
    [
        (part(1, ("y", "site", "year")), ["odd.csv", "no column x"]),
        (part(1) | {"x": list("uvwxyz")}, ["odd.csv", "row 1", '"u"']),
        (part(1) | {"x": [1, 2, "inf", 4, 5, 6]}, ["odd.csv", "row 3", "infinite"]),
        (part(1) | {"site": [1.5, 2.5] * 3}, ["odd.csv", "site"]),
    ],
)
def test_an_odd_part_is_named(lmfit, odd, words):
    message = lmfit.error(write("all.csv", DATA), write("odd.csv", odd), FORMULA)
    assert all(word in message for word in words), message


def test_a_parquet_part_of_another_type_is_named(lmfit):
    pq.write_table(pa.table(DATA), "a.parquet")
    pq.write_table(pa.table(part(1) | {"year": ["2024"] * 6}), "b.parquet")
    assert "type text in b.parquet" in lmfit.error("a.parquet", "b.parquet", FORMULA)


def test_refusals(lmfit):
    assert "twice" in lmfit.error(write("data/a.csv", DATA), "data", FORMULA)
    assert "no data files" in lmfit.error(write("other/a.txt", "").parent, FORMULA)
