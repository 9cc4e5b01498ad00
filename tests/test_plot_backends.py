import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from rich.cells import cell_len

from lmcli.figure import MOST_SERIES, Band, Curve, Figure, Intervals, PointLabel, Scatter, Series
from lmcli.plots import image, svg, terminal
from lmcli.plots.axis import Axis
from lmcli.plots.canvas import series_ink
from lmcli.plots.layout import scatter_axes
from lmcli.plots.legend import Style

pytestmark = pytest.mark.filterwarnings("error")

X = np.linspace(0, 10, 30)
WIDE = np.array([-1e6, 1e6])
SCATTER = Scatter(
    "Residuals",
    "cost in $ or $_k",
    "y",
    curves=(Curve("trend", X, X / 20), Curve("reference", WIDE, 0 * WIDE), Curve("contour", X, X / 4 - 3, "0.25")),
    labels=(PointLabel(5, 0.9, "4711"), PointLabel(5, 0.9, "4712")),
    series=(Series("", X, np.sin(X), band=Band(X, X / 20 - 0.3, X / 20 + 0.3)),),
)
INTERVALS = Intervals(
    "Coefficients",
    "Estimate",
    ("first", "C(region)[T.North Rhine-Westphalia]:income"),
    np.array([1.0, 3.0]),
    np.array([0.5, np.nan]),
    np.array([2.0, np.nan]),
    0.0,
)
FIGURE = Figure("y ~ " + " + ".join(["x"] * 90), "A sample.", (SCATTER, SCATTER, INTERVALS))


def text(figure: Figure, width: int = 80, *, colour: bool = False, unicode: bool = True) -> str:
    return terminal.draw(figure, width=width, colour=colour, unicode=unicode)


def test_references_and_contours_do_not_stretch_the_axes() -> None:
    assert scatter_axes(SCATTER) == scatter_axes(replace(SCATTER, curves=()))


@pytest.mark.parametrize("ends", [(-1, 7), (1e150, 3e150), (-1e-150, 1e-150), (1.7e9, 1.7e9 + 2), (4, 4)])
def test_ticks_say_where_they_are(ends: tuple[float, float]) -> None:
    axis = Axis.covering(ends)
    ticks = dict(axis.ticks(8, 60))
    assert len(ticks) >= 2
    assert axis.share([float(numeral) for numeral in ticks]) == pytest.approx(list(ticks.values()))


@pytest.mark.parametrize("width", [10, 40, 80, 131])
def test_terminal_keeps_to_its_width(width: int) -> None:
    drawn = text(replace(FIGURE, title="重量" * 80), width)
    assert max(map(cell_len, drawn.splitlines())) <= width
    assert (re.search("Residuals +Residuals", drawn) is not None) == (width == 131)


def test_colour_and_unicode_are_optional() -> None:
    coloured = text(FIGURE, colour=True)
    assert coloured != text(FIGURE) == re.sub("\x1b\\[[0-9;]*m", "", coloured)
    assert text(FIGURE, unicode=False).isascii()


def test_terminal_names_rows_contours_and_terms() -> None:
    drawn = text(FIGURE, 100, unicode=False)
    for part in ("@4711,4712", "0.25", "Cook's distance", INTERVALS.names[1], "A sample."):
        assert part in drawn


@pytest.mark.parametrize("copies", [1, 500])
def test_a_point_is_drawn_at_its_ticks(copies: int) -> None:
    values = np.repeat([0.0, 2.0, 10.0], copies)
    lines = text(Figure("", "", (Scatter("", "", "", values, values),))).splitlines()
    row = next(line for line in lines if line.startswith(" 2 ┤"))
    assert [match.start() for match in re.finditer("[•⠁-⣿]", row)] == [lines[-1].index("2")]


def test_image_text_stays_text() -> None:
    drawn = ElementTree.fromstring(svg.draw(replace(FIGURE, title="重量 <b>\x00")))
    assert {"重量 <b>\\x00", SCATTER.x_label, "4711", "0.25", "A sample.", *INTERVALS.names} <= set(drawn.itertext())


