"""Time lmfit beside its peers. Status 1 if a target is missed, answers differ or a command fails."""

import argparse
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from tests.benchmarks import machine, markdown, timing
from tests.benchmarks.commands import STORE, Command
from tests.benchmarks.sweep import sweep
from tests.benchmarks.targets import Agrees, Target
from tests.benchmarks.timing import Result
from tests.benchmarks.workloads import Workload

SWEEP = "sweep"
MODULES = sorted(Path(__file__).parent.glob("workloads*.py"))
WORKLOADS = [workload for path in MODULES for workload in import_module(f"tests.benchmarks.{path.stem}").WORKLOADS]


def main() -> int:
    options, chosen = parse_arguments()
    if options.list:
        for workload in chosen:
            print(f"{workload.name:20}{workload.title}")
        print(f"{SWEEP:20}random commands, beside the plain fit of the same file")
        return 0
    if chosen:
        markdown.header("Work", "Against", "lmfit", "Other", "Ratio", "Target", "Result")
    verdicts = Counter()
    for workload in chosen:
        results = measure(workload, options.scale, options.runs)
        verdicts.update(report(workload, results))
    if SWEEP in options.names or not options.names:
        verdicts.update(sweep(options.draws, options.seed, options.scale))
    others = [target.other for workload in chosen for target in workload.targets if target.other]
    print("\n" + ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items()) + ".")
    for label, lacking in {other.label: machine.lacking(other) for other in others}.items():
        if lacking:
            print(f"Skipped {label}: {lacking} was not found.")
    if options.scale != 1:
        print(f"Rows were scaled by {options.scale:g}; the targets are meant for full size.")
    print(machine.describe(others))
    return 1 if verdicts["MISSED"] or verdicts["FAILED"] else 0


def parse_arguments() -> tuple[argparse.Namespace, list[Workload]]:
    parser = argparse.ArgumentParser(
        prog="python -m tests.benchmarks",
        description=__doc__,
        epilog="Data is kept in .bench/. R is found on PATH, or by the variable RSCRIPT.",
    )
    parser.add_argument("names", nargs="*", metavar="NAME-PREFIX", help="workloads to run (default: all)")
    parser.add_argument("--runs", type=int, default=0, help="after the warm-up (default: 3, or 15 if quick)")
    parser.add_argument("--scale", type=float, default=1.0, help="multiply the number of rows")
    parser.add_argument("--draws", type=int, default=120, help="commands in the sweep (default: 120)")
    parser.add_argument("--seed", type=int, default=1, help="for the sweep's commands and data (default: 1)")
    parser.add_argument("--list", action="store_true", help="name the workloads and stop")
    options = parser.parse_args()
    if options.runs < 0 or options.scale <= 0:
        parser.error("--runs and --scale must be positive")
    for name in options.names:
        if name != SWEEP and not any(workload.name.startswith(name) for workload in WORKLOADS):
            parser.error(f"no workload starts with {name!r}: see --list")
    if not options.list and machine.lacking(WORKLOADS[0].command):
        parser.error(f"there is no lmfit beside {sys.executable}")
    return options, [w for w in WORKLOADS if w.name.startswith(tuple(options.names) or "")]


def measure(workload: Workload, scale: float, runs: int) -> dict[Command, Result]:
    possible = [target for target in workload.targets if target.other and not machine.lacking(target.other)]
    timed = [workload.command, *(target.other for target in possible if not isinstance(target, Agrees))]
    once = [workload.as_json or workload.command, *(target.other for target in possible)]
    STORE.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=STORE) as folder:
        return timing.in_turns(timed, once, Path(folder), scale, runs)


def report(workload: Workload, results: dict[Command, Result]) -> list[str]:
    ours, answered = results[workload.command], results[workload.as_json or workload.command]
    work = f"**{workload.name}**: {workload.title}"
    if error := ours.error or answered.error:
        markdown.row(work, error, "", "", "", "", "FAILED")
        return ["FAILED"]
    markdown.row(work, "", f"{ours.seconds:.2f} s, {ours.megabytes:.0f} MB", "", "", "", "")
    ours = replace(ours, answer=answered.answer)
    rows = [cells(target, ours, results.get(target.other)) for target in workload.targets]
    for row in rows:
        markdown.row("", *row)
    return [row[-1] for row in rows]


def cells(target: Target, ours: Result, theirs: Result | None) -> list[str]:
    against = (target.other or target).label
    if target.other and not theirs:
        return [against, "", "", "", "", "skipped"]
    if theirs and theirs.error:
        return [theirs.error, "", "", "", "", "FAILED"]
    *figures, met = target.judge(ours, theirs)
    if getattr(target, "aim", False):
        return [against, *figures, "aim met" if met else "aim missed"]
    return [against, *figures, "met" if met else "MISSED"]


if __name__ == "__main__":
    sys.exit(main())
