"""Tables that the library is given in memory."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pytest

import lmcli
from tests.tables import assert_close, column

FORMULA = "Sepal.Length ~ Petal.Width + Species"


class DataFrame:
    """As those of pandas and polars, it exports all its columns or none."""

    def __init__(self, cells):
        self._cells, self.columns = cells, list(cells)

    def __getitem__(self, names):
        return DataFrame({name: self._cells[name] for name in names})

    def __arrow_c_stream__(self, requested_schema=None):
        return pa.table(self._cells).__arrow_c_stream__()


@pytest.fixture
def table(iris):
    return pyarrow.csv.read_csv(iris)


def test_any_arrow_stream_gives_the_fit_of_its_file(iris, table, small_parts):
    expected = lmcli.fit(iris, FORMULA, se="hc3").to_dict()
    small_parts()
    views = table.set_column(4, "Species", table["Species"].cast(pa.string_view()))
    # A reader can be read only once, and this fit takes several passes.
    for data in (table, table.to_reader(7), views, DataFrame(table.to_pydict()), [table[:70], table[70:]]):
        assert_close(lmcli.fit(data, FORMULA, se="hc3").to_dict(), expected)


def test_only_a_used_column_must_have_an_arrow_type(iris, table):
    frame = DataFrame({"mixed": [1, "a"] * 75} | table.to_pydict())
    assert_close(lmcli.fit(frame, FORMULA).to_dict(), lmcli.fit(iris, FORMULA).to_dict())
    for command, formula in ((lmcli.fit, "Sepal.Length ~ ."), (lmcli.augment, FORMULA)):
        with pytest.raises(lmcli.LmfitError, match="Column mixed of the table has no Arrow type"):
            command(frame, formula)


def test_a_pandas_category_of_numbers_is_a_factor():
    table = pa.table({"y": [1, 2, 4, 3, 9, 7], "cyl": pa.array([10, 4, 6] * 2).dictionary_encode()})
    fit = lmcli.fit(table.replace_schema_metadata({"pandas": "{}"}), "y ~ cyl")
    assert column(fit.to_dict()["coefficients"], "term") == ["(Intercept)", "cyl6", "cyl10"]


def test_text_views_with_a_null_read_as_plain_text():
    """polars gives all its text as views."""
    cells = {"y": [1, 2, 4, 3, 6, 5], "g": ["a", "b", "a", None, "b", "a"]}
    views = pa.table(cells, pa.schema({"y": pa.int64(), "g": pa.string_view()}))
    assert_close(lmcli.fit(views, "y ~ g").coefficients["estimate"].to_pylist(), [10 / 3, 4 - 10 / 3])


def on_days(type, hours=0):
    days = pa.array([19_000, 19_001, 19_002] * 2, pa.date32()).cast(pa.timestamp("s"))
    times = pc.add(days, pa.scalar(3600 * hours, pa.duration("s")))
    zoned = pc.assume_timezone(times, type.tz) if getattr(type, "tz", None) else times
    return pa.table({"day": zoned.cast(type), "y": [1, 2, 4, 3, 6, 8]})


@pytest.mark.parametrize("formula", ["y ~ factor(day)", "y ~ day"])
@pytest.mark.parametrize(
    ("fitted", "new"),
    [
        (pa.date32(), pa.timestamp("us")),
        (pa.date32(), pa.timestamp("s", "Asia/Tokyo")),
        (pa.timestamp("ns"), pa.date32()),
    ],
)
def test_a_model_takes_midnights_for_dates(formula, fitted, new):
    assert_close(
        lmcli.fit(on_days(fitted), formula).predict(on_days(new))["predicted"].to_pylist(), [2.0, 4.0, 6.0] * 2
    )


def test_a_model_of_dates_refuses_a_time_of_day():
    with pytest.raises(lmcli.LmfitError, match="time of day in row 1"):
        lmcli.fit(on_days(pa.date32()), "y ~ day").predict(on_days(pa.timestamp("s"), hours=9))
