"""The kinds of target that a workload can have. Each turns results into one row of the table."""

from dataclasses import dataclass
from typing import NamedTuple

from tests.benchmarks.answers import Answer, largest_difference
from tests.benchmarks.commands import Command
from tests.benchmarks.timing import Result


class Finding(NamedTuple):
    ours: str
    theirs: str
    ratio: str
    target: str
    met: bool


@dataclass(frozen=True)
class Faster:
    """At least `times` as fast as the other command. Missing an aim does not fail the run."""

    other: Command
    times: float
    aim: bool = False

    def judge(self, ours: Result, theirs: Result) -> Finding:
        ratio = theirs.seconds / ours.seconds
        times = f"{ours.seconds:.3g} s", f"{theirs.seconds:.3g} s"
        return Finding(*times, f"{ratio:.2f}x as fast", f"≥ {self.times:g}x", ratio >= self.times)


@dataclass(frozen=True)
class Within:
    """At most `times` the other command's time."""

    other: Command
    times: float
    aim: bool = False

    def judge(self, ours: Result, theirs: Result) -> Finding:
        ratio = ours.seconds / theirs.seconds
        times = f"{ours.seconds:.2f} s", f"{theirs.seconds:.2f} s"
        return Finding(*times, f"{ratio:.2f}x the time", f"≤ {self.times:g}x", ratio <= self.times)


@dataclass(frozen=True)
class Memory:
    megabytes: float
    other = None
    label = "peak memory"

    def judge(self, ours: Result, _: None) -> Finding:
        met = ours.megabytes <= self.megabytes
        return Finding(f"{ours.megabytes:.0f} MB", "", "", f"≤ {self.megabytes:g} MB", met)


@dataclass(frozen=True)
class FlatMemory:
    """About the peak of the other command, which has fewer rows."""

    other: Command
    times: float = 1.25

    def judge(self, ours: Result, theirs: Result) -> Finding:
        ratio = ours.megabytes / theirs.megabytes
        peaks = f"{ours.megabytes:.0f} MB", f"{theirs.megabytes:.0f} MB"
        return Finding(*peaks, f"{ratio:.2f}x the memory", f"≤ {self.times:g}x", ratio <= self.times)


@dataclass(frozen=True)
class Agrees:
    """Gives every number that the other command gives."""

    other: Command
    tolerance: float = 1e-7

    def judge(self, ours: Result, theirs: Result) -> Finding:
        return _agreement(ours.answer, theirs.answer, self.tolerance)


@dataclass(frozen=True)
class Certified:
    expected: Answer
    tolerance: float
    other = None
    label = "certified values"

    def judge(self, ours: Result, _: None) -> Finding:
        return _agreement(ours.answer, self.expected, self.tolerance)


Target = Faster | Within | Memory | FlatMemory | Agrees | Certified


def _agreement(ours: Answer, theirs: Answer, tolerance: float) -> Finding:
    difference, name = largest_difference(ours, theirs)
    met = difference <= tolerance
    found = f"{difference:.0e} apart" + ("" if met else f" ({name})")
    return Finding("", f"{len(theirs):,} numbers", found, f"≤ {tolerance:.0e}", met)
