"""The one error handler: whatever happens becomes an exit status and at most one message."""

import os
from collections.abc import Sequence

import click

from lmcli.cli.app import lmfit
from lmcli.errors import LmfitError
from lmcli.render.screen import tell

CANNOT_RUN, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


def _usage_message(error: click.UsageError) -> str:
    message = error.format_message()
    if isinstance(error, click.NoSuchOption) and error.ctx:
        takers = [
            n for n, command in lmfit.commands.items() if any(error.option_name in p.opts for p in command.params)
        ]
        if takers:
            message = f"{error.option_name} does not apply to {error.ctx.info_name}, only to {', '.join(takers)}."
    return f"{message}\nSee {error.ctx.command_path if error.ctx else 'lmfit'} --help."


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
        tell(f"error: {_usage_message(error)}")
    except LmfitError as error:
        tell(f"error: {error}")
    except BrokenPipeError:
        return PIPE_CLOSED
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        tell(f"error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}.")
    except MemoryError:
        tell("error: Out of memory. Use fewer columns or fewer --threads, or absorb large factors after a |.")
    except Exception as error:
        if os.environ.get("LMFIT_DEBUG"):
            raise
        tell(f"error: Unexpected {type(error).__name__}: {error}\nThis is a fault in lmfit. LMFIT_DEBUG=1 shows where.")
    return CANNOT_RUN
