import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace

import pytest

from agentkeep.errors import HostDenied, HostUnreachable, Unavailable
from agentkeep.git import history, lease
from agentkeep.git.advance import advance
from agentkeep.git.choices import replay, take_remote
from agentkeep.git.editing import add_commit, edit_tree
from agentkeep.git.fetcher import fetch_mirror
from agentkeep.git.lease import Lease, exclusively
from agentkeep.git.mirror import Syncing, open_clone
from agentkeep.git.pending import FETCH
from agentkeep.git.refresh import deepen, observe, refresh
from agentkeep.git.remote import Refs
from agentkeep.git.smart import SmartRemote
from agentkeep.git.treemerge import choosing, merge_trees
from agentkeep.stores.table import ConditionFailed, Key, Put
from agentkeep.stores.work import Due, Job
from tests.support.mirrors import AUTHOR, Branch, encoded

local_only = pytest.mark.local_only
SYNC = Job("sync", "scout", "worker", "scout")


def stored_packs(branch):
    return [info.key for info in branch.backend.objects.scan(branch.key.prefix)]


def replay_with(branch, corrections):
    mirror, clone = branch.refresh().mirror, branch.clone
    tree = edit_tree(clone, clone.tree_of(mirror.head), encoded(corrections))
    step = replay(branch.backend, mirror, clone, tree, author=AUTHOR, message="Replay", saved_by="scout")
    return step.commit(branch.backend)


def test_a_checkout_fetches_only_when_the_branch_has_moved(branch, repo, host):
    repo.commit(branch.name, {"a.md": "one"})
    first, packs = branch.refresh().mirror, stored_packs(branch)
    host.requests.clear()

    assert branch.refresh().mirror == first
    assert (len(host.requests), stored_packs(branch), first.default_branch) == (1, packs, "main")

    tip = repo.commit(branch.name, {"a.md": "two"})
    assert branch.refresh().mirror.head == tip
    assert (len(host.requests), branch.files(), branch.mirror.unpushed) == (3, {"a.md": b"two"}, 0)


def test_a_host_that_is_down_gives_an_error_at_first_and_a_stale_mirror_later(branch, repo, host):
    tip = repo.commit(branch.name, {"a.md": "one"})
    host.fail(503, times=1)
    with pytest.raises(HostUnreachable):
        branch.refresh()
    assert branch.refresh().stale is None

    host.fail(503, times=1)
    refreshed = branch.refresh()
    assert refreshed.mirror.head == tip
    assert "503" in refreshed.stale

    host.require_token("another")
    with pytest.raises(HostDenied):
        branch.refresh()


def test_a_large_download_that_does_not_finish_goes_to_the_worker(branch, repo, host, monkeypatch):
    tip, real = repo.commit(branch.name, {"large": os.urandom(2_500_000)}), SmartRemote.fetch
    with monkeypatch.context() as patch:
        patch.setattr(SmartRemote, "fetch", lambda *args: (host.fail("cut", times=1), real(*args)))
        with pytest.raises(HostUnreachable, match="large download"):
            refresh(branch.backend, branch.key, None, asked_by="scout")
    assert not branch.mirror.stored
    assert Due.get(branch.backend.table, branch.key.job(FETCH).key)
    asked = []

    for _ in range(2):
        fetch_mirror(branch.backend, branch.key.digest, lambda mirror: asked.append(mirror.saved_by))

    assert (branch.mirror.head, asked) == (tip, ["scout"])


def test_a_checkout_merges_the_remote_into_unpushed_saves(branch, repo):
    repo.commit(branch.name, {"a.md": "a"})
    branch.refresh()
    branch.save({"b.md": "b"})
    repo.commit(branch.name, {"c.md": "c"})

    assert branch.refresh().mirror.unpushed == 2
    assert sorted(branch.files()) == ["a.md", "b.md", "c.md"]
    branch.push()
    assert repo.head(branch.name) == branch.mirror.head


@local_only
def test_a_side_branch_from_before_the_shallow_boundary_is_fetched_whole(branch, repo):
    old = repo.commit(branch.name, {"old.md": "old", "gone.md": "gone"})
    repo.commit(branch.name, {"gone.md": None})
    tip = repo.commit(branch.name, {"new.md": "new"})
    by_path = replace(branch, url=str(repo.path))
    branch.refresh(), by_path.refresh()
    side = repo.commit("side", {"side.md": "side"}, parent=old)
    merge = repo.git("commit-tree", "-p", side, "-p", tip, "-m", "Merge", f"{side}^{{tree}}")
    repo.git("update-ref", f"refs/heads/{branch.name}", merge)

    for each in (branch, by_path):
        assert each.refresh().mirror.trouble is None
        assert each.files() == repo.files(branch.name)


