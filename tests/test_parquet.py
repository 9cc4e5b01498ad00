"""Parquet files give what the same values give as CSV."""

import base64
import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lmcli
from tests.tables import assert_close, column, note_codes, write

Y = np.random.default_rng(2).normal(size=24).round(3).tolist()
SMALL = [None if i == 5 else i * 7 % 11 for i in range(24)]
PRICES = [None if x is None else Decimal(f"{x}.{x * 9:02}") for x in SMALL]
DAYS = [None if x is None else date(1969, 12, 25) + timedelta(x) for x in SMALL]
MOMENTS = [None if x is None else datetime(2024, 1, 1, x, 30, tzinfo=UTC) for x in SMALL]
WORDS = [None if x is None else ["low", "high", "Mid"][x % 3] for x in SMALL]
COLUMNS = [
    *((SMALL, kind) for kind in ("int8", "uint16", "int32", "uint64", "float32", "float64")),
    (PRICES, pa.decimal128(9, 2)),
    (DAYS, pa.date32()),
    (DAYS, pa.date64()),
    *((MOMENTS, pa.timestamp(unit, "Europe/Oslo")) for unit in ("s", "ms", "us", "ns")),
    ([None if x is None else x > 4 for x in SMALL], pa.bool_()),
    *((WORDS, kind) for kind in (pa.string(), pa.large_string(), pa.binary(), pa.dictionary(pa.int8(), pa.string()))),
]


def save(name, table, **options):
    pq.write_table(pa.table(table), name, row_group_size=10, **options)
    return name


@pytest.mark.parametrize(("values", "kind"), COLUMNS, ids=[str(kind) for _, kind in COLUMNS])
@pytest.mark.parametrize("formula", ["y ~ x", "y ~ factor(x)"])
def test_types(lmfit, values, kind, formula):
    expected = lmfit.json(write("d.csv", {"y": Y, "x": values}), formula)
    path = save("d.parquet", {"y": Y, "x": pa.array(values, kind), "nested": [[1]] * 24})
    assert_close(lmfit.json(path, formula), expected, abs=1e-13)


def test_half_floats_and_durations(lmfit):
    whole = np.arange(24) % 7
    expected = lmfit.json(write("d.csv", {"y": Y, "x": whole}), "y ~ x")
    for values in (whole.astype("float16"), (whole * 1000).astype("timedelta64[ms]")):
        assert_close(lmfit.json(save("d.parquet", {"y": Y, "x": values}), "y ~ x"), expected)


def test_an_ordered_dictionary_keeps_its_order(lmfit):
    codes = pa.array([i * 5 % 3 + 1 for i in range(24)])
    levels = pa.array(["unused", "low", "mid", "high"])
    for ordered, terms in ((True, ["xmid", "xhigh"]), (False, ["xlow", "xmid"])):
        path = save("d.parquet", {"y": Y, "x": pa.DictionaryArray.from_arrays(codes, levels, ordered=ordered)})
        assert column(lmfit.json(path, "y ~ x")["coefficients"], "term")[1:] == terms


def test_a_polars_enum_keeps_its_order(lmfit):
    field = pa.field("x", pa.string(), metadata={"_PL_ENUM_VALUES2": "3;low3;Mid4;high"})
    table = pa.table({"y": Y, "x": WORDS}, pa.schema([("y", pa.float64()), field]))
    assert column(lmfit.json(save("d.parquet", table), "y ~ x")["coefficients"], "term")[1:] == ["xMid", "xhigh"]


def test_a_stored_index_and_nested_columns_stay_out_of_the_dot(lmfit):
    table = pa.table({"y": Y, "x": SMALL, "tags": [["a"]] * 24, "id": range(24)})
    path = save("d.parquet", table.replace_schema_metadata({"pandas": json.dumps({"index_columns": ["id"]})}))
    found = lmfit.json(path, "y ~ .")
    assert column(found["coefficients"], "term") == ["(Intercept)", "x"]
    assert "left_out_of_dot" in note_codes(found)
    assert lmfit.json(path, "y ~ id")["fit"]["rank"] == 2
    assert "list<" in lmfit.error(path, "y ~ tags")


def test_long_ids_stay_apart(lmfit):
    path = save("d.parquet", {"y": Y, "id": [2**62 + i % 4 for i in range(24)]})
    assert lmfit.json(path, "y ~ 1", "--cluster", "id")["covariance"]["df"] == 3


def test_on_a_pipe(lmfit, tmp_path):
    path = save("d.parquet", {"y": Y, "x": WORDS})
    assert lmfit.json("y ~ x", stdin=(tmp_path / path).read_bytes()) == lmfit.json(path, "y ~ x")


def test_damage_is_reported(lmfit, tmp_path):
    save("d.parquet", {"y": Y, "x": SMALL}, write_page_checksum=True, compression="none")
    data = (tmp_path / "d.parquet").read_bytes()
    flipped = data.replace(np.float64(Y[3]).tobytes(), np.float64(99).tobytes(), 1)
    for damaged in (data[:-30], flipped, b""):
        assert "bad.parquet" in lmfit.error(write("bad.parquet", damaged), "y ~ x")


