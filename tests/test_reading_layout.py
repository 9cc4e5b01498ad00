"""Text files as people save them give the clean file's result, or a message that names the cause."""

import bz2
import gzip
import random
import unicodedata

import pyarrow as pa
import pytest

from tests.tables import assert_close, note_codes, write
from tests.text_files import (
    FORMULA,
    HEADER,
    ROWS,
    TOTAL,
    assert_same,
    changed,
    comma,
    grouped,
    inserted,
    numbers_of,
    text,
    whole_thousands,
    with_memo,
)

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


def test_a_name_that_is_not_utf8(lmfit):
    path = write("d.csv", text(header=["price", "größe", "city"]).encode("cp1252"))
    assert "--encoding" in lmfit.error(path, "price ~ größe")
    assert "--encoding" in lmfit.error(path, "price ~ . - city")


def test_escaped_quotes(lmfit, sizes):
    names = {"Oslo": '5", long', "Malmö": 'a "b" c', "Lyon": "plain"}
    doubled, escaped = (text(changed(2, lambda c, q=q: '"' + names[c].replace('"', q) + '"')) for q in ('""', '\\"'))
    assert_same(lmfit, escaped, "--escape", "\\", clean=doubled)
    assert "--escape" in lmfit.error("d.csv", FORMULA)


def test_a_backslash_may_end_a_quoted_field(lmfit, sizes):
    assert_same(lmfit, with_memo({7: '"C:\\data\\"'}))


def test_a_row_past_the_limit_is_refused(lmfit, small_parts, monkeypatch):
    small_parts()
    monkeypatch.setattr("lmcli.readers.delimited.records.LONGEST_ROW", 4096)
    message = lmfit.error(write("d.csv", with_memo({50: "x" * 20_000})), FORMULA)
    assert "limit for a row" in message
    assert "row 51" in message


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
