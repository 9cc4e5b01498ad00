"""Writing small data sets, and comparing results."""

import csv
import io
from pathlib import Path

import pytest

# The fourth of Anscombe's (1973) data sets, in which row 8 alone makes the slope.
ANSCOMBE_4 = {"x": [8] * 7 + [19] + [8] * 3, "y": [6.58, 5.76, 7.71, 8.84, 8.47, 7.04, 5.25, 12.5, 5.56, 7.91, 6.89]}


def write(name, content):
    """Text, bytes, or columns by name as CSV. None is a blank cell."""
    if isinstance(content, dict):
        rows = [content, *zip(*content.values(), strict=True)]
        content = "".join(",".join("" if cell is None else str(cell) for cell in row) + "\n" for row in rows)
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def column(rows, key):
    return [row[key] for row in rows]


def columns_of(text, names):
    """The numbers in some columns of CSV text. A blank is None."""
    rows = list(csv.DictReader(io.StringIO(text)))
    return {name: [float(row[name]) if row[name] else None for row in rows] for name in names}


def note_codes(result):
    return column(result["notes"], "code")


def assert_close(actual, expected, rel=1e-10, abs=0.0, path=""):
    """Everything in `expected` is in `actual`, at any depth."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_close(actual[key], value, rel, abs, f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), path
        for index, (found, value) in enumerate(zip(actual, expected, strict=True)):
            assert_close(found, value, rel, abs, f"{path}[{index}]")
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=rel, abs=abs), path
    else:
        assert actual == expected, path
