"""Bringing a mirror up to date, and taking turns to save to it."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace

import pytest

from agentkeep.errors import HostDenied, HostUnreachable, Unavailable
from agentkeep.git import history
from agentkeep.hosts.smart_http import SmartRemote
from agentkeep.mirror import lock
from agentkeep.mirror.due_index import FETCH
from agentkeep.mirror.fetch_job import fetch_mirror
from agentkeep.mirror.lock import MirrorLock, exclusively
from agentkeep.mirror.refresh import deepen, refresh
from agentkeep.stores.table import ConditionFailed, Key, Put
from agentkeep.stores.work import Due
from tests.support.mirrors import Branch

local_only = pytest.mark.local_only


def stored_packs(branch):
    return [info.key for info in branch.backend.objects.scan(branch.key.prefix)]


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


def test_a_save_takes_effect_only_with_the_callers_own_writes(branch):
    unmet = Put(Key("receipt", "one"), {}, expect="a version that is not there")

    def attempt(mirror):
        return branch.prepare(mirror, {"a.md": "a"}).commit(branch.backend, unmet)

    with pytest.raises(ConditionFailed):
        exclusively(branch.backend, branch.key, attempt)

    assert not branch.mirror.stored
    assert branch.push() is None


def test_savers_in_different_processes_take_turns(backend, repo, monkeypatch):
    monkeypatch.setattr(lock, "one_thread", lambda *_: nullcontext())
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
    MirrorLock(mirror=branch.key.row, until=clock.now() + 60).save(backend.table)

    with pytest.raises(Unavailable) as raised:
        branch.save({"a.md": "a"}, seconds=0.1)
    assert raised.value.retry_after
    clock.advance(60)

    assert branch.save({"a.md": "a"}) == branch.mirror.head
