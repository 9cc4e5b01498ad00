"""Functions that make or rearrange factors."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmcli.errors import listed, suggestion
from lmcli.formula.levels import MOST_COLUMNS, Seen
from lmcli.formula.scope import Call, Function, Learning, Probe, Scope
from lmcli.formula.transforms import moments
from lmcli.formula.tree import Node
from lmcli.formula.values import Contrasts, Factor, Numeric
from lmcli.readers.cells.numbers import plain_numbers
from lmcli.readers.frame import Kind, Labels, codes_of
from lmcli.readers.labels import value_names

CONTRASTS: dict[str, Contrasts] = {
    "Treatment": "treatment", "Sum": "sum", "Helmert": "helmert", "Poly": "poly",
    "contr.treatment": "treatment", "contr.sum": "sum", "contr.helmert": "helmert", "contr.poly": "poly",
    "treatment": "treatment", "sum": "sum", "helmert": "helmert", "poly": "poly",
}  # fmt: skip


def level_positions(labels: Labels, levels: tuple[str, ...] | list[str]) -> np.ndarray:
    """Each row's place among the levels, or -1."""
    found = pc.call_function("index_in", [labels.names], pc.SetLookupOptions(pa.array(levels, pa.string())))
    positions: np.ndarray = labels.lookup(codes_of(found), -1)
    return positions


def _names(scope: Scope, node: Node, kind: Kind) -> tuple[str, ...]:
    kind = kind if kind in ("logical", "date") else "number"
    names = [c if isinstance(c, str) else value_names(np.array([c]), kind)[0].as_py() for c in scope.constants(node)]
    if None in names or not names:
        raise node.error("Levels cannot be missing.")
    return tuple(names)


def _relabelled(call: Call, factor: Factor) -> Factor:
    if "labels" not in call:
        return factor
    levels = factor.stated or call.learned
    names = _names(call.scope, call["labels"], "number")
    if len(names) != len(levels):
        raise call["labels"].error(f"Give one label for each level: {listed(levels)}.")
    labels = Labels(level_positions(factor.labels, levels), pa.array(levels)).renamed(pa.array(names))
    return replace(factor, labels=labels, kind="text", stated=tuple(dict.fromkeys(names)), first=None)


def _declared(call: Call) -> Factor:
    factor = replace(call.scope.factor(call["x"]), declared=True)
    if "levels" in call:
        levels = _names(call.scope, call["levels"], factor.kind)
        if len(set(levels)) < len(levels):
            raise call["levels"].error("A level is listed twice.")
        labels = Labels(level_positions(factor.labels, levels), pa.array(levels))
        factor = replace(factor, labels=labels, stated=levels, first=None)
    return factor


def _learn_levels(call: Call) -> Learning:
    seen = yield Probe(call["x"], Seen.of, as_factor=True)
    return list(seen.levels(call["x"], call.scope.factor(call["x"])))


def _learn_labelled(call: Call) -> Learning:
    return (yield from _learn_levels(call)) if "labels" in call and "levels" not in call else None


def _factor(call: Call) -> Factor:
    factor = _relabelled(call, _declared(call))
    ordered = call.flag("ordered", call.node.text.endswith("ordered") or factor.contrasts == "poly")
    return replace(factor, contrasts="poly" if ordered else "treatment", reference=None)


def _relevel(call: Call) -> Factor:
    factor = call.scope.factor(call["x"])
    if call["ref"].kind == "number":
        # R would take the level in that position, which is rarely what ref = 6 means.
        raise call["ref"].error(f'Name the level in quotes: ref = "{call["ref"].label}".')
    return replace(factor, first=_names(call.scope, call["ref"], factor.kind)[0], declared=True)


def _patsy_factor(call: Call) -> Factor:
    factor = _declared(call)
    if "contrast" not in call:
        return factor
    coding = call["contrast"]
    if coding.kind not in ("name", "call") or coding.text not in CONTRASTS:
        raise coding.error(f"Unknown contrasts. {suggestion(coding.text, list(CONTRASTS)[:4], 'contrasts')}")
    contrasts, reference = CONTRASTS[coding.text], None
    if coding.args:
        parameters = {"treatment": ("reference",), "sum": ("omit",)}.get(contrasts, ())
        node = Call(coding, parameters, call.scope)[parameters[0] if parameters else ""]
        reference = _names(call.scope, node, factor.kind)[0]
        # As in patsy, a number is a position unless the levels are numbers.
        if node.kind != "text" and factor.kind == "text" and reference.lstrip("-").isdecimal():
            return replace(factor, contrasts=contrasts, reference=int(reference))
    return replace(factor, contrasts=contrasts, reference=reference)


_INDICATOR_PARAMETERS = ("x", "var", "ref")


