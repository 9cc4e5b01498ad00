"""Text files as people save them give the clean file's result, or a message that names the cause."""

import bz2
import gzip
import random
import unicodedata
from datetime import date, datetime, timedelta

import pyarrow as pa
import pytest

from tests.tables import assert_close, column, note_codes, write

FORMULA = "price ~ size + city"
_random = random.Random(1)
ROWS = [
    [f"{_random.uniform(900, 3000):.2f}", f"{_random.uniform(-3, 30):.1f}", _random.choice(["Oslo", "Malmö", "Lyon"])]
    for _ in range(60)
]
HEADER = ["price", "size", "city"]


def text(rows=ROWS, header=HEADER, separator=",", end="\n", cell=str):
    return "".join(separator.join(map(cell, row)) + end for row in [header, *rows] if row is not None)


def changed(position, change, rows=None):
    """The rows with one column rewritten, in all of them or some."""
    return [
        [change(cell) if j == position and (rows is None or i in rows) else cell for j, cell in enumerate(row)]
        for i, row in enumerate(ROWS)
    ]


def with_memo(memos):
    return text([[*row, memos.get(i, "ok")] for i, row in enumerate(ROWS)], [*HEADER, "memo"])


def grouped(mark, decimal="."):
    return changed(0, lambda cell: f"{float(cell):,.2f}".translate({44: mark, 46: decimal}))


def inserted(line, at=40):
    lines = text().splitlines(keepends=True)
    return "".join([*lines[:at], line, *lines[at:]])


def comma(cell):
    return cell.replace(".", ",")


TOTAL = f"{sum(float(row[0]) for row in ROWS):.2f}"
SAME = {
    "semicolons": text(separator=";"),
    "tabs": text(separator="\t"),
    "bars": text(separator="|"),
    "aligned": text(separator=" ", cell=lambda cell: cell.rjust(10)),
    "aligned left": text(separator=" ", cell=lambda cell: cell.ljust(10), end="\r\n"),
    "R's write.table": text([[f'"{i}"', a, b, f'"{c}"'] for i, (a, b, c) in enumerate(ROWS)], separator=" "),
    "aligned text with spaces": text(
        [[*row, "two words"] for row in ROWS], [*HEADER, "a memo"], "  ", cell=lambda cell: cell.ljust(10)
    ),
    "sep line": "sep=;\n" + text(separator=";", cell=comma),
    "bom and crlf": "\ufeff" + text(end="\r\n"),
    "cr": text(end="\r"),
    "mixed line ends": text().replace("Oslo\n", "Oslo\r\n").replace("Lyon\n", "Lyon\r"),
    "no final line end": text().rstrip(),
    "all quoted": text(cell='"{}"'.format),
    "line breaks in a field": with_memo({3: '"two\nlines, ""quoted"""', 50: '"\n\n,,,\n"'}),
    "a field that looks like rows": with_memo(dict.fromkeys((9, 30, 59), '"x\n' + "1,2,Oslo,ok\n" * 40 + '"')),
    "inch marks": with_memo({3: '5" nail', 31: '2"', 32: '"a,\nb"', 58: 'a""b"'}),
    "trailing separator": text(end=",\n"),
    "trailing separator in rows only": "price,size,city\n" + text(header=None, end=",\n"),
    "trailing separator in header only": "price,size,city,\n" + text(header=None),
    "blank rows": inserted('\n,,\n  \n,\n"","",""\n') + ",,\n\n",
    "title": 'Flats: price size city\n"Spring, 2024",,\nRows,60\n\n' + text(),
    "comments": "# price,size,city\n# units: EUR, m2\n" + text(),
    "commented header": "# " + text(),
    "short header": text([[f"r{i}", *row] for i, row in enumerate(ROWS)]),
    "header case and spaces": text(header=[" PRICE", "Size ", "City"]),
    "padded": text(separator=" , "),
    "space before quotes": text(changed(2, '"{}"'.format), separator=", "),
    "decomposed accents": text(changed(2, lambda cell: unicodedata.normalize("NFD", cell), range(30))),
    "decimal commas": text(separator=";", cell=comma),
    "quoted decimal commas": text(cell=lambda cell: f'"{comma(cell)}"'),
    "thousands commas": text(grouped(","), separator="\t"),
    "thousands stops": text([[a, comma(b), c] for a, b, c in grouped(".", ",")], separator=";"),
    "thousands spaces": text(grouped("\u202f", ","), separator=";"),
    "thousands apostrophes": text(grouped("’")),
    "typographic minus": text(changed(1, lambda cell: cell.replace("-", "−"))),
    "exponents and signs": text(changed(1, lambda cell: f"{float(cell):+.3E}")),
    "total row": text([*ROWS, [TOTAL, "", "Total"]]) + "\n",
    "total, then separators": text([*ROWS, [TOTAL, "", "Total"], ["", "", ""]], end="\r\n"),
    "total, then an average": text([*ROWS, [TOTAL, "", "Total"], ["1900", "12", "Average"]]),
    "rounded total": text([*ROWS, [f"{float(TOTAL):.0f}", "", "All"]]),
    "total label in a number column": text([*ROWS, [TOTAL, "Grand total:", ""]]),
    "bad bytes in an unused column": with_memo({5: "?"}).encode().replace(b"?", b"\xe9"),
    "an unused duplicate": text([[*row, "1", "2"] for row in ROWS], [*HEADER, "z", "z"]),
}


