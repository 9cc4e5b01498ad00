"""The model file: versioned JSON, checked when it is loaded. docs/model-format.md describes it."""

import json
import math
from typing import Any, get_args

import numpy as np
import pyarrow as pa

from lmcli.arrays import Floats
from lmcli.errors import LmfitError
from lmcli.estimators.predictor import Predictor
from lmcli.formula.design import Design, design
from lmcli.formula.evaluate import Evaluator, needs_of, references
from lmcli.formula.scope import State
from lmcli.formula.terms import Formula, expand
from lmcli.linalg.compensated import Pair
from lmcli.readers.frame import Column, Frame, Kind, Labels
from lmcli.reports import defined

FORMAT, VERSION = "lmfit-model", 1


class _Damage(ValueError):
    """A fault that can be put in words for the user."""


def _text(value: Any, depth: int = 0) -> str:
    """JSON with a line for each entry, but lists of numbers on one, so that files diff well."""
    nested = isinstance(value, dict | list) and any(isinstance(v, dict | list) for v in _entries(value))
    if not nested:
        return json.dumps(value, ensure_ascii=False, allow_nan=False)
    keys = [f"{_text(key)}: " for key in value] if isinstance(value, dict) else [""] * len(value)
    lines = (
        "  " * (depth + 1) + key + _text(entry, depth + 1) for key, entry in zip(keys, _entries(value), strict=True)
    )
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    return f"{opening}\n" + ",\n".join(lines) + f"\n{'  ' * depth}{closing}"


def _entries(value: dict[str, Any] | list[Any]) -> list[Any]:
    return list(value.values()) if isinstance(value, dict) else value


def dumps(predictor: Predictor) -> bytes:
    model, (high, low) = predictor.design, predictor.matrix
    columns = {
        name: {"type": kind} | dict(zip(("min", "max"), predictor.ranges.get(name, ()), strict=False))
        for name, kind in predictor.kinds.items()
    }
    content = {
        "format": FORMAT,
        "version": VERSION,
        "formula": model.formula.text,
        "dot": list(model.formula.dot),
        "weights": predictor.weights,
        "na": list(predictor.na),
        "nobs": predictor.nobs,
        "sigma": defined(predictor.sigma),
        "columns": columns,
        "levels": {label: list(coding.levels or ()) for label, coding in model.factors.items()},
        "state": {label: learned for label, learned in predictor.state.items() if learned is not None},
        "coefficients": [{"term": t, "estimate": b} for t, b in zip(model.names, high[:, -1].tolist(), strict=True)],
        "covariance": {
            "type": predictor.se,
            "df": predictor.df,
            "root": high[:, :-1].tolist(),
            "undefined": predictor.undefined.T.tolist(),
        },
        "null_space": predictor.null_space.T.tolist(),
        "remainders": np.asarray(low).tolist() if predictor.precise else None,
    }
    try:
        return (_text(content) + "\n").encode()
    except ValueError:
        raise LmfitError("The model has values that are infinite or undefined, so it cannot be saved.") from None


def _typed(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind) or isinstance(value, bool):
        raise _Damage(f"{json.dumps(value)[:40]} has the wrong type")
    return value


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise _Damage(f"{text} is not a finite number")
    return number


def _number(value: Any, least: float = -math.inf) -> float:
    if not _typed(value, int | float) >= least:
        raise _Damage(f"{value} is out of range")
    return float(value)


def _texts(values: Any) -> tuple[str, ...]:
    return tuple(_typed(value, str) for value in _typed(values, list))


def _matrix(rows: Any, width: int, height: int | None = None) -> Floats:
    if any(len(_typed(row, list)) != width for row in _typed(rows, list)) or height not in (None, len(rows)):
        raise _Damage("a matrix has the wrong size")
    return np.array([[_number(value) for value in row] for row in rows]).reshape(len(rows), width)


def _rebuilt(formula: Formula, kinds: dict[str, Kind], levels: dict[str, tuple[str, ...]], state: State) -> Design:
    """Encode one made-up row, which shows whether the formula, the state and the levels fit together."""
    found = [reference for node in formula.variables for reference in references(node)]
    label = Labels.of(pa.array(["1"]))
    columns = {
        name: Column(kinds[name], np.ones(1) if need.values and kinds[name] != "text" else None, label)
        for name, need in needs_of(found, kinds.__contains__).items()
    }
    scope = Evaluator(Frame(1, columns), state)
    with np.errstate(all="ignore"):
        model = design(formula, {node.label: scope.column(node) for node in formula.variables}, levels)
    if any(len(set(levels[name])) != len(coding.levels or ()) for name, coding in model.factors.items()):
        raise _Damage("its levels do not match its formula")
    return model


