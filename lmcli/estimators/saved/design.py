"""The `levels` and `state` of a model file, from which its design is built again."""

from typing import Any

import numpy as np
import pyarrow as pa

from lmcli.estimators.predictor import Inputs, absorbed_factors
from lmcli.estimators.saved.values import Damage, number, texts, typed
from lmcli.formula import lags
from lmcli.formula.design import Design, design
from lmcli.formula.evaluate import Evaluator, needs_of, references
from lmcli.formula.scope import State
from lmcli.formula.terms import Formula
from lmcli.formula.tree import Node
from lmcli.readers.frame import Column, Frame, Labels
from lmcli.reports import Record


def _expressions(formula: Formula, inputs: Inputs) -> list[Node]:
    return [*formula.equation_variables, *absorbed_factors(formula), *filter(None, [inputs.weights])]


def calls_of(formula: Formula, inputs: Inputs) -> list[str]:
    return [inner.label for node in _expressions(formula, inputs) for inner in node.walk() if inner.kind == "call"]


def design_record(model: Design, state: State, calls: list[str]) -> Record:
    """Calls that had nothing to learn are not in the file."""
    return {
        "levels": {label: list(coding.levels or ()) for label, coding in model.factors.items()},
        "state": {label: state[label] for label in calls if state.get(label) is not None},
    }


def _increasing(numbers: list[float], strictly: bool) -> list[float]:
    if not numbers or numbers != sorted(set(numbers) if strictly else numbers):
        raise Damage("its knots or breaks are out of order")
    return numbers


def _learned(value: Any) -> Any:
    """A number, a list of levels, a list of breaks, or a transform's parameters by name."""
    if isinstance(value, dict):
        found: dict[str, Any] = {
            key: list(map(number, entry)) if isinstance(entry, list) else number(entry) for key, entry in value.items()
        }
        if any(size <= 0 for size in [found.get("count", 1), *found.get("scales", [])]) or found.get("scale") == 0:
            raise Damage("a transform has no scale")
        if "boundary" in found:
            low, high = found["boundary"]
            _increasing([low, high], strictly=True)
            _increasing([low, *found["knots"], high], strictly=False)
        return found
    if not isinstance(value, list):
        return number(value)
    if value and isinstance(value[0], str):
        return list(texts(value))
    return _increasing(list(map(number, value)), strictly=True)


def read_design(content: Record, formula: Formula, inputs: Inputs) -> tuple[Design, State]:
    """It encodes one made-up row, which shows whether the formula, the state and the levels fit together."""
    learned = {label: _learned(value) for label, value in typed(content["state"], dict).items()}
    state = dict.fromkeys(calls_of(formula, inputs)) | learned
    levels = {label: texts(names) for label, names in content["levels"].items()}
    nodes, kinds, label = _expressions(formula, inputs), inputs.kinds, Labels.of(pa.array(["1"], pa.string()))
    columns = {
        name: Column(kinds[name], np.ones(1) if need.values and kinds[name] != "text" else None, label)
        for name, need in needs_of([*references(node) for node in nodes], kinds.__contains__).items()
    }
    scope = Evaluator(lags.held_constant(Frame(1, columns), nodes), state)
    with np.errstate(all="ignore"):
        model = design(formula, {node.label: scope.column(node) for node in nodes}, levels)
    if any(len(set(levels[name])) != len(coding.levels or ()) for name, coding in model.factors.items()):
        raise Damage("its levels do not match its formula")
    return model, state
