import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from agentkeep.hosts.repository import Repository
from agentkeep.hosts.smart_http import SmartRemote
from agentkeep.mirror.due_index import oldest_unpushed_seconds, push_job
from agentkeep.mirror.push import job
from agentkeep.mirror.push.job import push_repository
from agentkeep.mirror.push.pacing import Pace
from agentkeep.mirror.push.wait import await_push
from agentkeep.mirror.transitions import request_push
from agentkeep.rules.hosts import Credential, host_of
from agentkeep.stores.work import Due
from tests.support.githost import token_in
from tests.support.mirrors import Branch
from tests.support.texts import github_token

local_only = pytest.mark.local_only


def during_next_push(monkeypatch, action):
    """Run `action` after the pusher has read the mirror, just before its request leaves."""
    push = SmartRemote.push

    def interrupted(*arguments):
        monkeypatch.setattr(SmartRemote, "push", push)
        action()
        return push(*arguments)

    monkeypatch.setattr(SmartRemote, "push", interrupted)


def test_a_checkout_a_save_and_its_push_cost_two_requests_on_one_connection(branch, repo, host):
    branch.refresh()
    branch.save({"a.md": "one\n"})
    branch.push()
    host.requests.clear()

    branch.refresh()
    commit = branch.save({"notes/b.md": "two\n"})
    assert Due.get(branch.backend.table, push_job(branch.key.repository).key)
    assert branch.push() is None

    assert (len(host.requests), host.connections) == (2, 1)
    assert repo.head(branch.name) == commit == branch.mirror.remote_head
    assert repo.files(branch.name) == {"a.md": b"one\n", "notes/b.md": b"two\n"}
    assert branch.mirror.created_branch
    assert branch.mirror.unpushed == 0
    repo.fsck()


def test_a_moved_remote_is_merged_so_that_the_save_wins_and_says_so(branch, repo):
    repo.commit(branch.name, {"a.md": "base\n", "log.jsonl": "1\n"})
    branch.refresh()
    saved = branch.save({"a.md": "saved\n", "log.jsonl": "1\n2\n"})
    theirs = repo.commit(branch.name, {"a.md": "by hand\n", "b.md": "new\n", "log.jsonl": "1\n2\n"})

    branch.push()

    merge = repo.log(branch.name)[0]
    assert merge.parents == [saved, theirs]
    assert "- a.md" in merge.message
    assert repo.files(branch.name) == {"a.md": b"saved\n", "b.md": b"new\n", "log.jsonl": b"1\n2\n2\n"}
    assert [(each.path, each.commit, each.lost_commit) for each in branch.overrides] == [("a.md", merge.id, theirs)]
    assert not branch.mirror.created_branch
    repo.fsck()


def test_two_owners_who_both_start_the_branch_keep_both_files(branch, repo):
    other = replace(branch, owner="bob")
    branch.save({"a.md": "a"})
    other.save({"b.md": "b"})

    branch.push()

    assert repo.files(branch.name) == {"a.md": b"a", "b.md": b"b"}
    assert len(repo.log(branch.name)[0].parents) == 2
    repo.fsck()


def test_a_push_whose_answer_is_lost_makes_one_commit(branch, repo, host):
    commit = branch.save({"log.jsonl": "1\n"})
    host.fail("lose-answer", times=1)

    assert branch.push() is None

    assert [logged.id for logged in repo.log(branch.name)] == [commit]
    assert len(host.pushes) == 1
    assert (branch.mirror.remote_head, branch.mirror.trouble, branch.mirror.created_branch) == (commit, None, True)


