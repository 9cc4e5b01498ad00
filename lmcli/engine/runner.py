"""The one way in which rows are visited: a task is mapped over parts, and its results come back in file order."""

import bisect
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, wait
from dataclasses import dataclass, replace
from functools import reduce
from importlib import import_module
from itertools import chain, count
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from lmcli.engine import spill as shelf
from lmcli.engine.executors import Workers
from lmcli.engine.spill import Shelf, Ticket
from lmcli.errors import LmfitError, RowError
from lmcli.readers.delimited.footer import Footer
from lmcli.readers.frame import Frame
from lmcli.readers.part import Part
from lmcli.readers.source import Source
from lmcli.report import Note

SMALL_ROWS = 100_000
# A group's rows know their place as part number × this + position, since the first pass has no row numbers yet.
PART_SPAN = 1 << 28

T = TypeVar("T")
Progress = Callable[[str, float | None], None]


class Summary(Protocol):
    def merge(self, later: Self) -> Self: ...


S = TypeVar("S", bound=Summary)


def merged[S: Summary](earlier: S | None, later: S | None) -> S | None:
    return later if earlier is None else earlier if later is None else earlier.merge(later)


def total[S: Summary](summaries: Iterable[S]) -> S:
    return reduce(lambda earlier, later: earlier.merge(later), summaries)


@dataclass(frozen=True, kw_only=True)
class Stored(Part):
    ticket: Ticket[Frame]

    def frame(self) -> Frame:
        return self.ticket.fetch()


class _Outcome(NamedTuple):
    result: Any
    rows: int
    sums: dict[str, float]
    ticket: Ticket[Frame] | None


def _work(
    task: Callable[..., Any], part: Part, number: int, start: int, cells: bool, store: Shelf | None
) -> list[_Outcome]:
    outcomes, done = [], 0
    with np.errstate(all="ignore"):
        for piece in part.pieces():
            try:
                frame = replace(piece.frame(), number=number, start=start + done)
                result = task(frame, piece) if cells else task(frame)
            except RowError as error:
                raise RowError(error.message, error.code, done + error.position) from None
            outcomes.append(_Outcome(result, frame.size, frame.sums or {}, _shelved(frame, store)))
            done += frame.size
    return outcomes


def _shelved(frame: Frame, store: Shelf | None) -> Ticket[Frame] | None:
    try:
        return store.put(replace(frame, sums=None), frame.nbytes) if store else None
    except LmfitError:
        # With no room for the decoded columns, later passes read the input again.
        return None


