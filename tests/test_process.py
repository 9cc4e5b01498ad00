"""The command as a process: statuses, signals and pipes."""

import os
import pty
import signal
import subprocess
import sys

import pytest

from lmcli.engine import executors
from tests.tables import write

LMFIT = [sys.executable, "-m", "lmcli"]
MANY_ROWS = b"y,x\n" + b"1,2\n3,5\n4,4\n" * 200_000


def test_help_loads_no_numpy():
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "lmcli", "fit", "--help"], capture_output=True)
    assert done.returncode == 0
    assert b"numpy" not in done.stderr


def test_a_plain_fit_loads_only_what_it_needs(mtcars):
    done = subprocess.run([sys.executable, "-X", "importtime", *LMFIT[1:], mtcars, "mpg ~ wt"], capture_output=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert "scipy.special._ufuncs" in loaded
    assert not loaded & {"scipy.sparse", "scipy.stats", "numpy.testing", "pyarrow.parquet", "matplotlib", "rich.table"}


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


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_step_that_cannot_be_interrupted(tmp_path, mtcars, stop):
    # Hashing stands in for a factorisation that would take hours.
    script = f"""if True:
        import hashlib, signal, sys
        from lmcli import __main__
        from lmcli.engine import executors
        signal.signal(signal.SIGINT, signal.default_int_handler)
        executors.start = lambda *_: (print(flush=True), hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1, 6400))
        sys.argv[1:] = [{str(mtcars)!r}, "mpg ~ wt", "-o", "out.json"]
        __main__.main()
    """
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            assert len(list(tmp_path.iterdir())) == 1
            process.send_signal(stop)
            assert process.wait(60) == 128 + stop
        finally:
            process.kill()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "150000 100000"}, 2),
        ({"cpu.max": "max 100000"}, 8),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
        ({}, 8),
    ],
)
def test_threads_follow_a_containers_quota(tmp_path, monkeypatch, files, cores):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(executors, "CGROUP", tmp_path)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 8)
    assert executors.available_cores() == cores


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
