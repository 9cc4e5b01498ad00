"""--scheduler, on a real cluster of worker processes."""

import os
import signal
import socket

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import Client, LocalCluster

from tests.tables import write
from tests.test_invariance import made_up


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        yield cluster


@pytest.fixture
def data(lmfit, small_parts):
    small_parts(2000)
    write("data/a.csv", made_up(1))
    pq.write_table(pa.table(made_up(2)), "data/b.parquet", row_group_size=150)
    return "data"


@pytest.mark.parametrize(
    "arguments",
    [
        ["fit", "y ~ poly(x, 2) * g + ns(z, df = 3)", "--weights", "w", "--cluster", "store", "--json"],
        ["diagnose", "y ~ x + g", "--json"],
        ["augment", "y ~ x + g"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_the_same_bits_as_a_local_run(lmfit, cluster, data, arguments):
    assert lmfit.out(*arguments, data, "--scheduler", cluster.scheduler_address) == lmfit.out(*arguments, data)


def test_a_saved_model_on_the_cluster(lmfit, cluster, data):
    lmfit.out(data, "y ~ poly(x, 2) + g", "--save", "m.json")
    for command in ("predict", "score"):
        remote = lmfit.out(command, "m.json", data, "--scheduler", cluster.scheduler_address)
        assert remote == lmfit.out(command, "m.json", data)


def test_a_fault_on_a_worker_names_its_row(lmfit, cluster, data):
    remote = lmfit.error(data, "y ~ log(w)", "--scheduler", cluster.scheduler_address)
    assert remote == lmfit.error(data, "y ~ log(w)")


def test_a_worker_killed_midway(lmfit, cluster, data, monkeypatch):
    from lmcli.linalg.triangle import Triangle

    expected = lmfit.out(data, "y ~ x + g", "--json")
    with Client(cluster, set_as_default=False) as client:
        victims = list(client.run(os.getpid).values())[:1]
    merge = Triangle.merge

    def kill_and_merge(earlier, later):
        while victims:
            os.kill(victims.pop(), signal.SIGKILL)
        return merge(earlier, later)

    monkeypatch.setattr(Triangle, "merge", kill_and_merge)
    assert lmfit.out(data, "y ~ x + g", "--json", "--scheduler", cluster.scheduler_address) == expected
    assert not victims


def test_refusals(lmfit, cluster, data):
    remote = ["--scheduler", cluster.scheduler_address]
    assert "pipe" in lmfit.error("y ~ x", *remote, stdin=b"y,x\n1,2\n")
    assert "one machine" in lmfit.error(data, "y ~ x | store", *remote)
    assert "one machine" in lmfit.error(data, "y ~ x", "--by", "g", *remote)


def test_an_unreachable_scheduler(lmfit, data, monkeypatch):
    monkeypatch.setattr("lmcli.engine.executors._CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert f"Cannot reach a Dask scheduler at {address}" in lmfit.error(data, "y ~ x", "--scheduler", address)
