"""The command as a process: statuses, signals and pipes."""

import os
import pty
import signal
import subprocess
import sys

import pytest

from tests.tables import write

LMFIT = [sys.executable, "-m", "lmcli"]
MANY_ROWS = b"y,x\n" + b"1,2\n3,5\n4,4\n" * 200_000


def test_help_loads_no_numpy():
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "lmcli", "fit", "--help"], capture_output=True)
    assert done.returncode == 0
    assert b"numpy" not in done.stderr


@pytest.mark.parametrize(("command", "whole"), [(["fit"], False), (["means", "--of", "Species"], True)])
def test_scipy_special_is_loaded_whole_only_on_demand(lmfit, iris, command, whole):
    arguments = [*command, str(iris), "Sepal.Length ~ Species", "--json"]
    done = subprocess.run([sys.executable, "-X", "importtime", *LMFIT[1:], *arguments], capture_output=True)
    assert done.stdout.decode() == lmfit.out(*arguments)
    assert (b"scipy.special._basic" in done.stderr) == whole


@pytest.mark.parametrize(("terms", "whole"), [("Petal.Width + Species", False), ("factor(Petal.Width)", True)])
def test_arrow_compute_is_loaded_whole_only_on_demand(lmfit, iris, terms, whole):
    arguments = [str(iris), f"Sepal.Length ~ {terms}", "--json"]
    done = subprocess.run([sys.executable, "-X", "importtime", *LMFIT[1:], *arguments], capture_output=True)
    assert done.stdout.decode() == lmfit.out(*arguments)
    assert (b"pyarrow._compute_docstrings" in done.stderr) == whole


def test_completion():
    words = {"_LMFIT_COMPLETE": "bash_complete", "COMP_WORDS": "lmfit d.csv y~x --clu", "COMP_CWORD": "3"}
    assert subprocess.run(LMFIT, env=os.environ | words, capture_output=True).stdout == b"plain,--cluster\n"


def test_a_closed_pipe_ends_the_run_quietly(tmp_path):
    command = [*LMFIT, "augment", write(tmp_path / "d.csv", MANY_ROWS), "y ~ x"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"y,x,fitted")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def on_an_open_pipe(tmp_path, *arguments):
    streams = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0}
    # A test run in the background has SIGINT ignored, which the command would inherit.
    streams["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    return subprocess.Popen([*LMFIT, *arguments], cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path)}, **streams)


def test_ctrl_c_leaves_nothing_behind(tmp_path):
    with on_an_open_pipe(tmp_path, "y ~ x", "-o", "out.json") as process:
        # The write returns only once most of it has been read.
        process.stdin.write(MANY_ROWS)
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (130, b"")
    assert list(tmp_path.iterdir()) == []


def test_an_error_does_not_wait_for_the_pipe(tmp_path):
    with on_an_open_pipe(tmp_path, "y ~ z") as process:
        process.stdin.write(MANY_ROWS[:100_000])
        assert process.wait(60) == 2
        assert b"no column z" in process.stderr.read()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a full device")
@pytest.mark.parametrize("command", ["fit", "augment"])
def test_a_full_disk(mtcars, command):
    with open("/dev/full", "wb") as full:
        done = subprocess.run([*LMFIT, command, mtcars, "mpg ~ wt"], stdout=full, stderr=subprocess.PIPE)
    message = b"error: Cannot write to standard output: No space left on device. [cannot_write]\n"
    assert (done.returncode, done.stderr) == (2, message)


@pytest.mark.parametrize(
    ("setting", "styled", "ascii"),
    [({}, True, False), ({"NO_COLOR": "1"}, False, False), ({"LC_ALL": "C"}, False, True)],
)
def test_a_terminal_gets_styles_only_if_it_wants_them(mtcars, setting, styled, ascii):
    reader, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": "", "LC_ALL": "C.UTF-8"} | setting
    subprocess.run([*LMFIT, mtcars, "mpg ~ wt"], stdout=terminal, env=environment, check=True)
    shown = b""
    while b"adjusted" not in shown:
        shown += os.read(reader, 4096)
    assert (b"\x1b[" in shown, shown.isascii()) == (styled, ascii)


@pytest.mark.parametrize(
    ("options", "terminal", "shown"), [([], True, True), (["-q"], True, False), ([], False, False)]
)
def test_progress_is_shown_only_on_a_terminal(lmfit, mtcars, monkeypatch, options, terminal, shown):
    monkeypatch.setattr("lmcli.render.screen._PATIENCE", -1.0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")
    run = lmfit(mtcars, "mpg ~ wt", *options)
    assert run.status == 0
    assert ("Reading" in run.err) == shown
    assert "Reading" not in run.out