@local_only
def test_a_crash_after_the_push_is_repaired_even_if_people_have_built_on_it(branch, repo, monkeypatch):
    branch.save({"log.jsonl": "1\n"})
    with monkeypatch.context() as patch:
        patch.setattr(job, "update", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            branch.push()
    for number in range(3):
        repo.commit(branch.name, {f"{number}.md": "x"})
    branch.save({"log.jsonl": "1\n2\n"})

    branch.push()

    assert repo.files(branch.name)["log.jsonl"] == b"1\n2\n"
    assert len(repo.files(branch.name)) == 4


def test_a_save_made_during_a_push_is_pushed_too(branch, repo, monkeypatch):
    branch.save({"a.md": "a"})
    during_next_push(monkeypatch, lambda: branch.save({"b.md": "b"}))

    assert branch.push() is None

    assert repo.files(branch.name) == {"a.md": b"a", "b.md": b"b"}


@local_only
def test_an_outage_backs_off_and_the_push_follows_with_no_new_save(branch, repo, host):
    clock, commit = branch.backend.clock, branch.save({"a.md": "a"})
    host.fail(503)
    waits = []
    for _ in range(11):
        waits.append(branch.push() - clock.now())
        clock.advance(waits[-1])

    assert [round(wait) for wait in waits] == [2, 4, 8, 16, 32, 64, 128, 256, 300, 300, 300]
    assert branch.mirror.trouble.kind == "unreachable"
    assert oldest_unpushed_seconds(branch.backend) > sum(waits)
    host.heal()
    assert branch.push() is None
    assert repo.head(branch.name) == commit
    assert oldest_unpushed_seconds(branch.backend) == 0


@local_only
def test_a_rate_limit_is_obeyed_by_new_saves_and_other_branches_too(branch, repo, host):
    other = replace(branch, name="memory/other")
    branch.save({"a.md": "a"})
    host.fail(429, times=1, headers={"Retry-After": "90"})
    branch.push()
    branch.save({"b.md": "b"})
    other.save({"c.md": "c"})

    assert branch.push() - branch.backend.clock.now() == pytest.approx(90, abs=5)
    assert len(host.requests) == 1

    branch.backend.clock.advance(91)
    branch.push()
    assert repo.branches() == ["main", "memory/notes", "memory/other"]


def test_a_rejection_gets_one_attempt_and_one_more_for_each_save_or_request(branch, repo, host):
    secret = github_token()
    repo.reject(f"GH013: rule violations found in {secret}")
    branch.save({"a.md": "a"})

    assert branch.push() is None
    branch.backend.clock.advance(86_400)
    assert branch.push() is None

    trouble = branch.mirror.trouble
    assert (len(host.pushes), trouble.kind, trouble.next_attempt) == (1, "rejected", None)
    assert "GH013: rule violations" in trouble.reason
    assert secret not in trouble.reason
    branch.save({"b.md": "b"})
    branch.push()
    assert (len(host.pushes), branch.mirror.unpushed) == (2, 2)
    repo.accept()
    request_push(branch.backend, branch.key)
    branch.push()
    assert repo.files(branch.name) == {"a.md": b"a", "b.md": b"b"}


@local_only
def test_a_branch_whose_name_clashes_is_rejected_with_the_reason(branch, repo):
    repo.commit("memory", {"x": "x"})
    branch.save({"a.md": "a"})

    assert branch.push() is None

    assert branch.mirror.trouble.kind == "rejected"
    assert "'refs/heads/memory' exists" in branch.mirror.trouble.reason


@local_only
def test_a_lock_held_on_the_host_is_no_rejection(branch, repo):
    lock = repo.path / "refs/heads/memory/notes.lock"
    lock.parent.mkdir()
    lock.touch()
    branch.save({"a.md": "a"})

    assert branch.push() is not None
    assert branch.mirror.trouble.kind == "unreachable"


@local_only
@pytest.mark.parametrize("hook", ["pre-receive", "update"])
def test_one_rejected_branch_does_not_hold_up_the_others(branch, repo, hook):
    branches = [replace(branch, name=f"memory/{number}") for number in range(5)]
    for each in branches:
        each.save({"a.md": each.name})
    repo.reject("Not this one", branch="memory/3", hook=hook)

    assert branch.push() is None

    assert repo.branches() == ["main", "memory/0", "memory/1", "memory/2", "memory/4"]
    assert [each.name for each in branches if each.mirror.trouble] == ["memory/3"]
    assert "Not this one" in branches[3].mirror.trouble.reason


def test_branches_travel_together_by_credential_and_a_bad_one_stops_only_its_own(branch, repo, host):
    repo.git("config", "receive.fsckObjects", "true")
    repo.git("config", "receive.unpackLimit", "1")
    host.require_token("good")
    branches = [replace(branch, name=f"memory/{name}") for name in ("good-1", "bad-1", "good-2", "good-3")]
    for each in branches:
        each.save({"same.md": "the same blob"})

    def credential_for(mirror):
        name = mirror.identity.branch.removeprefix("memory/")[:-2]
        return Credential(name, name, host_of(repo.url))

    again = push_repository(branch.backend, branch.key.repository.digest, credential_for)

    assert sorted(map(token_in, host.requests)) == ["bad", "good"]
    assert repo.branches() == ["main", "memory/good-1", "memory/good-2", "memory/good-3"]
    assert branches[1].mirror.trouble.kind == "denied"
    assert again == branches[1].mirror.trouble.at + 3600


def test_github_gets_a_burst_and_then_six_pushes_a_minute():
    pace, now, times = Pace(repository="r"), 1000.0, []
    for _ in range(9):
        now = max(now, pace.allows_at("anyone"))
        pace = pace.after_push(Repository(url="https://github.com/acme/notes.git"), now)
        times.append(now - 1000)

    assert times == [0, 0, 0, 0, 0, 0, 10, 20, 30]
    assert pace.after_push(Repository(url="https://git.example.com/notes.git"), now) == pace


@pytest.mark.slow
@local_only
def test_fifty_writers_keep_every_row_in_at_most_ten_pushes(backend, repo, host):
    branch, done = Branch(backend, repo.url), threading.Event()
    base = branch.save({"log.jsonl": ""})

    def keep_pushing():
        while not done.wait(0.005):
            branch.push()

    def write(number):
        time.sleep(number * 0.03)
        commit = branch.save({f"{number}.md": "x", "log.jsonl": '{"event": "ran"}\n'}, base)
        return await_push(backend, branch.key, commit, 60)

    with ThreadPoolExecutor(51) as pool:
        pushing = pool.submit(keep_pushing)
        try:
            assert all(pool.map(write, range(50)))
        finally:
            done.set()
        pushing.result()

    files = repo.files(branch.name)
    assert (len(files), files["log.jsonl"].count(b"\n")) == (51, 50)
    assert len(host.pushes) <= 10
    repo.fsck()


class PushingQueue:
    """Runs the pusher at once, in the thread that wakes it."""

    branch = None

    def send(self, messages):
        if self.branch:
            self.branch.push()


@local_only
@pytest.mark.parametrize(("failures", "pushed"), [(4, True), (None, False)])
def test_waiting_wakes_the_pusher_for_a_retry_and_gives_up_after_three(hurried, repo, host, failures, pushed):
    queue, clock = PushingQueue(), hurried.clock
    branch = Branch(replace(hurried, queue=queue), repo.url)
    commit = branch.save({"a.md": "a"})
    host.fail(503, times=failures)
    branch.push()
    queue.branch, started = branch, clock.now()

    assert await_push(branch.backend, branch.key, commit, 600) is pushed
    assert clock.now() - started < 30


@local_only
def test_waiting_ends_at_once_on_a_rejection(branch, repo):
    first = branch.save({"a.md": "a"})
    branch.save({"b.md": "b"})
    branch.push()
    repo.reject("No")
    refused = branch.save({"c.md": "c"})
    branch.push()
    started = branch.backend.clock.now()

    assert await_push(branch.backend, branch.key, first, 600)
    assert not await_push(branch.backend, branch.key, refused, 600)
    assert branch.backend.clock.now() - started < 30
