"""B-splines and natural cubic splines, with R's knots and R's basis."""

from typing import Any

import numpy as np

from lmcli.arrays import Floats
from lmcli.errors import Unfittable
from lmcli.formula.scope import Call, Function, Learning
from lmcli.formula.transforms import HIGHEST_DEGREE, basis, moments, quantiles
from lmcli.formula.values import Numeric

MOST_KNOTS = 1000


def _degree(call: Call) -> int:
    return call.whole("degree", 3, 1, HIGHEST_DEGREE)


def _learn_knots(call: Call) -> Learning:
    within = (-np.inf, np.inf)
    if "Boundary.knots" in call:
        boundary = sorted(call.scope.numbers(call["Boundary.knots"]))
        if len(boundary) != 2 or not np.isfinite(boundary).all():
            raise call["Boundary.knots"].error("Two boundary knots are needed.")
        within = (boundary[0], boundary[1])
    else:
        found = yield from moments(call["x"])
        boundary = [found.minimum, found.maximum]
    if boundary[0] == boundary[1]:
        raise Unfittable(f"{call.node.label} is undefined, because {call['x'].label} does not vary.", "no_variation")
    least = (1 if call.node.text == "ns" else _degree(call)) + call.flag("intercept", False)
    knots: list[float] = []
    if "knots" in call:
        knots = sorted(call.scope.numbers(call["knots"]))
        if len(knots) > MOST_KNOTS or not all(boundary[0] < knot < boundary[1] for knot in knots):
            bounds = f"{boundary[0]:g} and {boundary[1]:g}"
            raise Unfittable(
                call["knots"].error(f"Give at most {MOST_KNOTS:,} knots, all between {bounds}.").message,
                "invalid_formula",
            )
    elif count := call.whole("df", least, least, MOST_KNOTS) - least:
        knots = yield from quantiles(call["x"], np.linspace(0, 1, count + 2)[1:-1].tolist(), within)
        knots = _moved_inside(call, knots, boundary)
    return {"knots": knots, "boundary": boundary}


def _moved_inside(call: Call, knots: list[float], boundary: list[float]) -> list[float]:
    """Ties can put a quantile on the boundary. It moves an eighth of the way to the next knot."""
    for edge in boundary:
        others = [knot for knot in knots if knot != edge]
        if not others:
            raise Unfittable(
                f"{call['x'].label} has too many ties for {call.node.label}. Give the knots yourself.", "no_variation"
            )
        nearest = min(others, key=lambda knot: abs(knot - edge))
        knots = [edge + (nearest - edge) / 8 if knot == edge else knot for knot in knots]
    return knots


def _spline(call: Call, degree: int) -> tuple[Any, Floats]:
    """The B-spline basis on [0, 1], and x mapped so that the boundary knots fall there."""
    from scipy.interpolate import BSpline

    low, high = call.learned["boundary"]
    inner = (np.array(call.learned["knots"], dtype=float) - low) / (high - low)
    knots = np.concatenate([np.zeros(degree + 1), inner, np.ones(degree + 1)])
    columns = np.eye(len(knots) - degree - 1)[:, 0 if call.flag("intercept", False) else 1 :]
    return BSpline(knots, columns, degree), (call.x.values - low) / (high - low)


def _bs(call: Call) -> Numeric:
    spline, points = _spline(call, _degree(call))
    return basis(spline(points), call.x)


def _ns(call: Call) -> Numeric:
    spline, points = _spline(call, 3)
    # Keep the combinations with no curvature at either boundary, beyond which they go on straight.
    straight = np.linalg.qr(spline([0.0, 1.0], nu=2).T + 0.0, mode="complete").Q[:, 2:]
    spline.c = np.ascontiguousarray(spline.c @ straight)
    nearest = points.clip(0, 1)
    matrix = spline(nearest)
    outside = np.flatnonzero(np.abs(points - nearest) > 0)
    matrix[outside] += (points - nearest)[outside, None] * spline(nearest[outside], nu=1)
    return basis(matrix, call.x)


FUNCTIONS = {
    "bs": Function(("x", "df", "knots", "degree", "intercept", "Boundary.knots"), _bs, _learn_knots),
    "ns": Function(("x", "df", "knots", "intercept", "Boundary.knots"), _ns, _learn_knots),
}
