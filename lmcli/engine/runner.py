"""The one way in which rows are visited: a task is mapped over parts, and its results come back in file order.

A runner remembers what its first whole pass found: the decoded frames, if they are worth keeping, and an
`Overview`. That is only a cache. No result depends on which passes have already run.
"""

import bisect
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np

from lmcli.engine import spill
from lmcli.engine.executors import SERIAL, Workers
from lmcli.engine.spill import Spill, Spilled
from lmcli.engine.summaries import Summary, merged
from lmcli.errors import LmfitError, RowError
from lmcli.readers.decode import FormatMismatch
from lmcli.readers.frame import Frame
from lmcli.readers.part import Part
from lmcli.readers.scan import Scan
from lmcli.readers.survey import Survey
from lmcli.readers.totals.labels import UnjudgedLabel
from lmcli.reports import Note

# Up to this many rows, one more pass is too cheap to matter.
SMALL_ROWS = 100_000

type Progress = Callable[[str, float | None], None]


def no_progress(stage: str, share: float | None) -> None:
    pass


class Place(NamedTuple):
    """Where a frame starts among all the rows, and where each file does."""

    start: int
    files: Sequence[tuple[int, str]]

    def file(self, position: int = 0) -> tuple[int, str]:
        return self.files[bisect.bisect_right(self.files, self.start + position, key=lambda entry: entry[0]) - 1]

    def row(self, position: int) -> str:
        """Name one of the frame's `positions` as messages do."""
        first, file = self.file(position)
        return f"row {self.start + position - first + 1} of {file}"


class Overview(NamedTuple):
    rows: int
    # The rows before each part, and before each file.
    starts: list[int]
    files: list[tuple[int, str]]
    notes: tuple[Note, ...]


class _Outcome(NamedTuple):
    result: Any
    rows: int
    survey: Survey | None
    kept: Spilled[Frame] | None


def _read(
    task: Callable[[Frame, Part], Any],
    surveying: bool,
    store: Spill | None,
    part: Part,
    number: int,
    start_of: int | Callable[[int], int],
) -> list[_Outcome]:
    """Decode a part and run the task on it. Its start is known, or follows from telling the next part its size."""
    outcomes, done = [], 0
    with np.errstate(all="ignore"):
        for piece in part.pieces():
            try:
                frame = piece.frame()
                start = start_of + done if isinstance(start_of, int) else start_of(frame.size)
                frame = replace(frame, number=number, start=start)
                survey = Survey.of(piece, frame) if surveying else None
                outcomes.append(_Outcome(task(frame, piece), frame.size, survey, _kept(frame, store)))
            except RowError as error:
                raise RowError(error.message, error.code, done + error.position, error.column) from None
            done += frame.size
    return outcomes


def _kept(frame: Frame, store: Spill | None) -> Spilled[Frame] | None:
    try:
        return store.put(frame, frame.nbytes) if store else None
    except LmfitError:
        # With no room for the decoded columns, later passes read the input again.
        return None


def _relay(start: Future[int], end: Future[int], size: int) -> int:
    end.set_result(start.result() + size)
    return start.result()


def _on_frame[T](change: Callable[[Frame], Frame] | None, task: Callable[[Frame], T], frame: Frame, *_: Part) -> T:
    return task(change(frame) if change else frame)


def _with_part[T](
    change: Callable[[Frame], Frame] | None, task: Callable[[Frame, Part], T], frame: Frame, part: Part
) -> T:
    return task(change(frame) if change else frame, part)


class _Cache:
    overview: Overview | None = None
    frames: Sequence[Spilled[Frame]] | None = None
    passes = 0


