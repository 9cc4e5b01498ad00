"""The hardware, and which peers are installed at which versions."""

import os
import platform
import re
import subprocess
from functools import cache
from pathlib import Path

from tests.benchmarks.commands import PROGRAMS, THREADS, Command


@cache
def version(program: str, package: str) -> str | None:
    if program == "Rscript":
        probe = ["-e", f"cat(format(packageVersion('{package}')))"]
    else:
        probe = ["-c", f"from importlib.metadata import version; print(version('{package}'))"]
    done = subprocess.run([PROGRAMS[program], *probe], capture_output=True, text=True)
    return done.stdout.strip() if done.returncode == 0 else None


def lacking(command: Command) -> str | None:
    """What would have to be installed for the command to run."""
    if not PROGRAMS[command.program]:
        return command.program
    return next((name for name in command.needs if not version(command.program, name)), None)


def describe(commands: list[Command]) -> str:
    packages = {name: version("python", name) for name in ("lmcli", "numpy", "scipy", "pyarrow")}
    for command in commands:
        if lacking(command):
            continue
        if command.program == "Rscript":
            packages["R"] = version("Rscript", "base")
        packages |= {name: version(command.program, name) for name in command.needs}
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{_processor()}, {os.cpu_count()} cores ({THREADS} used), {memory:.0f} GiB, {platform.system()}. "
        f"Python {platform.python_version()}, {', '.join(f'{k} {v}' for k, v in packages.items())}."
    )


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    named = info.exists() and re.search(r"model name\s*: (.+)", info.read_text())
    return named[1] if named else platform.machine()
