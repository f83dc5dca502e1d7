"""Other tests trust the loopback git host, so the git binary checks it here."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.hostedrepo import EXECUTABLE, REGULAR, SUBMODULE
from tests.support.realgit import run_git
from tests.support.work import eventually


@pytest.fixture
def repo(host):
    return host.create(files={"a.md": "one\n"})


@pytest.fixture
def clone(repo, tmp_path):
    """A clone with one commit to push."""
    run_git(tmp_path, "clone", repo.url, "clone")
    run_git(tmp_path / "clone", "commit", "--allow-empty", "-m", "Mine")
    return tmp_path / "clone"


@pytest.mark.parametrize("v2", [True, False])
def test_git_can_clone_and_push_a_chunked_pack(host, repo, tmp_path, v2):
    host.protocol_v2 = v2
    traced = run_git(tmp_path, "clone", repo.url, "clone", env={"GIT_TRACE_PACKET": "1"})
    assert (b"< version 2" in traced.stderr) == v2
    content = random.Random(0).randbytes(1_200_000)
    (tmp_path / "clone" / "big").write_bytes(content)
    for command in (["add", "."], ["commit", "-m", "Big"], ["push"]):
        run_git(tmp_path / "clone", *command)
    assert host.pushes[-1].headers["Transfer-Encoding"] == "chunked"
    assert repo.files() == {"a.md": b"one\n", "big": content}
    repo.fsck()


@pytest.mark.parametrize(
    "act", [lambda repo: repo.fsck(), lambda repo: repo.commit("main", {})], ids=["fsck", "commit"]
)
def test_a_person_waits_for_a_push_that_is_being_received(repo, clone, tmp_path, act):
    repo.reject("This only makes the hook.")
    (repo.path / "hooks/pre-receive").write_text(f"#!/bin/sh\ntouch '{tmp_path}/receiving'; sleep 0.3\n")
    with ThreadPoolExecutor(1) as pool:
        pushing = pool.submit(run_git, clone, "push")
        eventually((tmp_path / "receiving").exists)
        act(repo)
        assert "Mine" in run_git(repo.path, "log", "--format=%s").stdout.decode().split()
        pushing.result()


def test_a_person_can_edit_rewrite_and_delete_a_branch(repo):
    first = repo.head()
    files = {"a.md": None, 'é "x"/b c': b"\0", "run": (EXECUTABLE, ""), "lib": (SUBMODULE, first)}
    second = repo.commit("main", files, "Second")
    assert repo.files() == {'é "x"/b c': b"\0", "run": b""}
    assert repo.modes() == {'é "x"/b c': REGULAR, "run": EXECUTABLE, "lib": SUBMODULE}
    assert [(c.id, c.parents, c.message) for c in repo.log()] == [(second, [first], "Second"), (first, [], "Start")]
    root = repo.commit("main", {"z": "z"}, orphan=True)
    assert ([c.id for c in repo.log()], repo.files()) == ([root], {"z": b"z"})
    repo.delete_branch("main")
    assert (repo.head(), repo.branches()) == (None, [])


@pytest.mark.parametrize(("hook", "landed"), [("pre-receive", []), ("update", ["b"])])
def test_a_hook_rejects_with_its_reason(repo, clone, hook, landed):
    repo.reject("GH013: it's protected", branch="a", hook=hook)
    assert b"GH013: it's protected" in run_git(clone, "push", "origin", "main:a", "main:b", check=False).stderr
    assert repo.branches() == [*landed, "main"]
    repo.accept()
    run_git(clone, "push", "origin", "main:a")


def test_a_read_only_token_fetches_and_cannot_push(host, repo, clone):
    host.require_token("reader", read_only=True)
    url = repo.url.replace("//", "//x:reader@")
    assert run_git(clone, "fetch", check=False).returncode
    run_git(clone, "fetch", url)
    assert b"403" in run_git(clone, "push", url, "main", check=False).stderr


@pytest.mark.parametrize(("kind", "commits"), [(503, 1), ("cut", 1), ("html", 1), ("empty", 1), ("lose-answer", 2)])
def test_a_fault_fails_one_push(host, repo, clone, kind, commits):
    host.fail(kind, times=1, only="push")
    run_git(clone, "fetch")
    assert run_git(clone, "push", check=False).returncode
    assert len(repo.log()) == commits
    run_git(clone, "push")
    assert len(repo.log()) == 2
