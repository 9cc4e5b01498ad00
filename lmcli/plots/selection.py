"""The path of `lmfit select` as a figure, with a rule at the chosen model."""

import numpy as np

from lmcli.figure import Figure, Rule, Scale, Scatter, Series
from lmcli.reports import Record


def _path(title: str, x_label: str, y_label: str, points: list[tuple[float, float]], chosen: float) -> Scatter:
    x, y = np.array(sorted(points), dtype=float).reshape(-1, 2).T
    series, rules = (Series("", x, y, joined=True),), (Rule(chosen, "chosen"),) * bool(np.isfinite(chosen))
    scale: Scale = "number" if x_label.startswith("log") else "whole"
    return Scatter(title, x_label, y_label, series=series, rules=rules, x_scale=scale)


def _panel(result: Record) -> Scatter:
    if result["method"] == "lasso":
        key, name = ("cv_rmse", "Cross-validated RMSE") if result["fit"]["cv_folds"] else ("r_squared", "R-squared")
        points = [(np.log10(row["lambda"]), row[key]) for row in result["path"] if row["lambda"]]
        return _path("The lasso", "log10(lambda)", name, points, np.log10(result["lambda"] or np.nan))
    name = result["criterion"].upper()
    if result["method"] == "subsets":
        points = [(row["size"], row["criterion"]) for row in result["best"]]
        return _path("Best subsets", "Terms", name, points, len(result["selected"]))
    values = [result["start"], *(step["criterion"] for step in result["steps"])]
    return _path("Stepwise", "Step", name, list(enumerate(values)), np.nan)


def figure(result: Record) -> Figure | None:
    """None if the path is a single model."""
    panel = _panel(result)
    return Figure("", "", (panel,)) if len(panel.series[0].x) > 1 else None
