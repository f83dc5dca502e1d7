"""Signals, terminals, and processes that are killed."""

import os
import select
import signal
import subprocess
import sys

import pytest

from tests.support.command import Command
from tests.support.runs import Runs

pytestmark = pytest.mark.local_only


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_reaches_all_that_the_command_started_and_its_changes_are_held(runs, number):
    with runs.started("echo 1 > a.md; (echo ready; exec sleep 600); true") as process:
        process.send_signal(number)
        process.communicate(timeout=60)  # returns only when `sleep` has let go of the pipes

    assert process.returncode == 128 + number
    assert (runs.stored(), [each["paths"] for each in runs.held()]) == ({}, [["a.md"]])


def test_a_command_that_handles_the_signal_and_succeeds_is_saved(runs):
    with runs.started("trap 'echo bye > a.md; exit 0' TERM; (echo ready; exec sleep 600) & wait") as process:
        process.terminate()
        assert process.wait(60) == 0

    assert runs.stored() == {"a.md": "bye\n"}


@pytest.mark.slow
@pytest.mark.parametrize("then", ["another run", "a retry"])
def test_a_run_that_is_killed_takes_its_command_along_and_loses_nothing(runs, then):
    with runs.started("echo 1 > a.md; echo ready; sleep 600; true") as process:
        process.kill()
        process.communicate(timeout=60)

    if then == "another run":
        done = runs("ls")
        assert (done.stdout, "ended before it could save" in done.stderr) == ("", True)
    runs.command("memory", "held", "retry")
    assert runs.stored() == {"a.md": "1\n"}


@pytest.mark.slow
def test_a_mount_in_use_is_refused_to_every_other_run_and_save(runs, tmp_path):
    with runs.started("trap 'exit 0' TERM; echo 1 > a.md; (echo ready; exec sleep 600) & wait") as process:
        assert "in use by another run" in runs("rm a.md", exits=65).stderr
        runs("rm a.md", exits=65, AGENTKEEP_HOME=str(tmp_path / "other home"))
        runs.command("memory", "save", runs.mount, exits=65)
        assert runs.held() == []
        process.terminate()
        assert process.wait(60) == 0

    assert runs.stored() == {"a.md": "1\n"}


def test_on_a_terminal_the_command_reads_it_and_gets_one_interrupt(runs):
    script = (
        "import signal, time; count = []; signal.signal(2, lambda *_: count.append(1))\n"
        "print('got', input(), flush=True)\n"
        "while not count: time.sleep(0.01)\n"
        "time.sleep(0.5); print('interrupts', len(count), flush=True)"
    )
    on_terminal = "import os, sys; os.login_tty(0); os.execv(sys.executable, [sys.executable, *sys.argv[1:]])"
    arguments = map(str, runs.arguments('exec python -c "$SCRIPT"'))
    keyboard, terminal = os.openpty()

    def read_until(text):
        seen = b""
        while text not in seen:
            assert select.select([keyboard], [], [], 60)[0], seen
            seen += os.read(keyboard, 1000)
        return seen

    command = [sys.executable, "-c", on_terminal, "-m", "agentkeep", *arguments]
    with subprocess.Popen(command, stdin=terminal, env=runs.command.environ | {"SCRIPT": script}) as process:
        try:
            os.write(keyboard, b"hello\n")
            read_until(b"got hello")
            os.write(keyboard, b"\x03")
            assert process.wait(60) == 0
            assert b"interrupts 1" in read_until(b"interrupts ")
        finally:
            process.kill()
            os.close(keyboard)
            os.close(terminal)


@pytest.mark.slow
def test_work_outlives_a_service_that_is_killed_during_the_run(embedded, repo, tmp_path):
    def against(printed):
        environ = {"AGENTKEEP_URL": printed["url"], "AGENTKEEP_TOKEN": printed["token"]}
        client = Command(tmp_path, AGENTKEEP_HOME=str(tmp_path / "client"), **environ)
        return Runs(client, repo, tmp_path / "mounts")

    with embedded.serving() as (server, printed):
        script = f"echo 1 >> log.jsonl; agentkeep memory save; kill -9 {server.pid}\n"
        script += "echo 2 >> log.jsonl; agentkeep memory save; echo 3 >> log.jsonl"
        assert "not yet in the service" in against(printed)(script, exits=69).stderr

    with embedded.serving() as (_, printed):
        runs = against(printed)
        assert runs("cat log.jsonl").stdout == "1\n"
        runs.command("memory", "held", "retry", "--agent", "scout")
        assert runs.stored() == {"log.jsonl": "1\n2\n3\n"}
