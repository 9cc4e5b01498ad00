"""From the words on the command line to a call of the library, and from its result to messages and a status."""

import os
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any

import click

from lmcli.render.screen import tell
lazy from lmcli.checks import verdicts
lazy from lmcli.commands.results import Result
lazy from lmcli.render.notes import merged_notes


def _refuse(condition: object, message: str) -> None:
    if condition:
        raise click.UsageError(message)


def is_formula(word: str) -> bool:
    return "~" in word and not os.path.exists(word)


def data(words: Sequence[str]) -> list[str]:
    _refuse(not words and sys.stdin.isatty(), "Give a data file, or pipe one in.")
    root = click.get_current_context().find_root()
    assert isinstance(root.command, click.Group)
    for word in words:
        _refuse(
            word in root.command.list_commands(root) and not os.path.exists(word),
            f"Put the command first: lmfit {word} ...",
        )
    return list(words) or ["-"]


def data_alone(words: Sequence[str]) -> list[str]:
    _refuse(any(map(is_formula, words)), "This command takes no formula.")
    for word in words[1:]:
        if not os.path.exists(word) and not re.search(r"\.\w+$|[/\\]|^-$", word):
            raise click.UsageError(f'There is no file {word}. A formula has a ~ and goes in quotes: "y ~ x + z".')
    return data(words)


def data_and_formulas(words: Sequence[str], several: bool = False) -> tuple[Any, ...]:
    formulas = list(filter(is_formula, words))
    # The shell turns a bare ~ into the home folder.
    unquoted = "~" in map(str.strip, formulas) or (not formulas and os.path.expanduser("~") in words)
    _refuse(unquoted, 'Put the formula in quotes, as in "y ~ x + z".')
    _refuse(not formulas, 'Give a formula, in quotes, as in "y ~ x + z".')
    _refuse(len(formulas) > 1 and not several, "This command takes one formula.")
    return data([word for word in words if word not in formulas]), *formulas


def call(function: Callable[..., Any], arguments: Sequence[Any], values: dict[str, Any], **fixed: Any) -> int:
    """`values` are the options' values. Gives the exit status."""
    keywords = {
        name: value for name, value in values.items() if value is not None and value is not False and value != ()
    }
    quiet = keywords.pop("quiet", False)
    if keywords.pop("json", False):
        _refuse(
            keywords.setdefault("format", "json") != "json", f"--json cannot go with --format {keywords['format']}."
        )
    # A bar would be drawn among the rows that predict and augment print.
    among_rows = keywords.setdefault("output", "-") == "-" and "prefix" in values and sys.stdout.isatty()
    result = function(*arguments, **keywords, **fixed, progress=not quiet and not among_rows)
    report = result.report if isinstance(result, Result) else None
    for note in () if quiet else merged_notes(report) if report else dict.fromkeys(result.notes):
        tell(f"note: {note.message}")
    if not report or "check" not in keywords:
        return 0
    for verdict in verdicts.verdicts(report):
        if not (verdict.passed and quiet):
            tell(verdicts.line(verdict, report.several))
    return int(not result.passed)
