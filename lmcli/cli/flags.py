"""The options that commands share, and how their values become the records in lmcli.options."""

import codecs
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any, TypeVar

import click

from lmcli import options

T = TypeVar("T")
Values = dict[str, Any]
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

REPORT_FORMATS = {
    "table": ".txt",
    "json": ".json",
    "csv": ".csv",
    "markdown": ".md .markdown",
    "latex": ".tex",
    "html": ".html .htm",
}
ROW_FORMATS = {"csv": ".csv", "tsv": ".tsv", "jsonl": ".jsonl .ndjson", "parquet": ".parquet .pq"}
PLOT_FORMATS = {"text": ".txt", "png": ".png", "svg": ".svg", "pdf": ".pdf"}
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


def _delimiter(_: object, __: object, value: str | None) -> str | None:
    value = value and _DELIMITER_NAMES.get(value, value)
    if value is not None and (len(value) != 1 or not value.isascii() or value in '"\r\n'):
        raise click.BadParameter("give one ASCII character, or tab or space.")
    return value


def _thousands(_: object, __: object, value: str | None) -> str | None:
    if value and (len(value) > 1 or value.isalnum() or value in '+-"'):
        raise click.BadParameter("give one mark, such as a comma, a full stop or a space.")
    return value


def _encoding(_: object, __: object, value: str | None) -> str | None:
    try:
        "a".encode(value or "utf-8")
    except LookupError:
        raise click.BadParameter(f"{value} is not a known encoding. Try cp1252, latin-1 or utf-16.") from None
    return value if value and codecs.lookup(value).name != "utf-8" else None


def _level(_: object, __: object, value: float) -> float:
    if not 0 < value < 1:
        raise click.BadParameter("give a share between 0 and 1, such as 0.95.")
    return value


def together(*decorators: Decorator) -> Decorator:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


option = click.option
arguments = click.argument("arguments", nargs=-1, type=click.Path(readable=False), metavar="DATA... FORMULA")
where = option("--where", metavar="EXPR", help="Use only the rows for which this holds.")
rows = together(where, option("--weights", metavar="COLUMN", help="Weighted least squares."))
errors = together(
    option(
        "--se",
        type=click.Choice(["classical", "hc0", "hc1", "hc2", "hc3", "hac"], case_sensitive=False),
        help="The kind of standard errors.",
    ),
    option(
        "--lags", type=click.IntRange(0), metavar="N", help="Lags for --se hac. Default: 4 (n/100)^(2/9), rounded down."
    ),
    option("--cluster", metavar="COLUMN", multiple=True, help="Clustered errors. Twice for two-way."),
)
level = option(
    "--level", type=float, default=0.95, callback=_level, metavar="P", help="Confidence level. Default: 0.95."
)
quiet = option("-q", "--quiet", is_flag=True, help="No notes and no progress bar.")
path = option(
    "-o",
    "--output",
    "path",
    type=click.Path(readable=False),
    metavar="FILE",
    help="Write here, in the format of the file's ending.",
)
report = together(
    option("--format", type=click.Choice(list(REPORT_FORMATS)), help="Default: table."),
    option("--json", is_flag=True, help="Short for --format json."),
    path,
    option(
        "--digits", type=click.IntRange(1, 17), default=4, metavar="N", help="Significant digits in tables. Default: 4."
    ),
)
row_output = together(
    option("--format", type=click.Choice(list(ROW_FORMATS)), help="Default: csv."),
    path,
    option("--prefix", default="", metavar="TEXT", help="Put this before the new columns' names."),
)
checks = together(
    option("--check", "checks", metavar="EXPR", multiple=True, help="Exit with 1 unless this holds. Repeatable."),
    option("--junit", type=click.Path(readable=False), metavar="FILE", help="Write the checks as JUnit XML."),
)
saved_model = together(
    click.argument("model", type=click.Path(readable=False)),
    click.argument("arguments", nargs=-1, type=click.Path(readable=False), metavar="DATA..."),
    where,
    option(
        "--unseen",
        type=click.Choice(["error", "missing"]),
        default="error",
        help="What a level that the model has not seen does. Default: error.",
    ),
)
common = together(
    quiet,
    option("--delimiter", metavar="C", callback=_delimiter, help="The separator, if it is not found by itself."),
    option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    option("--thousands", metavar="C", callback=_thousands, help="The thousands mark."),
    option("--encoding", metavar="NAME", callback=_encoding, help="The file's encoding. Default: UTF-8."),
    option("--skip", type=click.IntRange(0), metavar="N", help="The number of lines above the header."),
    option("--na", metavar="TEXT", multiple=True, help="A spelling of missing values. Repeatable."),
    option("--date-format", metavar="FMT", help="How dates are written, as in %d/%m/%Y."),
    option("--no-header", is_flag=True, help="The first line is data; columns are V1, V2, ..."),
    option("--threads", type=click.IntRange(1, 1024), metavar="N", help="Default: one for each core."),
    option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
)


