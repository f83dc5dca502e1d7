"""A mirror whose head only its caller moves."""

import pytest

from agentkeep.git import history
from agentkeep.git.editing import add_commit, edit_tree
from agentkeep.git.merge.tree import choosing, merge_trees
from agentkeep.mirror.record import SyncPolicy, open_clone
from agentkeep.mirror.refresh import fetch_branch
from agentkeep.mirror.transitions import advance
from agentkeep.stores.work import Due, Job
from tests.support.mirrors import AUTHOR, encoded

local_only = pytest.mark.local_only
SYNC = Job("sync", "scout", "worker", "scout")


def sync(branch, files, *others, **options):
    """Commit `files` on the head, or on the source, and merge `others`."""
    mirror = branch.mirror
    clone, head = open_clone(branch.backend, mirror), mirror.head or mirror.source_head
    tree = edit_tree(clone, clone.tree_of(head), encoded(files))
    for other in others:
        base = clone.tree_of(history.merge_base(clone, head, other))
        tree = merge_trees(clone, base, tree, clone.tree_of(other), choosing(lambda path: "ours")).tree
    head = add_commit(clone, tree, [head, *others], author=AUTHOR, message="Sync", at=branch.backend.clock.now())
    return advance(branch.backend, mirror, clone, head, saved_by="scout", **options).commit(branch.backend)


def test_a_sync_mirror_follows_its_source_and_calls_for_a_sync_instead_of_merging(branch, repo):
    repo.commit("main", {"second.md": "2"})
    fetch_branch(branch.backend, branch.key, None, syncing=SyncPolicy(source="main", on_stale=SYNC))
    sync(branch, {"a.md": "a"})
    branch.push()
    head = sync(branch, {"b.md": "b"}).head
    theirs, source = repo.commit(branch.name, {"c.md": "c"}), repo.commit("main", {"d.md": "d"})

    assert branch.push() is None

    mirror = branch.mirror
    assert (mirror.head, mirror.remote_head, mirror.source_head, mirror.trouble.kind) == (
        head,
        theirs,
        source,
        "behind",
    )
    assert Due.get(branch.backend.table, SYNC.key)
    assert repo.head(branch.name) == theirs
    assert history.distance(branch.clone, head, [theirs, source]) == (1, 2)

    sync(branch, {}, theirs, source)
    branch.push()
    assert sorted(repo.files(branch.name)) == ["README.md", "a.md", "b.md", "c.md", "d.md", "second.md"]
    repo.fsck()


@local_only
def test_an_adopted_branch_is_deepened_until_it_meets_its_source(branch, repo):
    fork = repo.commit("main", {"fork.md": "f"})
    repo.git("branch", branch.name, fork)
    for number in range(3):
        repo.commit(branch.name, {"a.md": f"{number}"})
        repo.commit("main", {"b.md": f"{number}"})

    mirror = fetch_branch(branch.backend, branch.key, None, syncing=SyncPolicy(source="main"))

    assert mirror.head is None
    assert history.merge_base(branch.clone, mirror.remote_head, mirror.source_head) == fork


@local_only
def test_a_sync_mirror_goes_on_from_a_rewritten_branch_only_when_told_to(branch, repo):
    fetch_branch(branch.backend, branch.key, None, syncing=SyncPolicy(source="main", on_stale=SYNC))
    sync(branch, {"a.md": "a"})
    branch.push()
    sync(branch, {"b.md": "b"})
    tip = repo.commit(branch.name, {"x.md": "x"}, orphan=True)
    branch.push()
    assert Due.get(branch.backend.table, SYNC.key)

    sync(branch, {}, tip, accept_remote=True)
    branch.push()

    assert sorted(repo.files(branch.name)) == ["README.md", "a.md", "b.md", "x.md"]
    repo.fsck()


@local_only
def test_a_mirror_that_only_pulls_never_pushes(branch, host):
    fetch_branch(branch.backend, branch.key, None, syncing=SyncPolicy(source="main", pushes=False))

    assert sync(branch, {"a.md": "a"}).unpushed == 0
    assert branch.push() is None
    assert host.pushes == []
