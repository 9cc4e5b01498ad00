"""The model file: versioned JSON, checked when it is loaded. docs/model-format.md describes it.

It has two kinds of key. Those of `_inputs_record` hold for all rows. Those of `_equation_record` come from one fit:
they stand at the top of the file, or for a model that was fitted --by, in each entry of `groups`.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, get_args

from lmcli.errors import LmfitError
from lmcli.estimators.group_predictors import GroupPredictors, Saved, by_of, first_of
from lmcli.estimators.new_rows import saved_kinds
from lmcli.estimators.predictor import Inputs, Predictor, column_names
from lmcli.estimators.saved.coefficients import coefficients_record, read_coefficients
from lmcli.estimators.saved.design import calls_of, design_record, read_design
from lmcli.estimators.saved.values import Damage, OneLine, as_text, number, texts, typed
from lmcli.formula.design import Design
from lmcli.formula.evaluate import references
from lmcli.formula.keys import named_key, row_key
from lmcli.formula.parser import parse
from lmcli.formula.scope import State
from lmcli.formula.terms import Formula, expand
from lmcli.formula.tree import written_name
from lmcli.readers.cells.formats import Remembered, is_remembered
from lmcli.readers.frame import Kind
from lmcli.reports import Record
lazy from lmcli.estimators.saved.effects import effects_record, read_effects
lazy from lmcli.sample.time.order import TimeOrder

FORMAT, VERSION = "lmfit-model", 2
_READ_IN_VERSION_1: frozendict[str, Record] = frozendict(
    number={"as_stored": True}, date={"first_year": 1969}, timestamp={"first_year": 1969, "as_stored": True}
)


def _inputs_record(model: Saved) -> Record:
    inputs = first_of(model).inputs
    return {
        "weights": inputs.weights and inputs.weights.label,
        "order": inputs.order and inputs.order.record(),
        "na": list(inputs.na),
        "columns": {name: {"type": kind, **inputs.written.get(name, {})} for name, kind in saved_kinds(model).items()},
    }


def _read_inputs(content: Record) -> Inputs:
    kinds = {name: column["type"] for name, column in typed(content["columns"], dict).items()}
    if not set(kinds.values()) <= set(get_args(Kind)):
        raise Damage("a column's type is not one that can be saved")
    weights = None if content["weights"] is None else parse(typed(content["weights"], str))
    written: dict[str, Remembered] = {
        name: {key: value for key, value in column.items() if key not in ("type", "min", "max")}
        for name, column in content["columns"].items()
    }
    if not all(map(is_remembered, written.values())):
        raise Damage("a column's format is not valid")
    order = None if content["order"] is None else TimeOrder.from_record(content["order"], kinds)
    return Inputs(kinds, texts(content["na"]), weights, written, order)


def _equation_record(predictor: Predictor, calls: list[str]) -> Record:
    return {
        "columns": {name: {"min": low, "max": high} for name, (low, high) in predictor.ranges.items()},
        **design_record(predictor.design, predictor.state, calls),
        **coefficients_record(predictor.coefficients, predictor.design.names),
        "absorbed": predictor.effects and effects_record(predictor.effects()),
    }


def _given[T](found: T) -> T:
    return found


@dataclass(frozen=True, eq=False)
class _EquationReader:
    formula: Formula
    inputs: Inputs
    # Groups mostly share their levels and state, and building a design is the slow part of reading one.
    _designs: dict[str, tuple[Design, State]] = field(default_factory=dict)

    @cached_property
    def _numeric(self) -> set[str]:
        used = (found for node in self.formula.equation_variables[1:] for found in references(node))
        return {name.text for name, need in used if need.values and self.inputs.kinds.get(name.text, "text") != "text"}

    def __call__(self, content: Record) -> Predictor:
        if (key := repr((content["levels"], content["state"]))) not in self._designs:
            self._designs[key] = read_design(content, self.formula, self.inputs)
        design, state = self._designs[key]
        ranges = {
            name: (number(column["min"]), number(column["max"]))
            for name, column in content["columns"].items()
            if name in self._numeric and "min" in column
        }
        solution = partial(_given, read_coefficients(content, design.names))
        effects = partial(_given, read_effects(content["absorbed"], design)) if self.formula.absorbed else None
        return Predictor(design, state, self.inputs, ranges, solution, effects)


def dumps(model: Saved) -> bytes:
    first = first_of(model)
    formula = first.design.formula
    content = {"format": FORMAT, "version": VERSION, "formula": formula.text, "dot": list(formula.dot)}
    content |= {"by": list(by_of(model)), **(shared := _inputs_record(model))}
    record = partial(_equation_record, calls=calls_of(formula, first.inputs))
    if isinstance(model, GroupPredictors):
        content["groups"] = [OneLine(group=key, **record(predictor)) for key, predictor in model.predictors.items()]
    else:
        content |= (own := record(model))
        content["columns"] = {name: entry | own["columns"].get(name, {}) for name, entry in shared["columns"].items()}
    try:
        return (as_text(content) + "\n").encode()
    except ValueError:
        message = "The model has values that are infinite or undefined, so it cannot be saved. Rescale its columns."
        raise LmfitError(message, "not_finite") from None


def _from_version_1(content: Record) -> Record:
    """It had one plain fit, whose weights could only be a column. New rows are read as its own rows were."""
    for column in content["columns"].values():
        column |= _READ_IN_VERSION_1.get(column["type"], {})
    if (weights := typed(content["weights"], str | None)) is not None:
        content["columns"].setdefault(weights, {"type": "number"})
    return content | {"by": [], "order": None, "weights": weights and written_name(weights)}


def _model(content: Record) -> Saved:
    formula, inputs = expand(typed(content["formula"], str), tuple(texts(content["dot"]))), _read_inputs(content)
    read: Callable[[Record], Predictor] = _EquationReader(formula, inputs)
    if not (by := texts(content["by"])):
        return read(content)
    predictors = {texts(group["group"]): read(group) for group in typed(content["groups"], list)}
    keys = [row_key(named_key(name, inputs.kinds), "--by") for name in by]
    if {len(key) for key in predictors} != {len(set(by))} or not set(column_names(keys)) <= inputs.kinds.keys():
        raise Damage("its groups do not match its columns")
    return GroupPredictors(by, predictors)


def _content(path: str) -> Any:
    """None for what is not a JSON object, such as a data file given in the model's place, which may be huge."""
    try:
        with open(path, "rb") as file:
            start = file.read(1024)
            text = start + file.read() if start.lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").startswith(b"{") else b"null"
    except OSError as error:
        raise LmfitError(f"Cannot read the model {path}: {error.strerror}.", "cannot_read") from None
    return json.loads(text)


def _cause(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"it lacks {error}"
    if isinstance(error, json.JSONDecodeError):
        return f"it is not valid JSON at line {error.lineno}"
    return str(error) if isinstance(error, Damage) else "its parts do not fit together"


def load(path: str) -> Saved:
    remedy = "Make one with lmfit DATA FORMULA --save MODEL."
    try:
        content = _content(path)
        if content is None or content.get("format") != FORMAT:
            raise LmfitError(f"{path} is not a saved lmfit model. {remedy}", "not_a_model")
        if (version := number(typed(content["version"], int), 1)) > VERSION:
            message = f"{path} has format version {version:g}, newer than this lmfit's {VERSION}. Upgrade lmfit."
            raise LmfitError(message, "newer_model")
        try:
            return _model(_from_version_1(content) if version == 1 else content)
        except LmfitError as error:
            raise Damage(error.message.splitlines()[0].rstrip(".")) from None
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise LmfitError(f"The model {path} is damaged: {_cause(error)}. {remedy}", "damaged_model") from None
