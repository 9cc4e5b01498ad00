"""The process: signals, and a quick, safe exit."""

import os
import signal
import sys
from contextlib import suppress

from lmcli.tuning import tune


def main() -> None:
    tune()
    # Lets a terminated run remove its unfinished output file.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        from lmcli.cli.status import run

        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = 130
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    # Everything is closed by now. Tearing the interpreter down would only take time, or wait for a stuck thread.
    os._exit(status)


if __name__ == "__main__":
    main()
