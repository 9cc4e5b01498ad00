"""The notes of a report's models, as they are told to a person."""

from lmcli.errors import listed
from lmcli.reports import Note, Report, group_name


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
