"""Wall time, processor time and peak memory of whole processes."""

import math
import os
import resource
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from tests.benchmarks import answers
from tests.benchmarks.commands import Command

SLOW = 15.0  # seconds; beyond this, noise matters less than the wait
QUICK = 1.0  # seconds; below this, noise is large and more runs are cheap
RSS_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Result:
    seconds: float
    megabytes: float
    cpu_seconds: float
    answer: answers.Answer = field(default_factory=dict)
    error: str | None = None


def run(command: Command, folder: Path, scale: float = 1.0, most_cpu_seconds: float | None = None) -> Result:
    argv = command.argv(scale)
    limit = most_cpu_seconds and partial(resource.setrlimit, resource.RLIMIT_CPU, (math.ceil(most_cpu_seconds),) * 2)
    if command.writes:
        (folder / command.writes).unlink(missing_ok=True)
    with ExitStack() as stack:
        out, err = (stack.enter_context((folder / name).open("wb")) for name in ("stdout", "stderr"))
        source = subprocess.DEVNULL
        if command.piped:
            feeder = subprocess.Popen(["cat", command.piped.make(scale)], stdout=subprocess.PIPE)
            source = stack.enter_context(feeder).stdout
        start = time.perf_counter()
        process = subprocess.Popen(
            argv, stdin=source, stdout=out, stderr=err, cwd=folder, env=command.environment(), preexec_fn=limit
        )
        _, status, usage = os.wait4(process.pid, 0)
        result = Result(time.perf_counter() - start, usage.ru_maxrss * RSS_UNIT / 1e6, usage.ru_utime + usage.ru_stime)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        said = " ".join((folder / "stderr").read_text(errors="replace").split())
        return replace(result, error=f"{command.label} gave status {process.returncode}: {said[-200:]}")
    if command.writes:
        return replace(result, answer=answers.last_rows(folder / command.writes))
    answer = answers.printed((folder / "stdout").read_text(encoding="utf-8"))
    # A script that times one call of a library says how long that took.
    return replace(result, seconds=answer.pop("seconds", result.seconds), answer=answer)


def in_turns(timed: list[Command], once: list[Command], folder: Path, scale: float, runs: int) -> dict[Command, Result]:
    """Median time and highest peak. Taking turns spreads a busy spell over all the commands."""
    results = {command: first_run(command, folder, scale) for command in dict.fromkeys(timed + once)}
    repeats = {c: [] for c in timed if not results[c].error and results[c].seconds < SLOW}
    quick = all(results[command].seconds < QUICK for command in repeats)
    for _ in range(runs or (15 if quick else 3)):
        for command, samples in repeats.items():
            samples.append(run(command, folder, scale))
    return results | {command: _summary(samples) for command, samples in repeats.items()}


def first_run(command: Command, folder: Path, scale: float, most_cpu_seconds: float | None = None) -> Result:
    """The warm-up, or the only run of a slow command, which must not be the one to wait for the disk."""
    if command.after and (before := run(command.after, folder, scale)).error:
        return before
    for path in (data.make(scale) for data in command.inputs()):
        if path.is_file():
            with path.open("rb") as file:
                while file.read(1 << 20):
                    pass
    return run(command, folder, scale, most_cpu_seconds)


def _summary(samples: list[Result]) -> Result:
    return replace(
        next((sample for sample in samples if sample.error), samples[-1]),
        seconds=statistics.median(sample.seconds for sample in samples),
        cpu_seconds=statistics.median(sample.cpu_seconds for sample in samples),
        megabytes=max(sample.megabytes for sample in samples),
    )
