"""The commands. Each imports its work only when it runs, so that --help loads no numpy."""

import os
from typing import Any

import click
from click.shell_completion import CompletionItem

from lmcli import __version__, options
from lmcli.cli import flags
from lmcli.errors import suggestion


class _FitByDefault(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args[:1] == ["help"] and not os.path.exists("help"):
            args = [*args[1:2], "--help"]
        if args and args[0] not in (*self.commands, "-h", "--help", "--version"):
            if not ctx.resilient_parsing:
                self._refuse_stray_command(ctx, args[0])
            args = ["fit", *args]
        return super().parse_args(ctx, args)

    def _refuse_stray_command(self, ctx: click.Context, word: str) -> None:
        """A mistyped command would otherwise be reported as a missing file."""
        if word.isalpha() and not os.path.exists(word):
            advice = suggestion(word, self.commands, "commands")
            raise click.UsageError(f"There is no file or command {word}. {advice}", ctx)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        if incomplete.startswith("-"):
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
    """Fit a linear model on CSV or Parquet files, with R's formulas and R's answers.

    DATA is a file, several, a folder, or - for standard input. With no command, lmfit runs fit: see
    lmfit fit --help for its options. The exit status is 0 when done, 1 when a --check fails, and 2 when
    the command cannot run.

    \b
    Examples:
      lmfit cars.csv "mpg ~ wt + hp"
      lmfit wages.parquet "log(wage) ~ educ | firm" --cluster firm
      cat cars.csv | lmfit "mpg ~ wt" --json --check "r_squared > 0.7"
    """


@lmfit.command(short_help="Coefficients and fit statistics (the default).")
@flags.arguments
@flags.rows
@click.option("--by", metavar="COLUMN", multiple=True, help="One fit for each group. Repeatable.")
@flags.errors
@click.option("--test", metavar="HYPOTHESIS", multiple=True, help='A Wald test, as in "wt = 0, hp = 0". Repeatable.')
@flags.save
@flags.checks
@flags.report
@flags.level
@click.option("--standardized", is_flag=True, help="Add standardized estimates to the table.")
@click.option("--vif", is_flag=True, help="Add variance inflation factors to the table.")
@flags.common
def fit(**values: Any) -> int:
    """Print what R's summary(lm()) would. Several formulas are shown side by side.

    \b
    Examples:
      lmfit cars.csv "mpg ~ wt + factor(cyl)" --se hc3
      lmfit cars.csv "mpg ~ wt" "mpg ~ wt + hp" -o table.tex
      lmfit cars.csv "mpg ~ wt" --by cyl --format csv
      lmfit cars.csv "mpg ~ wt + hp" --test "wt = 0, hp = 0" --save model.json
    """
    chosen = (
        flags.specification(values, several=True),
        flags.output(values, flags.REPORT_FORMATS),
        flags.checking(values),
    )
    from lmcli.commands.fit import run

    return run(flags.given(values), *chosen, values["test"], values["save"])


@lmfit.command(short_help="ANOVA table, or F tests of nested models.")
@flags.arguments
@flags.option("--type", type=click.IntRange(1, 3), metavar="1|2|3", help="The type of sums of squares. Default: 1.")
@flags.rows
@flags.errors
@flags.report
@flags.common
def anova(**values: Any) -> int:
    """Analysis of variance for one formula, or F tests between several nested ones.

    \b
    Examples:
      lmfit anova cars.csv "mpg ~ factor(cyl) * factor(am)" --type 2
      lmfit anova cars.csv "mpg ~ wt" "mpg ~ wt + hp"
    """
    chosen = flags.specification(values, several=True), flags.output(values, flags.REPORT_FORMATS)
    from lmcli.commands.anova import run

    return run(flags.given(values), *chosen, values["type"])


@lmfit.command(short_help="Marginal means and Tukey-adjusted pairs.")
@flags.arguments
@click.option(
    "--of",
    metavar="FACTOR",
    required=True,
    multiple=True,
    callback=flags.once,
    help="The factor whose levels are compared.",
)
@flags.rows
@flags.errors
@flags.report
@flags.level
@flags.common
def means(**values: Any) -> int:
    """Marginal means of a factor, and their differences with Tukey's adjustment.

    \b
    Example:
      lmfit means cars.csv "mpg ~ factor(cyl) + wt" --of cyl
    """
    chosen = flags.specification(values), flags.output(values, flags.REPORT_FORMATS)
    from lmcli.commands.means import run

    return run(flags.given(values), *chosen, values["of"])


@lmfit.command(short_help="Tests of assumptions, collinearity and influential rows.")
@flags.arguments
@flags.rows
@flags.checks
@flags.report
@flags.common
def diagnose(**values: Any) -> int:
    """Test a model's assumptions, and find collinear terms and influential rows.

    \b
    Examples:
      lmfit diagnose cars.csv "mpg ~ wt + hp"
      lmfit diagnose cars.csv "mpg ~ wt + hp" --check "max_vif < 10"
    """
    chosen = flags.specification(values), flags.output(values, flags.REPORT_FORMATS), flags.checking(values)
    from lmcli.commands.diagnose import run

    return run(flags.given(values), *chosen)


@lmfit.command(short_help="The input rows with fitted values and influence.")
@flags.arguments
@flags.rows
@flags.row_output
@flags.common
def augment(**values: Any) -> int:
    """Write every input row again, with its fitted value, residuals and influence.

    \b
    Examples:
      lmfit augment cars.csv "mpg ~ wt + hp" | head
      lmfit augment cars.csv "mpg ~ wt + hp" -o rows.parquet
    """
    chosen = flags.specification(values), flags.output(values, flags.ROW_FORMATS)
    from lmcli.commands.augment import run

    return run(flags.given(values), *chosen, values["prefix"])


@lmfit.command(short_help="Diagnostic plots, in the terminal or a file.")
@flags.arguments
@click.option(
    "--which",
    metavar="PANELS",
    multiple=True,
    callback=flags.panels,
    help=f"Any of {', '.join(options.PANELS)}, with commas between. Default: the first four.",
)
@flags.rows
@flags.errors
@flags.path
@flags.level
@flags.common
def plot(**values: Any) -> int:
    """Draw R's four diagnostic panels, the coefficients, or the fitted curve.

    \b
    Examples:
      lmfit plot cars.csv "mpg ~ wt + hp"
      lmfit plot cars.csv "mpg ~ poly(hp, 2)" --which fit,qq -o fit.png
    """
    chosen = flags.specification(values), flags.output(values, flags.PLOT_FORMATS)
    if not {"coefficients", "fit"} & set(values["which"]):
        flags.refuse_level("--which coefficients or --which fit")
    from lmcli.commands.plot import run

    return run(flags.given(values), *chosen, values["which"])


@lmfit.command(short_help="The input rows with a saved model's predictions.")
@flags.saved_model
@click.option(
    "--interval",
    type=click.Choice(["confidence", "prediction"]),
    metavar="KIND",
    help="confidence or prediction: adds std_error, lower and upper.",
)
@flags.level
@flags.row_output
@flags.common
def predict(**values: Any) -> int:
    """Write every input row again, with the prediction of a model from fit --save.

    \b
    Example:
      lmfit predict model.json cars.csv --interval prediction
    """
    chosen = flags.record(options.Applying, values), flags.output(values, flags.ROW_FORMATS)
    if not values["interval"]:
        flags.refuse_level("--interval")
    from lmcli.commands.predict import run

    return run(flags.given(values), *chosen, values["interval"], values["prefix"])


@lmfit.command(short_help="How well a saved model fits new rows.")
@flags.saved_model
@flags.checks
@flags.report
@flags.level
@flags.common
def score(**values: Any) -> int:
    """RMSE, MAE, bias, R-squared and interval coverage of a saved model on new rows.

    \b
    Example:
      lmfit score model.json cars.csv --check "rmse < 1.5 * sigma"
    """
    chosen = flags.record(options.Applying, values), flags.output(values, flags.REPORT_FORMATS), flags.checking(values)
    from lmcli.commands.score import run

    return run(flags.given(values), *chosen)
