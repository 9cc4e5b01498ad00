"""The model file: versioned JSON, checked when it is loaded. docs/model-format.md describes it."""

import json
import math
from typing import Any, get_args

import numpy as np
import pyarrow as pa

from lmcli.arrays import Floats
from lmcli.core.compensated import Pair
from lmcli.data.frame import Column, Frame, Kind, Labels
from lmcli.errors import LmfitError
from lmcli.formula.design import Design, design
from lmcli.formula.evaluate import Evaluator, needs_of, references
from lmcli.formula.scope import State
from lmcli.formula.terms import Formula, expand
from lmcli.model.predictor import Predictor
from lmcli.report import defined

FORMAT, VERSION = "lmfit-model", 1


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
        "state": predictor.state,
        "coefficients": [{"term": t, "estimate": b} for t, b in zip(model.names, high[:, -1].tolist(), strict=True)],
        "covariance": {
            "type": predictor.se,
            "df": predictor.df,
            "root": high[:, :-1].tolist(),
            "undefined": predictor.blind.T.tolist(),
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
        raise ValueError(f"{str(value)[:40]} has the wrong type")
    return value


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a finite number")
    return number


def _number(value: Any, least: float = -math.inf) -> float:
    if not _typed(value, int | float) >= least:
        raise ValueError(f"{value} is out of range")
    return float(value)


def _texts(values: Any) -> tuple[str, ...]:
    return tuple(_typed(value, str) for value in _typed(values, list))


def _matrix(rows: Any, width: int) -> Floats:
    if any(len(row) != width for row in _typed(rows, list)):
        raise ValueError("a matrix has the wrong size")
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
    model = design(formula, {node.label: scope.column(node) for node in formula.variables}, levels)
    if any(len(set(levels[name])) != len(coding.levels or ()) for name, coding in model.factors.items()):
        raise ValueError("its levels do not match its formula")
    return model


def _check_state(value: Any) -> None:
    for entry in _entries(value):
        if isinstance(entry, dict):
            for numbers in entry.values():
                for number in numbers if isinstance(numbers, list) else [numbers]:
                    _number(number)


def _predictor(content: dict[str, Any]) -> Predictor:
    formula = expand(_typed(content["formula"], str), _texts(content["dot"]))
    columns, covariance, state = (_typed(content[key], dict) for key in ("columns", "covariance", "state"))
    kinds = {name: column["type"] for name, column in columns.items()}
    if formula.absorbed or not set(kinds.values()) <= set(get_args(Kind)):
        raise ValueError("its formula or a column's type is not one that can be saved")
    _check_state(state)
    model = _rebuilt(formula, kinds, {label: _texts(names) for label, names in content["levels"].items()}, state)
    if [entry["term"] for entry in content["coefficients"]] != model.names:
        raise ValueError("its coefficients do not match its formula")
    null_space = _matrix(content["null_space"], model.width).T
    rank = model.width - null_space.shape[1]
    estimates = [_number(entry["estimate"]) for entry in content["coefficients"]]
    high = np.column_stack([_matrix(covariance["root"], rank), estimates])
    precise = content["remainders"] is not None
    return Predictor(
        design=model,
        state=state,
        kinds=kinds,
        ranges={name: (_number(c["min"]), _number(c["max"])) for name, c in columns.items() if "min" in c},
        matrix=Pair(high, _matrix(content["remainders"], rank + 1).reshape(high.shape) if precise else 0.0),
        precise=precise,
        null_space=null_space,
        blind=_matrix(covariance["undefined"], model.width).T,
        sigma=math.nan if content["sigma"] is None else _number(content["sigma"], 0),
        df=int(_number(covariance["df"], 0)),
        se=_typed(covariance["type"], str),
        nobs=int(_number(content["nobs"], 1)),
        weights=_typed(content["weights"], str | None),
        na=_texts(content["na"]),
    )


def load(path: str) -> Predictor:
    remedy = "Make one with lmfit DATA FORMULA --save MODEL."
    try:
        with open(path, "rb") as file:
            start = file.read(1024)
            text = start + file.read() if b"{" in start[:8] else b"null"
        content = json.loads(text, parse_float=_finite, parse_constant=_finite)
        if not isinstance(content, dict) or content.get("format") != FORMAT:
            raise LmfitError(f"{path} is not a saved lmfit model. {remedy}")
        version = _number(_typed(content["version"], int), 1)
        try:
            if version <= VERSION:
                return _predictor(content)
        except LmfitError as error:
            raise ValueError(str(error).splitlines()[0]) from None
    except OSError as error:
        raise LmfitError(f"Cannot read the model {path}: {error.strerror}.") from None
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise LmfitError(f"The model {path} is damaged: {cause}. {remedy}") from None
    raise LmfitError(f"{path} has format version {version:g}, newer than this lmfit's {VERSION}. Upgrade lmfit.")
