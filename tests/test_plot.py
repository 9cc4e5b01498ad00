"""What the plots show, before any back end draws it."""

import numpy as np
import pytest
from scipy.stats import norm

import lmcli
from tests.reference import MADE_UP, answers
from tests.tables import ANSCOMBE_4, assert_close, column, write


@pytest.fixture
def figure(lmfit, monkeypatch):
    def drawn(*arguments):
        figures = []
        monkeypatch.setattr("lmcli.plots.terminal.draw", lambda figure, **_: figures.append(figure) or "")
        lmfit.out("plot", *arguments)
        return figures[0]

    return drawn


def test_the_four_panels_hold_rs_values(figure):
    case = answers("augment")[0]
    r = {key: np.array(values) for key, values in case["expected"].items()}
    residuals, qq, spread, leverage = figure(MADE_UP, *case["args"][2:]).panels
    assert_close([residuals.x.tolist(), residuals.y.tolist()], [r["fitted"].tolist(), r["residual"].tolist()])
    assert_close(qq.y[np.argsort(qq.x)].tolist(), sorted(r["std_residual"]))
    assert_close((spread.y**2).tolist(), abs(r["std_residual"]).tolist())
    assert_close(leverage.x.tolist(), r["leverage"].tolist())
    assert [int(label.text) for label in leverage.labels] == (np.argsort(-r["cooks_distance"])[:3] + 1).tolist()


def test_a_large_file_gives_one_sample_with_its_extremes_in_any_parts(figure, small_parts):
    x, y = np.random.default_rng(1).normal(size=(2, 8000)).round(3)
    y[4320] = 50
    data = write("d.csv", {"x": x, "y": y})
    whole = figure(data, "y ~ x")
    small_parts(1 << 14)
    assert "sample of 3,000 of the 8,000 rows" in whole.caption
    for panel, in_parts in zip(whole.panels, figure(data, "y ~ x").panels, strict=True):
        assert len(panel.x) < 3400
        assert "4321" in [label.text for label in panel.labels]
        assert in_parts.y == pytest.approx(panel.y)


def test_the_q_q_plot_of_a_large_file_has_no_gap_and_keeps_each_rank(figure):
    y = np.random.default_rng(4).standard_t(4, size=200_000).round(4)
    (panel,) = figure(write("d.csv", {"y": y}), "y ~ 1", "--which", "qq").panels
    standardized = np.sort((y - y.mean()) / y.std())
    exact = norm.ppf((np.searchsorted(standardized, panel.y - 1e-9) + 0.5) / len(y))
    assert panel.x == pytest.approx(exact, abs=0.12)
    assert np.diff(np.sort(panel.x[np.abs(panel.x) < 4])).max() < 0.1


def test_several_absorbed_factors_leave_out_only_the_leverage_panel(figure, lmfit, mtcars):
    drawn = figure(mtcars, "mpg ~ wt | cyl + am")
    residuals, qq, _ = drawn.panels
    assert qq.y == pytest.approx(residuals.y / residuals.y.std())
    assert "leverage is not known" in drawn.caption
    assert "factor(year)" in lmfit.error("plot", mtcars, "mpg ~ wt | cyl + am", "--which", "leverage")


def test_absorbing_a_factor_changes_no_residual_plot(figure, mtcars):
    absorbed, plain = figure(mtcars, "mpg ~ wt | cyl"), figure(mtcars, "mpg ~ wt + factor(cyl)")
    for found, expected in zip(absorbed.panels, plain.panels, strict=True):
        lines = ([curve for curve in panel.curves if curve.role != "trend"] for panel in (found, expected))
        for one, other in [(found, expected), *zip(*lines, strict=True)]:
            assert np.array([one.x, one.y]) == pytest.approx(np.array([other.x, other.y]))


def test_at_holds_predictors_and_chooses_the_curves(figure, lmfit, mtcars):
    model = [mtcars, "mpg ~ wt * hp + factor(cyl)"]
    drawn = figure(*model, "--of", "wt", "--within", "hp", "--at", "hp = c(100, 200), cyl = 6")
    series = drawn.panels[0].series
    (expected,) = lmcli.predict(*model, at=f"wt = {series[1].curve.x[0]}, hp = 200, cyl = 6")["predicted"].to_pylist()
    assert ([each.name for each in series], series[1].curve.y[0]) == (["100", "200"], pytest.approx(expected))
    assert "Set at factor(cyl) = 6." in drawn.caption


def test_a_row_of_leverage_one_is_drawn_and_named_first(figure):
    drawn = figure(write("d.csv", ANSCOMBE_4), "y ~ x")
    residuals, qq, spread, leverage = drawn.panels
    assert [panel.labels[0].text for panel in (residuals, spread, leverage)] == ["8"] * 3
    assert (leverage.labels[0].x, len(leverage.x), len(qq.x)) == (1, 11, 10)
    assert "Row 8 has leverage 1" in drawn.caption


@pytest.mark.parametrize("case", answers("effects"), ids=lambda case: " ".join(case["args"][2:]))
def test_curves_and_bands_are_those_of_emmeans(figure, case):
    (panel,) = figure(MADE_UP, *case["args"][2:]).panels
    for series, expected in zip(panel.series, case["expected"], strict=True):
        edges = series.band or series.bars
        found = [edges.x, series.curve.y if series.curve else series.y, edges.low, edges.high]
        # The ends of each curve, which are those of its own rows.
        assert_close([values[[0, -1]].tolist() for values in found], expected, abs=1e-12)


