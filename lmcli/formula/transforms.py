"""Functions that learn from a whole column before any row is encoded: summaries, scaling and polynomials."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from lmcli.arrays import Floats
from lmcli.errors import Unfittable
from lmcli.formula import operators
from lmcli.formula.scope import SUMMARIES, Call, Function, Learning, Probe
from lmcli.formula.tree import Node
from lmcli.formula.values import Numeric, derived
from lmcli.linalg.moments import Moments, Recurrence
from lmcli.linalg.quantiles import Bracketed, Sketch

HIGHEST_DEGREE = 50


def moments(node: Node) -> Learning:
    return (yield Probe(node, Moments.of))


def quantiles(node: Node, shares: Sequence[float], within: tuple[float, float] = (-np.inf, np.inf)) -> Learning:
    probabilities = np.array(shares)
    sketch = yield Probe(node, partial(_within, Sketch.of, within))
    if not sketch.count:
        raise Unfittable(f"{node.label} has no values between the boundary knots.", "no_rows")
    brackets = sketch.brackets(probabilities)
    found = yield Probe(node, partial(_within, partial(Bracketed.of, brackets=brackets), within))
    return found.quantiles(probabilities, brackets, sketch.count)


def _within(summarise: Callable[[Floats], object], bounds: tuple[float, float], values: Floats) -> object:
    return summarise(values[(values >= bounds[0]) & (values <= bounds[1])] if np.isfinite(bounds).any() else values)


def _learn_summary(call: Call) -> Learning:
    if call.node.text.endswith("median"):
        return (yield from quantiles(call["x"], [0.5]))[0]
    found = yield from moments(call["x"])
    by_name = {"mean": found.mean, "sd": found.sd(), "std": found.sd(0), "min": found.minimum, "max": found.maximum}
    return by_name[call.node.text.removeprefix("np.")]


def _summary(call: Call) -> Numeric:
    kind = "number" if call.node.text in ("sd", "np.std") else call.x.kind
    return Numeric(np.array([float(call.learned)]), kind="number" if kind == "logical" else kind)


def _stated(call: Call, name: str) -> float | bool:
    """scale() takes TRUE, FALSE or a number for each of its steps."""
    if name not in call or call[name].kind == "constant" or call[name].label in ("T", "F"):
        return call.flag(name, True)
    return call.scope.number(call[name])


def _learn_scaling(call: Call) -> Learning:
    found = yield from moments(call["x"])
    centring, scaling = _stated(call, "center"), call.node.text != "center" and _stated(call, "scale")
    centre = found.mean if centring is True else float(centring)
    if scaling is not True:
        return {"center": centre, "scale": 1.0 if scaling is False else scaling}
    if call.node.text == "standardize":
        scale = found.sd(call.whole("ddof", 0, 0, 1))
    else:
        scale = replace(
            found, centred_length=np.hypot(found.centred_length, (found.mean - centre) * found.count**0.5)
        ).sd()
    if not scale > 0:
        raise Unfittable(f"{call.node.label} is undefined, because {call['x'].label} does not vary.", "no_variation")
    return {"center": centre, "scale": float(scale)}


def _scaled(call: Call) -> Numeric:
    value = call.x
    for operator, step in (("-", "center"), ("/", "scale")):
        value = operators.arithmetic(
            operator, value, Numeric(np.array([call.learned[step]], float)), call.scope.precise
        )
    return value


def _degree(call: Call) -> int:
    if call.rest:
        raise call.rest[0].error("poly() takes one column. For a surface, write poly(x, 2) * poly(z, 2).")
    return call.whole("degree", 1, 1, HIGHEST_DEGREE)


def _learn_poly(call: Call) -> Learning:
    degree = _degree(call)
    if call.flag("raw", False):
        return None
    found = yield Probe(call["x"], partial(Recurrence.of, size=degree + 1))
    if len(found.scales) < degree:
        raise Unfittable(
            f"{call.node.label} needs more than {degree} distinct values. Lower the degree.", "no_variation"
        )
    return {
        "count": found.count,
        "origin": found.origin,
        "centres": found.centres[:-1].tolist(),
        "scales": found.scales.tolist(),
    }


def _poly(call: Call) -> Numeric:
    x, degree = call.x, _degree(call)
    if call.flag("raw", False):
        powers = [x]
        for _ in range(1, degree):
            powers.append(operators.arithmetic("*", powers[-1], x, call.scope.precise))
        lows = [
            np.zeros_like(x.values) if power.low is None else power.low
            for power in powers[: degree * call.scope.precise]
        ]
        return basis(np.array([power.values for power in powers]).T, x, np.array(lows).T if lows else None)
    learned = call.learned
    points, scales = x.values - learned["origin"], learned["scales"]
    columns = [np.zeros_like(points), np.full_like(points, learned["count"] ** -0.5)]
    for centre, before, after in zip(learned["centres"], [0.0, *scales], scales, strict=False):
        columns.append(((points - centre) * columns[-1] - before * columns[-2]) / after)
    return basis(np.array(columns[2:]).T, x)


def basis(matrix: Floats, x: Numeric, low: Floats | None = None) -> Numeric:
    """Numbered columns made from x. As in R, a single one has no number."""
    width = matrix.shape[1]
    if width == 1:
        return derived(matrix[:, 0], [x], low=None if low is None else low[:, 0])
    return Numeric(matrix, x.missing, low=low, suffixes=tuple(str(i + 1) for i in range(width)))


FUNCTIONS = {
    **dict.fromkeys(SUMMARIES, Function(("x", "*", "na.rm"), _summary, _learn_summary)),
    "scale": Function(("x", "center", "scale"), _scaled, _learn_scaling),
    "center": Function(("x",), _scaled, _learn_scaling),
    "standardize": Function(("x", "*", "ddof"), _scaled, _learn_scaling),
    "poly": Function(("x", "degree", "...", "raw"), _poly, _learn_poly),
}
