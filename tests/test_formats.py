"""Every format gives what the same rows give as CSV, in every command."""

import csv
import gzip
import io
import json
import lzma
import subprocess
import sys
import zipfile
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.conftest import FIXTURES
from tests.reference import each_answer
from tests.tables import assert_close, column, note_codes, write
from tests.workbooks import write_workbook

_random = np.random.default_rng(8)
N = 90
DATA = {
    "site": ["north"] * 40 + _random.choice(["Süd", "east, far", "north"], N - 40).tolist(),
    "day": [date(2023, 12, 1) + timedelta(int(days)) for days in _random.integers(200, size=N)],
    "dose": [None if i % 17 == 3 else i % 5 if i < 50 else i / 8 for i in range(N)],
    "paid": (_random.random(N) < 0.4).tolist(),
    "y": _random.normal(size=N).round(3).tolist(),
}
TABLE = pa.table(DATA)
ROWS = [list(DATA), *map(list, zip(*DATA.values(), strict=True))]
FORMULA = "y ~ site + day + dose + paid"
SURVEY = FIXTURES / "survey"


def as_csv():
    text = io.StringIO()
    csv.writer(text).writerows(ROWS)
    return text.getvalue().encode()


def as_arrow(new):
    sink = pa.BufferOutputStream()
    with new(sink, TABLE.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
        writer.write_table(TABLE, 7)
    return sink.getvalue().to_pybytes()


def as_parquet(table):
    pq.write_table(table, sink := io.BytesIO(), row_group_size=25)
    return sink.getvalue()


def as_zip(members):
    with zipfile.ZipFile(sink := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return sink.getvalue()


def as_ods():
    def cell(value):
        if value is None or isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value or ""}</text:p></table:table-cell>'
        kind, key = {bool: ("boolean", "boolean-"), date: ("date", "date-")}.get(type(value), ("float", ""))
        return f'<table:table-cell office:value-type="{kind}" office:{key}value="{str(value).lower()}"/>'

    rows = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in ROWS)
    content = f'<office:spreadsheet><table:table table:name="One">{rows}</table:table></office:spreadsheet>'
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return as_zip({"mimetype": kind, "META-INF/manifest.xml": "<manifest:manifest/>", "content.xml": content})


def as_lines():
    return "".join(json.dumps(row, default=str) + "\n" for row in TABLE.to_pylist()).encode()


FILES = {
    "d.xlsx": lambda: write_workbook(io.BytesIO(), {"One": ROWS}).getvalue(),
    "d.ods": as_ods,
    "d.jsonl": as_lines,
    "d.json": lambda: json.dumps(TABLE.to_pylist(), default=str, indent=1).encode(),
    "wrapped.json": lambda: json.dumps({"status": "ok", "rows": TABLE.to_pylist()}, default=str).encode(),
    "d.feather": lambda: as_arrow(pa.ipc.new_file),
    "d.arrows": lambda: as_arrow(pa.ipc.new_stream),
    "strings.parquet": lambda: as_parquet(pa.table(DATA | {"day": list(map(str, DATA["day"]))})),
    "d.ndjson.gz": lambda: gzip.compress(as_lines()),
    "d.csv.xz": lambda: lzma.compress(as_csv()),
    "d.zip": lambda: as_zip({"README.txt": "About", "__MACOSX/._d.csv": "", "in/d.csv": as_csv()}),
    "parquet.zip": lambda: as_zip({"d.parquet": as_parquet(TABLE)}),
}


@pytest.fixture
def path(request, lmfit):
    return write(request.param, FILES[request.param]())


@pytest.fixture
def plain(lmfit):
    return write("plain.csv", as_csv())


@pytest.mark.parametrize("part_bytes", [None, 600])
@pytest.mark.parametrize("path", FILES, indirect=True)
def test_the_fit_and_the_columns_are_those_of_the_csv(lmfit, path, plain, small_parts, part_bytes):
    expected, listed = lmfit.json(plain, FORMULA, "--se", "hc3"), lmfit.json(plain)
    if part_bytes:
        small_parts(part_bytes)
    assert_close(lmfit.json(path, FORMULA, "--se", "hc3", "--threads", 3), expected, abs=1e-12)
    assert_close(lmfit.json(path), listed)


