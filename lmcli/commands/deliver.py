"""What every command ends with: checks, the result in its format, and notes."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack

import numpy as np

from lmcli.checks import verdicts
from lmcli.checks.conditions import Check, outcomes
from lmcli.errors import listed
from lmcli.estimators.model import Model
from lmcli.options import Checking, Output
from lmcli.render import data
from lmcli.render.destination import Destination
from lmcli.render.screen import Screen, tell
from lmcli.report import Note, Record, Report, group_name, note_records

_NO_CHECKS = Checking()


def model_record(model: Model, content: Record, notes: Sequence[Note]) -> Record:
    """A command's own keys, between those that every result has."""
    weights = model.sample.selector.weights
    return {
        "formula": model.design.formula.text,
        **content,
        "rows": model.sample.counts.record(),
        "intercept": model.design.intercept,
        "weights": weights and weights.text,
        "notes": note_records(notes),
    }


def tell_notes(notes: Iterable[Note], output: Output) -> None:
    for note in dict.fromkeys(notes if not output.quiet else ()):
        tell(f"note: {note.message}")


def _notes(report: Report) -> list[Note]:
    """Each note once, with the groups that it is about. Many of one kind are cut short."""
    groups: dict[Note, dict[str, None]] = {}
    for result in report.results:
        for note in result["notes"]:
            groups.setdefault(Note(**note), {})[group_name(result)] = None
    everyone = len({group_name(result) for result in report.results})
    by_code: dict[str, list[Note]] = {}
    for note, names in groups.items():
        message = note.message if len(names) == everyone else f"[{listed(names, 3)}] {note.message}"
        by_code.setdefault(note.code, []).append(Note(note.code, message))
    for code, notes in by_code.items():
        if len(notes) > 10:
            notes[5:] = [Note(code, f"{len(notes) - 5:,} more like that; --json has them all.")]
    return [note for notes in by_code.values() for note in notes]


def _rendered(report: Report, output: Output) -> bytes:
    if output.format in ("json", "csv"):
        return (data.as_json if output.format == "json" else data.as_csv)(report).encode()
    from lmcli.render import terminal, views

    tables = views.tables(report, output)
    if output.format == "table":
        screen = Screen.of_output(output.path)
        return screen.encode(terminal.render(tables, screen))
    from lmcli.render import latex, markdown, webpage

    return {"markdown": markdown.render, "latex": latex.render, "html": webpage.render}[output.format](tables).encode()


def deliver(
    work: Callable[[ExitStack], Report], output: Output, checking: Checking = _NO_CHECKS, keys: Sequence[str] = ()
) -> int:
    """Gives the exit status. `keys` are the names that checks may use; the work may open files of its own."""
    with np.errstate(all="ignore"), Destination(output.path) as destination:
        checks = [Check.of(text, keys, has_terms="rank" in keys) for text in checking.checks]
        with ExitStack() as files:
            junit = checking.junit and files.enter_context(Destination(checking.junit))
            report = work(files)
            for result, found in zip(report.results, outcomes(checks, report.results), strict=True):
                if keys:
                    result["checks"] = found
                # Notes come last in the JSON.
                result["notes"] = result.pop("notes")
            text = _rendered(report, output)
            if junit:
                junit.write(verdicts.junit(report))
            # Standard output cannot be taken back, so it waits until the other files are in place. A file can.
            if output.path:
                destination.write(text)
        if not output.path:
            destination.write(text)
    tell_notes(_notes(report), output)
    found_verdicts = list(verdicts.verdicts(report))
    for verdict in found_verdicts:
        if not (verdict.passed and output.quiet):
            tell(verdicts.line(verdict, report.several))
    return int(not all(verdict.passed for verdict in found_verdicts))
