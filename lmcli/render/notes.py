"""The notes of a report's models, as they are told to a person."""

from collections.abc import Iterator

from lmcli.errors import listed
from lmcli.render.table import number, p_value
from lmcli.reports import Note, Record, Report, group_name


def merged_notes(report: Report) -> list[Note]:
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


def left_out_of_csv(result: Record, digits: int) -> Iterator[Note]:
    """The results of --test and --estimate, for which a CSV of coefficients has no place."""
    for test in result["tests"]:
        found = f"F {number(test['statistic'], digits)}, p {p_value(test['p_value'], digits)}"
        yield Note("not_in_csv", f'"{test["hypothesis"]}" has {found}. For the tests as CSV, add --table tests.')
    for row in result["estimates"]:
        found = f"{number(row['estimate'], digits)} with standard error {number(row['std_error'], digits)}"
        yield Note("not_in_csv", f'"{row["expression"]}" is {found}. For that as CSV, add --table estimates.')
