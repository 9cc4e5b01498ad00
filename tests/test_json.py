"""JSON as logs and web services write it."""

import json

import pytest

from tests.tables import assert_close, column, write

N = 60
SIZES = [None if i < 30 and i % 2 else i * 37 % 101 + i // 50 / 4 for i in range(N)]
TIMES = [i * 13 % 17 + i / 8 for i in range(N)]


def lines(records, name="d.jsonl"):
    return write(name, "".join(json.dumps(record) + "\n" for record in records))


@pytest.fixture(params=[None, 200])
def expected(request, lmfit, small_parts):
    found = lmfit.json(write("d.csv", {"ms": TIMES, "req.bytes": SIZES}), "ms ~ req.bytes")
    if request.param:
        small_parts(request.param)
    return found


@pytest.mark.parametrize("gap", [{}, {"req": None}, {"req": {}}, {"req": {"bytes": None}}, {"req": {"bytes": "n/a"}}])
def test_nested_keys_are_columns_and_absent_ones_are_missing(lmfit, expected, gap):
    records = [
        {"ms": ms, "tags": ["a"], **(gap if size is None else {"req": {"bytes": size}})}
        for ms, size in zip(TIMES, SIZES, strict=True)
    ]
    assert_close(lmfit.json(lines(records), "ms ~ req.bytes"), expected)
    assert "holds arrays" in lmfit.error("d.jsonl", "ms ~ tags")


def test_numbers_may_be_strings_in_some_rows(lmfit, expected):
    records = [{"ms": str(ms) if ms > 12 else ms, "req.bytes": size} for ms, size in zip(TIMES, SIZES, strict=True)]
    assert_close(lmfit.json(lines(records), "ms ~ req.bytes"), expected)


def test_a_key_may_first_appear_late(lmfit, expected):
    records = [{"ms": 1}] * 50 + [{"req": {"bytes": size}, "ms": ms} for ms, size in zip(TIMES, SIZES, strict=True)]
    assert_close(lmfit.json(lines(records), "ms ~ req.bytes")["coefficients"], expected["coefficients"])
    assert column(lmfit.json("d.jsonl")["columns"], "name") == ["ms", "req.bytes"]


def test_long_ids_stay_apart(lmfit):
    path = lines({"ms": ms, "id": 2**62 + i % 4} for i, ms in enumerate(TIMES))
    assert lmfit.json(path, "ms ~ 1", "--cluster", "id")["covariance"]["df"] == 3
    assert lmfit.json(path)["columns"][1]["distinct"] == 4


@pytest.mark.parametrize(
    ("fault", "words"), [('{"ms": 1, "x"', "[invalid_json]"), ('{"ms": "slow", "x": 1}', '"slow"')]
)
def test_a_faulty_row_is_named(lmfit, small_parts, fault, words):
    small_parts(200)
    rows = [json.dumps({"ms": ms, "x": i}) for i, ms in enumerate(TIMES)]
    message = lmfit.error(write("d.jsonl", "\n".join([*rows[:41], fault, *rows[41:]])), "ms ~ x")
    assert "row 42 of d.jsonl" in message and words in message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"ms": {"0": 1, "1": 2}, "x": {"0": 3, "1": 5}}', 'orient="records"'),
        ("[[1, 2], [3, 4]]", "an object for each row"),
        ('[{"ms": 1, "x": 2},\n oops]', "line 2"),
        ('{"a": [{"ms": 1, "x": 2}], "b": [{"ms": 3, "x": 4}]}', "more than one array"),
    ],
)
def test_other_layouts_are_refused(lmfit, text, words):
    assert words in lmfit.error(write("d.json", text), "ms ~ x")


def test_only_json_lines_has_no_limit(lmfit, monkeypatch, small_parts):
    small_parts(200)
    monkeypatch.setattr("lmcli.readers.jsonl.file.MOST_BYTES", 500)
    monkeypatch.setattr("lmcli.readers.jsonl.file.MOST_OBJECT_BYTES", 300)
    records = [{"ms": ms} for ms in TIMES]
    for document in (records, {"rows": records}):
        assert "[limit]" in lmfit.error("ms ~ 1", stdin=json.dumps(document, indent=1).encode())
    assert lmfit.json(lines(records), "ms ~ 1")["rows"]["used"] == N
