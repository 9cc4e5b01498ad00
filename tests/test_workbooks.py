"""Sheets as people lay them out."""

import pytest

from tests.tables import assert_close, column, note_codes, write
from tests.workbooks import write_workbook

DATA = {"area": ["a"] * 3 + ["b"] * 4, "x": [1, 2.125, 4, 3, 7, 5, 9], "y": [1200, 3905, 552, 1876, 4100, 980, 2500]}
ROWS = [list(DATA), *map(list, zip(*DATA.values(), strict=True))]
FORMULA = "y ~ x + area"


@pytest.fixture
def expected(lmfit):
    return lmfit.json(write("d.csv", DATA), FORMULA)["coefficients"]


def test_the_first_sheet_with_the_names_is_read(lmfit, expected):
    path = write_workbook("d.xlsx", {"About": [["x"], ["A survey"]], "Blank": [], "2023": ROWS, "2024": ROWS[:-1]})
    found = lmfit.json(path, FORMULA)
    assert_close(found["coefficients"], expected)
    assert note_codes(found) == ["sheet"] and "sheet 2023" in found["notes"][0]["message"]
    assert lmfit.json(path, FORMULA, "--sheet", "2024")["rows"]["read"] == 6
    assert "Did you mean About?" in lmfit.error(path, FORMULA, "--sheet", "abuot")
    assert "is not one" in lmfit.error("d.csv", FORMULA, "--sheet", "2024")


def test_titles_totals_notes_and_margins_are_not_data(lmfit, expected):
    total = ["Total", sum(DATA["x"]), sum(DATA["y"])]
    rows = [["Sales"], [], *([None, *row] for row in [*ROWS, total]), [], [None, "Source: the tills"]]
    rows[4] += [None, "check this"]
    path = write_workbook("d.xlsx", {"One": rows})
    assert_close(lmfit.json(path, FORMULA)["coefficients"], expected)
    assert column(lmfit.json(path)["columns"], "name") == list(DATA)


def test_a_merged_cell_holds_for_each_of_its_rows(lmfit, expected):
    rows = [[row[0] if number in (0, 1, 4) else None, *row[1:]] for number, row in enumerate(ROWS)]
    assert_close(
        lmfit.json(write_workbook("d.xlsx", {"One": rows}, ["A2:A4", "A5:A8"]), FORMULA)["coefficients"], expected
    )


def test_errors_are_missing(lmfit, expected):
    found = lmfit.json(write_workbook("d.xlsx", {"One": [*ROWS, ["a", "#DIV/0!", 5], ["#N/A", 1, 5]]}), FORMULA)
    assert_close(found["coefficients"], expected)
    assert found["rows"]["dropped"] == 2


def test_thousands_marks_in_text_are_not_taken_for_decimal_points(lmfit, expected):
    pasted = [[a, str(x).replace(".", ","), f"{y:,}".replace(",", ".") if y > 999 else y] for a, x, y in ROWS[1:]]
    path = write_workbook("d.xlsx", {"One": [ROWS[0], *pasted]})
    assert "[ambiguous]" in lmfit.error(path, "y ~ area")
    assert_close(lmfit.json(path, FORMULA, "--decimal", ",")["coefficients"], expected)


def test_text_with_the_ending_of_a_workbook_is_text(lmfit, expected):
    assert_close(lmfit.json(write("d.xls", DATA), FORMULA)["coefficients"], expected)


def test_a_stray_cell_far_from_the_table_is_refused(lmfit):
    path = write_workbook("d.xlsx", {"One": [*ROWS, *[[]] * 1_000_000, [*[None] * 16_000, 1]]})
    assert "[limit]" in lmfit.error(path, FORMULA)


@pytest.mark.parametrize("limit", ["MOST_CELLS", "MOST_UNPACKED"])
def test_limits(lmfit, monkeypatch, limit):
    monkeypatch.setattr(f"lmcli.readers.workbook.sheets.{limit}", 20)
    assert "[limit]" in lmfit.error(write_workbook("d.xlsx", {"One": ROWS}), FORMULA)
