"""A saved model with a large factor, against its own fit and against a model with a small one."""

from tests.benchmarks.commands import Command, lmfit
from tests.benchmarks.targets import Within
from tests.benchmarks.workloads import Workload, fit
from tests.benchmarks.workloads_large_factors import ADDITIVE, YEARS

FACTORS = {5: "factor(h)", 340: "factor(g)", 1500: "factor(h):factor(k)"}
INTERVALS = "--interval", "prediction", "-o", "rows.csv"


def applied(command: str, levels: int, *options: str) -> Command:
    model = f"levels-{levels}.json"
    saving = fit(YEARS, f"y ~ year + {FACTORS[levels]}", "--save", model)
    return lmfit(command, model, YEARS, *options, after=saving, label=f"{levels} levels")


def against_few(command: str, *options: str) -> Within:
    return Within(applied(command, 5, *options), 1.5)


WORKLOADS = [
    Workload(
        "levels-score",
        "score, 1.2M rows, 340 levels",
        applied("score", 340, "--json"),
        [Within(ADDITIVE, 2), against_few("score", "--json")],
    ),
    Workload("levels-score-more", "score, 1,500 levels", applied("score", 1500, "--json"), [Within(ADDITIVE, 2)]),
    Workload(
        "levels-predict",
        "predict with intervals, 340 levels",
        applied("predict", 340, *INTERVALS),
        [against_few("predict", *INTERVALS)],
    ),
    Workload(
        "levels-predict-more",
        "predict with intervals, 1,500 levels",
        applied("predict", 1500, *INTERVALS),
        [against_few("predict", *INTERVALS)],
    ),
]
