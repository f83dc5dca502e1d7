"""A sync that meets an outage, a refusal, a crash or another writer."""

import pytest

from agentkeep.agents.receipts import Receipt
from agentkeep.errors import Unavailable
from agentkeep.sync.engine import run
from agentkeep.sync.engine.plan import Planner
from agentkeep.sync.triggers import requests
from tests.support.work import eventually, settle


def test_a_failed_push_is_red_and_lands_later_with_nothing_new_edited(agent, repo, host, backend, clock):
    agent.save({"a.md": "a\n"})
    host.fail(503, only="push")

    problem = agent.api.post("/git/sync").refused(502)

    status = agent.status()
    assert (status["state"], status["ahead"], problem["sync"]["pushed"]) == ("red", 1, False)
    assert "503" in status["reason"]
    host.heal()
    clock.advance(400)
    settle(backend)
    eventually(lambda: agent.status()["state"] == "green")
    assert repo.head(agent.branch) == problem["sync"]["commit"]


def test_work_is_committed_while_the_host_is_down_and_pushed_when_it_returns(agent, repo, host, backend, clock):
    agent.sync()
    agent.save({"a.md": "a\n"})
    host.fail(503)

    assert agent.api.post("/git/sync").refused(502)["sync"]["committed"] == ["a.md"]
    assert agent.status()["state"] == "red"

    host.heal()
    clock.advance(400)
    settle(backend)
    eventually(lambda: agent.status()["state"] == "green")
    assert repo.files(agent.branch)["a.md"] == b"a\n"


@pytest.mark.local_only
def test_a_refused_push_gives_the_hosts_reason_and_the_timer_tries_again(agent, repo, backend, clock):
    repo.reject("GH013: signed commits only")
    assert "signed commits only" in agent.api.post("/git/sync").refused(422, "push_refused")["detail"]
    assert "signed commits only" in agent.status()["reason"]

    repo.accept()
    clock.advance(901)
    settle(backend)
    eventually(lambda: agent.status()["state"] == "green")
    assert repo.head(agent.branch)


@pytest.mark.local_only
def test_a_push_whose_answer_is_lost_makes_one_commit(agent, repo, host):
    host.fail("lose-answer", times=1)
    assert agent.sync()["state"] == "green"
    assert len(repo.log(agent.branch)) == 2


@pytest.mark.local_only
def test_a_repeated_request_is_a_replay(agent, repo):
    agent.save({"a.md": "a\n"})
    first = agent.api.post("/git/sync", {"message": "Add a note"}, key="once")
    agent.save({"b.md": "b\n"})
    second = agent.api.post("/git/sync", {"message": "Add a note"}, key="once")

    assert (second.ok(), second.headers["X-Idempotent-Replay"]) == (first.ok(), "true")
    assert repo.log(agent.branch)[0].message == "Add a note\n\nAgent: scout"


@pytest.mark.local_only
def test_a_sync_that_is_cut_short_after_landing_ends_green_with_one_commit(agent, repo, backend, monkeypatch):
    def fail_once(*_):
        monkeypatch.undo()
        raise Unavailable("The table is down.")

    agent.save({"a.md": "a\n"})
    monkeypatch.setattr(run, "request_push", fail_once)
    with pytest.raises(Unavailable):
        requests.sync(backend, agent.record, {"message": None}, Receipt(backend, "operation"))

    synced = requests.sync(backend, agent.record, {"message": None}, Receipt(backend, "operation"))

    assert (synced.committed, synced.state, len(repo.log(agent.branch))) == ((".gitignore", "a.md"), "green", 2)


@pytest.fixture
def meanwhile(monkeypatch):
    """Do something once, after the next plan is made and before it lands."""
    plan, pending = Planner.plan, []

    def plan_and_act(self, options):
        made = plan(self, options)
        while pending:
            pending.pop()()
        return made

    monkeypatch.setattr(Planner, "plan", plan_and_act)
    return pending.append


def test_a_save_during_a_sync_is_kept_for_the_next(agent, repo, meanwhile):
    agent.save({"a.md": "first\n", "b.md": "b\n"})
    meanwhile(lambda: agent.save({"a.md": "second\n", "b.md": None, "late.md": "late\n"}))

    assert agent.sync()["state"] == "yellow"

    assert (agent.files()["a.md"], repo.files(agent.branch)["a.md"]) == (b"second\n", b"first\n")
    assert agent.sync()["committed"] == ["a.md", "b.md", "late.md"]
    assert agent.files() == repo.files(agent.branch)


@pytest.mark.local_only
def test_a_save_during_a_sync_is_not_overwritten_by_what_arrives(agent, repo, meanwhile):
    agent.sync()
    repo.commit("main", {"README.md": "theirs\n"})
    meanwhile(lambda: agent.save({"README.md": "ours\n"}))

    assert agent.stopped()["paths"] == ["README.md"]
    assert agent.files()["README.md"] == b"ours\n"


def test_a_person_who_pushes_during_a_sync_is_merged_before_it_answers(agent, repo, meanwhile):
    agent.sync()
    agent.save({"a.md": "a\n"})
    meanwhile(lambda: repo.commit(agent.branch, {"b.md": "b\n"}))

    synced = agent.sync()

    assert (synced["committed"], synced["pulled"], synced["state"]) == (["a.md"], ["b.md"], "green")
    assert agent.files() == repo.files(agent.branch)
