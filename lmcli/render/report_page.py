"""The page that `lmfit report` writes: one HTML file that has no script and loads nothing.

It only arranges other commands' results. All text is escaped here, and the figures come as finished SVG.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from html import escape
from typing import NamedTuple

from lmcli.errors import printable
from lmcli.options import Output
from lmcli.render import captions, findings, views, webpage
from lmcli.render.table import Table, TableColumn
from lmcli.reports import Note, Record, Report
from lmcli.version import __version__

# Notes with these codes say why rows were left out, so they stand beside the counts of rows.
_ROW_NOTES = ("rows_dropped", "zero_weights", "singletons", "total_row", "units_row", "lines_skipped")
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_STYLE = """\
@page { margin: 18mm 16mm; }
:root { color-scheme: only light; }
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 56rem; margin: 2.5rem auto;
  padding: 0 1.25rem; overflow-wrap: break-word; }
h1 { font-size: 1.7em; line-height: 1.25; margin: 0; }
h2 { font-size: 1.25em; margin: 2em 0 0.6em; border-bottom: 1px solid #ccc; }
h3 { font-size: 1.05em; margin: 1.6em 0 0.4em; }
h1, h2, h3, .lead { break-after: avoid; }
header p, .lead, figcaption { color: #595959; }
header p, .lead { margin: 0.3em 0 0.8em; }
body .lmfit { margin: 0.6em 0 1.4em; overflow-x: auto; }
body .lmfit h2 { margin: 0 0 0.4em; border: 0; }
body .lmfit h2:empty { display: none; }
body .lmfit table { margin-bottom: 0.6em; }
figure { margin: 0 0 1em; }
figure svg { display: block; max-width: 100%; height: auto; }
figcaption { font-size: 0.85em; padding: 0 0.8em; }
.several { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(20rem, 100%), 1fr)); gap: 0 1rem; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 0.3em 1.2em; }
dt { font-weight: 600; }
dd { margin: 0; }
code { font: inherit; white-space: nowrap; }
.concern { color: #a63c00; }
pre { white-space: pre-wrap; overflow-wrap: anywhere; background: #f5f5f5; padding: 0.8em; font-size: 0.85em; }
figure, tr, tbody + tbody, dl, li, pre { break-inside: avoid; }
@media (max-width: 34rem) { dl { display: block; } }
@media print {
  body { font-size: 9pt; line-height: 1.35; max-width: none; margin: 0; padding: 0; }
  body .lmfit { overflow: visible; }
  body .lmfit th, body .lmfit td { padding: 0.15em 0.55em; }
  body .lmfit:not(:has(tr:nth-child(20))) { break-inside: avoid; }
  body .lmfit p { break-before: avoid; }
  body > figure svg { max-height: 125mm; }
  .several { grid-template-columns: 1fr 1fr; }
}"""


class Provenance(NamedTuple):
    """The input's name, the condition that chose its rows, and what makes the report again."""

    data: str
    where: str | None
    # In pieces, each of which gets a line.
    command: Sequence[str]


class Picture(NamedTuple):
    svg: str
    caption: str


@dataclass(frozen=True, eq=False)
class Chapter:
    """What `fit`, `anova`, `plot` and `diagnose` give for one model. Text in place of a part says why it is missing."""

    fit: Record
    # Sentences on the coefficients that were taken out of `fit`.
    hidden: Sequence[str]
    anova: Record | str
    effects: Sequence[Picture | str]
    diagnosis: Record | str
    residuals: Picture | None = None

    @property
    def notes(self) -> list[Note]:
        results = (part for part in (self.fit, self.anova, self.diagnosis) if not isinstance(part, str))
        return list(dict.fromkeys(Note(**note) for result in results for note in result["notes"]))


def _tag(name: str, text: str, style: str = "") -> str:
    return f"<{name}{f' class="{style}"' if style else ''}>{escape(printable(text))}</{name}>"


def _unbroken(html: str) -> str:
    """A browser would end a line after the hyphens of an option."""
    return re.sub(r"--[a-z-]+", r"<code>\g<0></code>", html)


def _list(items: Iterable[str]) -> str:
    shown = "".join(_tag("li", item) for item in items)
    return f"<ul>{_unbroken(shown)}</ul>" if shown else ""


def _figure(picture: Picture) -> str:
    return f"<figure>{picture.svg}{_tag('figcaption', picture.caption) if picture.caption else ''}</figure>"


def _tables(tables: Sequence[Table]) -> str:
    """The first table's title would repeat the heading above it."""
    return webpage.fragment([replace(tables[0], title="", aside=""), *tables[1:]])


def _whole(output: Output) -> Output:
    """--keep and --drop name coefficients, so the tables of terms show every row."""
    return replace(output, keep=(), drop=())


def _rows(chapter: Chapter, where: str | None) -> Iterator[str]:
    rows = chapter.fit["rows"]
    names = {"read": "Read", "filtered": "Not selected", "dropped": "Unusable", "used": "Used"}
    shown = {name: f"{rows[key]:,}" for key, name in names.items() if rows[key]}
    if rows["used"] == rows["read"]:
        yield _tag("p", f"All {rows['used']:,} rows that were read are used.")
    else:
        yield _tables([Table("", [TableColumn("", list(shown), "text"), TableColumn("Rows", list(shown.values()))])])
    selected = [f"Selected the rows where {where}."] if where else []
    yield _list([*selected, *(note.message for note in chapter.notes if note.code in _ROW_NOTES)])


def _anova(chapter: Chapter, output: Output) -> Iterator[str]:
    if isinstance(chapter.anova, str):
        yield _tag("p", chapter.anova)
    else:
        yield _tables(views.tables(Report("anova", [chapter.anova]), _whole(output)))


def _effects(chapter: Chapter, _: Output) -> Iterator[str]:
    figures = [_figure(each) for each in chapter.effects if isinstance(each, Picture)]
    yield from [f'<div class="several">{"".join(figures)}</div>'] if len(figures) > 1 else figures
    yield from (_tag("p", each) for each in chapter.effects if isinstance(each, str))


def _diagnostics(chapter: Chapter, output: Output) -> Iterator[str]:
    if isinstance(chapter.diagnosis, str):
        yield _tag("p", chapter.diagnosis)
        return
    yield "<dl>"
    for finding in findings.of(chapter.diagnosis, output.digits, chapter.fit["covariance"]["type"]):
        if finding.reading:
            reading = f"Look at this. {finding.reading}" if finding.concern else finding.reading
            yield _tag("dt", finding.subject) + _unbroken(_tag("dd", reading, "concern" if finding.concern else ""))
    yield "</dl>"
    yield _figure(chapter.residuals) if chapter.residuals else ""
    tests, *others = views.tables(Report("diagnose", [chapter.diagnosis]), _whole(output))
    # The statistics of the fit and the readings are on the page already.
    yield webpage.fragment([replace(tests, title="Tests", aside="", lines=[]), *(t for t in others if t.columns)])


_SECTIONS = (
    ("Analysis of variance", "Whether each term, taken whole, explains more than chance would.", _anova),
    ("Effects", "What the model predicts as each predictor changes, with {level}% confidence limits.", _effects),
    ("Diagnostics", "Whether the data bear out what the errors and p-values assume.", _diagnostics),
)


def _notes(chapters: Sequence[Chapter]) -> Iterator[str]:
    """Each once, with the numbers of its models unless it is about them all."""
    owners: dict[Note, list[str]] = {}
    for number, chapter in enumerate(chapters, 1):
        for note in chapter.notes:
            owners.setdefault(note, []).append(f"({number}) ")
    for note, numbers in owners.items():
        if note.code not in _ROW_NOTES:
            yield "".join(numbers if len(numbers) < len(chapters) else ()) + note.message


def _body(chapters: Sequence[Chapter], origin: Provenance, output: Output) -> Iterator[str]:
    fits = [chapter.fit for chapter in chapters]
    several = len(fits) > 1
    headings = [_tag("h3", f"({i}) {fit['formula']}") if several else "" for i, fit in enumerate(fits, 1)]
    yield _tag("h2", "Rows")
    rows = [list(_rows(chapter, origin.where)) for chapter in chapters]
    same = all(each == rows[0] for each in rows)
    yield from rows[0] if same else [*(heading, *each) for heading, each in zip(headings, rows, strict=True)]
    yield _tag("h2", "Coefficients")
    yield _tables(views.tables(Report("fit", fits, several), output))
    yield from (_tag("p", line) for line in dict.fromkeys([*chapter.hidden for chapter in chapters]))
    for title, purpose, section in _SECTIONS:
        yield from (_tag("h2", title), _tag("p", purpose.format(level=f"{100 * output.level:g}"), "lead"))
        for heading, chapter in zip(headings, chapters, strict=True):
            yield from (heading, *section(chapter, output))
    if notes := _list(_notes(chapters)):
        yield from (_tag("h2", "Notes"), notes)
    yield _tag("h2", "How this was made")
    command = " \\\n  ".join(escape(printable(piece)) for piece in origin.command)
    yield from (_tag("p", f"With lmfit {__version__}:", "lead"), f"<pre>{command}</pre>")


def page(chapters: Sequence[Chapter], origin: Provenance, output: Output) -> str:
    title = captions.models([chapter.fit["formula"] for chapter in chapters])
    lines = [
        "<!DOCTYPE html>",
        '<html lang="en">',
        '<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        _tag("title", title),
        f"<style>\n{webpage.STYLE}\n{_STYLE}\n</style>",
        f"<header>{_tag('h1', title)}{_tag('p', f'Fitted to {origin.data}')}</header>",
        *_body(chapters, origin, output),
        "</html>",
    ]
    return "\n".join(filter(None, lines)) + "\n"
