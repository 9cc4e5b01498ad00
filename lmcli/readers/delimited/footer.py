"""Where the table ends in a text file that has sources, footnotes or a row count under it."""

from lmcli.readers import margins
from lmcli.readers.delimited import records
from lmcli.readers.delimited.dialect import Dialect

_FIRST_ROWS = 20
_MOST_NOTE_ROWS = 200


def table_end(start: bytes, data: bytes, dialect: Dialect, na: tuple[str, ...]) -> int:
    """`start` is a file's first rows, and `data` its last."""
    separators = dialect.separators
    filled = data[: len(data) - len(tail := data[-4096:]) + len(tail.rstrip(separators + b" \t\r\n\x1a"))]
    last = dialect.fields(data[records.last_row_start(filled, separators) :])
    if not filled or margins.is_plainly_data(last, len(dialect.names)):
        return len(data)
    rows: list[bytes] = []
    for row in records.rows_of(data, separators)[-2 * _MOST_NOTE_ROWS :].to_pylist():
        if row == b"\n" and rows and rows[-1].endswith(b"\r"):
            rows[-1] += row
        else:
            rows.append(row)
    first = (dialect.fields(row) for row in records.rows_of(start, separators)[: 2 * _FIRST_ROWS].to_pylist())
    count = margins.note_rows([row for row in first if row], [dialect.fields(row) for row in rows], na)
    notes = b"".join(rows[len(rows) - count :])
    # A quote that is never closed makes many rows, or a cut one, look like a line of text.
    swallowed = records.stray_quote(notes, separators) is not None
    return len(data) if swallowed else len(data) - len(notes)
