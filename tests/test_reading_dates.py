"""Dates and times, as they are written in cells."""

from datetime import date, datetime, timedelta

import pytest

from tests.tables import note_codes, write
from tests.text_files import ROWS, assert_same, text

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


def test_dates_in_where_are_never_compared_as_something_else(lmfit):
    path = write("d.csv", "y,d\n1,15/01/2023\n2,15/07/2023\n3,unknown\n4,25/08/2023\n")
    assert "--na" in lmfit.error(path, "y ~ 1", "--where", 'd > "2023-06-01"')
    assert "quotes" in lmfit.error(path, "y ~ 1", "--where", "d > 2023-06-01", "--na", "unknown")
    assert lmfit.json(path, "y ~ 1", "--where", 'd > "2023-06-01"', "--na", "unknown")["rows"]["used"] == 2


def short_years(days, format):
    return {"content": dated(days, lambda day: day.strftime(format)), "clean": dated(days, date.isoformat)}


def test_two_digit_years_from_69_to_40(lmfit, sizes):
    days = [date(1969 + i * 71 // 59, 3, 13 + i % 9) for i in range(60)]
    found = assert_same(lmfit, **short_years(days, "%m/%d/%y"), formula="price ~ day")
    assert "1969 to 2040" in found["notes"][0]["message"]


@pytest.mark.parametrize("year", [1941, 1968])
def test_a_doubtful_century_stops(lmfit, sizes, year):
    files = short_years([date(1970 + i % 30, 3, 13 + i % 9) for i in range(59)] + [date(year, 5, 20)], "%m/%d/%y")
    assert "--first-year" in lmfit.error(write("d.csv", files["content"]), "price ~ day")
    assert_same(lmfit, files["content"], "--first-year", "1930", clean=files["clean"], formula="price ~ day")


def test_a_year_that_may_come_first_stops(lmfit, sizes):
    days = [date(2024, 1 + i % 12, 1 + i % 28) for i in range(60)]
    files = short_years(days, "%y/%m/%d")
    assert "--date-format '%y/%m/%d'" in lmfit.error(write("d.csv", files["content"]), "price ~ day")
    assert_same(lmfit, files["content"], "--date-format", "%y/%m/%d", clean=files["clean"], formula="price ~ day")
    assert_same(lmfit, **short_years(days, "%d/%m/%y"), formula="price ~ day")


def test_a_date_that_stands_for_never(lmfit, sizes):
    days = [day.isoformat() for day in DAYS[:-2]]
    found = lmfit.json(write("d.csv", dated([*days, "9999-12-31", "9999-12-31"], str)), "price ~ day")
    assert "9999-12-31 in 2 rows" in found["notes"][0]["message"]
    assert "--na 'infinity'" in lmfit.error(write("d.csv", dated([*days, "infinity", ""], str)), "price ~ day")


def test_dates_as_digits_get_a_note(lmfit):
    found = lmfit.json(write("d.csv", dated(DAYS, lambda day: day.strftime("%Y%m%d"))), "price ~ day")
    assert note_codes(found) == ["date_digits"]
