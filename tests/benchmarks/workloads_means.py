"""Marginal means, against the fit that they come from."""

from tests.benchmarks.commands import Data, lmfit
from tests.benchmarks.targets import Within
from tests.benchmarks.workloads import M, Workload, fit

TRIAL = Data("trial", 5 * M), "y ~ variety * site + x1 + x2 + x3"

WORKLOADS = [
    Workload(
        "means-within",
        "means --within, 5M rows, 6 × 4 levels",
        lmfit("means", *TRIAL, "--of", "variety", "--within", "site", "--json"),
        [Within(fit(*TRIAL, label="the same fit"), 1.2)],
    ),
]