def record(kind: type[T], values: Values, **more: Any) -> T:
    """One of lmcli.options' records, from the flags that have its fields' names."""
    names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    return kind(**{name: values[name] for name in names if name in values} | more)


def _refuse(condition: object, message: str) -> None:
    if condition:
        raise click.UsageError(message)


def _is_formula(argument: str) -> bool:
    return "~" in argument and not os.path.exists(argument)


def given(values: Values) -> options.Input:
    paths = tuple(argument for argument in values["arguments"] if "model" in values or not _is_formula(argument))
    _refuse(not paths and (sys.stdin is None or sys.stdin.isatty()), "Give a data file, or pipe one in.")
    _refuse(values["decimal"] and values["decimal"] == values["thousands"], "--decimal and --thousands must differ.")
    _refuse(
        values["threads"] and values["scheduler"],
        "--threads does not apply to --scheduler, whose workers set their own.",
    )
    return options.Input(
        paths or ("-",),
        record(options.Reading, values),
        record(options.Running, values),
        outputs=tuple(filter(None, map(values.get, ("path", "save", "junit")))),
        progress=not values["quiet"],
    )


def specification(values: Values, several: bool = False) -> options.Specification:
    formulas = tuple(filter(_is_formula, values["arguments"]))
    _refuse(not formulas, 'Give a formula, in quotes, as in "y ~ x + z".')
    _refuse(
        any(formula.strip() == "~" for formula in formulas) or os.path.expanduser("~") in values["arguments"],
        'Put the formula in quotes, as in "y ~ x + z".',
    )
    _refuse(len(formulas) > 1 and not several, "This command takes one formula.")
    chosen = record(options.StandardErrors, values)
    _refuse(chosen.lags is not None and chosen.se != "hac", "--lags applies only to --se hac.")
    _refuse(len(chosen.cluster) > 2, "--cluster can be given once or twice.")
    _refuse(
        chosen.cluster and chosen.se not in (None, "hc1"),
        f"--cluster sets its own errors, and cannot go with --se {chosen.se}.",
    )
    for flag in ("cluster", "by"):
        _refuse(len(set(values.get(flag, ()))) < len(values.get(flag, ())), f"--{flag} names the same column twice.")
    return record(options.Specification, values, formulas=formulas, errors=chosen)


def output(values: Values, formats: dict[str, str]) -> options.Output:
    format, target = values.get("format"), None if values["path"] == "-" else values["path"]
    _refuse(values.get("json") and format not in (None, "json"), f"--json cannot go with --format {format}.")
    format = "json" if values.get("json") else format
    if format is None and (ending := os.path.splitext(target or "")[1].lower()):
        format = next((name for name, endings in formats.items() if ending in endings.split()), None)
        _refuse(not format, f"This command cannot write {ending} files. It writes {' '.join(formats.values())}.")
    _refuse(format == "parquet" and not target and sys.stdout.isatty(), "Parquet needs a file: use -o.")
    return record(options.Output, values, format=format or next(iter(formats)), path=target)


def checking(values: Values) -> options.Checking:
    _refuse(values["junit"] and not values["checks"], "--junit needs at least one --check.")
    return record(options.Checking, values)


def panels(_: object, __: object, chosen: Sequence[str]) -> tuple[str, ...]:
    names = [name.strip().lower() for text in chosen for name in text.split(",")]
    numbered = {str(number): name for number, name in enumerate(options.PANELS, 1)}
    names = [numbered.get(name, name) for name in names]
    if unknown := [name for name in names if name not in options.PANELS]:
        raise click.BadParameter(f"there is no panel {unknown[0]}. Choose from {', '.join(options.PANELS)}.")
    return tuple(dict.fromkeys(names)) or options.PANELS[:4]
