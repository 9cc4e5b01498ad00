"""Ordinary models that need extra precision beside a large factor, each against a neighbour that does not."""

from tests.benchmarks.commands import Data
from tests.benchmarks.targets import Within
from tests.benchmarks.workloads import Workload, fit

YEARS = Data("years", 1_200_000)
HC1 = "--se", "hc1"
ADDITIVE = fit(YEARS, "y ~ year + factor(g)", label="y ~ year + factor(g)")
CENTRED = "y ~ I(year - 2010) + I((year - 2010)^2) + factor(g)"
CROSSED = "y ~ factor(h) * factor(k)"

WORKLOADS = [
    Workload(
        "cliff-square",
        "1.2M rows, year, year² and 340 levels, HC1",
        fit(YEARS, "y ~ year + I(year^2) + factor(g)", *HC1),
        [Within(fit(YEARS, CENTRED, *HC1, label="the same on year - 2010"), 3)],
    ),
    Workload("cliff-slopes", "year * factor(g)", fit(YEARS, "y ~ year * factor(g)"), [Within(ADDITIVE, 5)]),
    Workload(
        "cliff-centred",
        "I(year - 2010) * factor(g)",
        fit(YEARS, "y ~ I(year - 2010) * factor(g)"),
        [Within(ADDITIVE, 5)],
    ),
    Workload(
        "cliff-response",
        "a response near 2e9, 340 levels, HC1",
        fit(YEARS, "large ~ year + factor(g)", *HC1),
        [Within(fit(YEARS, "y ~ year + factor(g)", *HC1, label="the plain response"), 3)],
    ),
    Workload(
        "cliff-crossed",
        "5 × 300 levels crossed",
        fit(YEARS, CROSSED),
        [Within(fit(Data("years", 1_200_000, seed=seed), CROSSED, label=f"seed {seed}"), 1.5) for seed in (2, 3, 4)],
    ),
]
