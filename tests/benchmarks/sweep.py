"""A hunt for slow corners: commands drawn at random, each beside the plain fit of the same file.

Runs are compared by processor time, which a busy machine disturbs less than it does the clock.
"""

import random
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tests.benchmarks import markdown, timing
from tests.benchmarks.commands import STORE, Command, Data, lmfit

ROWS = 1_000_000
FILES = 4
MOST_TIMES = 5
# No reason explains more than the first of these, and a run is stopped at the second.
_MOST_TIMES_WITH_REASON = 15
_GIVE_UP_TIMES = 40
_LISTED = 10
# From here, solving for the coefficients takes longer than the plain fit, whatever the rows: once, or for each fold.
_MANY_COEFFICIENTS, _MANY_FOR_FOLDS = 1000, 300

# The columns are those of the shape `varied` in `data`.
RESPONSES = ["y", "y", "y", "large", "log(z^2 + 1)", "I(y > 0)"]
NUMERIC = [
    *("x1", "x2", "x3", "flag", "year", "stamp", "day", "log(w)", "offset(x3)", "scale(x2)", "x1:x3", "x1 * year"),
    *("year + I(year^2)", "year + I(year^2) + I(year^3)", "poly(year, 3)", "poly(x1, 5)", "ns(x3, df = 6)"),
    *("x1 + x3 + I(x1 + x3)", "I(x1 > median(x1))", "pmax(x3, 0)"),
]
FACTORS = [
    *("kind", "kind * x1", "kind * year", "factor(year)", "factor(year) * kind", "weekday(day) + month(day)"),
    *("cut(x3, 20)", "i(year, flag, ref = 2010)", "store", "store", "region + store", "store + factor(year)"),
    *("store * x1", "store * year", "store * flag", "region * kind", "region * poly(x1, 2)", "region:stamp"),
]
ABSORBED = ["firm", "store", "firm + year", "firm + store", "store:year", "store[x3]"]
IN_TIME = "--time", "period", "--panel", "firm"
ERRORS = [
    *[()] * 3,
    *(("--se", kind) for kind in ("hc1", "hc3")),
    *(("--cluster", name) for name in ("store", "firm", "region:year")),
    ("--cluster", "store", "--cluster", "year"),
    ("--se", "hac", "--time", "row_number()"),
    ("--se", "hac", *IN_TIME),
    ("--se", "dk", *IN_TIME),
]
ROW_OPTIONS = [*[()] * 4, ("--weights", "w"), ("--weights", "1/w^2"), ("--where", "year > 2000 & kind != 'k002'")]
FIT_OPTIONS = [*[()] * 4, ("--cv", "10"), ("--cv-by", "kind"), ("--by", "group"), ("--save", "saved.json")]
# By what a run's label shows.
REASONS = {
    "^(augment|predict)": "writes every row",
    "^diagnose": "three regressions, and each row's leverage",
    "treated ~ z --(se|cluster)": "robust errors for three regressions",
    "--se hac": "a sum over the lags of every row's scores",
    "--bootstrap": "999 draws for each coefficient",
    r"large ~|I\(year\^2\)|x1 \* year": "extra precision",
    r"~ .*(store|region).* \| (firm|store)": "a large factor beside absorbed effects",
}


class Finding(NamedTuple):
    run: str
    plain: timing.Result
    result: timing.Result
    reason: str

    @property
    def times(self) -> float:
        return self.result.cpu_seconds / self.plain.cpu_seconds

    @property
    def verdict(self) -> str:
        if self.result.error:
            return "FAILED"
        if self.times <= MOST_TIMES:
            return "met"
        return "explained" if self.reason and self.times <= _MOST_TIMES_WITH_REASON else "MISSED"


