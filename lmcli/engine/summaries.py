"""A pass reduces each part to a small summary, and merges the summaries in file order."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Protocol, Self


class Summary(Protocol):
    def merge(self, later: Self) -> Self: ...


def merged[S: Summary](earlier: S | None, later: S | None) -> S | None:
    return later if earlier is None else earlier if later is None else earlier.merge(later)


def total[S: Summary](summaries: Iterable[S]) -> S:
    return reduce(lambda earlier, later: earlier.merge(later), summaries)


@dataclass(frozen=True, eq=False)
class Each[S: Summary]:
    """Several summaries from one pass. One that is None saw no rows."""

    summaries: tuple[S | None, ...]

    def merge(self, later: Each[S]) -> Each[S]:
        return Each(tuple(map(merged, self.summaries, later.summaries, strict=True)))
