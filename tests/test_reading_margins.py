"""Units under the header and notes under the table are skipped. A cut file is not."""

import pytest

from tests.tables import note_codes, write
from tests.text_files import FORMULA, ROWS, TOTAL, assert_same, inserted, text

UNDER = [
    "(60 rows)\n",
    "\n(60 rows affected)\n\nCompletion time: 2024-01-01T10:00:00\n",
    "60 rows in set (0.00 sec)\n",
    "Source: a survey, 2024\n",
    ",,\n,,\nData from the census,,\nLast updated: 03/28/2024,,\n",
    "* provisional\n1 Excludes flats above shops.\n",
    "https://example.org/flats\n",
    "```\nThat is the whole table, as asked.\n",
]


@pytest.mark.parametrize("notes", UNDER)
def test_notes_under_the_table(lmfit, sizes, notes):
    assert note_codes(assert_same(lmfit, text() + notes)) == ["lines_skipped"]


def test_a_total_above_a_footnote(lmfit, sizes):
    found = lmfit.json(write("d.csv", text([*ROWS, [TOTAL, "1", "Total"], ["", "", "Source: a survey"]])), FORMULA)
    assert (found["rows"]["used"], note_codes(found)) == (60, ["lines_skipped", "total_row"])


@pytest.mark.parametrize("row", ["1200", "1200.5,", "1200.5,3", "N", '"1200.5","3","Oslo by the old harbour'])
def test_a_cut_file_stops(lmfit, sizes, row):
    assert "row 61" in lmfit.error(write("d.csv", text() + row), FORMULA)


def test_a_file_cut_inside_its_first_field_stops(lmfit, sizes):
    content = text([[f'"{c}"', a, b] for a, b, c in ROWS], ["city", "price", "size"]) + '"Oslo by the old harbour'
    assert "row 61" in lmfit.error(write("d.csv", content), FORMULA)


def test_a_note_among_the_rows_stops(lmfit, sizes):
    assert "row 40" in lmfit.error(write("d.csv", inserted("Source: a survey\n")), FORMULA)


@pytest.mark.parametrize("units", ["EUR,m2,", "(€),(m²),-", "[kEUR],,", "thousands,acres,name"])
def test_a_row_of_units(lmfit, sizes, units):
    assert note_codes(assert_same(lmfit, inserted(units + "\n", at=1))) == ["units_row"]


@pytest.mark.parametrize("row", ["?,?,Oslo", "unknown,refused,Oslo", "1200,n.d.,Oslo"])
def test_a_first_row_with_words_in_it_is_not_units(lmfit, row):
    assert "row 1 " in lmfit.error(write("d.csv", inserted(row + "\n", at=1)), FORMULA)


def test_ruled_tables(lmfit, sizes):
    header, *rows = text(separator=" | ").splitlines(keepends=True)
    assert_same(lmfit, "".join([header, "------+------+-----\n", *rows, "(60 rows)\n\n"]))
    header, *rows = (f"| {row.strip()} |\n" for row in (header, *rows))
    assert_same(lmfit, "".join([header, "|---:|---:|:---|\n", *rows]))
