"""The program that saves a folder may fork, be frozen, or have threads that write: it is neither hung nor harmed."""

import os
import subprocess
import sys

import pytest

from agentkeep.client.workspace import workers
from tests.support.folders import write

pytestmark = pytest.mark.local_only
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has leases")

# `fork` leaves a child that has every descriptor, as a process pool does, until this program ends.
_FORKING = """
import os, sys, threading, time, agentkeep
from agentkeep.client.workspace import workers
ended, alive = os.pipe()
def fork(*_):
    if os.fork() == 0:
        os.close(alive)
        os.read(ended, 1)
        os._exit(0)
workspace, folder = agentkeep.connect().agent("scout").workspace, sys.argv[1]
"""
_FORKS = {
    "while watching": """
with workspace.keeping(folder, interval=0.05) as keeper:
    while not keeper.saved:
        time.sleep(0.01)
    fork()
""",
    "while saving": "workspace.save(folder, progress=fork)",
    "beside workers": """
workers.MANY_FILES, workers.CORES, start = 1, 2, workers._start
workers._start = lambda *arguments: (start(*arguments), fork(), print("started"))[0]
workspace.save(folder)
""",
}

# A thread that keeps the interpreter's lock while it opens, as an extension's may. It never waits for a lease.
_OPENING = """
import ctypes, os, sys, threading
from agentkeep.client.workspace.open_files import writers_of
file, libc, refused = os.open(sys.argv[1], os.O_RDONLY), ctypes.PyDLL(None), 0
status = os.fstat(file)
sys.setswitchinterval(1e-5)
asking = threading.Thread(target=lambda: [writers_of(file, status) for _ in range(20_000)])
asking.start()
while asking.is_alive():
    opened = libc.open(sys.argv[1].encode(), os.O_WRONLY | os.O_NONBLOCK)
    refused += opened < 0
    libc.close(opened)
print(refused)
"""

# Asks until another process's `open` has met a lease, which is when the system sends its signal.
_SIGNALLED = """
import os, subprocess, sys
from agentkeep.client.workspace.open_files import holding_off_writers, writers_of
writer = '''
import os, sys
for _ in range(300_000):
    try:
        os.close(os.open(sys.argv[1], os.O_WRONLY | os.O_NONBLOCK))
    except BlockingIOError:
        sys.exit(3)
'''
file, command = os.open(sys.argv[1], os.O_RDONLY), [sys.executable, "-c", writer, sys.argv[1]]
status = os.fstat(file)
with subprocess.Popen(command) as writing:
    while writing.poll() is None:
        writers_of(file, status)
with holding_off_writers(file, status):
    print(subprocess.call(command))
"""


def output_of(script, path, environ=None):
    arguments = [sys.executable, "-c", script, str(path)]
    done = subprocess.run(arguments, env=environ, capture_output=True, text=True, timeout=30, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def with_workers(monkeypatch):
    monkeypatch.setattr(workers, "MANY_FILES", 1)
    monkeypatch.setattr(workers, "CORES", 2)


@pytest.mark.parametrize("when", _FORKS)
def test_a_fork_holds_up_neither_this_save_nor_the_next(command, workspace, here, when):
    script = f"{_FORKING}{_FORKS[when]}\nopen(folder + '/b', 'w').close(); workspace.save(folder)"
    said = output_of(script, write(here, {"a": "1"}), command.environ)
    assert [entry["path"] for entry in workspace.entries()] == ["a", "b"]
    assert ("started" in said) == (when == "beside workers")


@pytest.mark.usefixtures("with_workers")
def test_the_import_path_may_hold_what_is_no_string(workspace, here, there, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, there, os.fsencode(there)])
    assert workspace.save(write(here, {"a": "1"})).added == ["a"]


@pytest.mark.usefixtures("with_workers")
def test_a_frozen_program_is_not_started_again(workspace, here, there, monkeypatch):
    write(there, {"program": f"#!/bin/sh\ntouch '{there}/ran'\n"})
    (there / "program").chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(there / "program"))
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    assert (workspace.save(write(here, {"a": "1"})).added, (there / "ran").exists()) == (["a"], False)


@linux_only
def test_no_thread_of_the_host_meets_the_lease_that_asks_for_writers(here):
    assert output_of(_OPENING, write(here, {"a": "1"}) / "a") == "0\n"


@linux_only
def test_a_writer_that_meets_a_lease_does_not_end_the_host_by_a_signal(here):
    assert output_of(_SIGNALLED, write(here, {"a": "1"}) / "a") == "3\n"
