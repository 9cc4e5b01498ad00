"""Runs lmfit in the test's own process, as a user would type it, from an empty folder."""

import io
import json
import os
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from lmcli.startup import tune

# The command's own start-up, before numpy loads.
tune()
os.environ["LMFIT_DEBUG"] = "1"

FIXTURES = Path(__file__).parent.parent / "fixtures"


class Run(NamedTuple):
    status: int
    out: str
    err: str


class Command:
    def __init__(self, capture, monkeypatch):
        self._capture, self._monkeypatch = capture, monkeypatch

    def __call__(self, *arguments, stdin=b""):
        from lmcli.cli.status import run

        self._monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        status = run([str(argument) for argument in arguments])
        return Run(status, *(stream.decode() for stream in self._capture.readouterr()))

    def out(self, *arguments, **options):
        """Standard output of a run that must succeed."""
        run = self(*arguments, **options)
        assert run.status == 0, run.err
        return run.out

    def json(self, *arguments, **options):
        return json.loads(self.out(*arguments, "--json", **options))

    def error(self, *arguments, **options):
        """The message of a run that must be refused."""
        run = self(*arguments, **options)
        assert (run.status, run.out) == (2, ""), run.err
        return run.err


@pytest.fixture
def lmfit(capsysbinary, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return Command(capsysbinary, monkeypatch)


@pytest.fixture
def mtcars():
    return FIXTURES / "mtcars.csv"


@pytest.fixture
def iris():
    return FIXTURES / "iris.csv"


@pytest.fixture
def small_parts(monkeypatch):
    """Call it to make small files behave as large ones: many parts, a short sample, and a spill file."""

    def shrink(part_bytes=256):
        monkeypatch.setattr("lmcli.readers.delimited.file.PART_BYTES", part_bytes)
        monkeypatch.setattr("lmcli.readers.delimited.file._HEAD_BYTES", 128)
        monkeypatch.setattr("lmcli.readers.typed.file.BATCH_ROWS", max(1, part_bytes // 32))
        monkeypatch.setattr("lmcli.readers.jsonl.file.PART_BYTES", part_bytes)
        monkeypatch.setattr("lmcli.readers.jsonl.file._HEAD_BYTES", 128)
        monkeypatch.setattr("lmcli.engine.spill.MEMORY_BUDGET", 8 * part_bytes)

    return shrink


@pytest.fixture(params=["small", "large"])
def either_path(request, small_parts, monkeypatch):
    """A large file comes in parts, keeps its factors as codes, and is refined only if it is ill-conditioned."""
    if request.param == "large":
        small_parts(1024)
        monkeypatch.setattr("lmcli.linalg.refine._SMALL_WORK", -1)
        monkeypatch.setattr("lmcli.estimators.least_squares.SPARSE_WORK", 0)
    return request.param


@pytest.fixture(params=["whole", "in parts"])
def sizes(request, small_parts):
    """Size changes nothing: a surprise in the last part gives what it would in the first."""
    if request.param == "in parts":
        small_parts(64)