@pytest.fixture(params=["whole", "in parts"])
def sizes(request, small_parts):
    """Size changes nothing: a surprise in the last part gives what it would in the first."""
    if request.param == "in parts":
        small_parts()


def numbers_of(result):
    return {"coefficients": result["coefficients"], "fit": result["fit"], "rows": result["rows"]}


def assert_same(lmfit, content, *options, clean=None, formula=FORMULA, name="d.csv"):
    expected = lmfit.json(write("clean.csv", clean or text()), formula)
    found = lmfit.json(write(name, content), formula, *options)
    assert_close(found, numbers_of(expected))
    return found


@pytest.mark.parametrize("kind", SAME)
def test_same_result_as_the_clean_file(lmfit, sizes, kind):
    found = assert_same(lmfit, SAME[kind])
    assert ("total_row" in note_codes(found)) == ("total" in kind)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (text().encode("cp1252"), ["--encoding", "cp1252"]),
        (text(separator="\t").encode("utf-16"), ["--encoding", "utf-16"]),
        (text(separator=":"), ["--delimiter", ":"]),
        ("1,2,Oslo\n" * 3 + text(), ["--skip", "3"]),
        (text(grouped("_")), ["--thousands", "_"]),
        (text(separator=";", cell=comma), ["--decimal", ","]),
    ],
    ids=range(6),
)
def test_reading_options(lmfit, sizes, content, options):
    assert_same(lmfit, content, *options)


def test_no_header(lmfit, sizes):
    expected = lmfit.json(write("clean.csv", text()), FORMULA)["fit"]
    path = write("d.csv", "# a comment\n" + text(header=None, separator=";", cell=comma))
    assert_close(lmfit.json(path, "V1 ~ V2 + V3", "--no-header")["fit"], expected)
    assert "--no-header" in lmfit.error(write("e.csv", "1.5,2\n2.5,3\n"), "V1 ~ V2")


@pytest.mark.parametrize(
    ("ending", "compress"),
    [("gz", gzip.compress), ("bz2", bz2.compress), ("zst", lambda data: pa.compress(data, "zstd", asbytes=True))],
)
def test_compressed(lmfit, sizes, ending, compress):
    packed = compress(text().encode())
    assert_same(lmfit, packed, name=f"d.csv.{ending}")
    assert "cut short" in lmfit.error(write(f"short.csv.{ending}", packed[:-40]), FORMULA)


def test_standard_input_is_read_again_after_a_late_surprise(lmfit, sizes):
    rows = changed(1, lambda cell: str(round(float(cell))), range(55))
    expected = lmfit.json(write("clean.csv", text(rows)), FORMULA)
    assert_close(lmfit.json(FORMULA, stdin=text(rows, separator=";", cell=comma).encode()), numbers_of(expected))


@pytest.mark.parametrize(
    "spelling", ["NA", "NaN", "nan", "n/a", "#N/A", "#DIV/0!", "#VALUE!", "NULL", "None", ".", " ", "  NA", '""']
)
def test_missing_numbers(lmfit, sizes, spelling):
    gaps = {2, 30, 31, 58}
    found = assert_same(lmfit, text(changed(1, lambda _: spelling, gaps)), clean=text(changed(1, lambda _: "", gaps)))
    assert found["rows"]["dropped"] == 4
    assert "size (4)" in found["notes"][0]["message"]


