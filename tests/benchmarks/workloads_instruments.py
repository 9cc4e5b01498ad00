"""Two-stage least squares, and the wild cluster bootstrap."""

from tests.benchmarks.commands import Data, feols
from tests.benchmarks.targets import Agrees, Memory, Within
from tests.benchmarks.workloads import TEN, M, Workload, beats, fit

INSTRUMENTED, CLUSTERED = Data("instrumented-panel", 5 * M), Data("few-clusters", 5 * M)
TWO_STAGE = "y ~ " + " + ".join(f"x{i}" for i in range(1, 9)) + " | x ~ z1 + z2"
CLUSTERED_FIT = fit(CLUSTERED, TEN, "--cluster", "g", label="the clustered fit")

WORKLOADS = [
    Workload(
        "two-stage",
        "5M rows, 8 controls, 2 instruments",
        fit(INSTRUMENTED, TWO_STAGE),
        [*beats(feols(INSTRUMENTED, TWO_STAGE), 3), Memory(300)],
    ),
    Workload(
        "bootstrap",
        "5M × 10, 40 clusters, 9,999 draws",
        fit(CLUSTERED, TEN, "--cluster", "g", "--bootstrap", "9999"),
        [Within(CLUSTERED_FIT, 1.3), Agrees(CLUSTERED_FIT, 1e-10)],
    ),
]
