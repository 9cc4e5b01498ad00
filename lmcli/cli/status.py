"""The one error handler: whatever happens becomes an exit status and at most one message."""

import os
from collections.abc import Sequence

import click

from lmcli.cli.app import COMMANDS, command_named, lmfit
from lmcli.errors import LmfitError
from lmcli.render.screen import tell

CANNOT_RUN, INTERRUPTED, PIPE_CLOSED = 2, 130, 141
# What other programs call our options.
_ELSEWHERE = {
    "--robust": "--se hc1",
    "--vcov": "--se or --cluster",
    "--vce": "--se or --cluster",
    "--subset": "--where",
}


def _usage_message(error: click.UsageError) -> str:
    message = error.format_message()
    if isinstance(error, click.NoSuchOption) and error.ctx:
        takers = [name for name in COMMANDS if any(error.option_name in p.opts for p in command_named(name).params)]
        if error.option_name in _ELSEWHERE:
            message = f"There is no option {error.option_name}. Use {_ELSEWHERE[error.option_name]}."
        elif takers:
            message = f"{error.option_name} does not apply to {error.ctx.info_name}, only to {', '.join(takers)}."
            if error.ctx.info_name == "columns" and "fit" in takers:
                message = f'{error.option_name} needs a formula, in quotes, as in "y ~ x + z".'
    return f"{message}\nSee {error.ctx.command_path if error.ctx else 'lmfit'} --help."


def _complain(message: str, code: str) -> None:
    tell(f"error: {LmfitError(message, code)}")


def run(arguments: Sequence[str]) -> int:
    try:
        # Not through lmfit.main(), which would turn a closed pipe into status 1, the status of a failed check.
        if "_LMFIT_COMPLETE" in os.environ:
            lmfit.main(arguments, prog_name="lmfit")
        with lmfit.make_context("lmfit", list(arguments)) as context:
            return int(lmfit.invoke(context))
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        tell(error.format_message())
    except click.UsageError as error:
        _complain(_usage_message(error), "invalid_option")
    except LmfitError as error:
        _complain(error.message, error.code)
    except BrokenPipeError:
        return PIPE_CLOSED
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        _complain(f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}.", "system")
    except MemoryError:
        _complain(
            "Out of memory. Use fewer columns or fewer --threads, or absorb large factors after a |.", "out_of_memory"
        )
    except Exception as error:
        if os.environ.get("LMFIT_DEBUG"):
            raise
        _complain(
            f"Unexpected {type(error).__name__}: {error}\nThis is a fault in lmfit. LMFIT_DEBUG=1 shows where.",
            "internal",
        )
    return CANNOT_RUN