@pytest.mark.parametrize(("cell", "declared"), [("?", "?"), ("-999", "-999"), (" -999.0", "-999"), ("<0.5", "<0.5")])
def test_declared_missing_numbers(lmfit, sizes, cell, declared):
    clean = text(changed(1, lambda _: "", {57}))
    assert_same(lmfit, text(changed(1, lambda _: cell, {57})), "--na", declared, clean=clean)


def test_missing_text(lmfit, sizes):
    rows = [[a, b, {0: "", 1: "NA", 2: "None", 3: "N/A"}.get(i % 10, c)] for i, (a, b, c) in enumerate(ROWS)]
    found = lmfit.json(write("d.csv", text(rows)), FORMULA)
    assert found["rows"]["dropped"] == 12
    assert column(found["coefficients"], "term")[2:] == ["cityMalmö", "cityN/A", "cityNone", "cityOslo"]


def test_namibia(lmfit, sizes):
    path = write("d.csv", text(changed(2, {"Oslo": "NO", "Malmö": "NA", "Lyon": "FR"}.get)))
    assert "Namibia" in lmfit.error(path, FORMULA)
    assert lmfit.json(path, FORMULA, "--na", "")["coefficients"][2]["term"] == "cityNA"
    assert lmfit.json(path, FORMULA, "--na", "NA")["rows"]["dropped"] == sum(row[2] == "Malmö" for row in ROWS)
    for use in (["--cluster", "city"], ["--by", "city"], ["--where", 'city != "FR"']):
        assert "Namibia" in lmfit.error(path, "price ~ size", *use)
    assert "Namibia" in lmfit.error(path, "price ~ size | city")
    assert lmfit.json(path, "price ~ size", "--cluster", "city", "--na", "")["covariance"]["df"] == 2


@pytest.mark.parametrize("spellings", ["TRUE FALSE", "True False", "true false", "T F"])
def test_logicals(lmfit, sizes, spellings):
    def spelled(words):
        return text(changed(2, lambda cell: words.split()[cell == "Oslo"]))

    assert assert_same(lmfit, spelled(spellings), clean=spelled("TRUE FALSE"))["coefficients"][2]["term"] == "cityTRUE"


def test_late_text_after_what_looked_logical_or_empty(lmfit, sizes):
    for early in ("F", "None"):
        rows = [[a, b, early if i < 50 else "A"] for i, (a, b, _) in enumerate(ROWS)]
        assert lmfit.json(write("d.csv", text(rows)), FORMULA)["coefficients"][2]["term"] == f"city{early}"


DAYS = [date(2024, 1 + i % 12, 1 + i % 11) for i in range(59)] + [date(2023, 3, 28)]
MOMENTS = [datetime(2024, 1, 20) + timedelta(minutes=937 * i) for i in range(60)]


def dated(values, written):
    return text([[row[0], written(value)] for row, value in zip(ROWS, values, strict=True)], ["price", "day"], "\t")


@pytest.mark.parametrize(
    "format", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y", "%d-%b-%y"]
)
def test_dates_that_the_last_row_settles(lmfit, sizes, format):
    clean = dated(DAYS, lambda day: (day - date(1970, 1, 1)).days)
    found = assert_same(lmfit, dated(DAYS, lambda day: day.strftime(format)), clean=clean, formula="price ~ day")
    assert note_codes(found) == ["two_digit_years"] * ("%y" in format) + ["date_as_number"]


@pytest.mark.parametrize(
    ("format", "offset"),
    [("%Y-%m-%dT%H:%M:%SZ", 0), ("%Y-%m-%d %H:%M:%S.250+02:00", 0.25 - 7200), ("%m/%d/%Y %I:%M %p", 0)],
)
def test_timestamps(lmfit, sizes, format, offset):
    clean = dated(MOMENTS, lambda moment: (moment - datetime(1970, 1, 1)).total_seconds() + offset)
    assert_same(lmfit, dated(MOMENTS, lambda moment: moment.strftime(format)), clean=clean, formula="price ~ day")


