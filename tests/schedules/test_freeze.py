"""The freeze, against real sync and real git."""

import pytest

from tests.support.backends import published
from tests.support.synced import SyncedAgent
from tests.support.work import settle


@pytest.fixture
def repo(host):
    return host.create(files={"README.md": "An agent\n"})


@pytest.fixture
def red(backend, api, repo):
    """An agent with an hourly schedule, whose last push was rejected."""
    agent = SyncedAgent(backend, api).connect(repo, interval_seconds=86_400)
    agent.api.post("/schedules", {"name": "hourly", "cron": "@hourly"}).ok()
    agent.save({"plan.md": "1\n"})
    repo.reject("GH013: not today")
    assert agent.api.post("/git/sync").status >= 400
    assert agent.status()["state"] == "red"
    return agent


def next_run(agent, clock):
    clock.advance(3600)
    settle(agent.backend)
    return agent.api.get("/runs").ok()["runs"][0]


def test_runs_are_skipped_with_the_reason_while_sync_is_red_and_then_go_on(red, repo, backend, clock):
    red.api.patch("/git", {"freeze_schedules": True}).ok()
    skipped = next_run(red, clock)
    assert skipped["status"] == "skipped"
    assert "not today" in skipped["reason"]
    repo.accept()
    red.sync()
    dispatched = next_run(red, clock)
    assert (dispatched["status"], dispatched["reason"]) == ("dispatched", None)
    assert [event.detail["run_id"] for event in published(backend) if event.type == "Run Due"] == [dispatched["id"]]


@pytest.mark.local_only
def test_the_freeze_lifts_for_an_agent_that_was_suspended_meanwhile(backend, api, repo, host, clock):
    agent = SyncedAgent(backend, api).connect(repo, freeze_schedules=True)
    agent.api.post("/schedules", {"name": "hourly", "cron": "@hourly"}).ok()
    host.fail(503)
    assert agent.api.post("/git/pull").status == 502
    agent.api.post("/suspend").ok()
    assert next_run(agent, clock)["status"] == "skipped"

    host.heal()
    clock.advance(901)
    settle(backend)

    assert next_run(agent, clock)["status"] == "dispatched"


@pytest.mark.local_only
def test_work_left_uncommitted_by_a_suspension_does_not_freeze_for_good(backend, api, repo, clock):
    agent = SyncedAgent(backend, api).connect(repo, auto_sync=True, freeze_schedules=True)
    agent.sync()
    agent.api.post("/suspend").ok()
    agent.save({"plan.md": "1\n"})
    for seconds in (0, 901, 86_400, 901):
        clock.advance(seconds)
        settle(backend)

    assert (agent.status()["frozen"], repo.files(agent.branch).get("plan.md")) == (False, b"1\n")


@pytest.mark.local_only
def test_without_the_freeze_a_red_agent_runs(red, clock):
    assert next_run(red, clock)["status"] == "dispatched"
