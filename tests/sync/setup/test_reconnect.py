"""Connecting again: what is not given stays, and the agent carries on from what was last agreed."""

import pytest

from tests.support.synced import own
from tests.support.work import settle

pytestmark = pytest.mark.local_only


@pytest.mark.parametrize("disconnected", [False, True])
def test_a_reader_stays_a_reader(follower, repo, disconnected):
    follower.save({"private.md": "private\n"})
    if disconnected:
        follower.api.delete("/git").ok()

    connection = follower.api.put("/git", {"repo": repo.url, "interval_seconds": 2}).ok()

    assert [connection[name] for name in ("mode", "auto_sync", "interval_seconds")] == ["source", False, 2]
    assert (follower.sync()["state"], repo.branches()) == ("green", ["main"])


def test_the_command_keeps_the_mode_too(follower, repo, command):
    assert command.json("git", "connect", repo.url, "--interval", "2s", "--agent", "scout")["mode"] == "source"


@pytest.mark.parametrize("given", [{}, {"source_branch": "trunk"}])
@pytest.mark.parametrize("mode", ["source", "working-branch"])
def test_after_the_default_branch_is_renamed_an_edit_there_arrives(unbound, repo, mode, given):
    repo.commit("main", {"a.md": "a\n", "gone.md": "gone\n"})
    unbound.connect(repo, mode=mode).sync()
    repo.git("branch", "-m", "main", "trunk")
    repo.commit("trunk", {"a.md": "edited\n", "gone.md": None})

    assert unbound.connect(repo, **given).sync()["state"] == "green"
    assert own(unbound.files()) == repo.files("trunk")


def test_a_source_that_the_owner_named_is_never_swapped_for_another(unbound, repo):
    repo.commit("release", {}, parent=repo.head())
    unbound.connect(repo, source_branch="release")
    repo.delete_branch("release")
    unbound.api.put("/git", {"repo": repo.url}).refused(422, "branch_missing")


@pytest.mark.slow
@pytest.mark.settings(snapshots_kept=1, snapshot_days=0)
@pytest.mark.parametrize("meanwhile", ["nothing", "the last push had failed", "deleted", "squashed and deleted"])
def test_changes_that_were_made_while_disconnected_are_committed(agent, repo, backend, meanwhile):
    agent.save({"a.md": "a\n", "b.md": "b\n"})
    agent.sync()
    agent.save({"c.md": "c\n"})
    if "failed" in meanwhile:
        repo.reject("closed for the day")
    agent.api.post("/git/sync")
    agent.api.delete("/git").ok()
    settle(backend)
    repo.accept()
    agent.save({"a.md": None})
    agent.save({"b.md": "edited\n"})
    agent.api.post("/workspace/clean").ok()
    if "squashed" in meanwhile:
        repo.merge(agent.branch)
    if "deleted" in meanwhile:
        repo.delete_branch(agent.branch)

    assert agent.connect(repo).status()["state"] == "gray"
    synced = agent.sync()

    assert (synced["committed"], synced["state"]) == (["a.md", "b.md"], "green")
    assert own(agent.files()) == {"README.md": repo.files()["README.md"], "b.md": b"edited\n", "c.md": b"c\n"}
    assert agent.files() == repo.files(agent.branch)
