"""A git host that is down, refuses, or has lost commits."""

import random

import pytest

from tests.support.memories import Memory, wire
from tests.support.work import eventually, settle

BRANCH = "memory/default"


@pytest.mark.parametrize(("fault", "status"), [(401, 424), (404, 424), (503, 502), ("empty", 502), ("html", 502)])
def test_a_failing_first_checkout_is_an_error_and_never_an_empty_memory(memory, host, fault, status):
    host.fail(fault)

    memory.get().refused(status)


@pytest.mark.slow
def test_while_the_host_is_down_memory_is_served_stale_saved_and_pushed_later(memory, backend, clock, host, stored):
    base = memory.save({"a.md": "1\n"}).ok()["commit"]
    host.fail(503)

    checkout = memory.get().ok()
    saved = memory.send({"a.md": "2\n"}, base, wait="push").ok()

    assert (checkout["stale"], checkout["files"]) == (True, wire({"a.md": "1\n"}))
    assert (saved["pushed"], saved["push"]["state"]) == (False, "pending")
    status = memory.status()
    assert ([commit["id"] for commit in status["commits"]], status["unpushed"]) == ([saved["commit"]], 1)
    assert "503" in status["reason"]

    host.heal()
    clock.advance(600)
    settle(backend)
    eventually(lambda: memory.status()["state"] == "pushed")
    assert stored() == {"a.md": "2\n"}


def test_a_push_whose_answer_is_lost_is_one_commit(memory, host, repo, stored):
    memory.save({"log.jsonl": "1\n"}).ok()
    host.fail("lose-answer", times=1, only="push")

    assert memory.save({"log.jsonl": "1\n2\n"}).ok()["pushed"]

    assert (len(repo.log(BRANCH)), stored()) == (2, {"log.jsonl": "1\n2\n"})


def test_a_persons_push_is_merged_and_what_it_lost_is_named(memory, repo, stored):
    base = memory.save({"a.md": "start\n"}).ok()["commit"]
    theirs = repo.commit(BRANCH, {f"{BRANCH}/a.md": "person\n", f"{BRANCH}/b.md": "b\n"})

    assert memory.send({"a.md": "agent\n"}, base, wait="push").ok()["pushed"]

    assert (stored(), memory.status()["overridden"]) == ({"a.md": "agent\n", "b.md": "b\n"}, ["a.md"])
    assert theirs in repo.log(BRANCH)[0].parents


def test_a_permanent_rejection_is_tried_once_shown_and_resolved_with_corrected_files(
    memory, api, backend, clock, host, repo, stored
):
    memory.save({"a.md": "a\n"}).ok()
    repo.reject("GH013: push protection found something in bad.md")
    host.requests.clear()

    saved = memory.save({"bad.md": "offending\n", "good.md": "g\n"}).ok()
    clock.advance(3600)
    settle(backend)

    assert (saved["pushed"], saved["push"]["state"], len(host.pushes)) == (False, "rejected", 1)
    assert "GH013" in memory.status()["reason"]
    assert set(memory.texts()) == {"a.md", "bad.md", "good.md"}

    repo.accept()
    choice = {"choice": "replay", "files": wire({"bad.md": "corrected\n"})}
    api.as_role("agent", agent="scout").under("scout").post("/memories/default/resolve", choice).refused(403)
    assert memory.post("/resolve", choice).ok()["state"] == "pushed"
    assert "offending" not in repo.git("log", "--patch", "--all")

    memory.send({"good.md": "G\n"}, saved["commit"], wait="push").ok()
    assert stored() == {"a.md": "a\n", "bad.md": "corrected\n", "good.md": "G\n"}
    memory.post("/resolve", choice).refused(409, "nothing_to_resolve")


def test_a_rejected_branch_holds_up_no_other_and_is_pushed_on_request(memory, api, repo):
    other = Memory(api, repo.url, "other", branch_name="memory/other")
    repo.reject("protected", branch=BRANCH)

    assert not memory.save({"a.md": "a\n"}).ok()["pushed"]
    assert other.save({"a.md": "a\n"}).ok()["pushed"]
    fleet = api.get("/api/memories").ok()["memories"]
    assert [(each["agent"], each["state"], each["unpushed"]) for each in fleet] == [
        ("other", "pushed", 0),
        ("scout", "rejected", 1),
    ]

    repo.accept()
    assert memory.post("/push").ok()["state"] == "pushed"


@pytest.mark.parametrize(
    ("loss", "choice", "expected"),
    [
        ("rewritten", "replay", {"a.md", "b.md", "new.md"}),
        ("rewritten", "remote", {"new.md"}),
        ("deleted", "replay", {"a.md", "b.md"}),
    ],
)
def test_a_branch_that_lost_commits_waits_for_the_owners_choice(memory, repo, stored, loss, choice, expected):
    base = memory.save({"a.md": "a\n"}).ok()["commit"]
    if loss == "rewritten":
        repo.commit(BRANCH, {f"{BRANCH}/new.md": "n\n"}, orphan=True)
    else:
        repo.delete_branch(BRANCH)
    tip = repo.head(BRANCH)

    saved = memory.send({"b.md": "b\n"}, base, wait="push").ok()

    assert (saved["push"]["state"], repo.head(BRANCH)) == ("diverged", tip)
    assert set(memory.texts()) == {"a.md", "b.md"}
    assert "agentkeep memory resolve" in memory.get().ok()["warnings"][0]

    assert memory.post("/resolve", {"choice": choice}).ok()["state"] == "pushed"
    assert set(stored()) == set(memory.texts()) == expected
    assert memory.get("/file", path="b.md", commit=saved["commit"][:8]).ok()["text"] == "b\n"


@pytest.mark.slow
def test_a_large_first_fetch_that_is_cut_is_finished_by_the_worker(memory, host, repo):
    head = repo.commit(BRANCH, {f"{BRANCH}/big.bin": random.Random(1).randbytes(3_000_000)})
    host.fail("cut", times=1, only="download")

    memory.get().refused(502)

    assert eventually(lambda: memory.status()["commit"]) == head