def test_the_caption_says_where_the_other_predictors_are(figure, mtcars):
    drawn = figure(mtcars, "mpg ~ wt + hp + factor(cyl)", "--of", "wt", "--label", "hp=Power", "--label", "wt=Mass")
    assert "Held at its mean: Power = 146.7. Averaged over the levels of factor(cyl)." in drawn.caption
    assert drawn.panels[0].x_label == "Mass"


def test_a_factor_made_from_the_predictor_follows_it(figure):
    x = np.arange(20.0)
    (panel,) = figure(write("d.csv", {"x": x, "y": x + 5 * (x > 9.5)}), "y ~ x + I(x > 9.5)", "--which", "fit").panels
    curve = panel.series[0].curve
    assert curve.y == pytest.approx(curve.x + 5 * (curve.x > 9.5))


@pytest.mark.parametrize(("within", "names"), [("am", ["0", "1"]), ("hp", ["66", "123", "245"])])
def test_a_number_splits_at_its_values_or_its_quantiles(figure, mtcars, within, names):
    (panel,) = figure(mtcars, f"mpg ~ wt * {within}", "--within", within).panels
    assert [series.name for series in panel.series] == names
    assert sum(len(series.x) for series in panel.series) == 32


def test_a_rare_group_is_drawn_over_its_whole_range_in_any_parts(figure, small_parts):
    x, y = np.random.default_rng(2).normal(size=(2, 12_000)).round(3)
    rare = np.arange(12_000) % 400 == 7
    model = [write("d.csv", {"x": x, "y": y, "g": np.where(rare, "rare", "common")}), "y ~ x * g", "--within", "g"]
    (whole,) = figure(*model).panels
    small_parts(1 << 14)
    for series, in_parts, own in zip(whole.series, figure(*model).panels[0].series, (~rare, rare), strict=True):
        assert min(own.sum(), 2900) <= len(series.x) < 3100
        assert series.curve.x[[0, -1]].tolist() == [x[own].min(), x[own].max()]
        assert series.x.tolist() == in_parts.x.tolist()


def test_dates_get_a_date_axis(lmfit):
    days = np.arange(19723, 20123, 7).astype("datetime64[D]")
    assert "Jul 2024" in lmfit.out(
        "plot", write("d.csv", {"day": days, "y": range(58)}), "sqrt(y) ~ day", "--of", "day"
    )


def test_several_models_share_one_panel_of_coefficients(figure, lmfit, mtcars):
    model = [mtcars, "mpg ~ wt", "mpg ~ wt + hp + qsec", "--se", "hc1"]
    first, second = (column(found["coefficients"], "conf_low") for found in lmfit.json(*model)["models"])
    (panel,) = figure(*model, "--drop", "qsec", "--label", "wt=Mass").panels
    assert (panel.names, panel.series[0]) == (("Mass", "hp"), "(1) mpg ~ wt")
    assert panel.low == pytest.approx(np.array([[first[1], np.nan], second[1:3]]), nan_ok=True)


def test_an_event_study_is_a_line_through_its_reference(figure, lmfit):
    periods = [-1000, -2, -1, 0, 1] * 4
    data = write("d.csv", {"t": periods, "y": np.random.default_rng(3).normal(size=20)})
    model = [data, "y ~ i(t, ref = c(-1, -1000))"]
    estimates = column(lmfit.json(*model)["coefficients"], "estimate")[1:]
    (panel,) = figure(*model, "--which", "coefficients").panels
    assert panel.series[0].x.tolist() == [-2, -1, 0, 1]
    assert panel.series[0].y.tolist() == [estimates[0], 0, *estimates[1:]]
    assert [rule.x for rule in panel.rules] == [-1]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["y ~ x + z", "--which", "fit"], "as in --of 'x'"),
        (["y ~ 1", "--which", "fit"], "the formula has none"),
        (["y ~ x + z", "--of", "w"], "The predictors are: x, z"),
        (["y ~ x + z", "--of", "x", "--within", "x"], "different predictors"),
        (["y ~ x + factor(z)", "--of", "x", "--within", "z"], "cannot be told apart"),
        (["y ~ x + z", "--of", "x", "--at", "x = 1"], "which the figure varies"),
        (["y ~ x + z", "--of", "x", "--at", "z = c(1, 2)"], "--within 'z'"),
        (["y ~ ifelse(e == 'B', x, 0)", "--which", "fit"], "has no mean"),
        (["y ~ x", "--of", "x", "--which", "qq"], "apply only to --which fit"),
        (["y ~ x", "y ~ z", "--which", "qq"], "several formulas"),
        (["y ~ x", "--drop", "x"], "No coefficient is left"),
    ],
)
def test_what_cannot_be_drawn_is_refused(lmfit, arguments, words):
    assert words in lmfit.error("plot", MADE_UP, *arguments)


def test_characters_that_an_image_cannot_show_get_a_note(lmfit, mtcars):
    model = ["plot", mtcars, "mpg ~ wt", "--of", "wt", "--label", "wt=重 Ω"]
    assert "The font has no 重, so" in lmfit(*model, "-o", "fit.png").err
    assert lmfit(*model, "-o", "fit.svg").err == ""


def test_the_library_prints_nothing_and_gives_a_figure_to_show_or_save(lmfit, capsysbinary, tmp_path, mtcars):
    drawn = lmcli.plot(mtcars, "mpg ~ wt + I(2 * wt)", of="wt")
    assert capsysbinary.readouterr() == (b"", b"")
    assert [note.code for note in drawn.notes] == ["aliased"]
    assert f"{drawn}\n" == lmfit.out("plot", mtcars, "mpg ~ wt + I(2 * wt)", "--of", "wt")
    drawn.save(tmp_path / "fit.svg")
    assert (tmp_path / "fit.svg").read_text(encoding="utf-8") == drawn._repr_svg_()
