import pytest

from tests.support.synced import own


def reset(agent, *paths):
    return agent.api.post("/git/reset", {"paths": paths}).ok()


@pytest.mark.settings(snapshots_kept=1, snapshot_days=0)
def test_choosing_ours_in_source_mode_warns_and_a_reset_clears_it(follower, repo, clock):
    follower.save({"README.md": "ours\n", "scratch.md": "untracked\n"})
    repo.commit("main", {"README.md": "theirs\n"})
    assert "agentkeep git reset" in follower.stopped("pull")["reason"]
    assert "agentkeep git reset" in follower.resolve("ours")["warnings"][0]
    clock.advance(86_500)
    assert follower.status()["state"] == "red"

    done = reset(follower)

    assert (done["state"], follower.files()) == ("green", repo.files() | {"scratch.md": b"untracked\n"})
    follower.api.post("/workspace/clean").ok()
    assert follower.files(done["earlier_snapshot"])["README.md"] == b"ours\n"


@pytest.mark.local_only
def test_a_reset_ends_a_conflict_and_brings_back_what_was_deleted_but_leaves_live_data(follower, repo):
    repo.commit("main", {"a.md": "a\n", "b.md": "b\n", "state.db": "seed"})
    follower.pull()
    follower.save({"README.md": "ours\n", "a.md": None, "b.md": None, "b.md/inner": "a folder\n", "state.db": "live"})
    repo.commit("main", {"README.md": "theirs\n"})
    follower.stopped("pull")

    assert reset(follower)["state"] == "green"
    assert follower.files() == repo.files() | {"state.db": b"live"}

    reset(follower, "./state.db")
    assert follower.files() == repo.files()


@pytest.mark.local_only
def test_on_a_working_branch_it_is_a_new_commit_for_the_named_paths(agent, repo):
    agent.sync()
    agent.save({"README.md": "edited\n", "skills/bad.md": "bad\n", "kept.md": "kept\n"})
    pushed = agent.sync()["commit"]
    agent.save({"README.md": "edited again\n", "draft.md": "uncommitted\n"})

    done = reset(agent, "README.md", "skills/")

    assert own(repo.files(agent.branch)) == repo.files() | {"kept.md": b"kept\n"}
    assert agent.files() == repo.files(agent.branch) | {"draft.md": b"uncommitted\n"}
    assert (repo.log(agent.branch)[0].parents, done["pulled"]) == ([pushed], ["README.md", "skills/bad.md"])


@pytest.mark.local_only
def test_resetting_everything_keeps_the_rules_that_keep_private_files_off_the_branch(agent, repo):
    agent.save({".gitignore": "private/\n", "private/diary.md": "private\n", "added.md": "added\n"})
    agent.sync()

    reset(agent)
    agent.sync()

    assert own(repo.files(agent.branch)) == repo.files()
    assert own(agent.files()) == repo.files() | {"private/diary.md": b"private\n"}


@pytest.mark.local_only
@pytest.mark.parametrize(("path", "code"), [("REDME.md", "not_tracked"), ("../README.md", "bad_path")])
def test_a_misspelt_path_is_refused_and_nothing_changes(follower, path, code):
    follower.api.post("/git/reset", {"paths": [path]}).refused(400, code)
    assert follower.status()["state"] == "green"