@pytest.mark.parametrize("output", ["rows.csv", "rows.jsonl", "rows.parquet"])
@pytest.mark.parametrize("path", ["d.xlsx", "d.jsonl", "d.json", "d.feather", "strings.parquet"], indirect=True)
def test_rows_that_are_written_out_keep_their_values(lmfit, path, plain, small_parts, output):
    expected = lmfit.json(plain, FORMULA, "--save", "model.json")["coefficients"]
    small_parts(1500)
    lmfit.out("augment", path, FORMULA, "-o", output)
    lmfit.out("predict", "model.json", path, "-o", "new.csv")
    for rows, response in ((output, "y"), (output, "fitted"), ("new.csv", "predicted")):
        found = lmfit.json(rows, FORMULA.replace("y ~", f"{response} ~"))["coefficients"]
        assert_close(column(found, "estimate"), column(expected, "estimate"), rel=1e-8)


@pytest.mark.parametrize("name", [name for name in FILES if not name.endswith((".gz", ".xz", ".zip"))])
def test_a_pipe_is_known_by_its_content(lmfit, plain, name):
    assert_close(lmfit.json(FORMULA, stdin=FILES[name]()), lmfit.json(plain, FORMULA), abs=1e-12)


@pytest.mark.parametrize("path", FILES, indirect=True)
def test_a_file_that_is_cut_short_stops_the_run(lmfit, path):
    path.write_bytes(path.read_bytes()[:-40])
    message = lmfit.error(path, FORMULA)
    assert path.name in message and "[internal]" not in message


def test_an_archive_holds_one_table(lmfit):
    message = lmfit.error(write("d.zip", as_zip({"a.csv": as_csv(), "b.csv": as_csv()})), FORMULA)
    assert "a.csv, b.csv" in message and "[archive]" in message


def test_an_archive_that_must_be_unpacked_has_a_limit(lmfit, monkeypatch):
    monkeypatch.setattr("lmcli.readers.streams.MOST_UNPACKED", 1 << 20)
    assert "[limit]" in lmfit.error(write("d.zip", as_zip({"d.parquet": bytes(3 << 20)})), FORMULA)


@each_answer("formats")
def test_labels_and_declared_missing_values_are_havens(lmfit, arguments, expected):
    assert_close(lmfit.json(*arguments), expected, rel=1e-9)
    assert_close(lmfit.json(arguments[2], stdin=arguments[1].read_bytes()), expected, rel=1e-9)


def test_labelled_codes_are_reached_through_as_numeric(lmfit):
    fit = SURVEY / "survey.dta", "pay ~ age", "--where"
    for condition in ("school == 1", "school %in% c(1, 2)"):
        assert "as.numeric(school)" in lmfit.error(*fit, condition)
    assert lmfit.json(*fit, "as.numeric(school) == 1") == lmfit.json(*fit, 'school == "primary"')


def test_labels_on_only_some_values_get_a_note(lmfit):
    assert "some_labels" in note_codes(lmfit.json(SURVEY / "survey.sav", "pay ~ trust"))


def test_augment_writes_labels(lmfit):
    rows = csv.DictReader(io.StringIO(lmfit.out("augment", SURVEY / "survey.sav", "pay ~ age")))
    assert set(column(rows, "school")) == {"", "primary", "secondary", "college, or more"}


def test_a_statistical_file_has_a_limit_and_is_read_in_pieces(lmfit, monkeypatch):
    fit = SURVEY / "survey.sav", "pay ~ age + school"
    expected = lmfit.json(*fit)
    monkeypatch.setattr("lmcli.readers.typed.statistical._CELLS_AT_ONCE", 60)
    assert lmfit.json(*fit) == expected
    monkeypatch.setattr("lmcli.readers.typed.statistical.MOST_CELLS", 100)
    assert "[limit]" in lmfit.error(*fit)


def test_the_extra_is_named_when_pyreadstat_is_absent():
    code = "import sys; sys.modules['pyreadstat'] = None; from lmcli.__main__ import main; main()"
    done = subprocess.run([sys.executable, "-c", code, SURVEY / "survey.dta"], capture_output=True, text=True)
    assert done.returncode == 2 and '".[stats]"' in done.stderr
