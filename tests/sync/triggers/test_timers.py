import hmac
from urllib.parse import urlencode

import pytest

from agentkeep.stores.work import Due
from agentkeep.sync.binding import POLL, find_binding
from agentkeep.sync.triggers import polling, timing
from agentkeep.sync.worktree import changes
from tests.support.api import Api
from tests.support.github import push_webhook
from tests.support.synced import Recording, SyncedAgent
from tests.support.work import eventually, settle

SECRET = "shared with the host"


@pytest.fixture
def after(backend, clock):
    def wait(seconds):
        settle(backend)
        clock.advance(seconds)
        settle(backend)

    return wait


@pytest.mark.parametrize("mode", ["working-branch", "source"])
def test_the_timer_brings_a_persons_push_one_interval_after_connecting(unbound, repo, after, mode):
    unbound.connect(repo, mode=mode)
    unbound.save({"draft.md": "not for committing yet\n"})
    after(800)
    assert unbound.status()["state"] == "gray"
    after(101)
    assert "README.md" in unbound.files()

    repo.commit("main", {"new.md": "new\n"})
    after(903)

    assert unbound.files()["new.md"] == b"new\n"
    assert "draft.md" not in repo.files(unbound.branch)


def test_auto_sync_follows_a_snapshot_soon_and_is_not_put_off_by_more(unbound, repo, after):
    unbound.connect(repo, auto_sync=True)
    for number in range(2):
        unbound.save({f"{number}.md": "note\n"})
        after(6)
    assert {"0.md"} <= repo.files(unbound.branch).keys()
    after(11)
    assert unbound.files() == repo.files(unbound.branch)


@pytest.mark.local_only
def test_turning_auto_sync_on_commits_what_was_waiting(agent, repo, after):
    agent.sync()
    agent.save({"a.md": "a\n"})
    after(11)
    assert "a.md" not in repo.files(agent.branch)

    agent.api.patch("/git", {"auto_sync": True}).ok()
    after(11)
    assert "a.md" in repo.files(agent.branch)


@pytest.mark.local_only
def test_the_timer_commits_a_file_once_all_its_findings_are_allowed(unbound, repo, after):
    unbound.connect(repo, auto_sync=True)
    unbound.save({"notes.md": "".join(f"https://dana:{word}@example.org\n" for word in ("k3Jq9zLw", "p8Vt2mXc"))})
    after(11)

    for finding in unbound.status()["left_out"][0]["findings"]:
        assert "notes.md" not in repo.files(unbound.branch)
        unbound.api.post("/git/allow", {"finding": finding}).ok()
        after(903)

    assert "notes.md" in repo.files(unbound.branch)


@pytest.mark.parametrize("state", ["in step", "ignored change", "source", "conflict"])
def test_a_poll_that_finds_nothing_is_one_git_request_and_no_object_write(unbound, repo, host, backend, state):
    unbound.connect(repo, auto_sync=True, mode="source" if state == "source" else "working-branch").sync()
    if state == "conflict":
        repo.commit("main", {"README.md": "theirs\n"})
        unbound.save({"README.md": "ours\n"})
        unbound.stopped()
    elif state == "ignored change":
        unbound.save({"rows.db": "rows"})
    settle(backend)
    host.requests.clear()
    watched = Recording(backend)

    polling.poll(watched.backend, unbound.record.id)

    assert len(host.requests) == 1
    assert [call for call in watched.writes if call.startswith("objects")] == []


@pytest.mark.local_only
def test_a_sync_reads_what_changed_and_not_the_workspace(agent, backend, monkeypatch):
    agent.save({f"notes/{number}.md": f"{number}\n" for number in range(300)})
    agent.sync()
    looked_at, tracked_file = set(), changes.tracked_file
    monkeypatch.setattr(changes, "tracked_file", lambda *given: looked_at.add(given[2]) or tracked_file(*given))
    agent.save({"notes/7.md": "edited\n"})

    assert agent.sync()["committed"] == ["notes/7.md"]
    assert looked_at == {"notes/7.md"}


