"""augment and predict write the input's rows again, unchanged."""

import csv
import io
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.tables import write

HEADER = ["id", "y", "x", "memo"]
ROWS = [
    ["007", "1.50", "1", 'a "b", c'],
    ["008", "2", "", "two\nlines"],
    ["1", "4", "3", "é\\"],
    ["2", "7", "4", ""],
] * 9


def delimited(delimiter, end):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=end).writerows([HEADER, *ROWS[:5], [""] * 4, *ROWS[5:]])
    return text.getvalue()


@pytest.mark.parametrize(("delimiter", "end"), [(",", "\n"), (",", "\r\n"), (";", "\n"), ("\t", "\r\n")])
@pytest.mark.parametrize("format", ["csv", "tsv"])
def test_cells_are_unchanged(lmfit, small_parts, delimiter, end, format):
    small_parts()
    text = lmfit.out("augment", write("d.csv", delimited(delimiter, end)), "y ~ x", "--format", format)
    header, *rows = csv.reader(io.StringIO(text), delimiter="," if format == "csv" else "\t")
    assert header[:6] == [*HEADER, "fitted", "residual"]
    assert [row[:4] for row in rows] == ROWS
    assert [row[4] == "" for row in rows] == [row[2] == "" for row in ROWS]
    assert float(rows[0][4]) + float(rows[0][5]) == pytest.approx(1.5)


def test_typed_formats(lmfit, small_parts):
    small_parts()
    path = write("d.csv", delimited(",", "\n"))
    lmfit.out("augment", path, "y ~ x", "-o", "out.parquet")
    lmfit.out("augment", path, "y ~ x", "-o", "out.jsonl")
    rows = [json.loads(line) for line in Path("out.jsonl").read_text("utf-8").splitlines()]
    assert rows == pq.read_table("out.parquet").to_pylist()
    assert [[row[name] for name in HEADER] for row in rows] == [
        [id, float(y), int(x) if x else None, memo] for id, y, x, memo in ROWS
    ]


def test_parquet_columns_pass_through(lmfit):
    table = pa.table(
        {"y": [1.0, 2, 4], "x": [1, 2, 3], "tags": [["a"], [], None], "g": pa.array(list("uvu")).dictionary_encode()}
    )
    pq.write_table(table, "d.parquet")
    lmfit.out("augment", "d.parquet", "y ~ x", "-o", "out.parquet")
    assert pq.read_table("out.parquet").select(table.column_names).equals(pq.read_table("d.parquet"))
    first = json.loads(lmfit.out("augment", "d.parquet", "y ~ x", "--format", "jsonl").splitlines()[0])
    assert (first["tags"], first["g"]) == (["a"], "u")


def test_files_with_different_columns(lmfit):
    write("data/k=1/a.csv", "y,x\n1,1\n2,2\n")
    write("data/k=2/a.csv", "x,z,y\n3,u,4\n")
    rows = [row[:4] for row in csv.reader(io.StringIO(lmfit.out("augment", "data", "y ~ x")))]
    assert rows == [["y", "x", "k", "z"], ["1", "1", "1", ""], ["2", "2", "1", ""], ["4", "3", "2", "u"]]


def test_a_clash_names_the_prefix(lmfit):
    path = write("d.csv", "y,fitted\n1,1\n2,2\n4,3\n")
    assert "--prefix" in lmfit.error("augment", path, "y ~ fitted")
    assert lmfit.out("augment", path, "y ~ fitted", "--prefix", "lm_").startswith("y,fitted,lm_fitted,")