def drawn(draw: random.Random, data: Data) -> tuple[Command, Command]:
    """A command, and the bare fit of its formula."""
    terms = draw.sample(NUMERIC, draw.randint(1, 3)) + draw.sample(FACTORS, draw.choice([0, 1, 1, 1]))
    formula = f"{draw.choice(RESPONSES)} ~ x1 + {' + '.join(terms)}"
    rows, errors = draw.choice(ROW_OPTIONS), draw.choice(ERRORS)
    saving = lmfit(data, formula, *rows, "--save", "model.json", "--json")
    # A term on both sides of the | is refused, as is type 1 with robust errors.
    effects = draw.choice([own for own in ABSORBED if not {*own.split(" + ")} & {*formula.split(" + ")}])
    squares = draw.choice("23" if errors else "123")
    absorbing = f"{formula} | {effects}", *(errors if "hc3" not in errors else ())
    choices = [
        *[("fit", formula, *errors, *draw.choice(FIT_OPTIONS), "--json")] * 6,
        *[("fit", *absorbing, "--json")] * 2,
        ("fit", f"{formula} + lag(x3, 1:2)", *IN_TIME, "--json"),
        ("fit", f"{formula} | treated ~ z", *(errors if "hc3" not in errors else ()), "--json"),
        ("fit", formula, "--cluster", "kind", "--bootstrap", "999", "--json"),
        ("anova", formula, "--type", squares, *errors, "--json"),
        ("means", f"{formula} + kind", "--of", "kind", *errors, "--json"),
        ("diagnose", formula, "--json"),
        ("select", formula, "--method", draw.choice(["stepwise", "subsets", "lasso"]), "--json"),
        ("plot", formula, *draw.choice([(), ("--which", "fit", "--of", "x1")])),
        ("augment", formula, "-o", "rows.parquet"),
        ("score", "--json"),
        ("predict", "--interval", "confidence", "-o", "rows.parquet"),
    ]
    command, *rest = draw.choice(choices)
    if command in ("score", "predict"):
        rest += ["--unseen", "missing"]
        return lmfit(command, "model.json", data, *rest, after=saving, label=f"{command} with {formula}"), saving
    return lmfit(command, data, *rest, *rows, label=" ".join([command, *rest, *rows]).replace(" --json", "")), saving


def _reason(command: Command) -> str:
    """The arithmetic on each row that a run cannot avoid, if that is much more than the plain fit's."""
    return "; ".join(reason for pattern, reason in REASONS.items() if re.search(pattern, command.label))


def _solving_reason(command: Command, bare: timing.Result) -> str:
    coefficients = sum(name.startswith("estimate ") for name in bare.answer)
    if coefficients >= _MANY_FOR_FOLDS and {"--cv", "--cv-by", "--by", "select"} & set(command.arguments):
        return f"{coefficients:,} coefficients for each fold, group or model"
    return f"{coefficients:,} coefficients" if coefficients >= _MANY_COEFFICIENTS else ""


def _findings(count: int, seed: int, scale: float, folder: Path) -> Iterator[Finding]:
    files = [Data("varied", ROWS, ("plain.csv", "groups.parquet")[i % 2], seed * FILES + i) for i in range(FILES)]
    plain_fits = [lmfit(data, "y ~ x1 + x2 + x3", "--json") for data in files]
    plain = timing.in_turns(plain_fits, [], folder, scale, runs=3)
    for number in range(count):
        data, plain_fit = files[number % FILES], plain_fits[number % FILES]
        command, bare = drawn(random.Random(f"{seed} {number}"), data)
        result = timing.first_run(command, folder, scale, _GIVE_UP_TIMES * plain[plain_fit].cpu_seconds)
        found = Finding(f"{data.make(scale).name}: {command.label}", plain[plain_fit], result, _reason(command))
        if found.times > MOST_TIMES and (cube := _solving_reason(command, timing.run(bare, folder, scale))):
            found = found._replace(reason=cube)
        if found.verdict == "MISSED":
            # A busy spell slows even processor time, so both are measured again, side by side.
            found = found._replace(
                plain=timing.run(plain_fit, folder, scale), result=timing.run(command, folder, scale)
            )
        yield found


def sweep(count: int, seed: int, scale: float) -> list[str]:
    """Prints the slowest runs, and any others that are over the limit or fail. Gives every run's verdict."""
    STORE.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=STORE) as folder:
        findings = sorted(_findings(count, seed, scale, Path(folder)), key=lambda finding: -finding.times)
    print(f"\nThe slowest of {count} random runs (seed {seed}), by processor time. The limit is {MOST_TIMES}x.\n")
    markdown.header("Run", "lmfit", "Plain fit", "Ratio", "Reason", "Result")
    for place, found in enumerate(findings):
        if place < _LISTED or found.verdict != "met":
            times = f"{found.result.cpu_seconds:.2f} s", f"{found.plain.cpu_seconds:.2f} s", f"{found.times:.1f}x"
            markdown.row(f"`{found.run}`", *times, found.result.error or found.reason, found.verdict)
    return [finding.verdict for finding in findings]
