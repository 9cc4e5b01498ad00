"""Two tables: correct digits on NIST's problems, and what QR gains over the normal equations."""

import math
import sys
import tempfile
from fractions import Fraction
from pathlib import Path

import numpy as np

from tests import nist
from tests.benchmarks import machine, markdown, timing
from tests.benchmarks.answers import Answer
from tests.benchmarks.commands import Command, base_lm, lmfit, statsmodels

DATA = "data.csv"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        nist_table(Path(folder))
        print()
        methods_table(Path(folder))
    print("\n" + machine.describe(tools("")))


def tools(formula: str) -> list[Command]:
    return [lmfit(DATA, formula, "--json"), base_lm(DATA, formula), statsmodels(DATA, formula, "round_trip")]


def answer(command: Command, folder: Path) -> Answer:
    result = timing.run(command, folder)
    if result.error:
        sys.exit(result.error)
    return result.answer


def nist_table(folder: Path) -> None:
    print("Correct digits, of 15: worst estimate / worst standard error / sigma / R².\n")
    markdown.header("Problem", "lmfit", "R `lm`", "statsmodels")
    for problem in map(nist.load, nist.NAMES):
        (folder / DATA).write_text(problem.csv)
        cells = [
            f"skipped: no {lacking}"
            if (lacking := machine.lacking(command))
            else digits(problem, answer(command, folder))
            for command in tools(problem.formula)
        ]
        markdown.row(problem.name, *cells)


def digits(problem: nist.Problem, found: Answer) -> str:
    certified = [
        zip((f"estimate {term}" for term in problem.terms), problem.estimates, strict=True),
        zip((f"std_error {term}" for term in problem.terms), problem.std_errors, strict=True),
        [("sigma", problem.sigma)],
        [("r_squared", problem.r_squared)],
    ]
    worst = (min(nist.correct_digits(found.get(name), value) for name, value in kind) for kind in certified)
    return " / ".join(f"{count:.1f}" for count in worst)


def methods_table(folder: Path) -> None:
    print("Largest coefficient error: 50 points on [0, 1], every coefficient 1, no noise.\n")
    markdown.header("Degree", "κ(X)", "Inverse of X'X", "Normal equations", "Plain QR", "lmfit")
    x = np.linspace(0, 1, 50)
    for degree in range(2, 13, 2):
        design = np.vander(x, degree + 1, increasing=True)
        # Rounded once, so that y is as close to noiseless as doubles allow.
        y = np.array([float(sum(Fraction(point) ** power for power in range(degree + 1))) for point in x.tolist()])
        fits = [method(design, y) for method in (by_inverse, by_normal_equations, by_qr)]
        fits.append(by_lmfit(x, y, degree, folder))
        errors = (np.abs(estimates - 1).max() for estimates in fits)
        cells = (f"{error:.1e}" if math.isfinite(error) else "fails" for error in errors)
        markdown.row(str(degree), f"{np.linalg.cond(design):.1e}", *cells)


def by_inverse(design, y):
    try:
        return np.linalg.inv(design.T @ design) @ (design.T @ y)
    except np.linalg.LinAlgError:
        return np.nan


def by_normal_equations(design, y):
    try:
        return np.linalg.solve(design.T @ design, design.T @ y)
    except np.linalg.LinAlgError:
        return np.nan


def by_qr(design, y):
    q, r = np.linalg.qr(design)
    return np.linalg.solve(r, q.T @ y)


def by_lmfit(x, y, degree, folder):
    np.savetxt(folder / DATA, np.column_stack([x, y]), "%.17g", ",", header="x,y", comments="")
    found = answer(lmfit(DATA, f"y ~ poly(x, {degree}, raw = TRUE)", "--json"), folder)
    estimates = [value for name, value in found.items() if name.startswith("estimate ")]
    return np.array(estimates) if len(estimates) == degree + 1 else np.nan


if __name__ == "__main__":
    main()
