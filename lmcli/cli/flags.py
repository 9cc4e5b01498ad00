"""The options that commands share. They only name and describe the library's keywords, which the library checks."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import click

from lmcli import options
from lmcli.inference.covariances import COVARIANCES

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class _Option(click.Option):
    def __init__(self, *arguments: Any, section: str, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.section = section


class _Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "section", "Running"), []).append(record)
        for section, records in sections.items():
            with formatter.section(section):
                formatter.write_dl(records)


def _once(_: object, parameter: click.Parameter, values: Sequence[str]) -> str | None:
    """click would keep only the last, and so change the answer without a word."""
    if len(values) > 1:
        advice = (
            "give it once, and join the conditions with &."
            if parameter.name == "where"
            else "it can be given only once."
        )
        raise click.BadParameter(advice)
    return values[0] if values else None


def option(section: str, *names: str, once: bool = False, **settings: Any) -> Decorator:
    """`section` is the heading that --help puts it under. With `once`, repeating it is an error."""
    single: dict[str, Any] = {"multiple": True, "callback": _once} if once else {}
    return click.option(*names, cls=_Option, section=section, **single, **settings)


def together(*decorators: Decorator) -> Decorator:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def choice(names: Sequence[str]) -> click.Choice[str]:
    return click.Choice(list(names), case_sensitive=False)


def arguments(metavar: str = "DATA... FORMULA") -> Decorator:
    return click.argument("arguments", nargs=-1, type=FILE, metavar=metavar)


def format_option(formats: Mapping[str, str]) -> Decorator:
    default, *others, last = formats
    text = f"One of {default} (the default), {', '.join(others)} or {last}."
    return output_option("--format", type=choice(list(formats)), metavar="NAME", help=text)


FILE = click.Path(readable=False)
command = partial(click.command, cls=_Command)
row_option = partial(option, "Rows")
error_option = partial(option, "Standard errors")
output_option = partial(option, "Output")
_reading = partial(option, "Reading")
_running = partial(option, "Running")

where = row_option("--where", metavar="EXPR", once=True, help="Use only the rows for which this holds.")
weights = row_option(
    "--weights", metavar="EXPR", once=True, help="Weights: a column, or an expression such as 1/conc^2."
)
time_order = together(
    row_option("--time", metavar="COLUMN", once=True, help="The order of the rows, for lags and errors over time."),
    row_option("--panel", metavar="COLUMN", once=True, help="The unit that each row belongs to."),
)
rows = together(where, weights, time_order)
own_rows = row_option("--own-rows", is_flag=True, help="Fit each formula on all the rows that it can use.")
errors = together(
    error_option(
        "--se",
        type=choice(list(COVARIANCES)),
        metavar="KIND",
        help=f"One of {', '.join(COVARIANCES)}. Default: classical.",
    ),
    error_option(
        "--lags", type=int, metavar="N", help="Lags for --se hac or dk. Default: 4 (n/100)^(2/9), rounded down."
    ),
    error_option(
        "--cluster", metavar="COLUMN", multiple=True, help="Clustered errors. a:b for cells; twice for two-way."
    ),
)
folds = together(
    option("Cross-validation", "--cv", type=int, metavar="K", help="Predict each of K folds of rows from the others."),
    option("Cross-validation", "--cv-by", metavar="COLUMN", once=True, help="The same, with a fold for each value."),
    option("Cross-validation", "--seed", type=int, metavar="N", help="For all that is drawn at random. Default: 1."),
)
level = output_option("--level", type=float, metavar="P", help="Confidence level. Default: 0.95.")
path = output_option(
    "-o", "--output", type=FILE, metavar="FILE", help="Write here, in the format of the file's ending."
)
save = output_option("--save", type=FILE, metavar="MODEL", help="Save the model for predict and score.")
json = output_option("--json", is_flag=True, help="Short for --format json.")
digits = output_option("--digits", type=int, metavar="N", help="Significant digits in tables. Default: 4.")
prefix = output_option("--prefix", metavar="TEXT", help="Put this before the new columns' names.")
table_style = together(
    digits,
    output_option("--keep", metavar="REGEX", multiple=True, help="Print only the terms that match. Repeatable."),
    output_option("--drop", metavar="REGEX", multiple=True, help="Do not print the terms that match. Repeatable."),
    output_option("--label", metavar="TERM=TEXT", multiple=True, help="Print a term under another name. Repeatable."),
    output_option("--stars", metavar="P,...", help="The p-values that earn stars, or none. Default: 0.05,0.01,0.001."),
)
report = together(
    format_option(options.REPORT_FORMATS),
    json,
    path,
    output_option("--table", metavar="NAME", help="Write this list of the JSON as CSV, such as tests or pairs."),
    table_style,
)
row_output = together(format_option(options.ROW_FORMATS), path, prefix)
checks = together(
    option("Checks", "--check", metavar="EXPR", multiple=True, help="Exit with 1 unless this holds. Repeatable."),
    option("Checks", "--junit", type=FILE, metavar="FILE", help="Write the checks as JUnit XML."),
)
unseen = row_option(
    "--unseen",
    type=choice(["error", "missing"]),
    metavar="WHAT",
    help="At a level that the model has not seen: error (the default) stops, missing predicts nothing.",
)
common = together(
    _reading("--delimiter", metavar="C", help="The separator, if it is not found by itself."),
    _reading("--decimal", metavar="C", help="The decimal mark: a full stop or a comma."),
    _reading("--thousands", metavar="C", help="The thousands mark."),
    _reading("--escape", metavar="C", help="The character that stands before a quote inside quotes."),
    _reading("--encoding", metavar="NAME", help="The file's encoding. Default: UTF-8."),
    _reading("--skip", type=int, metavar="N", help="The number of lines above the header."),
    _reading("--no-header", is_flag=True, help="The first line is data; columns are V1, V2, ..."),
    _reading("--na", metavar="TEXT", multiple=True, help="A spelling of missing values. Repeatable."),
    _reading("--date-format", metavar="FMT", help="How dates are written, as in %d/%m/%Y."),
    _reading("--first-year", type=int, metavar="YYYY", help="The earliest year that two digits can mean."),
    _reading("--totals", metavar="keep|drop", help="What to do with rows that may be totals or means."),
    _reading("--sheet", metavar="NAME", help="The sheet of a workbook."),
    _running("-q", "--quiet", is_flag=True, help="No notes and no progress bar."),
    _running("--threads", type=int, metavar="N", help="Threads to use. Default: one for each core."),
    _running("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
)