@pytest.mark.parametrize(("kind", "start"), [("png", b"\x89PNG"), ("svg", b"<svg"), ("pdf", b"%PDF")])
def test_images_are_small_and_repeatable(kind: str, start: bytes) -> None:
    x, y = np.random.default_rng(0).normal(size=(2, 5000))
    figure = Figure("重量", "", (replace(SCATTER, x=x, y=y, series=()),))
    drawn, again = (svg.draw(figure).encode() if kind == "svg" else image.draw(figure, kind) for _ in range(2))
    assert drawn.startswith(start) and len(drawn) < 300_000
    assert drawn == again
    assert b"CreationDate" not in drawn and b"dc:date" not in drawn


def test_degenerate_panels_are_drawn() -> None:
    pairs = [(X[:0], X[:0]), (X[:1], X[:1]), (0 * X, X), (X, 0 * X + 3), (X * 1e150, X * 1e-150)]
    panels = [
        Scatter("odd", "", "", curves=(Curve("trend", x, y),), series=(Series("", x, y, band=Band(x, y, y)),))
        for x, y in pairs
    ]
    figure = Figure("", "", (*panels, Intervals("odd", "", (), X[:0], X[:0], X[:0])))
    assert text(figure).count("odd") == svg.draw(figure).count(">odd<") == 6


@pytest.mark.parametrize(
    ("first", "last", "expected"),
    [
        ("1851-03-02", "2019-06-01", {"1900": "1900-01-01", "2000": "2000-01-01"}),
        ("2023-01-15", "2024-03-01", {"Jul 2023": "2023-07-01", "Jan 2024": "2024-01-01"}),
        ("1969-12-20", "1970-01-20", {"1969-12-29": "1969-12-29", "1970-01-05": "1970-01-05"}),
        ("2024-02-28T20:00", "2024-02-29T09:00", {"2024-02-29": "2024-02-29", "06:00": "2024-02-29T06:00"}),
        ("2024-02-28T10:00", "2024-02-28T11:00", {"2024-02-28 10:00": "2024-02-28T10:00"}),
    ],
)
def test_times_get_round_ticks_in_the_right_places(first, last, expected):
    scale, unit = ("timestamp", "s") if "T" in first else ("date", "D")
    ends, places = (
        np.array(texts, f"datetime64[{unit}]").astype(int) for texts in ([first, last], [*expected.values()])
    )
    axis = Axis.covering(ends, scale=scale)
    ticks = dict(axis.ticks(8, 90))
    assert [ticks[name] for name in expected] == pytest.approx(axis.share(places))


def test_every_series_has_its_own_look_and_is_named():
    names = [f"level {letter}" for letter in "abcdefghijkl"]
    assert len(names) == MOST_SERIES == len({Style.of(i)[:2] for i in range(MOST_SERIES)})
    assert len({series_ink(i).ascii for i in range(MOST_SERIES)}) == MOST_SERIES
    series = tuple(Series(name, X, X + i, Curve("fit", X, X), Band(X, X - 1, X + 1)) for i, name in enumerate(names))
    values = np.arange(24.0).reshape(12, 2)
    panels = (
        Scatter("", "", "", series=series, legend_title="area"),
        Intervals("", "", ("a", "b"), values, values - 1, values + 1, series=tuple(names)),
    )
    for panel in panels:
        figure = Figure("", "", (panel,))
        assert all(name in text(figure, 50) and name in svg.draw(figure) for name in names)


def test_a_curve_is_not_drawn_across_a_gap():
    y = np.where(abs(X - 5) < 1, np.nan, X)
    figure = Figure("", "", (Scatter("", "", "", series=(Series("", curve=Curve("fit", X, y), band=Band(X, y, y)),)),))
    drawn = svg.draw(figure)
    assert drawn.count("<polygon") == drawn.count('stroke-width="1.6"') == 2
    assert "nan" not in drawn