def _learned(value: Any) -> Any:
    """A number, a list of levels, a list of breaks, or a transform's parameters by name."""
    if isinstance(value, dict):
        found: dict[str, Any] = {
            key: list(map(_number, entry)) if isinstance(entry, list) else _number(entry)
            for key, entry in value.items()
        }
        if any(size <= 0 for size in [found.get("count", 1), *found.get("scales", [])]) or found.get("scale") == 0:
            raise _Damage("a transform has no scale")
        if "boundary" in found:
            low, high = found["boundary"]
            _increasing([low, high], strictly=True)
            _increasing([low, *found["knots"], high], strictly=False)
        return found
    if not isinstance(value, list):
        return _number(value)
    if value and isinstance(value[0], str):
        return list(_texts(value))
    return _increasing(list(map(_number, value)), strictly=True)


def _increasing(numbers: list[float], strictly: bool) -> list[float]:
    if not numbers or numbers != sorted(set(numbers) if strictly else numbers):
        raise _Damage("its knots or breaks are out of order")
    return numbers


def _state(stored: dict[str, Any], formula: Formula) -> State:
    """Calls that had nothing to learn are not in the file."""
    calls = (inner.label for node in formula.variables for inner in node.walk() if inner.kind == "call")
    return dict.fromkeys(calls) | {label: _learned(value) for label, value in stored.items()}


def _ranges(columns: dict[str, Any], formula: Formula) -> dict[str, tuple[float, float]]:
    numeric = {name.text for node in formula.variables[1:] for name, need in references(node) if need.values}
    return {
        name: (_number(column["min"]), _number(column["max"]))
        for name, column in columns.items()
        if name in numeric and column["type"] != "text" and "min" in column
    }


def _predictor(content: dict[str, Any]) -> Predictor:
    formula = expand(_typed(content["formula"], str), _texts(content["dot"]))
    columns, covariance, state = (_typed(content[key], dict) for key in ("columns", "covariance", "state"))
    kinds = {name: column["type"] for name, column in columns.items()}
    if formula.absorbed or not set(kinds.values()) <= set(get_args(Kind)):
        raise _Damage("its formula or a column's type is not one that can be saved")
    state = _state(state, formula)
    model = _rebuilt(formula, kinds, {label: _texts(names) for label, names in content["levels"].items()}, state)
    if [entry["term"] for entry in content["coefficients"]] != model.names:
        raise _Damage("its coefficients do not match its formula")
    null_space = _matrix(content["null_space"], model.width).T
    rank = model.width - null_space.shape[1]
    estimates = [_number(entry["estimate"]) for entry in content["coefficients"]]
    high = np.column_stack([_matrix(covariance["root"], rank, model.width), estimates])
    precise = content["remainders"] is not None
    return Predictor(
        design=model,
        state=state,
        kinds=kinds,
        ranges=_ranges(columns, formula),
        matrix=Pair(high, _matrix(content["remainders"], rank + 1, model.width) if precise else 0.0),
        precise=precise,
        null_space=null_space,
        undefined=_matrix(covariance["undefined"], model.width).T,
        sigma=math.nan if content["sigma"] is None else _number(content["sigma"], 0),
        df=int(_number(covariance["df"], 0)),
        se=_typed(covariance["type"], str),
        nobs=int(_number(content["nobs"], 1)),
        weights=_typed(content["weights"], str | None),
        na=_texts(content["na"]),
    )


def _content(path: str) -> Any:
    """None for what is not a JSON object, such as a data file given in the model's place, which may be huge."""
    try:
        with open(path, "rb") as file:
            start = file.read(1024)
            text = start + file.read() if start.lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").startswith(b"{") else b"null"
    except OSError as error:
        raise LmfitError(f"Cannot read the model {path}: {error.strerror}.") from None
    return json.loads(text, parse_float=_finite, parse_constant=_finite)


def _cause(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"it lacks {error}"
    if isinstance(error, json.JSONDecodeError):
        return f"it is not valid JSON at line {error.lineno}"
    return str(error) if isinstance(error, _Damage) else "its parts do not fit together"


def load(path: str) -> Predictor:
    remedy = "Make one with lmfit DATA FORMULA --save MODEL."
    try:
        content = _content(path)
        if content is None or content.get("format") != FORMAT:
            raise LmfitError(f"{path} is not a saved lmfit model. {remedy}")
        if (version := _number(_typed(content["version"], int), 1)) > VERSION:
            raise LmfitError(
                f"{path} has format version {version:g}, newer than this lmfit's {VERSION}. Upgrade lmfit."
            )
        try:
            return _predictor(content)
        except LmfitError as error:
            raise _Damage(error.message.splitlines()[0].rstrip(".")) from None
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise LmfitError(f"The model {path} is damaged: {_cause(error)}. {remedy}") from None
