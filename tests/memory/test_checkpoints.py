"""A run's checkpoint is unseen while the run lives, is held once it does not, and never saves a row twice."""

import pytest

from tests.support.memories import wire
from tests.support.texts import github_token

ID = "checkpoint-1"
local_only = pytest.mark.local_only


@pytest.fixture
def base(memory):
    return memory.save({"log.jsonl": "0\n"}).ok()["commit"]


@pytest.fixture
def checkpoint(memory, base):
    def put(text, **others):
        files = wire({"log.jsonl": text, **others})
        return memory.agent.put(f"/held/{ID}/checkpoint", {"memory": "default", "base": base, "files": files})

    return put


@pytest.fixture
def finish(memory, base):
    """The run's own save, or with `hold` its failure."""

    def end(text, hold=False):
        change = {"base": base, "files": wire({"log.jsonl": text}), "replaces": [ID]}
        if hold:
            return memory.agent.put("/held/the-change", change | {"memory": "default", "reason": "It failed."}).ok()
        return memory.post("/commits", change).ok()

    return end


def stored_bytes(memory):
    return memory.agent.get("").ok()["storage_bytes"]


def test_the_last_one_is_held_after_three_missed_renewals(memory, checkpoint, clock):
    checkpoint("0\n1\n").ok()
    checkpoint("0\n1\n2\n").ok()
    clock.advance(60)
    memory.agent.post(f"/held/{ID}/renew").ok()
    clock.advance(60)
    assert memory.held() == []
    memory.agent.post(f"/held/{ID}/retry").refused(409, "run_in_progress")

    clock.advance(31)

    assert memory.held() == [ID]
    memory.agent.post(f"/held/{ID}/retry").ok()
    assert (memory.texts(), stored_bytes(memory)) == ({"log.jsonl": "0\n1\n2\n"}, 0)


@pytest.mark.parametrize("arrives", ["before", "after"])
def test_a_save_ends_it_also_when_it_arrives_late(memory, checkpoint, finish, clock, backend, arrives):
    if arrives == "before":
        checkpoint("0\n1\n").ok()

    finish("0\n1\n2\n")

    checkpoint("0\n1\n").refused(409, "checkpoint_ended")
    clock.advance(1000)
    assert (memory.held(), stored_bytes(memory)) == ([], 0)
    assert [each.key for each in backend.objects.scan("agents/") if "/held/" in each.key] == []


@local_only
def test_a_save_that_is_refused_leaves_it(memory, base, checkpoint, clock):
    checkpoint("0\n1\n").ok()
    memory.post("/commits", {"base": base, "files": wire({"a.md": "x" * 20_000}), "replaces": [ID]}).refused(422)
    clock.advance(91)
    assert memory.held() == [ID]


@pytest.mark.slow
@pytest.mark.parametrize("hold", [False, True], ids=["saves", "holds"])
def test_a_run_that_was_only_asleep_adds_just_what_the_retries_did_not_save(memory, checkpoint, finish, clock, hold):
    for text, rival in [("0\n1\n", "a\n"), ("0\n1\n2\n", "b\n")]:
        checkpoint(text).ok()
        memory.append("log.jsonl", rival)
        clock.advance(91)
        memory.agent.post(f"/held/{ID}/retry").ok()
    memory.append("log.jsonl", "c\n")

    finish("0\n1\n2\n3\n", hold)
    for held_id in memory.held():
        memory.agent.post(f"/held/{held_id}/retry").ok()

    assert sorted(memory.texts()["log.jsonl"].split()) == list("0123abc")


@local_only
def test_the_same_files_from_the_disk_of_a_killed_run_are_not_held_again(memory, checkpoint, finish, clock):
    checkpoint("0\n1\n").ok()
    clock.advance(91)
    memory.agent.post(f"/held/{ID}/retry").ok()

    assert (finish("0\n1\n", hold=True)["state"], memory.held()) == ("saved", [])


@local_only
def test_a_file_with_a_secret_is_left_out(checkpoint, backend):
    assert checkpoint("0\n1\n", key=github_token()).ok()["omitted"] == ["key"]
    assert not any(github_token().encode() in backend.objects.get(each.key) for each in backend.objects.scan("agents/"))


@local_only
def test_a_file_that_gains_a_secret_stays_as_it_last_was_without_one(memory, checkpoint):
    checkpoint("0\n1\n").ok()
    assert checkpoint(f"0\n1\n{github_token()}\n").ok()["omitted"] == ["log.jsonl"]
    assert memory.agent.get(f"/held/{ID}").ok()["files"] == wire({"log.jsonl": "0\n1\n"})


@local_only
def test_a_held_change_cannot_be_overwritten_as_one(memory, base, checkpoint):
    memory.hold(ID, {"a.md": "a\n"}, base)
    checkpoint("0\n1\n").refused(409, "checkpoint_ended")
    assert memory.held() == [ID]


@local_only
def test_a_save_that_is_sent_again_after_it_was_held_still_knows_what_a_retry_saved(memory, checkpoint, finish, clock):
    checkpoint("0\n1\n").ok()
    clock.advance(91)
    memory.agent.post(f"/held/{ID}/retry").ok()

    finish("0\n1\n2\n", hold=True)
    finish("0\n1\n2\n")

    assert memory.texts() == {"log.jsonl": "0\n1\n2\n"}
