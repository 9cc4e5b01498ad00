"""Absorbed effects, and the factors that a peer would absorb."""

from tests.benchmarks.commands import Data, feols, r
from tests.benchmarks.targets import Agrees, Memory, Within
from tests.benchmarks.workloads import FACTORS, THREE, M, Workload, beats, fit, near_bare_fit

PANEL, CAREERS, CHAIN = Data("panel", 5 * M), Data("careers", 5 * M), Data("chain", 200_000)
INSTRUMENTED = Data("instrumented-panel", 5 * M)
TWO_STAGE = "y ~ " + " + ".join(f"x{i}" for i in range(1, 9)) + " | firm + year | x ~ z1 + z2"
R_EFFECTS = r("fixef", "effects.R", FACTORS, f"{THREE} | state + store", needs=("data.table", "fixest"))

WORKLOADS = [
    Workload(
        "factors",
        "2M × 3, factors of 50 and 200 levels",
        fit(FACTORS, f"{THREE} + state + store"),
        [
            *beats(feols(FACTORS, f"{THREE} | state + store"), 3, 1e-6),
            Agrees(R_EFFECTS, 1e-6),
            Memory(300),
            *near_bare_fit("bare_factors.py", FACTORS),
        ],
    ),
    Workload(
        "absorb-panel",
        "5M × 3, 100,000 firms and 1,000 days, clustered",
        fit(PANEL, f"{THREE} | firm + day", "--cluster", "firm"),
        [
            *beats(feols(PANEL, f"{THREE} | firm + day", "~firm"), 3.5, 1e-6),
            Memory(450),
            *near_bare_fit("bare_panel.py", PANEL),
        ],
    ),
    Workload(
        "absorb-poor",
        "5M × 3, 100,000 workers who rarely change among 10,000 firms, clustered",
        fit(CAREERS, f"{THREE} | worker + firm", "--cluster", "worker"),
        # fixest's degrees of freedom ignore disconnected groups, which moves its errors a little.
        beats(feols(CAREERS, f"{THREE} | worker + firm", "~worker"), 1, 1e-4),
    ),
    Workload(
        "absorb-two-stage",
        "two-stage, 5M rows, 8 controls, 2 instruments, 100,000 firms and 20 years, clustered",
        fit(INSTRUMENTED, TWO_STAGE, "--cluster", "firm"),
        [*beats(feols(INSTRUMENTED, TWO_STAGE, "~firm"), 2.5, 1e-6), Memory(600)],
    ),
    Workload(
        "absorb-chain",
        "200,000 rows, singletons in a chain",
        fit(CHAIN, "y ~ x1 | a + b"),
        [Within(fit(CHAIN, "y ~ x1 | a", label="one factor"), 4)],
    ),
]
