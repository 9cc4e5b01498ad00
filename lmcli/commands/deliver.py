"""What every command that gives a Report ends with: its checks, and the files that it was asked to write."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack

import numpy as np

from lmcli.commands.results import Result
from lmcli.estimators.estimate import Estimate
from lmcli.options import Checking, Output
from lmcli.render.destination import Destination
from lmcli.render.formats import rendered
from lmcli.render.screen import Screen
from lmcli.reports import Note, Record, Report, note_records
lazy from lmcli.checks import verdicts
lazy from lmcli.checks.conditions import Check, outcomes

type Render = Callable[[Report, Output, Screen], str]
_NO_CHECKS = Checking()


def model_record(model: Estimate, content: Record, notes: Sequence[Note]) -> Record:
    """A command's own keys, between those that every result has."""
    effects = model.blocks.effects
    return {
        "formula": model.design.formula.text,
        **content,
        "absorbed": [{"term": term, "levels": count} for term, count in effects.levels.items()] if effects else [],
        "rows": model.sample.counts.record(),
        "intercept": model.design.intercept,
        "weights": model.sample.selector.weights_text,
        "notes": note_records(notes),
    }


def _encoded(report: Report, output: Output, render: Render) -> bytes:
    screen = Screen.of_output(output.path) if output.format == "table" else Screen()
    return screen.encode(render(report, output, screen))


def deliver(
    work: Callable[[ExitStack], Report],
    output: Output,
    checking: Checking = _NO_CHECKS,
    keys: Sequence[str] = (),
    render: Render = rendered,
) -> Result:
    """`keys` are the names that checks may use. The work may open files, which are kept if all goes well."""
    with np.errstate(all="ignore"), ExitStack() as files:
        checks = [Check.of(text, keys, has_terms="rank" in keys) for text in checking.check]
        destination = output.path and files.enter_context(Destination(output.path))
        junit = checking.junit and files.enter_context(Destination(checking.junit))
        report = work(files)
        found = outcomes(checks, report.results) if checks else [[] for _ in report.results]
        for result, outcome in zip(report.results, found, strict=True):
            if keys:
                result["checks"] = outcome
            # Notes come last in the JSON.
            result["notes"] = result.pop("notes")
        text = _encoded(report, output, render) if destination else b""
        if junit:
            junit.write(verdicts.junit(report))
        if destination and output.path != "-":
            destination.write(text)
    # Standard output cannot be taken back, so it waits until the other files are in place.
    if destination and output.path == "-":
        destination.write(text)
    return Result(report, output)
