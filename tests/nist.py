"""NIST's certified linear regression problems, read from `fixtures/nist`."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[1] / "fixtures" / "nist"
NAMES = tuple(sorted(path.stem for path in FOLDER.glob("*.dat")))
CERTIFIED_DIGITS = 15.0


@dataclass(frozen=True)
class Problem:
    name: str
    columns: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]  # NIST's own text, so that nothing is rounded on the way
    terms: tuple[str, ...]  # the coefficients' names under `formula`
    estimates: tuple[float, ...]
    std_errors: tuple[float, ...]
    sigma: float
    r_squared: float

    @property
    def formula(self) -> str:
        """The model as a user would type it: `y ~ x + I(x^2)`."""
        predictors = " + ".join(term for term in self.terms if term != "(Intercept)")
        return f"y ~ {predictors}" if "(Intercept)" in self.terms else f"y ~ {predictors} - 1"

    @property
    def csv(self) -> str:
        return "".join(",".join(row) + "\n" for row in (self.columns, *self.rows))


def load(name: str) -> Problem:
    text = (FOLDER / f"{name}.dat").read_text(encoding="ascii")
    first, last = map(int, re.search(r"Data +\(lines (\d+) to (\d+)\)", text).groups())
    lines = text.splitlines()
    columns = tuple(lines[first - 2].split()[1:])
    certified = re.findall(r"^ +B(\d+) +(\S+) +(\S+) *$", text, re.MULTILINE)
    return Problem(
        name=name,
        columns=columns,
        rows=tuple(tuple(line.split()) for line in lines[first - 1 : last]),
        terms=tuple(_term(int(index), columns) for index, _, _ in certified),
        estimates=tuple(float(estimate) for _, estimate, _ in certified),
        std_errors=tuple(float(error) for _, _, error in certified),
        sigma=float(re.search(r"Residual\s+Standard Deviation +(\S+)", text)[1]),
        r_squared=float(re.search(r"R-Squared +(\S+)", text)[1]),
    )


def correct_digits(value: float | None, certified: float) -> float:
    """NIST's log relative error, from 0 to 15. The error is absolute where the certified value is 0."""
    if value is None or not math.isfinite(value):
        return 0.0
    error = abs(value - certified) / (abs(certified) or 1.0)
    return min(CERTIFIED_DIGITS, max(0.0, -math.log10(error))) if error else CERTIFIED_DIGITS


def _term(index: int, columns: tuple[str, ...]) -> str:
    if index == 0:
        return "(Intercept)"
    # A problem has either a column for each coefficient, or the powers of one x.
    return columns[index] if index < len(columns) else f"I(x^{index})"
