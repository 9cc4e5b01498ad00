"""What the plots show, before any back end draws it."""

import numpy as np
import pytest

from tests.reference import MADE_UP, answers
from tests.tables import assert_close, column, write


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
        assert len(panel.x) < 3300
        assert "4321" in [label.text for label in panel.labels]
        assert in_parts.y == pytest.approx(panel.y)


def test_the_fitted_curve_and_the_intervals_follow_the_fit(figure, lmfit):
    model = [MADE_UP, "y ~ log(z)", "--se", "hc1"]
    table = lmfit.json(*model)["coefficients"]
    fitted, intervals = figure(*model, "--which", "fit", "--which", "coefficients").panels
    intercept, slope = column(table, "estimate")
    assert fitted.curves[0].y == pytest.approx(intercept + slope * np.log(fitted.curves[0].x))
    assert intervals.low.tolist() == [table[1]["conf_low"]]


def test_a_lone_factor_is_drawn_as_its_means(figure):
    (panel,) = figure(write("d.csv", {"g": "aabb", "y": [1, 3, 4, 8]}), "y ~ g", "--which", "fit").panels
    assert panel.estimate == pytest.approx([2, 6])


@pytest.mark.parametrize("terms", ["x + z", "1", "as.numeric(factor(k))", "a:I(a == 'apple')"])
def test_the_fitted_curve_needs_one_number(lmfit, terms):
    assert "--which fit needs" in lmfit.error("plot", MADE_UP, f"y ~ {terms}", "--which", "fit")
