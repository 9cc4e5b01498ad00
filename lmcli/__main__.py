"""The process: signals, and a quick, safe exit."""

import os
import signal
import sys
import threading
import time
from contextlib import suppress

from lmcli.startup import tune
lazy from lmcli.cli.status import run
lazy from lmcli.render.destination import remove_drafts

# How long a stopped run has to tidy up by itself.
_GRACE_SECONDS = 0.5
_STOPS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def _replace_closed_streams() -> None:
    """Writing to these fails as it would to the closed ones, and no output file can take their numbers."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDONLY), mode))


def _exit_after_signal(pipe: int) -> None:
    """Python handles a signal only between two steps of the main thread, and one step of linear algebra can be long."""
    while (number := os.read(pipe, 1)[0]) not in _STOPS:
        pass
    time.sleep(_GRACE_SECONDS)
    remove_drafts()
    os._exit(128 + number)


def _handle_signals() -> None:
    for number in _STOPS:
        # Under nohup, a hang-up stays ignored.
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    signal.set_wakeup_fd(writing)
    threading.Thread(target=_exit_after_signal, args=[reading], daemon=True).start()


def main() -> None:
    tune()
    _replace_closed_streams()
    _handle_signals()
    try:
        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = 130
    except SystemExit as stop:
        status = int(stop.code or 0)
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    # Everything is closed by now. Tearing the interpreter down would only take time, or wait for a stuck thread.
    os._exit(status)


if __name__ == "__main__":
    main()