@pytest.mark.parametrize("format", ["%d/%m/%Y", "%m/%d/%Y", "%Y%m%d"])
def test_date_format(lmfit, sizes, format):
    days = [*DAYS[:-1], DAYS[0]]
    content, clean = dated(days, lambda day: day.strftime(format)), dated(days, date.isoformat)
    assert_same(lmfit, content, "--date-format", format, clean=clean, formula="price ~ day")
    if "/" in format:
        assert "--date-format '%d/%m/%Y' or --date-format '%m/%d/%Y'" in lmfit.error("d.csv", "price ~ day")


def whole_thousands(mark):
    return changed(0, lambda cell: f"{round(float(cell)):,}".replace(",", mark))


STOPS = {
    "stray text": (text(changed(1, lambda _: "?", {56})), ["size", '"?"', "row 57", "--na", "factor(size)"]),
    "stray text in the response": (text(changed(0, lambda _: "n.d.", {56})), ["price", "n.d.", "row 57"]),
    "1,234": (text(whole_thousands(","), separator="\t"), ["price", "--decimal", "--thousands"]),
    "1.234 beside decimal commas": (
        text([[a, comma(b), c] for a, b, c in whole_thousands(".")], separator=";"),
        ["price", "--decimal", "--thousands"],
    ),
    "mixed decimal marks": (text(changed(1, comma, {55}), separator="\t"), ["size", "more than one way", "row 56"]),
    "units in cells": (text(changed(1, "{} kg".format)), ["size", "unit", "kg"]),
    "ids": (text([[a, b, f"id{i}"] for i, (a, b, _) in enumerate(ROWS)]), ["city", "60 different", "factor(city)"]),
    "a date that does not exist": (
        text(changed(2, lambda cell: "2023-02-30" if cell == "Oslo" else "2023-02-27")),
        ["city", "dates"],
    ),
    "not UTF-8": (text().encode("cp1252"), ["city", "Malm", "--encoding"]),
    "UTF-16": (text().encode("utf-16"), ["--encoding utf-16"]),
    "a duplicate name": (text([[*row, "1"] for row in ROWS], [*HEADER, "size"]), ["size", "column 2", "column 4"]),
    "too many fields": (inserted("1,2,Oslo,77\n"), ["row 40", "77", "3 fields"]),
    "too few fields": (inserted("1,2\n"), ["row 40", "found 2"]),
    "unquoted decimal commas": (text(changed(0, comma)), ["row 1", "3 fields"]),
    "a value after a trailing separator": (
        "price,size,city\n" + text(header=None, end=",\n") + "1,2,Oslo,7\n",
        ["row 61"],
    ),
    "an unclosed quote": (with_memo({44: '"oops'}), ["quote", "row 45", "oops"]),
    "a quote that a later field closes": (with_memo({44: '"oops', 50: '"fine"'}), ["quote", "row 45"]),
    "a repeated header": (inserted("price,size,city\n"), ["header is repeated", "row 40"]),
    "data above the header": ("1,2,Oslo\n" + text(), ["line 2", "--skip 1"]),
    "empty": ("\n \n", ["empty"]),
    "header only": (text([]), ["no rows"]),
    "Excel": (b"PK\x03\x04" + bytes(50), ["Excel"]),
    "binary": (bytes(range(256)), ["binary"]),
    "compressed under a plain name": (gzip.compress(text().encode(), mtime=0), ["compressed"]),
}


@pytest.mark.parametrize("kind", STOPS)
def test_stops_with_the_cause(lmfit, sizes, kind):
    content, words = STOPS[kind]
    message = lmfit.error(write("d.csv", content), FORMULA)
    assert all(word in message for word in words), message


def test_flags_settle_ambiguous_numbers(lmfit, sizes):
    content = text(whole_thousands(","), separator="\t")
    assert_same(lmfit, content, "--thousands", ",", clean=text(whole_thousands("")))


def test_a_late_cell_settles_ambiguous_numbers(lmfit, sizes):
    last = ["1,234,567", "1.5", "Oslo"]
    clean = text([*whole_thousands(""), ["1234567", *last[1:]]])
    assert_same(lmfit, text([*whole_thousands(","), last], separator="\t"), clean=clean)


def test_a_last_row_named_total_that_is_no_sum_stays(lmfit, sizes):
    found = lmfit.json(write("d.csv", text([*ROWS, ["1000", "2", "Total"]])), FORMULA)
    assert (found["rows"]["used"], note_codes(found)) == (61, ["total_kept"])


