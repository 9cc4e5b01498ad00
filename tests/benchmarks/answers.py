"""A command's output as named numbers, such as `estimate x1` or `sigma`, so that two can be compared."""

import json
import math
from pathlib import Path

Answer = dict[str, float]
LAST_ROWS = 5


def printed(text: str) -> Answer:
    """From lmfit's JSON, or from a peer's lines of a name, a tab and a number."""
    if text.startswith("{"):
        return _report(json.loads(text))
    pairs = (line.split("\t") for line in text.splitlines() if "\t" in line)
    return {name: _number(value) for name, value in pairs}


def last_rows(path: Path) -> Answer:
    """The end of a CSV file of numbers: a row lost or out of order anywhere before it shows there."""
    with path.open("rb") as file:
        names = file.readline().decode().strip().replace('"', "").split(",")
        file.seek(max(file.tell(), path.stat().st_size - 65536))
        lines = file.read().decode().replace('"', "").splitlines()[-LAST_ROWS:]
    return {
        f"{name} in row {row}": _number(cell)
        for row, line in enumerate(lines, -LAST_ROWS)
        for name, cell in zip(names, line.split(","), strict=True)
    }


def largest_difference(ours: Answer, theirs: Answer) -> tuple[float, str]:
    """Relative, over every number of theirs. One that we lack is infinitely far off, as is no answer."""
    differences = []
    for name, value in theirs.items():
        difference = abs(ours.get(name, math.nan) - value) / (abs(value) or 1.0)
        differences.append((math.inf if math.isnan(difference) else difference, name))
    return max(differences, default=(math.inf, "no answer"))


def _report(report: dict) -> Answer:
    numbers = {key: report["fit"][key] for key in ("nobs", "sigma", "r_squared") if "fit" in report}
    numbers |= report.get("diagnostics", {}) | report.get("score", {})
    for row in report.get("coefficients", ()):
        numbers |= {f"{key} {row['term']}": row[key] for key in ("estimate", "std_error")}
    for model in report.get("models", ()):
        group = " ".join(model["group"].values())
        numbers |= {f"{group} {name}": value for name, value in _report(model).items()}
    return {name: value for name, value in numbers.items() if value is not None}


def _number(text: str) -> float:
    return math.nan if text in ("", "NA") else float(text)
