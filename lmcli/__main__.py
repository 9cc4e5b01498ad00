"""The process: settings that must come before numpy loads, and a quick, safe exit."""

import gc
import os
import signal
import sys
from contextlib import suppress


class _WithoutPandas:
    """patsy and pyarrow load pandas if it is installed, which doubles the time to start."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("lmfit does not use pandas", name=name)


def main() -> None:
    # lmfit spreads blocks over the cores itself, and BLAS threads would make the last bits depend on their number.
    for library in ("OPENBLAS_NUM", "MKL_NUM", "OMP_NUM", "VECLIB_MAXIMUM"):
        os.environ[f"{library}_THREADS"] = "1"
    sys.meta_path.insert(0, _WithoutPandas())
    gc.set_threshold(100_000)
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
