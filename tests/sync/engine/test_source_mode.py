import pytest

from tests.support.work import settle


def test_it_pulls_without_asking_for_write_access_or_touching_gitignore(unbound, repo, host):
    host.require_token("reader", read_only=True)
    unbound.api.put("/github-pat", {"pat": "reader", "host": host.url.removeprefix("http://")}).ok()
    unbound.connect(repo, mode="source").pull()
    unbound.save({"scratch.md": "mine\n"})
    repo.commit("main", {"README.md": None, "new.md": "new\n"})

    synced = unbound.sync()

    assert unbound.files() == {"new.md": b"new\n", "scratch.md": b"mine\n"}
    assert (synced["state"], synced["branch"], synced["pushed"]) == ("green", "main", False)
    assert repo.branches() == ["main"]
    assert not [request for request in host.requests if "receive-pack" in request.path]


@pytest.mark.local_only
def test_a_local_edit_is_uncommitted_until_it_is_undone_and_outlives_pulls(follower, repo):
    original = follower.files()["README.md"]
    follower.save({"README.md": "edited\n", "untracked.md": "new\n"})
    repo.commit("main", {"new.md": "new\n"})

    assert follower.pull()["state"] == "yellow"
    assert (follower.files()["README.md"], follower.status()["uncommitted_paths"]) == (b"edited\n", ["README.md"])

    follower.save({"README.md": original})
    assert follower.status()["state"] == "green"


def test_a_local_edit_is_overwritten_only_by_a_choice(follower, repo):
    follower.save({"README.md": "ours\n", "untracked.md": "ours\n"})
    repo.commit("main", {"README.md": "theirs\n", "untracked.md": "theirs\n", "new.md": "new\n"})
    before = follower.files()

    assert follower.stopped("pull")["paths"] == ["README.md", "untracked.md"]
    assert follower.files() == before

    follower.resolve("theirs", files={"untracked.md": "ours"})
    assert follower.files() == {"README.md": b"theirs\n", "untracked.md": b"ours\n", "new.md": b"new\n"}
    assert follower.status()["uncommitted_paths"] == ["untracked.md"]


@pytest.mark.local_only
def test_changes_to_tracked_data_are_not_uncommitted_and_are_still_protected(follower, repo):
    repo.commit("main", {"template.yaml": "data_paths: [data/state.json]\n", "data/state.json": "seed\n"})
    follower.pull()
    follower.save({"data/state.json": "live\n"})
    assert follower.status()["state"] == "green"

    repo.commit("main", {"data/state.json": "new seed\n"})
    assert follower.stopped("pull")["paths"] == ["data/state.json"]


@pytest.mark.local_only
def test_an_amended_source_is_followed(follower, repo):
    start = repo.head()
    repo.commit("main", {"a.md": "typo\n"})
    follower.pull()
    repo.commit("main", {"a.md": "fixed\n"}, parent=start)

    assert follower.pull()["state"] == "green"
    assert follower.files() == repo.files()


def test_an_unrelated_source_stops_and_no_file_is_lost(follower, repo, backend, clock):
    repo.commit("main", {"kept.md": "kept\n"})
    follower.pull()
    repo.commit("main", {"README.md": "another project\n"}, orphan=True)
    clock.advance(901)
    settle(backend)

    assert follower.status()["conflict"]["kind"] == "unrelated"
    assert follower.resolve("theirs")["state"] == "green"
    assert follower.files() == {"README.md": b"another project\n", "kept.md": b"kept\n"}


@pytest.mark.local_only
def test_a_deleted_source_is_an_error_and_not_an_empty_workspace(follower, repo):
    before, head = follower.files(), repo.head()
    repo.delete_branch("main")

    follower.api.post("/git/pull").refused(422, "branch_missing")
    assert (follower.files(), follower.status()["state"]) == (before, "red")

    repo.git("update-ref", "refs/heads/main", head)
    assert follower.pull()["state"] == "green"