@local_only
def test_deepening_brings_older_commits_once(branch, repo, host):
    commits = [repo.commit(branch.name, {"a.md": f"{number}"}) for number in range(5)]
    branch.refresh()
    assert not branch.clone.has_commit(commits[0])

    assert deepen(branch.backend, branch.key, None, 3).shallow == (commits[2],)
    host.requests.clear()
    assert deepen(branch.backend, branch.key, None, 3).shallow == (commits[2],)
    assert host.requests == []
    assert deepen(branch.backend, branch.key, None).shallow == ()

    assert [commit.oid for commit in history.log(branch.clone, commits[-1])] == commits[::-1]
    assert branch.files(commits[0]) == {"a.md": b"0"}


@local_only
@pytest.mark.parametrize("noticed_by", ["push", "refresh"])
@pytest.mark.parametrize("damage", ["replaced", "rewound", "deleted"])
def test_a_branch_that_lost_commits_is_neither_overwritten_nor_followed(branch, repo, damage, noticed_by):
    first = branch.save({"a.md": "a"})
    second = branch.save({"b.md": "b"})
    branch.push()
    branch.save({"c.md": "c"})
    match damage:
        case "replaced":
            repo.commit(branch.name, {"x.md": "x"}, orphan=True)
        case "rewound":
            repo.git("update-ref", f"refs/heads/{branch.name}", first)
        case "deleted":
            repo.delete_branch(branch.name)
    tip = repo.head(branch.name)

    getattr(branch, noticed_by)()
    branch.save({"d.md": "d"})
    assert branch.push() is None

    assert branch.mirror.trouble.kind == ("deleted" if damage == "deleted" else "rewritten")
    assert repo.head(branch.name) == tip == branch.refresh().mirror.tip
    assert sorted(branch.files()) == ["a.md", "b.md", "c.md", "d.md"]

    repo.git("update-ref", f"refs/heads/{branch.name}", second)
    branch.refresh()
    branch.push()
    assert repo.files(branch.name) == branch.files()


@local_only
def test_one_answer_from_a_lagging_replica_does_not_condemn_a_branch(branch, monkeypatch):
    first = branch.save({"a.md": "a"})
    branch.save({"b.md": "b"})
    branch.push()
    real, lagging = SmartRemote.list_branches, [Refs({branch.name: first}, "main")]
    monkeypatch.setattr(SmartRemote, "list_branches", lambda *args: lagging.pop() if lagging else real(*args))

    assert branch.refresh().mirror.trouble is None


@local_only
def test_an_answer_that_a_push_overtook_does_not_move_the_mirror_back(branch, repo, monkeypatch):
    branch.save({"a.md": "a"})
    branch.push()
    repo.commit(branch.name, {"b.md": "b"})
    real = SmartRemote.list_branches

    def overtaken(*arguments):
        monkeypatch.setattr(SmartRemote, "list_branches", real)
        refs = real(*arguments)
        branch.save({"c.md": "c"})
        branch.push()
        return refs

    monkeypatch.setattr(SmartRemote, "list_branches", overtaken)
    mirror = branch.refresh().mirror

    assert (mirror.head, mirror.remote_head, mirror.trouble) == (repo.head(branch.name), mirror.head, None)


def test_replay_sends_the_corrected_files_and_none_of_the_replaced_commits(branch, repo):
    pushed = branch.save({"a.md": "a"})
    branch.push()
    repo.reject("Push protection")
    replaced = branch.save({"b.md": "not for the host", "c.md": "c"})
    branch.push()
    repo.accept()

    head = replay_with(branch, {"b.md": "corrected"}).head
    branch.save({"d.md": "d"}, base=replaced)
    branch.push()

    assert [commit.id for commit in repo.log(branch.name)][1:] == [head, pushed]
    assert repo.files(branch.name) == encoded({"a.md": "a", "b.md": "corrected", "c.md": "c", "d.md": "d"})
    assert "not for the host" not in repo.git("log", "-p", "--all")
    assert replaced not in repo.git("cat-file", "--batch-check", "--batch-all-objects")
    assert branch.files(replaced)["b.md"] == b"not for the host"