def test_a_total_above_a_footnote(lmfit, sizes):
    found = lmfit.json(write("d.csv", text([*ROWS, [TOTAL, "1", "Total"], ["", "", "Source: a survey"]])), FORMULA)
    assert (found["rows"]["used"], note_codes(found)) == (60, ["lines_skipped", "total_row"])


def test_dates_in_where_are_never_compared_as_something_else(lmfit):
    path = write("d.csv", "y,d\n1,15/01/2023\n2,15/07/2023\n3,unknown\n4,25/08/2023\n")
    assert "--na" in lmfit.error(path, "y ~ 1", "--where", 'd > "2023-06-01"')
    assert "quotes" in lmfit.error(path, "y ~ 1", "--where", "d > 2023-06-01", "--na", "unknown")
    assert lmfit.json(path, "y ~ 1", "--where", 'd > "2023-06-01"', "--na", "unknown")["rows"]["used"] == 2


def test_a_name_that_is_not_utf8(lmfit):
    path = write("d.csv", text(header=["price", "größe", "city"]).encode("cp1252"))
    assert "--encoding" in lmfit.error(path, "price ~ größe")
    assert "--encoding" in lmfit.error(path, "price ~ . - city")


def test_similar_levels_stay_apart_with_a_note(lmfit, sizes):
    found = lmfit.json(write("d.csv", text([*ROWS, ["1", "2", "oslo"], ["3", "4", "Lyon."]])), FORMULA)
    assert found["fit"]["rank"] == 6
    assert all(word in found["notes"][0]["message"] for word in ('"oslo" and "Oslo"', '"Lyon" and "Lyon."'))


def test_codes_keep_their_identity(lmfit, sizes):
    codes = {"Oslo": "02134", "Malmö": "2134", "Lyon": "900"}
    path = write("d.csv", text(changed(2, codes.get)))
    terms = column(lmfit.json(path, "price ~ factor(city)")["coefficients"], "term")
    assert terms[1:] == ["factor(city)02134", "factor(city)2134"]
    ids = {city: str(9007199254740993000 + i) for i, city in enumerate(codes)}
    path = write("ids.csv", text(changed(2, ids.get)))
    assert lmfit.json(path, "price ~ size", "--cluster", "city")["covariance"]["df"] == 2


def test_equal_numbers_are_one_level(lmfit, sizes):
    rows = [[a, b, ["1", "1.0", "2.50", "2.5", " 10"][i % 5]] for i, (a, b, _) in enumerate(ROWS)]
    terms = column(lmfit.json(write("d.csv", text(rows)), "price ~ factor(city)")["coefficients"], "term")
    assert terms[1:] == ["factor(city)2.5", "factor(city)10"]


def test_leading_zeros_in_a_number_get_a_note(lmfit):
    found = lmfit.json(write("d.csv", "y,x\n1,031501\n2,031507\n4,131502\n"), "y ~ x")
    assert note_codes(found) == ["leading_zeros"]


def test_a_row_past_the_limit_is_refused(lmfit, small_parts, monkeypatch):
    small_parts()
    monkeypatch.setattr("lmcli.readers.delimited.records.LONGEST_ROW", 4096)
    message = lmfit.error(write("d.csv", with_memo({50: "x" * 20_000})), FORMULA)
    assert "limit for a row" in message
    assert "row 51" in message


def test_too_many_levels_are_refused(lmfit):
    path = write("d.csv", {"y": range(10_500), "id": range(10_500)})
    assert "10,000 levels" in lmfit.error(path, "y ~ factor(id)")


def test_damaged_files_never_end_in_a_traceback(lmfit, small_parts):
    generator = random.Random(7)
    samples = [content.encode() if isinstance(content, str) else content for content in SAME.values()]
    pieces = [b'"', b",", b";", b"\n", b"\r", b" ", b"\t", b"\xff", b"\0", b"#", b"-", b"e9", b"NA", b"Total", b"/"]
    for trial in range(400):
        if trial == 250:
            small_parts()
        data = bytearray(generator.choice(samples)[: generator.choice([30, 200, 5000])])
        for _ in range(generator.randint(1, 6)):
            at = generator.randrange(len(data) + 1)
            data[at : at + generator.choice([0, 1, 5])] = generator.choice(pieces)
        options = generator.choice([[], [], ["--no-header"], ["--by", "city"], ["--skip", "1"], ["--na", "NA"]])
        assert lmfit(write("d.csv", bytes(data)), FORMULA, *options).status in (0, 2)
