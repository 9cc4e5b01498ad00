"""Figures and the report, against the fit that they show."""

from tests.benchmarks.commands import lmfit
from tests.benchmarks.targets import Memory, Within
from tests.benchmarks.workloads import NUMBERS, PLAIN, TEN, Workload

WORKLOADS = [
    Workload(
        "plot-fit",
        "plot --which fit --of x1, 5M × 10",
        lmfit("plot", NUMBERS, TEN, "--which", "fit", "--of", "x1", "-o", "fit.svg"),
        [Within(PLAIN, 2)],
    ),
    Workload(
        "report",
        "report, 5M × 10",
        lmfit("report", NUMBERS, TEN, "-o", "report.html"),
        [Within(PLAIN, 4), Memory(400)],
    ),
]
