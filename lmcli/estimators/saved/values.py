"""The model file's JSON: written so that files diff well, and read with every type and size checked."""

import base64
import json
import math
from typing import Any

import numpy as np

from lmcli.arrays import Floats

# A matrix of more numbers is packed, since reading them as text would take longer than using them.
_MOST_AS_TEXT = 10_000
_encoded = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


class Damage(ValueError):
    """A fault that can be put in words for the user."""


class OneLine(dict[str, Any]):
    """An object that is written on one line, however much it holds."""


def as_text(value: Any, depth: int = 0) -> str:
    """A line for each entry, but lists of numbers on one."""
    entries = list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []
    if isinstance(value, OneLine) or not {dict, list, OneLine} & set(map(type, entries)):
        return _encoded(value)
    keys = [f"{_encoded(key)}: " for key in value] if isinstance(value, dict) else [""] * len(value)
    lines = ("  " * (depth + 1) + key + as_text(entry, depth + 1) for key, entry in zip(keys, entries, strict=True))
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    return f"{opening}\n" + ",\n".join(lines) + f"\n{'  ' * depth}{closing}"


def matrix_record(matrix: Floats) -> Any:
    """Its rows, or if it is large and JSON could hold it, its bytes."""
    if matrix.size <= _MOST_AS_TEXT or not np.isfinite(matrix).all():
        return matrix.tolist()
    return base64.b64encode(matrix.astype("<f8").tobytes()).decode()


def typed(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind) or isinstance(value, bool):
        raise Damage(f"{json.dumps(value)[:40]} has the wrong type")
    return value


def number(value: Any, least: float = -math.inf, most: float = math.inf) -> float:
    if not (math.isfinite(typed(value, int | float)) and least <= value <= most):
        raise Damage(f"{value} is out of range")
    return float(value)


def texts(values: Any) -> tuple[str, ...]:
    return tuple(typed(value, str) for value in typed(values, list))


def matrix(rows: Any, width: int, height: int | None = None) -> Floats:
    if rows == [] and not height:
        return np.zeros((0, width))
    packed = isinstance(rows, str)
    found = np.frombuffer(base64.b64decode(rows, validate=True), "<f8").reshape(-1, width) if packed else np.array(rows)
    if found.ndim != 2 or found.shape[1] != width or height not in (None, len(found)):
        raise Damage("a matrix has the wrong size")
    if found.dtype.kind not in "if" or not np.isfinite(found).all():
        raise Damage("a matrix holds something other than numbers")
    return found.astype(float, copy=False)
