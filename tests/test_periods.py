"""The length of a period, for times as people write them."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.tables import write

MONTHS = [(2021 + number // 12, number % 12 + 1) for number in range(40)]
DAYS = [date(2024, 2, 5) + timedelta(number) for number in range(60)]
OSLO = ZoneInfo("Europe/Oslo")
DISTINCT = "from each distinct time in the data to the next"
# Successive periods, and the step that the note gives.
TIMES = {
    "years": (range(1990, 2020), "1"),
    "five-yearly": (range(1900, 2020, 5), "5"),
    "tenths": ([round(0.1 * number, 1) for number in range(30)], "0.1"),
    "202401": ([100 * year + month for year, month in MONTHS], "1 month"),
    "20241": ([10 * (2015 + number // 4) + number % 4 + 1 for number in range(30)], "1 quarter"),
    "2024.083": ([round(year + (month - 1) / 12, 3) for year, month in MONTHS], "1 month"),
    "20240131": ([f"{day:%Y%m%d}" for day in DAYS], "1 day"),
    "2024Q1": ([f"{2015 + number // 4}Q{number % 4 + 1}" for number in range(30)], "1 quarter"),
    "2024m1": ([f"{year}m{month}" for year, month in MONTHS], "1 month"),
    "2024-01": ([f"{year}-{month:02}" for year, month in MONTHS], "1 month"),
    "first of the month": ([date(*month, 1) for month in MONTHS], "1 month"),
    "last of the month": ([date(*month, 1) - timedelta(1) for month in MONTHS], "1 month"),
    "quarters' ends": ([date(*month, 1) - timedelta(1) for month in MONTHS[::3]], "1 quarter"),
    "yearly dates": ([date(year, 6, 30) for year in range(1990, 2020)], "1 year"),
    "days": (DAYS, "1 day"),
    "weeks": ([DAYS[0] + timedelta(weeks=number) for number in range(30)], "1 week"),
    "four weeks": ([DAYS[0] + timedelta(weeks=4 * number) for number in range(30)], "4 weeks"),
    "midnights as the clocks change": ([datetime(*day.timetuple()[:3], tzinfo=OSLO) for day in DAYS], "1 day"),
    "hours as the clocks change": (
        [datetime.fromtimestamp(1_729_954_800 + 3600 * number, OSLO) for number in range(30)],
        "1 hour",
    ),
    "trading days": ([day for day in DAYS if day.weekday() < 5], DISTINCT),
    "irregular": (np.random.default_rng(0).exponential(size=30).cumsum().round(4).tolist(), DISTINCT),
}


@pytest.mark.parametrize(("times", "step"), TIMES.values(), ids=list(TIMES))
def test_a_lag_is_one_step_and_an_absent_period_is_a_gap(lmfit, times, step):
    random = np.random.default_rng(1)
    x = random.integers(100, size=len(times))
    rows = random.permutation(np.delete(np.arange(len(times)), 7))
    data = {"t": [times[row] for row in rows], "x": x[rows].tolist(), "y": (3 * np.roll(x, 1))[rows].tolist()}
    found = lmfit.json(write("d.csv", data), "y ~ lag(x)", "--time", "t")
    assert f"A period of t is {step}." in [note["message"] for note in found["notes"]]
    if step == DISTINCT:
        assert found["rows"]["used"] == len(rows) - 1
    else:
        assert found["rows"]["used"] == len(rows) - 2
        assert found["coefficients"][1]["estimate"] == pytest.approx(3, rel=1e-12)


def test_single_precision_times_have_the_step_of_their_decimals(lmfit):
    times = pa.array([0.1, 0.2, 0.3, 0.5, 0.6, 0.7], pa.float32())
    pq.write_table(pa.table({"t": times, "y": [3, 1, 4, 1, 5, 9]}), "d.parquet")
    assert lmfit.json("d.parquet", "y ~ lag(y)", "--time", "t")["rows"]["used"] == 4


def test_a_finer_step_late_in_a_long_series_is_found(lmfit, monkeypatch):
    monkeypatch.setattr("lmcli.sample.time.periods.EARLIEST", 5)
    times = [0, 2, 4, 6, 8, 10, 11, 12, 13, 14]
    path = write("d.csv", {"t": times, "y": [3, 1, 4, 1, 5, 9, 2, 6, 5, 3]})
    assert lmfit.json(path, "y ~ lag(y)", "--time", "t")["rows"]["used"] == 4
