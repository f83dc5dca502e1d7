"""Every kind of commit, against a host that takes only what the owner's key has signed."""

import pytest

from tests.support.memories import Memory, wire
from tests.support.reviewed import ReviewedAgent
from tests.support.signing import KeyPair, verified
from tests.support.synced import SyncedAgent
from tests.support.work import eventually, settle

pytestmark = pytest.mark.slow
BRANCH = "memory/notes"


@pytest.fixture
def key(repo):
    return KeyPair().required_by(repo)


def store(api, key):
    api.put("/api/signing-key", key.body).ok()


def test_saves_merges_reverts_imports_and_replays_are_signed(api, host, repo, key):
    store(api, key)
    memory = Memory(api, repo.url, branch_name=BRANCH)
    first = memory.save({"a.md": "A\n"}).ok()["commit"]

    repo.commit(BRANCH, {"theirs.md": "Found by the pusher.\n"})
    second = memory.send({"b.md": "B\n"}, first, wait="push").ok()["commit"]

    host.fail(403, only="push")
    memory.append("a.md", "More\n")
    eventually(lambda: memory.status()["state"] == "denied")
    repo.commit(BRANCH, {"theirs.md": "Found by a fetch.\n"})
    memory.head()
    host.heal()

    memory.post("/revert", {"commit": second}).ok()
    memory.post("/import", {"files": wire({"c.md": "C\n"})}).ok()
    memory.save({"d.md": "D\n"}).ok()
    subjects = verified(repo, BRANCH)
    assert (len(subjects), sum(each.startswith("Merge remote") for each in subjects)) == (8, 2)

    repo.commit(BRANCH, {"new.md": "Rewritten.\n"}, orphan=True)
    memory.head()
    memory.post("/resolve", {"choice": "replay"}).ok()
    eventually(lambda: memory.status()["state"] == "pushed")
    assert verified(repo, BRANCH) == ["scout: replay the memory's files"]


def test_syncs_resolutions_resets_and_proposals_are_signed(api, backend, repo, key):
    store(api, key)
    agent = ReviewedAgent(backend, api, repo)
    agent.save({"plan.md": "Ours.\n", "CLAUDE.md": "Be kind.\n"})
    assert agent.proposal()["CLAUDE.md"] == "Be kind.\n"
    assert verified(repo, agent.review_branch) == ["scout: propose changes to CLAUDE.md"]

    repo.commit("main", {"plan.md": "Theirs.\n"})
    agent.stopped()
    agent.resolve("ours")
    agent.api.post("/git/reset", {"paths": ["plan.md"]}).ok()
    assert agent.sync()["state"] == "green"
    assert repo.files(agent.branch)["plan.md"] == b"Theirs.\n"
    assert "Merge main" in verified(repo, agent.branch)


def test_a_new_repositorys_first_commit_is_signed(api, hub, host):
    key = KeyPair()
    store(api, key)
    hub.add_user("acme", "placeholder")
    api.put("/api/github-pat", {"pat": "placeholder"}).ok()
    api.agent().post("/git/initialize", {"repo_owner": "acme", "repo_name": "new"}).ok()
    key.trusted_by(repo := host.repo("acme/new"))
    assert verified(repo, "main") == ["Start"]


def test_a_memory_saved_before_the_key_is_told_the_way_out(api, repo, key):
    memory = Memory(api, repo.url, branch_name=BRANCH)
    memory.save({"a.md": "A\n"})
    reason = memory.status()["reason"]
    assert "agentkeep credential signing-key" in reason
    assert "--choice replay" in reason
    store(api, key)
    memory.post("/resolve", {"choice": "replay"}).ok()
    eventually(lambda: memory.status()["state"] == "pushed")
    assert (len(verified(repo, BRANCH)), repo.files(BRANCH)) == (1, {f"{BRANCH}/a.md": b"A\n"})


@pytest.mark.parametrize("before", ["no key", "another key", "another address"])
def test_a_sync_signs_the_refused_commits_again_and_keeps_their_history(api, backend, repo, key, before):
    if before != "no key":
        api.put("/api/signing-key", (KeyPair().body if before == "another key" else key.body) | {"email": "a@b"}).ok()
    if before == "another address":
        KeyPair().trusted_by(repo)
    agent = SyncedAgent(backend, api).connect(repo)
    for name in ("a.md", "b.md"):
        agent.save({name: "Text\n"})
        agent.api.post("/git/sync", {"message": f"Add {name}"})
        repo.commit("main", {f"their-{name}": "Text\n"})
    assert "agentkeep credential signing-key" in agent.status()["reason"]
    store(api, key.trusted_by(repo))
    assert agent.sync()["state"] == "green"
    assert sorted(verified(repo, agent.branch)) == ["Add a.md", "Add b.md", "Merge main", "Merge main"]
    assert repo.files(agent.branch) == agent.files()


def test_the_timer_signs_refused_commits_again_with_nobody_asking(api, backend, repo, key, clock):
    agent = SyncedAgent(backend, api).connect(repo, auto_sync=True, interval_seconds=600)
    agent.save({"a.md": "A\n"})
    agent.api.post("/git/sync")
    settle(backend)
    assert agent.status()["state"] == "red"
    store(api, key)
    clock.advance(1200)
    settle(backend)
    eventually(lambda: repo.head(agent.branch), 10)
    assert verified(repo, agent.branch)


def test_a_proposal_from_before_the_key_is_signed_again(api, backend, repo):
    agent = ReviewedAgent(backend, api, repo)
    key = KeyPair().required_by(repo)
    agent.save({"CLAUDE.md": "Be kind.\n"})
    assert "agentkeep credential signing-key" in agent.api.post("/git/sync").json["detail"]
    store(api, key)
    assert agent.proposal()["CLAUDE.md"] == "Be kind.\n"
    assert verified(repo, agent.review_branch) == ["scout: propose changes to CLAUDE.md"]
