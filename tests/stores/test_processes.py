"""Several processes on one backend, some of which are killed."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from agentkeep.stores.queue import QueueMessage
from agentkeep.stores.settings import Settings
from agentkeep.stores.table import Key
from tests.support.backends import aws_backend, local_backend


@pytest.fixture
def start():
    """Start processes, and let them all open their backend at the same moment."""
    with ExitStack() as running:

        def launch(*arguments, count=1, environ=()):
            command = [sys.executable, "-P", Path(__file__).with_name("other_process.py"), *arguments]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            processes = [subprocess.Popen(command, env=os.environ | dict(environ), **pipes) for _ in range(count)]
            for process in processes:
                running.enter_context(process)
                running.callback(process.kill)
            assert [process.stdout.readline() for process in processes] == ["ready\n"] * count
            for process in processes:
                process.stdin.close()
            return processes

        yield launch


def assert_each_claim_had_one_winner(processes, open_backend):
    won = [int(line) for process in processes for line in process.stdout]
    assert {process.wait() for process in processes} == {0}
    assert sorted(won) == list(range(20))
    backend = open_backend()
    assert backend.table.get(Key("total", "claims")).data == {"value": 20}
    assert len(list(backend.objects.scan("claims/"))) == 20


def test_processes_that_start_together_on_a_new_home_share_it(start, tmp_path, clock):
    home = tmp_path / "new/home"
    assert_each_claim_had_one_winner(start("race", home, count=4), lambda: local_backend(home, Settings(), clock))


@pytest.mark.slow
def test_processes_share_one_set_of_aws_resources(start, clock):
    with aws_backend(Settings(), clock) as aws:
        assert_each_claim_had_one_winner(start("race", count=2, environ=aws.environ), lambda: aws.backend)


def test_killing_a_receiver_frees_its_group_at_once(start, tmp_path, clock):
    queue = local_backend(tmp_path, Settings(), clock).queue
    [holder] = start("hold", tmp_path)
    queue.send([QueueMessage("worker", "g", "first"), QueueMessage("worker", "g", "second")])
    assert holder.stdout.readline() == "first\n"
    with queue.receive("worker", 0) as message:
        assert message is None
    holder.kill()
    holder.wait()
    with queue.receive("worker", 0) as message:
        assert message.body == "first"


def test_killing_a_writer_loses_nothing_that_was_acknowledged(start, tmp_path, clock):
    [writer] = start("write", tmp_path)
    acknowledged = [writer.stdout.readline() for _ in range(30)]
    writer.kill()
    acknowledged += writer.stdout.readlines()
    backend = local_backend(tmp_path, Settings(), clock)
    stored = {row.key.sort for row in backend.table.query("log")}
    assert {line.strip() for line in acknowledged} <= stored
    assert backend.table.get(Key("total", "log")).data == {"value": len(stored)}
    sizes = {found.key: found.size for found in backend.objects.scan("")}
    assert stored <= sizes.keys()
    assert set(sizes.values()) == {50_000}


def test_a_write_that_the_disk_refuses_names_the_cause_and_leaves_nothing(start, tmp_path, clock):
    [writer] = start("overflow", tmp_path)
    of_object, of_row = writer.stdout.readlines()
    assert f"{tmp_path}/service/objects: File too large" in of_object
    assert f"{tmp_path}/service/agentkeep.db: disk I/O error" in of_row
    backend = local_backend(tmp_path, Settings(), clock)
    assert (backend.objects.stat("big"), backend.table.get(Key("big", "row"))) == (None, None)
    assert os.listdir(tmp_path / "service/staging") == []


def test_the_local_backend_does_not_load_boto3(start, tmp_path):
    [process] = start("imports", tmp_path)
    assert {"sqlite3", "boto3", "botocore"} & set(process.stdout.read().split()) == {"sqlite3"}
