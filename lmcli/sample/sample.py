"""Passes over the rows that a model uses."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from lmcli.engine.runner import Runner, S, Summary, T, merged, total
from lmcli.errors import Unfittable, counted
from lmcli.readers.frame import Frame
from lmcli.sample.rows import Counts, Rows, Selector


def _visit(
    selector: Selector, task: Callable[[Rows], T], width: int, precise: bool, frame: Frame
) -> tuple[Counts, list[T]]:
    rows, counts = selector.rows(frame, precise)
    return counts, [task(piece) for piece in (rows.slices(width) if width else [rows])]


@dataclass(frozen=True, eq=False)
class Each[S: Summary]:
    """Several summaries from one pass. One that is None saw no rows."""

    summaries: tuple[S | None, ...]

    def merge(self, later: Each[S]) -> Each[S]:
        return Each(tuple(map(merged, self.summaries, later.summaries, strict=False)))


class Sample:
    """`counts` are those of the latest pass."""

    def __init__(self, runner: Runner, selector: Selector) -> None:
        self.runner = runner
        self.selector = selector
        self.counts = Counts()
        # The rows before the frame whose results `map` is now giving.
        self.frame_start = 0

    def map(self, task: Callable[[Rows], T], width: int, precise: bool = False) -> Iterator[T]:
        """The task sees non-empty pieces small enough for blocks of this width, or with 0, every frame whole."""
        self.counts = Counts()
        for counts, results in self.runner.map(partial(_visit, self.selector, task, width, precise)):
            self.frame_start = self.counts.read
            self.counts = self.counts.merge(counts)
            yield from results
        if not self.counts.used:
            raise no_rows(self.counts)

    def first(self, task: Callable[[Rows], T], width: int) -> T:
        return next(self.map(task, width))

    def fold(self, task: Callable[[Rows], S], width: int, precise: bool = False) -> S:
        return total(self.map(task, width, precise))


def count_rows(runner: Runner, selector: Selector) -> Counts:
    """For a group that could not be fitted: none of its rows was used."""
    sizes = list(runner.map(lambda frame: (frame.size, selector.filtered(frame).size)))
    read, passed = map(sum, zip(*sizes, strict=True))
    return Counts(read, read - passed)


def no_rows(counts: Counts) -> Unfittable:
    if not counts.read:
        return Unfittable("The input has a header but no rows.")
    causes = [f"--where left out {counted(counts.filtered, 'row')}."] if counts.filtered else []
    causes += [note.message for note in counts.notes()]
    return Unfittable(f"There are no usable rows among the {counts.read:,} read. {' '.join(causes)}")
