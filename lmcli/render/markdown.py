"""Tables as GitHub's Markdown. Every piece of text is escaped, whoever wrote it."""

import html
import re
from collections.abc import Iterator

from lmcli.render.table import Table, in_prose, spans

# Beside the marks themselves, what would start an emoji or a link.
_ACTIVE = re.compile(r"[\\`*_\[\]|#~$!@]|:(?=\w+:|//)|(?<=www)\.")


def _text(text: str) -> str:
    return _ACTIVE.sub(r"\\\g<0>", html.escape(text, quote=False))


def _line(line: str) -> str:
    """At the start of a line, a dash or a number could open a list."""
    return re.sub(r"^\d+(?=[.)])|^(?=[-+=])", r"\g<0>\\", _text(in_prose(line)))


def _blocks(table: Table) -> Iterator[str]:
    yield f"**{_text(table.caption)}**"
    if table.columns:
        # A heading cannot span columns here, so the two ends of an interval share a cell.
        columns = [
            [
                _text(span[0].heading),
                "--:" if span[0].numeric else ":--",
                *(_text(" to ".join(cells)) for cells in zip(*(column.cells for column in span), strict=True)),
            ]
            for span in spans(table.columns)
        ]
        yield "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))
    if table.lines:
        yield "  \n".join(map(_line, table.lines))


def render(tables: list[Table]) -> str:
    return "\n\n".join(block for table in tables for block in _blocks(table)) + "\n"
