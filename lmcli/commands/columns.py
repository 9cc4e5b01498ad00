"""lmfit columns"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Unpack

from lmcli.commands.arguments import Arguments
from lmcli.commands.columns_records import column_record, formula_to_try
from lmcli.commands.deliver import deliver
from lmcli.commands.keywords import Data, InputKeywords, OutputKeywords, Texts
from lmcli.commands.results import Result
from lmcli.commands.session import Session, opened
from lmcli.engine.runner import Runner
from lmcli.engine.summaries import Each
from lmcli.errors import ColumnError, LmfitError, counted
from lmcli.formula.backticks import expression
from lmcli.formula.evaluate import needs_of
from lmcli.formula.levels import Seen
from lmcli.formula.tree import column
from lmcli.readers.frame import Frame, Kind, Need
from lmcli.readers.scan import Scan
from lmcli.reports import Note, Record, Report, note_records
from lmcli.sample.plan import selector_references, started
from lmcli.sample.prepare import lookalike_notes
from lmcli.sample.profiles import Profile
from lmcli.sample.rows import Counts, Selector
from lmcli.sample.text_columns import refuse_misread

_AS_TEXT = Need(labels=True, kind="text")
# A double cannot tell such long ids apart, so they are counted by their digits.
_AS_IDS = Need(values=True, labels=True)
_LONG_ID = 2.0**53
# The notes that are shown with their column. Each starts with its name.
_SUSPICIONS = ("suspect_value", "leading_zeros", "some_labels")


class ColumnsKeywords(InputKeywords, OutputKeywords, total=False):
    where: str
    digits: int
    keep: Texts
    drop: Texts


class _Profiles(NamedTuple):
    counts: Counts
    kinds: dict[str, Kind]
    profiles: dict[str, Profile]
    problems: dict[str, list[str]]
    notes: list[Note]


def _summaries(selector: Selector, names: list[str], whole: Frame) -> Each[Counts | Profile]:
    frame = selector.filtered(whole)
    counts = Counts(whole.size, whole.size - frame.size, frame.size)
    return Each((counts, *(Profile.of(frame.columns[name]) for name in names)))


def _problems(runner: Runner, name: str, profile: Profile, rows: int) -> Iterator[str]:
    """What would stop a fit on this column, or get a note there."""
    if profile.infinite:
        yield f"Column {name} is infinite in {counted(profile.infinite, 'row')}, which its range and mean leave out."
    if runner.scan.kinds[name] == "text" and profile.counts and not profile.ordered:
        try:
            refuse_misread(runner, column(name), Seen(frozenset(profile.counts), frozenset()), rows)
        except LmfitError as error:
            # Names and ids are no fault of the file.
            yield from [] if error.code == "too_many_levels" else [error.message]
        yield from (note.message for note in lookalike_notes({column(name).label: tuple(profile.counts)}))


def _profiled(selector: Selector, names: list[str], runner: Runner) -> _Profiles:
    runner, selector = started(runner, selector)
    task = partial(_summaries, selector, names)
    counts, *found = (runner.fold(task) or task(runner.scan.empty_frame())).summaries
    assert isinstance(counts, Counts)
    profiles = {name: profile for name, profile in zip(names, found, strict=True) if isinstance(profile, Profile)}
    problems = {name: list(_problems(runner, name, profile, counts.used)) for name, profile in profiles.items()}
    notes = []
    for note in runner.overview.notes:
        about = (name for name in names if note.message.startswith((f"Column {name} has", f"Column {name} is used")))
        if note.code in _SUSPICIONS and (name := max(about, key=len, default=None)) is not None:
            problems[name].append(note.message)
        else:
            notes.append(note)
    return _Profiles(counts, runner.scan.kinds, profiles, problems, notes)


def _listing(session: Session, where: str | None) -> Record:
    """A column that stops the pass is read again as text. If that fails too, it is listed with only its reason."""
    source, header = session.source, session.source.header
    selector = Selector((), where=None if where is None else expression(where, header.names))
    filters = needs_of(selector_references(selector), header.names.__contains__)
    where_words = frozenset(node.text for node in selector.where.walk()) if selector.where else frozenset()
    needs = dict.fromkeys(header.names, Need(values=True))
    reasons: dict[str, str] = {}
    notes: list[Note] = []
    while True:
        wanted = filters | {name: need | filters.get(name, need) for name, need in needs.items()}
        try:
            found = session.run(Scan.of(source, wanted, where_words), partial(_profiled, selector, list(needs)))
        except ColumnError as error:
            if (name := error.column) not in needs or name in filters:
                raise
            reasons.setdefault(name, error.message)
            if needs[name] is _AS_TEXT:
                del needs[name]
            else:
                needs[name] = _AS_TEXT
        except LmfitError as error:
            if error.code != "summary_row":
                raise
            notes.append(Note("total_kept", error.message))
            source = replace(source, reading=replace(source.reading, totals="keep"))
        else:
            ids = [name for name, p in found.profiles.items() if _may_be_ids(p) and not needs[name].labels]
            if not ids:
                break
            needs |= dict.fromkeys(ids, _AS_IDS)
    problems = found.problems | {name: [reason] for name, reason in reasons.items()}
    records = [column_record(n, found.kinds.get(n), found.profiles.get(n), problems[n]) for n in header.names]
    candidates = [record for position, record in enumerate(records) if position not in header.left_out]
    return {
        # Columns with neither a name nor values are the margins of a sheet, or come from trailing separators.
        "columns": [record for record in records if record["name"] or (record["type"] and record["distinct"] != 0)],
        "formula": formula_to_try(candidates, found.profiles, found.counts.used),
        "rows": found.counts.record(),
        "notes": note_records([*notes, *found.notes]),
    }


def _may_be_ids(profile: Profile) -> bool:
    return bool(profile.distinct and profile.range and max(map(abs, profile.range)) >= _LONG_ID)


def columns(data: Data, **options: Unpack[ColumnsKeywords]) -> Result:
    """Each column's type, missing values and range or levels, and a formula to try."""
    arguments = Arguments(options, ColumnsKeywords)

    def work(_: object) -> Report:
        with opened(arguments.input(data), []) as session:
            return Report("columns", [_listing(session, arguments.text("where"))])

    return deliver(work, arguments.output())