class Runner:
    """Set `keep` before the first pass if there will be another. Small inputs are always kept."""

    def __init__(self, source: Source, workers: Workers, progress: Progress) -> None:
        self.source = source
        self.keep = False
        self.notes: list[Note] = []
        self._workers, self.progress = workers, progress
        self._stored: list[Part] | None = None
        self._starts: list[int] = []
        self._files: list[tuple[int, str]] = []
        self._parent: Runner | None = None
        self._loading: dict[str, Future[Any]] = {}
        self._passes = 0
        self._rows = self._before = 0

    def forget(self) -> None:
        """The columns will be decoded differently from now on."""
        self._stored, self._passes, self.notes = None, 0, []

    def subset(self, tickets: list[Ticket[Frame]]) -> Runner:
        """A runner for rows taken from this one's, whose places are in terms of PART_SPAN."""
        runner = Runner(self.source, self._workers, lambda *_: None)
        runner._stored, runner._parent = [Stored(ticket=ticket) for ticket in tickets], self
        return runner

    @property
    def grouped_rows(self) -> int:
        """For a group, the rows of the whole input."""
        return self._parent._rows if self._parent else 0

    @property
    def file(self) -> str:
        """That of the frame whose result `map` gave last."""
        return self._file_at(self._before)[1]

    def place(self, position: int) -> str:
        """Name a row of the frame whose result `map` gave last."""
        whole = self._parent or self
        number, within = divmod(position, PART_SPAN)
        row = (whole._starts[number] if self._parent else self._before) + within
        start, file = whole._file_at(row)
        return f"row {row - start + 1} of {file}"

    def _file_at(self, row: int) -> tuple[int, str]:
        return self._files[bisect.bisect_right(self._files, row, key=lambda entry: entry[0]) - 1]

    @property
    def executor(self) -> Executor:
        return self._workers.executor

    def preload(self, module: str) -> None:
        """Import on one worker during a pass, so that the others do not stand idle while it is imported later."""
        if module not in self._loading and module not in sys.modules and not self._workers.remote:
            self._loading[module] = self.executor.submit(import_module, module)

    def fold(self, task: Callable[[Frame], S | None]) -> S | None:
        summaries = (summary for summary in self.map(task) if summary is not None)
        first = next(summaries, None)
        return None if first is None else total(chain([first], summaries))

    def map(self, task: Callable[..., T], cells: bool = False) -> Iterator[T]:
        """With `cells`, the task also gets the part, from which it can take every column."""
        self._passes += 1
        reading = cells or self._stored is None
        keeping = reading and not cells and not self._workers.remote and (self.keep or self._passes == 1)
        visit = _Visit(Shelf() if keeping else None)
        parts = self.source.parts(cells) if reading else self._stored or []
        if reading:
            self._files = []
        for part, future in self._submitted(task, parts, cells, visit):
            if reading and (not self._files or self._files[-1][1] != part.file):
                self._files.append((visit.rows, part.file))
                visit.sums = {}
            self._before = visit.rows
            try:
                outcomes = future()
            except RowError as error:
                raise error.at(self.place(error.position)) from None
            visit.starts.append(visit.rows)
            for outcome in outcomes:
                self._before = visit.rows
                visit.record(part, outcome, self.keep)
                self.progress("Reading" if self._passes == 1 else f"Pass {self._passes}", part.progress)
                yield outcome.result
        if self._loading:
            wait(self._loading.values())
        self._starts, self._rows = visit.starts, visit.rows
        if visit.store:
            self._stored = visit.stored

    def _submitted(
        self, task: Callable[..., Any], parts: Iterable[Part], cells: bool, visit: _Visit
    ) -> Iterator[tuple[Part, Callable[[], list[_Outcome]]]]:
        """Keep the workers busy, with a bounded number of parts in flight."""
        workers = self._workers
        if isinstance(parts, list) and len(parts) == 1:
            yield parts[0], lambda: _work(task, parts[0], 0, 0, cells, None)
            return
        pending: deque[tuple[Part, Future[list[_Outcome]]]] = deque()
        numbers, starts = count(), iter(self._starts)
        # Here, large parts are cut further, so that one row group can occupy every core.
        pieces = (piece for part in parts for piece in ([part.portable()] if workers.remote else part.pieces()))
        try:
            for part in pieces:
                while pending and (len(pending) > workers.threads + 1 or isinstance(part, Footer)):
                    done, future = pending.popleft()
                    yield done, future.result
                if not isinstance(part, Footer) or not self._is_total(part, visit):
                    future = workers.executor.submit(
                        _work, task, part, next(numbers), next(starts, 0), cells, visit.store
                    )
                    pending.append((part, future))
            # Most commands end with p-values, and a worker is free while the last part is finished.
            self.preload("scipy.special")
            while pending:
                done, future = pending.popleft()
                yield done, future.result
        finally:
            for _, future in pending:
                future.cancel()

    def _is_total(self, footer: Footer, visit: _Visit) -> bool:
        found, notes = footer.judged(visit.sums, visit.rows - self._files[-1][0])
        self.notes += notes
        return found


class _Visit:
    """What one pass has seen so far."""

    def __init__(self, store: Shelf | None) -> None:
        self.store = store
        self.stored: list[Part] = []
        self.starts: list[int] = []
        self.sums: dict[str, float] = {}
        self.rows = 0
        self._bytes = 0

    def record(self, part: Part, outcome: _Outcome, keep: bool) -> None:
        self.rows += outcome.rows
        for name, value in outcome.sums.items():
            self.sums[name] = self.sums.get(name, 0.0) + value
        if self.store and outcome.ticket:
            self.stored.append(Stored(ticket=outcome.ticket, file=part.file, progress=part.progress))
            self._bytes += outcome.ticket.nbytes
        if part.progress is None:
            small = self.rows <= SMALL_ROWS and self._bytes <= shelf.MEMORY_BUDGET // 2
        else:
            small = self.rows <= SMALL_ROWS * part.progress
        if not outcome.ticket or not (keep or small):
            self.store, self.stored = None, []