@pytest.mark.local_only
def test_polls_are_spread_over_the_interval(agent, backend):
    binding = find_binding(backend, agent.record.id)
    times = [timing.next_poll(binding.changed(id=f"{number * 2_654_435_761:x}"), 5000) for number in range(300)]
    assert 5000 < min(times) <= max(times) <= 5902
    assert {int(at % 900 // 60) for at in times} == set(range(15))


def test_the_timer_stops_while_suspended_and_resuming_pulls(follower, repo, host, backend, after):
    follower.api.post("/suspend").ok()
    repo.commit("main", {"new.md": "new\n"})
    host.requests.clear()
    after(901)
    assert (host.requests, Due.get(backend.table, follower.record.job(POLL).key)) == ([], None)

    follower.api.post("/resume").ok()
    after(0)
    assert "new.md" in follower.files()


@pytest.mark.local_only
def test_a_rate_limit_is_waited_out_whatever_is_saved(unbound, repo, host, after):
    unbound.connect(repo, auto_sync=True).sync()
    host.fail(429, headers={"Retry-After": "3000"})
    after(901)
    host.requests.clear()
    unbound.save({"a.md": "a\n"})
    after(2000)
    assert (host.requests, unbound.status()["state"]) == ([], "red")
    host.heal()
    after(1001)
    assert (unbound.status()["state"], "a.md" in repo.files(unbound.branch)) == ("green", True)


@pytest.fixture
def deliver(api, service):
    api.put("/api/platform", {"webhook_secret": SECRET}).ok()
    return lambda body, headers: Api(service.url, None).post("/api/webhooks/github", body, headers=headers)


def signed(body, event="push"):
    return body, {
        "X-GitHub-Event": event,
        "X-Hub-Signature-256": f"sha256={hmac.digest(SECRET.encode(), body, 'sha256').hex()}",
    }


def test_a_webhook_wakes_the_agents_of_that_repository_and_branch_only(agent, repo, host, backend, api, deliver):
    repo.commit("next", {}, parent=repo.head())
    elsewhere = host.create("acme/other", {"README.md": "other\n"})
    reader = SyncedAgent(backend, api, "reader").connect(repo, mode="source")
    others = [
        SyncedAgent(backend, api, "ahead").connect(repo, mode="source", source_branch="next"),
        SyncedAgent(backend, api, "stranger").connect(elsewhere, mode="source"),
    ]
    repo.commit("main", {"new.md": "new\n"})

    assert deliver(*push_webhook(SECRET, repo, "main")).ok() == {"waking": True}

    eventually(lambda: all("new.md" in each.files() for each in (agent, reader)))
    settle(backend)
    assert [each.status()["state"] for each in others] == ["gray", "gray"]

    repo.commit(agent.branch, {"review.md": "fine\n"})
    form = urlencode({"payload": push_webhook(SECRET, repo, agent.branch)[0]}).encode()
    deliver(*signed(form)).ok()
    eventually(lambda: "review.md" in agent.files())


@pytest.mark.local_only
def test_a_webhook_needs_the_signature_of_its_raw_body(agent, repo, api, backend, deliver):
    body, headers = push_webhook(SECRET, repo, "main")
    deliver(body + b" ", headers).refused(401, "bad_signature")
    deliver(body, {"X-GitHub-Event": "push"}).refused(401)
    deliver(*signed(b"[]")).refused(400)
    assert deliver(*signed(b'{"zen": "..."}', "ping")).ok() == {"waking": False}
    assert deliver(*signed(body.replace(b"refs/heads/", b"refs/tags/"))).ok() == {"waking": False}
    api.put("/api/platform", {"webhook_secret": None}).ok()
    deliver(*push_webhook("", repo, "main")).refused(401)

    settle(backend)
    assert agent.status()["state"] == "gray"
