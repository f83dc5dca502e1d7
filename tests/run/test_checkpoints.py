"""Runs that never reach their save."""

import shutil
import signal
from pathlib import Path

import pytest

from agentkeep.agents import registry
from agentkeep.memory import held_records as records
from tests.support.work import eventually

local_only = pytest.mark.local_only
WAIT = "echo ready; while [ ! -e ../go ]; do sleep 0.05; done"


@pytest.fixture(autouse=True)
def often(runs):
    runs.command.environ["AGENTKEEP_CHECKPOINT_SECONDS"] = "0.3"


@pytest.fixture
def checkpointed(backend):
    """Wait until the service has a checkpoint of these files."""

    def seen():
        return [list(each.paths) for each in records.unsettled(backend, registry.by_name(backend, "scout"))]

    return lambda *paths: eventually(lambda: seen() == ([list(paths)] if paths else []))


def kill(process, clock):
    process.kill()
    process.communicate(timeout=60)
    clock.advance(60)


def test_the_notes_of_a_container_that_is_killed_and_wiped_are_held_in_the_service(runs, checkpointed, clock):
    with runs.started(f"echo learnt > a.md; {WAIT}") as process:
        checkpointed("a.md")
        kill(process, clock)
    shutil.rmtree(runs.root)
    shutil.rmtree(Path(runs.command.environ["AGENTKEEP_HOME"]))

    assert "are held" in runs("echo later > a.md").stderr
    runs.command("memory", "held", "retry")

    assert (runs.stored(), runs.held()) == ({"a.md": "later\nlearnt\n"}, [])


@pytest.mark.slow
@local_only
@pytest.mark.parametrize("retried", [False, True])
def test_what_the_disk_of_a_killed_run_has_takes_the_place_of_its_checkpoint(
    runs, client, checkpointed, clock, retried
):
    with runs.started(f"echo 1 > log.jsonl; {WAIT}") as process:
        checkpointed("log.jsonl")
        kill(process, clock)
    (runs.mount / "log.jsonl").write_text("1\n2\n")
    held = client.agent("scout").held
    for each in held.list() if retried else ():
        held.retry(each["id"])

    runs.command("memory", "held", "retry")

    assert (runs.stored(), runs.held()) == ({"log.jsonl": "1\n2\n"}, [])


@pytest.mark.slow
@local_only
@pytest.mark.parametrize(
    ("then", "code", "stored"),
    [
        ("echo 2 >> log.jsonl", 0, {"log.jsonl": "1\n2\n"}),
        ("agentkeep memory save; echo 2 >> log.jsonl; sleep 0.5", 0, {"log.jsonl": "1\n2\n"}),
        ("echo 2 >> log.jsonl; false", 1, {"log.jsonl": "1\n2\n"}),
        ("rm log.jsonl", 0, {}),
    ],
    ids=["saves", "saves twice", "fails", "takes it back"],
)
def test_a_run_that_ends_leaves_no_checkpoint(runs, checkpointed, clock, then, code, stored):
    with runs.started(f"echo 1 > log.jsonl; {WAIT}; {then}") as process:
        checkpointed("log.jsonl")
        (runs.root / "go").touch()
        assert process.wait(60) == code
    clock.advance(60)

    assert len(runs.held()) == code
    runs.command("memory", "held", "retry")
    assert runs.stored() == stored


@local_only
def test_a_wrong_interval_is_named_before_anything_runs(runs):
    assert "AGENTKEEP_CHECKPOINT_SECONDS" in runs("true", exits=2, AGENTKEEP_CHECKPOINT_SECONDS="30s").stderr


@pytest.mark.slow
@local_only
def test_save_always_saves_after_a_failure_or_a_signal(runs):
    runs("echo 1 > a.md; exit 3", "--save", "always", exits=3)
    with runs.started(f"echo 2 > b.md; {WAIT}", "--save", "always") as process:
        process.terminate()
        assert process.wait(60) == 143

    assert (runs.stored(), runs.held()) == ({"a.md": "1\n", "b.md": "2\n"}, [])


@pytest.mark.slow
@local_only
@pytest.mark.parametrize("end", ["fails", "is killed and wiped"])
def test_edits_after_a_refused_save_take_its_place(runs, checkpointed, clock, end):
    runs("printf 'a\\nb\\n' > l.log")
    refused = "printf 'b\\nc\\n' > l.log; echo 5432 > n.md; printf %020000d 0 > big.md; agentkeep memory save >&2"
    with runs.started(f"{refused}; echo d >> l.log; echo 6543 > n.md; rm big.md; {WAIT}; false") as process:
        checkpointed("l.log", "n.md")
        if end == "fails":
            (runs.root / "go").touch()
            assert process.wait(60) == 1
        else:
            kill(process, clock)
            shutil.rmtree(Path(runs.command.environ["AGENTKEEP_HOME"]))

    runs.command("memory", "held", "retry")

    assert (runs.stored(), runs.held()) == ({"l.log": "b\nc\nd\n", "n.md": "6543\n"}, [])


@pytest.mark.slow
@local_only
def test_a_retried_checkpoint_is_not_saved_again_after_a_refused_save(runs, client, checkpointed, clock):
    runs.command.environ["AGENTKEEP_CHECKPOINT_SECONDS"] = "2"
    refused = "printf %020000d 0 > big.md; agentkeep memory save; rm big.md"
    with runs.started(f"echo 1 > log.jsonl; {WAIT}; {refused}; echo 2 >> log.jsonl") as process:
        checkpointed("log.jsonl")
        process.send_signal(signal.SIGSTOP)
        clock.advance(60)
        [held] = client.agent("scout").held.list()
        client.agent("scout").held.retry(held["id"])
        process.send_signal(signal.SIGCONT)
        (runs.root / "go").touch()
        assert process.wait(60) == 0

    assert runs.stored() == {"log.jsonl": "1\n2\n"}