def indicator_arguments(node: Node) -> tuple[Node, Node | None]:
    """The factor in a call of i(), and the variable that multiplies its dummies."""
    given = Call.arguments(node, _INDICATOR_PARAMETERS)[0]
    if "x" not in given:
        raise node.error("i() needs a column, as in i(year, treated, ref = 2010).")
    if "var" in given and not any(inner.kind == "name" for inner in given["var"].walk()):
        raise given["var"].error(f"Name the reference: i({given['x'].label}, ref = {given['var'].label}).")
    return given["x"], given.get("var")


def _indicators(call: Call) -> Factor:
    factor = call.scope.factor(call["x"])
    omitted = _names(call.scope, call["ref"], factor.kind) if "ref" in call else ()
    return replace(factor, declared=True, omitted=tuple(dict.fromkeys(omitted)))


def _recased(call: Call) -> Factor:
    labels = call.scope.factor(call["x"]).labels
    names = pc.call_function("utf8_lower" if call.node.text == "tolower" else "utf8_upper", [labels.names])
    return Factor(replace(labels.renamed(names), ordered=False))


def _learn_codes(call: Call) -> Learning:
    value = call.scope.evaluate(call["x"])
    if isinstance(value, Numeric) or not value.declared or call["x"].is_call("ifelse"):
        return None
    return list(value.stated) if value.stated else (yield from _learn_levels(call))


def _as_numeric(call: Call) -> Numeric:
    value = call.scope.evaluate(call["x"])
    if isinstance(value, Numeric):
        return replace(value, kind="number")
    if call["x"].kind == "name" and (codes := call.scope.stored(call["x"].text).values) is not None:
        values = codes
    elif call.learned is None:
        values = value.labels.lookup(plain_numbers(value.labels.names), np.nan)
    else:
        positions = level_positions(value.labels, call.learned)
        values = np.where(positions < 0, np.nan, positions + 1)
    return Numeric(values, np.isnan(values))


def _learn_breaks(call: Call) -> Learning:
    breaks = sorted(call.scope.numbers(call["breaks"]))
    if len(set(breaks)) < len(breaks) or not breaks:
        raise call["breaks"].error("The breaks must all differ.")
    if len(breaks) > 1:
        return None
    count = call.whole("breaks", 0, 2, MOST_COLUMNS)
    found = yield from moments(call["x"])
    low, high = found.minimum, found.maximum
    margin = ((high - low) or abs(low) or 1.0) / 1000
    even = np.linspace(low, high, count + 1) if low < high else np.linspace(low - margin, high + margin, count + 1)
    return [low - margin, *even[1:-1].tolist(), high + margin]


def _interval_names(breaks: list[float], digits: int, right: bool, closed: bool) -> list[str]:
    for shown in range(digits, 18):
        texts = [f"{edge + 0.0:.{shown}g}".replace("inf", "Inf") for edge in breaks]
        if len(set(texts)) == len(texts):
            break
    if (texts[0], texts[-1]) == ("-Inf", "Inf"):
        # R pads the infinite breaks to one width.
        texts[-1] = " Inf"
    names = [f"({low},{high}]" if right else f"[{low},{high})" for low, high in pairwise(texts)]
    if closed:
        end = 0 if right else -1
        names[end] = f"[{names[end][1:-1]}]"
    return names


def _cut(call: Call) -> Factor | Numeric:
    x, right, closed = call.x.values, call.flag("right", True), call.flag("include.lowest", False)
    breaks = call.learned or sorted(call.scope.numbers(call["breaks"]))
    codes = np.searchsorted(breaks, x, side="left" if right else "right") - 1
    if closed:
        codes[x == breaks[0 if right else -1]] = 0 if right else len(breaks) - 2
    codes[codes == len(breaks) - 1] = -1
    if "labels" in call and call["labels"].label in ("FALSE", "F"):
        return Numeric(np.where(codes < 0, np.nan, codes + 1), codes < 0)
    names = _interval_names(breaks, call.whole("dig.lab", 3, 1, 17), right, closed)
    contrasts: Contrasts = "poly" if call.flag("ordered_result", False) else "treatment"
    factor = Factor(Labels(codes, pa.array(names)), stated=tuple(names), contrasts=contrasts, declared=True)
    return _relabelled(call, factor)


_FACTOR = Function(("x", "levels", "labels", "*", "ordered"), _factor, _learn_labelled)
# These read a column's labels, where other functions read its values.
OF_LABELS = {
    **dict.fromkeys(("factor", "as.factor", "ordered", "as.ordered"), _FACTOR),
    "relevel": Function(("x", "ref"), _relevel),
    "i": Function(_INDICATOR_PARAMETERS, _indicators),
    **dict.fromkeys(("tolower", "toupper"), Function(("x",), _recased)),
    "C": Function(("x", "contrast", "levels"), _patsy_factor),
}
FUNCTIONS = {
    **OF_LABELS,
    "as.numeric": Function(("x",), _as_numeric, _learn_codes),
    "cut": Function(
        ("x", "breaks", "labels", "include.lowest", "right", "dig.lab", "ordered_result"), _cut, _learn_breaks
    ),
}
