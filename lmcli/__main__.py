"""The process: signals, and a quick, safe exit."""

import os
import signal
import sys
from contextlib import suppress

from lmcli.tuning import tune


def _replace_closed_streams() -> None:
    """Writing to these fails as it would to the closed ones, and no output file can take their numbers."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDONLY), mode))


def main() -> None:
    tune()
    _replace_closed_streams()
    # Lets a terminated run remove its unfinished output file. Under nohup, a hang-up stays ignored.
    for name in ("SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        from lmcli.cli.status import run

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
