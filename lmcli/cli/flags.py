"""The options that commands share, and how their values become the records in lmcli.options."""

import codecs
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import click

from lmcli import options

if TYPE_CHECKING:
    from click.types import OptionHelpExtra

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


def once(_: object, __: object, values: Sequence[str]) -> str | None:
    """click would keep only the last, and so change the answer without a word."""
    if len(values) > 1:
        raise click.BadParameter("it can be given only once.")
    return values[0] if values else None


def _where(context: object, parameter: object, values: Sequence[str]) -> str | None:
    if len(values) > 1:
        raise click.BadParameter("give it once, and join the conditions with &.")
    return once(context, parameter, values)


def _prefix(_: object, __: object, value: str) -> str:
    if not value.isprintable():
        raise click.BadParameter("give printable text.")
    return value


class _Option(click.Option):
    def get_help_extra(self, ctx: click.Context) -> OptionHelpExtra:
        """Leaves out ranges such as [1<=x<=17], which an error gives when they matter."""
        extra = super().get_help_extra(ctx)
        extra.pop("range", None)
        return extra


class _OutputFile(click.Path):
    def __init__(self, or_standard_output: bool = False) -> None:
        super().__init__(readable=False)
        self._or_standard_output = or_standard_output

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not os.path.basename(value) or (value == "-" and not self._or_standard_output):
            self.fail("give the name of a file.", param, ctx)
        return value


def together(*decorators: Decorator) -> Decorator:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


option = partial(click.option, cls=_Option)
arguments = click.argument("arguments", nargs=-1, type=click.Path(readable=False), metavar="DATA... FORMULA")
where = option(
    "--where", metavar="EXPR", multiple=True, callback=_where, help="Use only the rows for which this holds."
)
rows = together(
    where, option("--weights", metavar="COLUMN", multiple=True, callback=once, help="Weighted least squares.")
)
errors = together(
    option(
        "--se",
        type=click.Choice(["classical", "hc0", "hc1", "hc2", "hc3", "hac"], case_sensitive=False),
        metavar="KIND",
        help="Standard errors: classical (the default), hc0, hc1, hc2, hc3 or hac.",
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
    type=_OutputFile(or_standard_output=True),
    metavar="FILE",
    help="Write here, in the format of the file's ending.",
)
save = option("--save", type=_OutputFile(), metavar="MODEL", help="Save the model for predict and score.")


def _format(formats: dict[str, str]) -> Decorator:
    default, *others, last = formats
    text = f"One of {default} (the default), {', '.join(others)} or {last}."
    return option("--format", type=click.Choice(list(formats), case_sensitive=False), metavar="NAME", help=text)


report = together(
    _format(REPORT_FORMATS),
    option("--json", is_flag=True, help="Short for --format json."),
    path,
    option(
        "--digits", type=click.IntRange(1, 17), default=4, metavar="N", help="Significant digits in tables. Default: 4."
    ),
    option("--table", metavar="NAME"),
    option("--keep", metavar="REGEX", multiple=True),
    option("--drop", metavar="REGEX", multiple=True),
    option("--label", metavar="TERM=TEXT", multiple=True),
)
row_output = together(
    _format(ROW_FORMATS),
    path,
    option("--prefix", default="", metavar="TEXT", callback=_prefix, help="Put this before the new columns' names."),
)
checks = together(
    option("--check", "checks", metavar="EXPR", multiple=True, help="Exit with 1 unless this holds. Repeatable."),
    option("--junit", type=_OutputFile(), metavar="FILE", help="Write the checks as JUnit XML."),
)
saved_model = together(
    click.argument("model", type=click.Path(readable=False)),
    click.argument("arguments", nargs=-1, type=click.Path(readable=False), metavar="DATA..."),
    where,
    option(
        "--unseen",
        type=click.Choice(["error", "missing"]),
        default="error",
        metavar="WHAT",
        help="At a level that the model has not seen: error (the default) stops, missing predicts nothing.",
    ),
)
common = together(
    quiet,
    option("--delimiter", metavar="C", callback=_delimiter, help="The separator, if it is not found by itself."),
    option("--decimal", type=click.Choice([".", ","]), metavar="C", help="The decimal mark: a full stop or a comma."),
    option("--thousands", metavar="C", callback=_thousands, help="The thousands mark."),
    option("--encoding", metavar="NAME", callback=_encoding, help="The file's encoding. Default: UTF-8."),
    option("--skip", type=click.IntRange(0), metavar="N", help="The number of lines above the header."),
    option("--na", metavar="TEXT", multiple=True, help="A spelling of missing values. Repeatable."),
    option("--date-format", metavar="FMT", help="How dates are written, as in %d/%m/%Y."),
    option("--no-header", is_flag=True, help="The first line is data; columns are V1, V2, ..."),
    option("--escape", metavar="C", help="The character that stands before a quote inside quotes."),
    option("--first-year", type=int, metavar="YYYY", help="The earliest year that two digits can mean."),
    option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    option("--threads", type=click.IntRange(1, 1024), metavar="N", help="Threads to use. Default: one for each core."),
    option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
)


def record[T](kind: type[T], values: Values, **more: Any) -> T:
    """One of lmcli.options' records, from the flags that have its fields' names."""
    names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    return kind(**{name: values[name] for name in names if name in values} | more)


def _refuse(condition: object, message: str) -> None:
    if condition:
        raise click.UsageError(message)


def refuse_level(needed: str) -> None:
    stated = click.get_current_context().get_parameter_source("level") is click.core.ParameterSource.COMMANDLINE
    _refuse(stated, f"--level applies only with {needed}.")


def _is_formula(argument: str) -> bool:
    return "~" in argument and not os.path.exists(argument)


def given(values: Values) -> options.Input:
    paths = tuple(argument for argument in values["arguments"] if "model" in values or not _is_formula(argument))
    _refuse(not paths and sys.stdin.isatty(), "Give a data file, or pipe one in.")
    commands = getattr(click.get_current_context().find_root().command, "commands", ())
    for path in paths:
        _refuse(path in commands and not os.path.exists(path), f"Put the command first: lmfit {path} ...")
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
        # A bar would be drawn among the rows that predict and augment print.
        progress=not values["quiet"]
        and not ("prefix" in values and values["path"] in (None, "-") and sys.stdout.isatty()),
    )


def specification(values: Values, several: bool = False) -> options.Specification:
    formulas = tuple(filter(_is_formula, values["arguments"]))
    # The shell turns a bare ~ into the home folder.
    unquoted = "~" in map(str.strip, formulas) or (not formulas and os.path.expanduser("~") in values["arguments"])
    _refuse(unquoted, 'Put the formula in quotes, as in "y ~ x + z".')
    _refuse(not formulas, 'Give a formula, in quotes, as in "y ~ x + z".')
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
