"""Several files, and folders of them, are one table."""

import os
from pathlib import PureWindowsPath

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lmcli.readers.paths import shared_root
from lmcli.readers.scan import Scan
from tests.tables import assert_close, note_codes, write

_random = np.random.default_rng(4)
DATA = {
    "y": _random.normal(size=36).round(3).tolist(),
    "x": _random.normal(size=36).round(3).tolist(),
    "site": [site for site in ("a b", "c", "d") for _ in range(12)],
    "year": [2023 + i // 6 % 2 for i in range(36)],
}
FORMULA = "y ~ x + site + year"
# These errors depend on the order of the rows.
IN_ORDER = "--se", "hac", "--time", "row_number()"


def part(index, names=tuple(DATA)):
    return {name: DATA[name][6 * index : 6 * index + 6] for name in names}


@pytest.fixture
def expected(lmfit):
    return lmfit.json(write("all.csv", DATA), FORMULA, *IN_ORDER)


def test_columns_match_by_name_across_formats(lmfit, expected):
    paths = [write(f"{i}.csv", part(i, list(DATA)[:: (-1) ** i])) for i in range(5)]
    pq.write_table(pa.table(part(5) | {"extra": range(6)}), "5.parquet")
    assert_close(lmfit.json(*paths, "5.parquet", FORMULA, *IN_ORDER), expected)


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_key_value_folders_are_columns(lmfit, expected, ending):
    for i in range(6):
        site, year = DATA["site"][6 * i].replace(" ", "%20"), DATA["year"][6 * i]
        path = write(f"data/site={site}/year={year}/part-0.{ending}", part(i, ("y", "x")))
        if ending == "parquet":
            pq.write_table(pa.table(part(i, ("y", "x"))), path)
    write("data/_SUCCESS", "")
    assert_close(lmfit.json("data", FORMULA, *IN_ORDER), expected)
    assert_close(lmfit.json("data", "y ~ .", *IN_ORDER)["fit"], expected["fit"])


def test_numbered_parts_are_read_in_number_order(lmfit, expected):
    for i in range(6):
        write(f"data/part-{i * 4}.csv", part(i))
    write("data/README.md", "notes")
    found = lmfit.json("data", FORMULA, *IN_ORDER)
    assert_close(found["coefficients"], expected["coefficients"])
    assert "files_ignored" in note_codes(found)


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


def test_parts_as_hive_and_athena_leave_them(lmfit, expected):
    names = ["000000_0", "000001_0.parquet.gzip", "000002_0", "000003_0.snappy.parquet", "000004_0", "000005_0"]
    write("data/0.parquet", "")
    write("data/schema.json", '{"fields": []}')
    pq.write_table(pa.table(DATA)[:0], "data/00.parquet")
    for i, name in enumerate(names):
        pq.write_table(pa.table(part(i)), f"data/p{name}")
    assert_close(lmfit.json("data", FORMULA, *IN_ORDER)["coefficients"], expected["coefficients"])


@pytest.mark.parametrize("kind", [pa.null(), pa.int32(), pa.string()])
def test_a_column_may_be_all_null_in_the_first_part(lmfit, expected, kind):
    pq.write_table(pa.table(part(0) | {"x": pa.nulls(6, kind), "site": pa.nulls(6, kind)}), "a.parquet")
    pq.write_table(pa.table(DATA), "b.parquet")
    found = lmfit.json("a.parquet", "b.parquet", FORMULA, *IN_ORDER)
    assert_close(found["coefficients"], expected["coefficients"])
    assert len(lmfit.out("augment", "a.parquet", "b.parquet", FORMULA).splitlines()) == 43


@pytest.mark.parametrize("log", ["_delta_log/0.json", "metadata/v1.metadata.json", ".hoodie/hoodie.properties"])
def test_a_table_with_a_log_is_refused(lmfit, log):
    write(f"table/{log}", "{}")
    parts = [write(f"table/data/{i}.csv", part(i)) for i in range(2)]
    for given in (["table"], ["table/data"], parts):
        assert "[table_format]" in lmfit.error(*given, "y ~ x")


@pytest.mark.parametrize("name", ["b.csv.lz4", "b.orc", "b.csv.xz", "b.parquet"])
def test_a_data_file_that_cannot_be_read_stops_the_run(lmfit, name):
    write("data/a.csv", DATA)
    assert name in lmfit.error(write(f"data/{name}", bytes(range(200))).parent, FORMULA)


def test_a_table_beside_its_copy_is_refused(lmfit):
    pq.write_table(pa.table(DATA), write("data/a.csv", DATA).with_suffix(".parquet"))
    assert "[given_twice]" in lmfit.error("data", FORMULA)


def test_wildcards_that_no_shell_has_expanded(lmfit, expected):
    for i in range(6):
        write(f"part-{i * 4}.csv", part(i))
    assert_close(lmfit.json("part-*.csv", FORMULA, *IN_ORDER), expected)
    assert "[no_file]" in lmfit.error("other-*.csv", FORMULA)


def test_paths_on_two_drives_share_no_root():
    assert shared_root(map(PureWindowsPath, [r"C:\data\a.csv", r"D:\data\b.csv"])) == ()
    assert shared_root(map(PureWindowsPath, [r"C:\data\a.csv", r"C:\data\b.csv"])) == ("C:\\", "data")


@pytest.mark.parametrize("name", ["d.csv", "d.parquet"])
@pytest.mark.parametrize("change", ["replace", "truncate", "rewrite", "remove"])
@pytest.mark.parametrize("passes_before", [0, 1])
def test_an_input_that_changes_stops_the_run(lmfit, monkeypatch, small_parts, name, change, passes_before):
    def save(path, data):
        return write(path, data) if name == "d.csv" else pq.write_table(pa.table(data), path, row_group_size=6)

    def parts(scan, every_column=False):
        if every_column == bool(passes_before):
            if change == "truncate":
                os.truncate(name, os.path.getsize(name) // 2)
            elif change == "remove":
                os.remove(name)
            else:
                save(other := name if change == "rewrite" else "new", DATA | {"y": DATA["y"][::-1]})
                os.replace(other, name)
        return unchanged(scan, every_column)

    small_parts()
    save(name, DATA)
    os.utime(name, (0, 0))
    unchanged = Scan.parts
    monkeypatch.setattr(Scan, "parts", parts)
    assert "[input_changed]" in lmfit.error("augment", name, FORMULA, "-o", "rows.csv")
    assert not os.path.exists("rows.csv")
