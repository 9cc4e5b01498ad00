"""The group of commands. Each is loaded only when it is asked for, and --help loads no numpy."""

import os
from importlib import import_module

import click
from click.shell_completion import CompletionItem

from lmcli.cli.calling import is_formula
from lmcli.errors import suggestion
from lmcli.version import __version__

# Each has a module in lmcli.cli.commands, and a function in the library.
COMMANDS = (
    "fit",
    "columns",
    "anova",
    "means",
    "select",
    "diagnose",
    "plot",
    "report",
    "augment",
    "predict",
    "score",
)
_FOR_FIT = (os.path.expanduser("~"), "-h", "--help")


def command_named(name: str) -> click.Command:
    command: click.Command = getattr(import_module(f"lmcli.cli.commands.{name}"), name)
    return command


class _FitByDefault(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args[:1] == ["help"] and not os.path.exists("help"):
            args = [*args[1:2], "--help"]
        if args and args[0] not in (*COMMANDS, "-h", "--help", "--version"):
            if not ctx.resilient_parsing:
                self._refuse_stray_command(ctx, args[0])
            # An unquoted formula, or a call for help, is for fit to answer.
            fitting = ctx.resilient_parsing or any(is_formula(word) or word in _FOR_FIT for word in args)
            args = ["fit" if fitting else "columns", *args]
        return super().parse_args(ctx, args)

    def _refuse_stray_command(self, ctx: click.Context, word: str) -> None:
        """A mistyped command would otherwise be reported as a missing file."""
        if word.isalpha() and not os.path.exists(word):
            advice = suggestion(word, COMMANDS, "commands")
            raise click.UsageError(f"There is no file or command {word}. {advice}", ctx)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return command_named(cmd_name) if cmd_name in COMMANDS else None

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        if incomplete.startswith("-"):
            fit = command_named("fit")
            return fit.shell_complete(fit.make_context("fit", [], ctx, resilient_parsing=True), incomplete)
        return super().shell_complete(ctx, incomplete) or [CompletionItem(incomplete, type="file")]


@click.group(
    "lmfit",
    cls=_FitByDefault,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    subcommand_metavar="[COMMAND] DATA... FORMULA...",
)
@click.version_option(__version__, message="lmfit %(version)s")
def lmfit() -> None:
    """Fit a linear model on a data file, with R's formulas and R's answers.

    DATA is a file, several, a folder, or - for standard input. With no command, lmfit runs fit (see
    lmfit fit --help), or lists the columns if there is no formula. The exit status is 0 when done, 1 when a
    --check fails, and 2 when the command cannot run.

    \b
    Examples:
      lmfit cars.csv
      lmfit cars.csv "mpg ~ wt + hp"
      lmfit wages.parquet "log(wage) ~ educ | firm" --cluster firm
      cat cars.csv | lmfit "mpg ~ wt" --json --check "r_squared > 0.7"
    """
