"""What each plot shows: R's four diagnostic panels, the coefficients, and the fitted curve."""

from collections.abc import Sequence

import numpy as np

from lmcli.arrays import Floats
from lmcli.diagnostics.influence import largest
from lmcli.diagnostics.points import EXTREME_ROWS, SAMPLE_ROWS, Points, points_of
from lmcli.errors import LmfitError, printable
from lmcli.estimators.estimate import Estimate
from lmcli.estimators.predictor import Predictor
from lmcli.figure import Band, Curve, Figure, Intervals, Label, Panel, Scatter
from lmcli.formula.evaluate import Evaluator, references
from lmcli.inference.means import marginal_means
from lmcli.inference.summary import coefficient_table
from lmcli.linalg.covariance import Covariance
from lmcli.linalg.distributions import normal_quantile
from lmcli.readers.frame import Column, Frame
from lmcli.reports import Record
from lmcli.sample.rows import Rows

MOST_INTERVALS = 60
_LABELLED = 3
_GRID = 100


def lowess(x: Floats, y: Floats) -> Curve:
    """Cleveland's robust local lines with R's defaults, over two thirds of the points, at a grid of places."""
    at = np.unique(np.quantile(x, np.linspace(0, 1, _GRID), method="nearest"))
    offsets = (x - at[:, None]) / (np.ptp(x) or 1.0)
    reach = np.partition(np.abs(offsets), (near := max(2 * len(x) // 3, min(2, len(x))) - 1), axis=1)[:, near, None]
    nearness = (1 - (np.abs(offsets) / (reach + 1e-12)).clip(max=1) ** 3) ** 3
    trust, smooth = np.ones(len(x)), np.zeros(len(at))
    for _ in range(4):
        weights = nearness * (trust + 1e-12)
        weights /= weights.sum(axis=1, keepdims=True)
        centre = (weights * offsets).sum(axis=1)
        spread = (weights * np.square(offsets - centre[:, None])).sum(axis=1)
        slope = np.divide((weights * (offsets - centre[:, None])) @ y, spread, out=0 * spread, where=spread > 1e-6)
        smooth = weights @ y - slope * centre
        errors = np.abs(y - np.interp(x, at, smooth))
        trust = (1 - (errors / (6 * np.median(errors) or 1.0)).clip(max=1) ** 2) ** 2
    return Curve("trend", at, smooth)


def _wide(x: Floats) -> Floats:
    low, high = (float(x.min()), float(x.max())) if len(x) else (0.0, 1.0)
    margin = (high - low) or abs(high) or 1.0
    return np.array([low - margin, high + margin])


def _scatter(
    titles: tuple[str, str, str], points: Points, x: Floats, y: Floats, rank: Floats, *curves: Curve, trend: bool = True
) -> Scatter:
    """The rows that rank highest are labelled."""
    shown = np.isfinite(x) & np.isfinite(y)
    rows = points.columns["row"]
    labels = tuple(
        Label(float(x[i]), float(y[i]), str(int(rows[i]))) for i in largest(np.where(shown, rank, np.nan), _LABELLED)
    )
    sampled = shown & points.sampled
    trends = (lowess(x[sampled], y[sampled]),) if trend and sampled.sum() > 2 else ()
    return Scatter(*titles, x[shown], y[shown], (*curves, *trends), labels)


def _residuals(model: Estimate, points: Points) -> Scatter:
    x, y = points.columns["fitted"], points.columns["residual"]
    titles = (
        "Residuals vs Fitted",
        "Fitted values",
        "Weighted residuals" if model.sample.selector.weights else "Residuals",
    )
    return _scatter(titles, points, x, y, np.abs(y), Curve("reference", _wide(x), np.zeros(2)))


def _normal_qq(model: Estimate, points: Points) -> Scatter:
    y, count = points.columns["std_residual"], points.count
    order = np.argsort(y)[: np.count_nonzero(np.isfinite(y))]
    ranks = np.full(len(y), np.nan)
    if len(order) == count:
        ranks[order] = np.arange(1, count + 1)
    else:
        # The tails are whole, so their ranks are exact. The sample stands for the rows between them.
        inner = order[EXTREME_ROWS:-EXTREME_ROWS][points.sampled[order[EXTREME_ROWS:-EXTREME_ROWS]]]
        ranks[inner] = np.linspace(EXTREME_ROWS, count - EXTREME_ROWS + 1, len(inner) + 2)[1:-1]
        ranks[order[:EXTREME_ROWS]] = np.arange(1, EXTREME_ROWS + 1)
        ranks[order[-EXTREME_ROWS:]] = np.arange(count - EXTREME_ROWS + 1, count + 1)
    shift = 3 / 8 if count <= 10 else 1 / 2
    x = normal_quantile((ranks - shift) / (count + 1 - 2 * shift))
    low, high = np.quantile(y[order][points.sampled[order]], [0.25, 0.75]) if len(order) else (0.0, 0.0)
    ends = np.array([-10.0, 10.0])
    line = Curve("reference", ends, (low + high) / 2 + ends * (high - low) / (2 * normal_quantile(np.array(0.75))))
    return _scatter(
        ("Normal Q-Q", "Theoretical quantiles", "Standardized residuals"), points, x, y, np.abs(y), line, trend=False
    )


def _scale_location(model: Estimate, points: Points) -> Scatter:
    y = np.sqrt(np.abs(points.columns["std_residual"]))
    return _scatter(
        ("Scale-Location", "Fitted values", "sqrt |standardized residuals|"), points, points.columns["fitted"], y, y
    )


def _leverage(model: Estimate, points: Points) -> Scatter:
    x, y = points.columns["leverage"], points.columns["std_residual"]
    at = np.linspace(0, min(1.0, 1.5 * float(x[x < 1].max(initial=1e-300))), 2 * _GRID)[1:]
    contours = [
        Curve("contour", at, sign * np.sqrt(distance * model.fit.rank * (1 - at) / at), f"{distance:g}")
        for distance in (0.5, 1.0)
        for sign in (1, -1)
    ]
    zero = Curve("reference", _wide(x), np.zeros(2))
    titles = ("Residuals vs Leverage", "Leverage", "Standardized residuals")
    return _scatter(titles, points, x, y, points.columns["cooks_distance"], zero, *contours)


def _intervals(title: str, x_label: str, key: str, table: list[Record], reference: float | None) -> Intervals:
    table = [row for row in table if row["estimate"] is not None]
    if len(table) > MOST_INTERVALS:
        title, table = f"{title} (first {MOST_INTERVALS} of {len(table):,})", table[:MOST_INTERVALS]
    estimate, low, high = (np.array([row[k] for row in table], float) for k in ("estimate", "conf_low", "conf_high"))
    return Intervals(title, x_label, tuple(printable(row[key]) for row in table), estimate, low, high, reference)


def _only_predictor(model: Estimate, by_level: bool) -> str:
    kinds = model.sample.runner.scan.kinds
    nodes = model.design.formula.variables[1:]
    used = [(name.text, need) for node in nodes for name, need in references(node) if name.text in kinds]
    names = {name for name, _ in used}
    if len(names) != 1:
        raise LmfitError(f"--which fit needs a formula with one predictor, and this has {len(names)}.")
    name = names.pop()
    if not by_level and (kinds[name] == "text" or not any(need.values for _, need in used)):
        raise LmfitError(f"--which fit needs {name} to be a number, or else a factor that is the only term.")
    return name


def _fitted_curve(model: Estimate, covariance: Covariance, points: Points, name: str, level: float) -> Scatter:
    predictor = Predictor.of(model, covariance)
    at = np.linspace(*predictor.ranges[name], 2 * _GRID)
    frame = Frame(len(at), {name: Column(predictor.kinds[name], at, finite=True)})
    scope = Evaluator(frame, predictor.state, predictor.precise)
    values = {node.label: scope.column(node) for node in model.design.formula.variables[1:]}
    rows, _ = predictor.known(Rows(frame, len(at), values, {}), skip_unseen=True)
    mean, std_error = predictor.predict(rows, errors=True)
    assert std_error is not None
    at, margin = at[rows.positions], predictor.margin(std_error, level, of_new_rows=False)
    drawn, banded = np.isfinite(mean), np.isfinite(margin)
    band = Band(at[banded], (mean - margin)[banded], (mean + margin)[banded]) if banded.any() else None
    x, y = points.columns["x"], points.columns["observed"]
    unit = {"date": " (days since 1970)", "timestamp": " (seconds since 1970)"}.get(predictor.kinds[name], "")
    title, response = f"Fitted curve and {100 * level:g}% confidence band", model.design.formula.response.label
    curve = Curve("fit", at[drawn], mean[drawn])
    return Scatter(
        title, printable(name) + unit, printable(response), x[np.isfinite(x)], y[np.isfinite(x)], (curve,), (), band
    )


_DIAGNOSTIC = {"residuals": _residuals, "qq": _normal_qq, "scale-location": _scale_location, "leverage": _leverage}


def figure_of(model: Estimate, covariance: Covariance, which: Sequence[str], level: float) -> Figure:
    formula, fit = model.design.formula, model.fit
    by_level = len(formula.variables) == 2 and bool(model.design.factors)
    name = _only_predictor(model, by_level) if "fit" in which else None
    of_rows = any(panel in _DIAGNOSTIC or (panel == "fit" and not by_level) for panel in which)
    points = points_of(model, None if by_level else name) if of_rows else None
    intervals = f"{100 * level:g}% confidence intervals"
    panels: list[Panel] = []
    for panel in which:
        if panel == "coefficients":
            table = coefficient_table(model, covariance, level)
            panels.append(
                _intervals(f"Coefficients, {intervals}", "Estimate", "term", table[fit.intercept :] or table, 0.0)
            )
        elif panel == "fit" and by_level:
            means = marginal_means(model, covariance, formula.variables[1].label, level)[0]["means"]
            panels.append(
                _intervals(f"Fitted means, {intervals}", printable(formula.response.label), "level", means, None)
            )
        elif points and panel == "fit" and name:
            panels.append(_fitted_curve(model, covariance, points, name, level))
        elif points:
            panels.append(_DIAGNOSTIC[panel](model, points))
    caption = f"A seeded sample of {SAMPLE_ROWS:,} of the {fit.rows:,} rows, plus the extremes."
    return Figure(printable(formula.text), caption if points and fit.rows > SAMPLE_ROWS else "", tuple(panels))
