"""Host names, killed parents, broken configs and progress bars."""

import io
import socket
import subprocess
import sys

import jax
import pytest
from filelock import FileLock
from gait_files import soon

from gaitjax.errors import InputError
from gaitjax.experiments.hosts import join_hosts
from gaitjax.experiments.plan import load_config
from gaitjax.io.progress import Bar

NAMES = {
    "debian": ["127.0.1.1", "fe80::1"],
    "both": ["127.0.1.1", "192.0.2.7"],
    "localhost": ["::1", "127.0.0.1"],
    "127.0.0.1": ["127.0.0.1"],
    "2001:db8::7": ["2001:db8::7"],
}


@pytest.fixture
def bound(monkeypatch):
    """The addresses that JAX was told to listen on. Nothing is looked up or opened."""

    def resolve(host, *_, **__):
        if host not in NAMES:
            raise socket.gaierror
        return [(0, 0, 0, "", (address, 0)) for address in NAMES[host]]

    def initialize(*_, coordinator_bind_address, **__):
        addresses.append(coordinator_bind_address)

    addresses = []
    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setattr(socket, "gethostname", lambda: "debian")
    monkeypatch.setattr(jax.distributed, "initialize", initialize)
    monkeypatch.setattr(jax, "default_backend", lambda: "cpu")
    return addresses


@pytest.mark.parametrize(
    ("host", "address"),
    [
        ("both", "192.0.2.7"),
        ("localhost", "127.0.0.1"),
        ("127.0.0.1", "127.0.0.1"),
        ("[2001:db8::7]", "[2001:db8::7]"),
    ],
)
def test_the_coordinator_listens_where_it_can_be_reached(bound, capsys, host, address):
    join_hosts(f"{host}:9911", 2, 0)
    assert bound == [f"{address}:9911"]
    assert ("/etc/hosts" in capsys.readouterr().err) == (address != "127.0.0.1")


@pytest.mark.parametrize(
    ("coordinator", "cause"),
    [
        ("debian:9911", "takes debian for 127.0.1.1.*network address"),
        ("nowhere:9911", "cannot find"),
        (":9911", "HOST:PORT"),
        ("both:99999", "HOST:PORT"),
    ],
)
def test_a_coordinator_that_nobody_could_reach(bound, coordinator, cause):
    with pytest.raises(InputError, match=cause):
        join_hosts(coordinator, 2, 0)
    assert not bound


KILLED = """
import os, sys, time
from gaitjax.io.workers import Workers

def hold(path):
    from filelock import FileLock

    with FileLock(path):
        print("holding", flush=True)
        time.sleep(45)

with Workers(2) as workers:
    workers.executor(True).submit(hold, sys.argv[1]).result()
"""


def test_workers_end_with_their_parent_even_if_its_id_seems_unchanged(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import os\nos.getppid = lambda p=os.getppid(): p")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    command = [sys.executable, "-c", KILLED, tmp_path / "lock"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        assert parent.stdout.readline().strip() == b"holding"
        parent.kill()

    def released():
        try:
            with FileLock(tmp_path / "lock", timeout=0):
                return True
        except TimeoutError:
            return False

    assert soon(released)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\ndef get_config(:\n", "mine.py, line 2: SyntaxError"),
        ("import no_such_module", "mine.py, line 1: ModuleNotFoundError"),
        ("def get_config():\n    return confg", "mine.py, line 2: NameError.*confg"),
        ("import broken_neighbour", "broken_neighbour.py, line 3: IndentationError"),
    ],
)
def test_a_mistake_in_a_config_gets_its_place(tmp_path, monkeypatch, text, cause):
    monkeypatch.setattr(sys, "path", sys.path[:])
    (tmp_path / "mine.py").write_text(text)
    (tmp_path / "broken_neighbour.py").write_text("\n\n  x = 1")
    with pytest.raises(InputError, match=cause):
        load_config(str(tmp_path / "mine.py"))


def test_a_slow_start_is_left_out_of_the_estimate():
    with Bar(total=1000, file=io.StringIO(), bar_format="{remaining}") as bar:

        def estimate(done, seconds):
            bar.n, bar._time = done, lambda: bar.start_t + seconds
            return str(bar)

        assert [estimate(1, 20), estimate(2, 24), estimate(101, 30)] == ["?", "?", "01:29"]