@dataclass(frozen=True, eq=False)
class Runner:
    """The methods that give another runner leave this one as it is."""

    scan: Scan
    workers: Workers
    progress: Progress
    # Whether its rows are only some of the input's.
    subset: bool = False
    _keep: bool = False
    _change: Callable[[Frame], Frame] | None = None
    _cache: _Cache = field(default_factory=_Cache)

    def keeping(self) -> Runner:
        """For work of several passes: the first puts the decoded frames aside for the others."""
        return replace(self, _keep=True)

    def numbered(self) -> Runner:
        """For work that needs `Frame.start` in its first pass. Only threads can tell each other their parts' sizes."""
        if self.workers.remote:
            _ = self.overview
        return self

    def over(self, frames: Sequence[Spilled[Frame]], serial: bool = False) -> Runner:
        """A runner for rows that were taken from this one's, such as a group. They keep their places in the input."""
        cache = _Cache()
        cache.frames, cache.overview = frames, self.overview
        workers, progress = (SERIAL, no_progress) if serial else (self.workers, self.progress)
        return Runner(self.scan, workers, progress, subset=True, _cache=cache)

    def rescanning(self, scan: Scan) -> Runner:
        """A runner that has forgotten its passes, and reads the input in another way."""
        return replace(self, scan=scan, _cache=_Cache())

    def changing(self, change: Callable[[Frame], Frame]) -> Runner:
        """A runner whose frames go through `change` first, as to gain columns."""
        return replace(self, _change=partial(_on_frame, self._change, change))

    @property
    def overview(self) -> Overview:
        """Of the whole input. It takes a pass if none has been made."""
        if self._cache.overview is None:
            deque(self._reading(lambda *_: None, every_column=False), maxlen=0)
        assert self._cache.overview
        return self._cache.overview

    def map[T](self, task: Callable[[Frame], T]) -> Iterator[T]:
        return (result for _, result in self.placed(task))

    def fold[S: Summary](self, task: Callable[[Frame], S | None]) -> S | None:
        whole = None
        for summary in self.map(task):
            whole = merged(whole, summary)
        return whole

    def placed[T](self, task: Callable[[Frame], T]) -> Iterator[tuple[Place, T]]:
        """Each result with its frame's place, for messages that name a row."""
        if self._cache.frames is None:
            return self._reading(partial(_on_frame, self._change, task), every_column=False)
        return self._revisiting(task, self._cache.frames)

    def map_parts[T](self, task: Callable[[Frame, Part], T]) -> Iterator[T]:
        """The task also gets the frame's part, from which it can take every column."""
        return (result for _, result in self._reading(partial(_with_part, self._change, task), every_column=True))

    def _stage(self) -> str:
        self._cache.passes += 1
        return "Reading" if self._cache.passes == 1 else f"Pass {self._cache.passes}"

    def _revisiting[T](self, task: Callable[[Frame], T], frames: Sequence[Spilled[Frame]]) -> Iterator[tuple[Place, T]]:
        stage, files = self._stage(), self.overview.files

        def visit(number: int) -> tuple[Place, T]:
            frame = replace(frames[number].fetch(), number=number)
            place = Place(frame.start, files)
            try:
                with np.errstate(all="ignore"):
                    return place, _on_frame(self._change, task, frame)
            except RowError as error:
                raise error.at(place.row(error.position)) from None

        for number, found in enumerate((self.workers if len(frames) > 1 else SERIAL).map(visit, range(len(frames))), 1):
            self.progress(stage, number / len(frames))
            yield found

    def _reading[T](self, task: Callable[[Frame, Part], T], every_column: bool) -> Iterator[tuple[Place, T]]:
        cache, stage = self._cache, self._stage()
        keeping = not every_column and not self.workers.remote and (self._keep or cache.passes == 1)
        store = Spill() if keeping else None
        rows, starts, survey = 0, list[int](), Survey()
        files: list[tuple[int, str]] = []
        kept: list[Spilled[Frame]] = []
        jobs = self._submitted(task, self.scan.parts(every_column), lambda: store)
        for part, future in self.workers.ahead(jobs):
            if not files or files[-1][1] != part.file:
                files.append((rows, part.file))
            starts.append(rows)
            try:
                outcomes = future.result()
                self.scan.source.refuse_changed(part.file)
            except RowError as error:
                raise error.at(Place(rows, files).row(error.position)) from None
            except (FormatMismatch, UnjudgedLabel) as surprise:
                raise self.scan.revised(surprise) from None
            for outcome in outcomes:
                place, rows = Place(rows, files), rows + outcome.rows
                survey = survey.merge(outcome.survey) if outcome.survey else survey
                kept += [outcome.kept] if store and outcome.kept else []
                if store and not (outcome.kept and (self._keep or _looks_small(rows, kept, part.progress))):
                    store, kept = None, []
                self.progress(stage, part.progress)
                yield place, outcome.result
        cache.overview = cache.overview or Overview(rows, starts, files, self.scan.reviewed(survey))
        if store:
            cache.frames = kept

    def _submitted(
        self, task: Callable[[Frame, Part], Any], parts: Iterable[Part], store: Callable[[], Spill | None]
    ) -> Iterator[tuple[Part, Future[list[_Outcome]]]]:
        submit, overview = self.workers.executor.submit, self._cache.overview
        if self.workers.remote:
            starts = chain(overview.starts if overview else (), repeat(0))
            for number, part in enumerate(parts):
                yield part, submit(_read, task, not overview, None, part.portable(), number, next(starts))
            return
        start: Future[int] = Future()
        start.set_result(0)
        # Large parts are cut further here, so that one row group can occupy every core.
        for number, piece in enumerate(piece for part in parts for piece in part.pieces()):
            end: Future[int] = Future()
            # Starting a thread takes longer than fitting a small input, which has only one part.
            executor = (SERIAL if not number and piece.progress == 1 else self.workers).executor
            future = executor.submit(_read, task, not overview, store(), piece, number, partial(_relay, start, end))
            # A part that fails must not leave the next one waiting for its size.
            future.add_done_callback(partial(lambda waited_for, _: waited_for.cancel(), end))
            start = end
            yield piece, future


def _looks_small(rows: int, kept: list[Spilled[Frame]], progress: float | None) -> bool:
    """Small inputs are kept even if one pass was expected, because they also get a pass for extra accuracy."""
    if progress is None:
        return rows <= SMALL_ROWS and sum(frame.nbytes for frame in kept) <= spill.MEMORY_BUDGET // 2
    return rows <= SMALL_ROWS * progress