def test_int96_timestamps_do_not_wrap(lmfit):
    moments = [datetime(9999, 12, 31), datetime(1500, 1, 1), *MOMENTS[:2]]
    table = {"y": Y[:4], "x": pa.array(moments, pa.timestamp("us"))}
    found = lmfit.json(save("d.parquet", table, use_deprecated_int96_timestamps=True, store_schema=False))
    assert_close(found["columns"][1], {"min": "1500-01-01T00:00:00Z", "max": "9999-12-31T00:00:00Z"})


@pytest.mark.parametrize(("kind", "bits"), [(pa.date32(), 31), (pa.timestamp("us"), 63)])
def test_infinite_dates_are_not_numbers(lmfit, kind, bits):
    path = save("d.parquet", {"y": Y, "x": pa.array([*range(21), 1 - 2**bits, 2**bits - 1, 2**bits - 1], kind)})
    assert "infinite in row 22" in lmfit.error(path, "y ~ x")
    assert lmfit.json(path, "y ~ 1", "--where", 'x > "2030-01-01"')["rows"]["used"] == 2


@pytest.mark.parametrize(
    ("frequency", "ordinal", "start"),
    [
        ("M", 649, "2024-02-01"),
        ("Q-DEC", 217, "2024-04-01"),
        ("Q-MAR", 217, "2023-07-01"),
        ("Y-DEC", 54, "2024-01-01"),
        ("W-SUN", 2819, "2024-01-01"),
        ("D", 19723, "2024-01-01"),
    ],
)
def test_a_pandas_period_is_its_first_day(lmfit, frequency, ordinal, start):
    metadata = {"ARROW:extension:name": "pandas.period", "ARROW:extension:metadata": json.dumps({"freq": frequency})}
    table = pa.table([[ordinal]], schema=pa.schema([pa.field("x", pa.int64(), metadata=metadata)]))
    assert_close(lmfit.json(save("d.parquet", table))["columns"][0], {"type": "date", "min": start})


def test_where_goes_by_the_local_clock(lmfit):
    hours = pa.array([datetime(2024, 3, 1, hour, tzinfo=UTC) for hour in range(24)], pa.timestamp("s", "Asia/Tokyo"))
    path = save("d.parquet", {"y": Y, "at": hours})
    # Midnight in Tokyo is 15:00 in UTC.
    assert lmfit.json(path, "y ~ 1", "--where", 'at >= "2024-03-02"')["rows"]["used"] == 9


def test_single_precision_compares_and_is_labelled_as_it_prints(lmfit):
    path = save("d.parquet", {"y": Y, "dose": pa.array([0.1, 0.2, 0.3, 0.7] * 6, pa.float32())})
    for condition, rows in {"dose <= 0.2": 12, "dose >= 0.7": 6, "dose == 0.3": 6, "dose %in% c(0.1, 0.2)": 12}.items():
        assert lmfit.json(path, "y ~ 1", "--where", condition)["rows"]["used"] == rows
    assert column(lmfit.json(path, "y ~ factor(dose)")["coefficients"], "term")[1] == "factor(dose)0.2"


def test_strings_may_be_dates_or_amounts_but_digits_are_codes(lmfit):
    days = [f"{day % 9 + 1:02}/{day % 7 + 1:02}/2024" for day in range(23)] + ["01/25/2024"]
    data = {"y": Y, "day": days, "cut": [None if x is None else f"{x}.5%" for x in SMALL], "zip": ["01", "02"] * 12}
    path = save("d.parquet", data)
    assert_close(lmfit.json(path, "y ~ day + cut"), lmfit.json(write("d.csv", data), "y ~ day + cut"))
    assert lmfit.json(path, save("e.parquet", data), "y ~ day + cut")["rows"]["read"] == 48
    assert "stored as text" in lmfit.error(path, "y ~ zip")


@pytest.mark.parametrize("store_schema", [True, False])
def test_rows_are_written_in_parts_of_bounded_decoded_size(lmfit, monkeypatch, store_schema):
    monkeypatch.setattr("lmcli.readers.typed.file.BATCH_BYTES", 20_000)
    notes = pa.array(["a" * 5000, "b" * 5000] * 12).dictionary_encode()
    pq.write_table(pa.table({"y": Y, "x": SMALL, "notes": notes}), "d.parquet", store_schema=store_schema)
    rows = lmcli.augment("d.parquet", "y ~ x")
    assert rows["notes"].to_pylist() == notes.to_pylist() and max(map(len, rows.to_batches())) <= 4


def test_a_schema_that_arrow_cannot_hold_does_not_spoil_the_file(lmfit):
    table = pa.table({"y": Y, "x": SMALL, "wide": pa.array(range(24), pa.int16())})
    # polars notes an Int128 column in Arrow's copy of the schema, as an integer of 128 bits.
    schema = table.schema.serialize().to_pybytes()
    width = b"\x01\x10\0\0\0"
    assert schema.count(width) == 1
    with pq.ParquetWriter("d.parquet", table.schema, store_schema=False) as writer:
        writer.write(table)
        writer.add_key_value_metadata({"ARROW:schema": base64.b64encode(schema.replace(width, b"\x01\x80\0\0\0"))})
    found = lmfit.json("d.parquet", "y ~ x")
    assert_close(found["coefficients"], lmfit.json(write("d.csv", {"y": Y, "x": SMALL}), "y ~ x")["coefficients"])
    assert "schema_ignored" in note_codes(found)
