"""`lmcli.fit` on a frame that is already in memory. Only the call is timed."""

from tests.benchmarks.commands import PEERS, Command
from tests.benchmarks.workloads import CARS, NUMBERS, TEN, Workload, beats


def call(library, frames, data, formula, calls=1) -> Command:
    arguments = (PEERS / "frame_fit.py", library, frames, data, formula, str(calls))
    return Command(f"{library} on {frames}", ".venv-peers", arguments, ("pandas", "polars", "statsmodels"))


WORKLOADS = [
    Workload(
        f"library-{frames}{suffix}",
        f"a {frames} frame of {title}",
        call("lmcli", frames, *given),
        beats(call("statsmodels", "pandas", *given), times),
    )
    for frames in ("pandas", "polars")
    for suffix, title, given, times in [
        ("", "5M × 10", (NUMBERS, TEN), 5),
        ("-32", "32 rows, repeated", (*CARS, 300), 1),
    ]
]
