"""What can be run: lmfit, its peers, and the files that they read and write."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PEERS = Path(__file__).with_name("peers")
STORE = ROOT / ".bench"
THREADS = "2"

PROGRAMS = {
    "lmfit": shutil.which("lmfit", path=Path(sys.executable).parent),
    "python": sys.executable,
    "Rscript": shutil.which(os.environ.get("RSCRIPT", "Rscript")),
    ".venv-peers": shutil.which("python", path=ROOT / ".venv-peers" / "bin"),
}


@dataclass(frozen=True)
class Data:
    """A seeded input: a shape from `data`, saved in a style from `styles`."""

    shape: str
    rows: int
    style: str = "plain.csv"
    seed: int = 1

    def make(self, scale: float) -> Path:
        rows = max(2000, round(self.rows * scale))
        path = STORE / f"{self.shape}-{rows}-{self.seed}-{self.style}"
        if not path.exists():
            print(f"making {path.name}", file=sys.stderr)
            STORE.mkdir(exist_ok=True)
            unfinished = path.with_name(f"unfinished-{path.name}")
            # In a process of its own: a child's peak memory starts from its parent's.
            maker = [sys.executable, "-m", "tests.benchmarks.styles", self.shape, str(rows), self.style]
            subprocess.run([*maker, unfinished, str(self.seed)], check=True, cwd=ROOT)
            unfinished.rename(path)
        return path


@dataclass(frozen=True)
class Command:
    """One whole process. It runs in a scratch folder, where relative paths lead."""

    label: str
    program: str
    arguments: tuple[str | Path | Data, ...]
    needs: tuple[str, ...] = ()  # packages, without which it is skipped
    piped: Data | None = None
    writes: str | None = None  # the CSV file that holds its answer, if standard output does not
    after: Command | None = None  # run once beforehand, untimed

    def inputs(self) -> list[Data]:
        return [item for item in (*self.arguments, self.piped) if isinstance(item, Data)]

    def argv(self, scale: float) -> list[str]:
        arguments = (item.make(scale) if isinstance(item, Data) else item for item in self.arguments)
        return [PROGRAMS[self.program] or self.program, *map(str, arguments)]

    def environment(self) -> dict[str, str]:
        # These hold OpenBLAS to an older kernel than it would pick for a user.
        pinned = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
        environment = {name: value for name, value in os.environ.items() if name not in pinned}
        if self.program in ("Rscript", ".venv-peers"):
            limits = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS", "BENCH_THREADS")
            environment |= dict.fromkeys(limits, THREADS) | {"BENCH_PEERS": str(PEERS)}
        return environment


def lmfit(*arguments, label="lmfit", **details) -> Command:
    return Command(label, "lmfit", (*arguments, "--threads", THREADS), **details)


def r(label, script, *arguments, needs=("data.table",), **details) -> Command:
    return Command(label, "Rscript", (PEERS / script, *arguments), needs, **details)


def feols(data, formula, vcov="iid") -> Command:
    parquet = isinstance(data, Data) and data.style.endswith(".parquet")
    reader, package = ("arrow", "arrow") if parquet else ("fread", "data.table")
    return r(f"{reader} + feols", "feols.R", data, formula, vcov, needs=(package, "fixest"))


def fread_lm(data, formula) -> Command:
    return r("fread + lm", "lm.R", data, formula, "fread")


def base_lm(data, formula) -> Command:
    return r("Rscript + lm", "lm.R", data, formula, "read.csv", needs=())


def statsmodels(data, formula, *options) -> Command:
    arguments = (PEERS / "statsmodels_ols.py", data, formula, *options)
    return Command("pandas + statsmodels", ".venv-peers", arguments, ("pandas", "statsmodels"))


def polars(data) -> Command:
    return Command("polars + X'X", ".venv-peers", (PEERS / "polars_gram.py", data), ("polars",))


def floor(label, script, *arguments) -> Command:
    """Work that lmfit cannot avoid, done alone, with lmfit's own libraries."""
    return Command(label, "python", (PEERS / script, *arguments))