@local_only
def test_replay_on_a_rewritten_branch_keeps_its_new_files_and_names_what_it_overrides(branch, repo):
    branch.save({"a.md": "a", "old.md": "old", "log.jsonl": "1\n"})
    branch.push()
    branch.save({"old.md": None})
    theirs = {"a.md": "theirs", "old.md": "old", "new.md": "new", "log.jsonl": "1\n"}
    tip = repo.commit(branch.name, theirs, orphan=True)

    mirror = replay_with(branch, {})
    branch.push()

    assert repo.files(branch.name) == encoded({"a.md": "a", "new.md": "new", "log.jsonl": "1\n"})
    assert repo.log(branch.name)[0].parents == [tip]
    assert [item.path for item in mirror.overridden] == ["a.md"]


@local_only
def test_replay_makes_a_deleted_branch_again_from_a_new_root(branch, repo):
    branch.save({"a.md": "a"})
    branch.push()
    repo.delete_branch(branch.name)
    repo.git("gc", "--quiet", "--prune=now")

    replay_with(branch, {"b.md": "b"})
    branch.push()

    assert [commit.parents for commit in repo.log(branch.name)] == [[]]
    assert sorted(repo.files(branch.name)) == ["a.md", "b.md"]
    repo.fsck()


@local_only
def test_taking_the_remote_follows_it_and_keeps_the_old_head_readable(branch, repo, host):
    branch.save({"a.md": "a"})
    branch.push()
    dropped = branch.save({"b.md": "b"})
    repo.commit(branch.name, {"x.md": "x"}, orphan=True)

    mirror = take_remote(branch.backend, branch.refresh().mirror).commit(branch.backend)

    assert (branch.files(), mirror.trouble, mirror.replaced[0].head) == ({"x.md": b"x"}, None, dropped)
    assert sorted(branch.files(dropped)) == ["a.md", "b.md"]
    assert branch.push() is None
    assert len(host.pushes) == 1


@local_only
def test_a_choice_made_during_a_push_never_leads_to_a_force_push(branch, repo, monkeypatch):
    branch.save({"a.md": "a"})
    branch.push()
    under_way, real = branch.save({"b.md": "b"}), SmartRemote.push

    def overtaken(*arguments):
        monkeypatch.setattr(SmartRemote, "push", real)
        replay_with(branch, {"c.md": "c"})
        return real(*arguments)

    monkeypatch.setattr(SmartRemote, "push", overtaken)
    branch.push()

    assert under_way in [commit.id for commit in repo.log(branch.name)]
    assert sorted(repo.files(branch.name)) == ["a.md", "b.md", "c.md"]


def test_a_save_takes_effect_only_with_the_callers_own_writes(branch):
    unmet = Put(Key("receipt", "one"), {}, expect="a version that is not there")

    def attempt(mirror):
        return branch.prepare(mirror, {"a.md": "a"}).commit(branch.backend, unmet)

    with pytest.raises(ConditionFailed):
        exclusively(branch.backend, branch.key, attempt)

    assert not branch.mirror.stored
    assert branch.push() is None


def test_savers_in_different_processes_take_turns(backend, repo, monkeypatch):
    monkeypatch.setattr(lease, "one_thread", lambda *_: nullcontext())
    branch, attempts = Branch(backend, repo.url), []

    def save(number):
        def attempt(mirror):
            attempts.append(number)
            return branch.prepare(mirror, {f"{number}.md": "x"}, base=None).commit(backend)

        exclusively(backend, branch.key, attempt, seconds=120)

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(save, range(12)))

    assert len(branch.files()) == 12
    assert len(attempts) <= 3 * 12


def test_a_saver_waits_out_a_crashed_holder_and_is_told_to_retry_past_its_deadline(backend, repo, clock):
    branch = Branch(backend, repo.url)
    Lease(mirror=branch.key.row, until=clock.now() + 60).save(backend.table)

    with pytest.raises(Unavailable) as raised:
        branch.save({"a.md": "a"}, seconds=0.1)
    assert raised.value.retry_after
    clock.advance(60)

    assert branch.save({"a.md": "a"}) == branch.mirror.head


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
    observe(branch.backend, branch.key, None, syncing=Syncing(source="main", on_stale=SYNC))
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

    mirror = observe(branch.backend, branch.key, None, syncing=Syncing(source="main"))

    assert mirror.head is None
    assert history.merge_base(branch.clone, mirror.remote_head, mirror.source_head) == fork


@local_only
def test_a_sync_mirror_goes_on_from_a_rewritten_branch_only_when_told_to(branch, repo):
    observe(branch.backend, branch.key, None, syncing=Syncing(source="main", on_stale=SYNC))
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
    observe(branch.backend, branch.key, None, syncing=Syncing(source="main", pushes=False))

    assert sync(branch, {"a.md": "a"}).unpushed == 0
    assert branch.push() is None
    assert host.pushes == []
