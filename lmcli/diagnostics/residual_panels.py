"""R's four diagnostic panels."""

from collections.abc import Sequence

import numpy as np

from lmcli.arrays import Floats
from lmcli.diagnostics.influence import Influences, largest
from lmcli.diagnostics.points import EXTREME_ROWS, SAMPLE_ROWS, PlottedRows, residual_points, sample_caption, tails
from lmcli.errors import LmfitError, listed
from lmcli.estimators.estimate import Estimate
from lmcli.figure import Curve, Figure, PointLabel, Scatter
from lmcli.linalg.distributions import normal_quantile

_LABELLED = 3
_GRID = 100


def lowess(x: Floats, y: Floats) -> Curve:
    """Cleveland's robust local lines with R's defaults, over two thirds of the points, at a grid of places."""
    # Among many points, a few far out would each bend the line to themselves.
    left_out = 0.005 * (len(x) > 1000)
    at = np.unique(np.quantile(x, np.linspace(left_out, 1 - left_out, _GRID), method="nearest"))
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
    titles: tuple[str, str, str],
    points: PlottedRows,
    x: Floats,
    y: Floats,
    rank: Floats,
    *curves: Curve,
    trend: bool = True,
) -> Scatter:
    """Rows of leverage 1 are labelled, and then those that rank highest."""
    rows, decisive = points.columns["row"], points.columns["leverage"] == 1
    y = np.where(decisive, 0.0, y)
    shown = np.isfinite(x) & np.isfinite(y)
    ordinary = shown & ~decisive
    named = [*np.flatnonzero(shown & decisive)[:_LABELLED], *largest(np.where(ordinary, rank, np.nan), _LABELLED)]
    labels = tuple(PointLabel(float(x[i]), float(y[i]), str(int(rows[i]))) for i in named)
    sampled = ordinary & points.sampled
    # Fitted values that are equal but for rounding leave nothing to follow.
    varied = sampled.sum() > 2 and np.ptp(x[sampled]) > 1e-12 * np.abs(x[sampled]).max()
    trends = (lowess(x[sampled], y[sampled]),) if trend and varied else ()
    return Scatter(*titles, x[shown], y[shown], (*curves, *trends), labels)


def _residuals(model: Estimate, points: PlottedRows) -> Scatter:
    x, y = points.columns["fitted"], points.columns["residual"]
    titles = (
        "Residuals vs Fitted",
        "Fitted values",
        "Weighted residuals" if model.sample.selector.weights else "Residuals",
    )
    return _scatter(titles, points, x, y, np.abs(y), Curve("reference", _wide(x), np.zeros(2)))


def _normal_qq(model: Estimate, points: PlottedRows) -> Scatter:
    y, count = points.columns["std_residual"], points.count
    order = np.argsort(y)[: np.count_nonzero(np.isfinite(y))]
    ranks = np.full(len(y), np.nan)
    if len(order) == count:
        ranks[order] = np.arange(1, count + 1)
    else:
        # The ends are whole, so their ranks are exact. Each row between them stands for many.
        weights = np.where(points.sampled, count / SAMPLE_ROWS, np.inf)
        for step, places in tails(points.columns):
            weights[places] = weights[places].clip(max=step)
        inner = order[EXTREME_ROWS:-EXTREME_ROWS][np.isfinite(weights[order[EXTREME_ROWS:-EXTREME_ROWS]])]
        shares = weights[inner] / weights[inner].sum()
        ranks[inner] = EXTREME_ROWS + 0.5 + (count - 2 * EXTREME_ROWS) * (shares.cumsum() - shares / 2)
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


def _scale_location(model: Estimate, points: PlottedRows) -> Scatter:
    y = np.sqrt(np.abs(points.columns["std_residual"]))
    return _scatter(
        ("Scale-Location", "Fitted values", "sqrt |standardized residuals|"), points, points.columns["fitted"], y, y
    )


def _leverage(model: Estimate, points: PlottedRows) -> Scatter:
    x, y = points.columns["leverage"], points.columns["std_residual"]
    # A two-stage fit has no Cook's distances.
    two_stage = bool(model.design.formula.instrumented)
    # The contours all meet at leverage 1, where their names would hide a row's.
    end = max(min(0.85, 1.5 * float(x.max(initial=1e-300))), float(x[x < 1].max(initial=0)))
    at = np.linspace(0, end, 2 * _GRID)[1:]
    contours = [
        Curve(
            "contour",
            at,
            sign * np.sqrt(distance * (model.fit.rank + model.fit.absorbed_df) * (1 - at) / at),
            f"{distance:g}",
        )
        for distance in (() if two_stage else (0.5, 1.0))
        for sign in (1, -1)
    ]
    zero = Curve("reference", _wide(x), np.zeros(2))
    titles = ("Residuals vs Leverage", "Leverage", "Standardized residuals")
    return _scatter(titles, points, x, y, x if two_stage else points.columns["cooks_distance"], zero, *contours)


PANELS = {"residuals": _residuals, "qq": _normal_qq, "scale-location": _scale_location, "leverage": _leverage}


def _leverage_caption(points: PlottedRows) -> str:
    rows = [str(int(row)) for row in points.columns["row"][points.columns["leverage"] == 1]]
    if not rows:
        return ""
    subject = f"Row {rows[0]} has" if len(rows) == 1 else f"Rows {listed(rows[:_LABELLED])} have"
    subject = subject.replace(" have", " and others have") if len(rows) > _LABELLED else subject
    return (
        f"{subject} leverage 1. Such a row alone decides a coefficient, so the fit passes through it. It has no "
        "standardized residual, so it is drawn at 0, and left out of the Q-Q plot."
    )


def residual_figure(model: Estimate, which: Sequence[str]) -> Figure:
    unknown = ""
    if not Influences.of(model).has_leverage:
        unknown = "With several absorbed factors, each row's leverage is not known"
        if not (which := [name for name in which if name != "leverage"]):
            raise LmfitError(f"{unknown}. Write all but the largest as terms, as in factor(year).", "unsupported")
        unknown += ", so it has no panel, and residuals are standardized by the mean leverage."
    points = residual_points(model)
    panels = [PANELS[name](model, points) for name in which]
    return Figure.of(panels, unknown, _leverage_caption(points), sample_caption(model))
