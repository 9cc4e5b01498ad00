"""Event studies and lags."""

from tests.benchmarks.commands import Data, feols, r
from tests.benchmarks.targets import Memory
from tests.benchmarks.workloads import M, Workload, beats, fit, huge

STUDY, SHUFFLED = Data("study", 5 * M), Data("shuffled", 5 * M)
EVENTS = "y ~ i(year, treated, ref = 2009) | firm + year"
LAGS = "y ~ lag(x1, 1:3)", "--time", "year", "--panel", "firm"

WORKLOADS = [
    Workload(
        "event-study",
        "5M rows, 20 periods, 250,000 firms and the years absorbed, clustered",
        fit(STUDY, EVENTS, "--cluster", "firm"),
        [*beats(feols(STUDY, EVENTS, "~firm"), 2.5, 1e-6), Memory(600)],
    ),
    Workload(
        "lags",
        "three lags on a shuffled panel of 5M rows",
        fit(SHUFFLED, *LAGS),
        beats(r("fread + feols", "lags.R", SHUFFLED, needs=("data.table", "fixest")), 2),
    ),
    huge("lags", fit(STUDY, *LAGS), 800),
]
