"""One event and one record for each due time."""

import threading

import pytest

from agentkeep.agents import registry
from agentkeep.agents.receipts import Receipt
from agentkeep.errors import Unavailable
from agentkeep.jobs import runner
from agentkeep.jobs.handlers import handle_tick
from agentkeep.jobs.registry import JOBS
from agentkeep.schedules import cron, service
from agentkeep.schedules.records import job_of
from agentkeep.stores.work import wake
from tests.support.backends import published
from tests.support.work import eventually, settle

HOURLY = {"name": "hourly", "cron": "0 * * * *"}


def events(backend):
    return [event.detail for event in published(backend) if event.type == "Run Due"]


def test_a_due_time_is_one_event_and_one_record_however_many_ticks_come(scout, backend, clock):
    made = scout.post("/schedules", HOURLY | {"input": {"task": "triage"}}).ok()
    assert handle_tick(backend, {})["JobsDue"] == 0
    clock.advance(3600)
    for _ in range(3):
        handle_tick(backend, {})
    settle(backend)
    [run], [event] = scout.get("/runs").ok()["runs"], events(backend)
    assert (run["schedule"], run["status"], run["reason"]) == ("hourly", "dispatched", None)
    assert (event["run_id"], event["agent"], event["input"]) == (run["id"], "scout", {"task": "triage"})
    assert event["due_at"] == run["due_at"] == made["next_due_at"]
    assert scout.get("/schedules").ok()["schedules"][0]["next_due_at"] > made["next_due_at"]


def test_missed_ticks_are_caught_up_and_what_is_too_old_is_recorded(scout, backend, clock, monkeypatch):
    monkeypatch.setattr(cron, "MAX_CATCH_UP", 3)
    first = scout.post("/schedules", HOURLY).ok()["next_due_at"]
    clock.advance(10 * 3600)
    settle(backend)
    *caught_up, missed = scout.get("/runs").ok()["runs"]
    assert [each["run_id"] for each in events(backend)] == [run["id"] for run in reversed(caught_up)]
    assert [each["late_seconds"] // 3600 for each in events(backend)] == [2, 1, 0]
    assert (missed["status"], missed["missed"]) == ("skipped", 7)
    assert first in missed["reason"]


@pytest.mark.local_only
def test_a_run_does_not_wait_behind_the_agents_long_job(scout, backend, clock, monkeypatch):
    begun, done = threading.Event(), threading.Event()
    monkeypatch.setitem(JOBS, "long", lambda *_: begun.set() or (done.wait(60) and None))
    job = registry.by_name(backend, "scout").job("long")
    backend.table.transact(job.due(0))
    wake(backend, job)
    assert begun.wait(30)
    scout.post("/schedules", HOURLY).ok()
    clock.advance(3600)
    handle_tick(backend, {})
    try:
        eventually(lambda: events(backend), 30)
    finally:
        done.set()


@pytest.mark.parametrize("path", ["/schedules/hourly", ""])
def test_a_deleted_schedule_or_agent_has_no_more_runs(scout, backend, clock, path):
    scout.post("/schedules", HOURLY).ok()
    scout.delete(path).ok()
    clock.advance(3600)
    settle(backend)
    assert events(backend) == []


class Died(Exception):
    pass


@pytest.fixture
def job(backend, clock):
    """With no service running: a schedule with two times due. Returns its agent, and a function that runs its job."""
    agent = registry.create(backend, Receipt(backend), name="scout", owner="admin").agent
    service.create(backend, Receipt(backend), agent, "admin", service.NewSchedule(**HOURLY))
    clock.advance(2 * 3600)
    return agent, lambda: runner.run(backend, job_of(agent.id, "hourly").message().body)


def recorded(backend, agent):
    return [run.id for run in reversed(service.runs(backend, agent, None, after=None, limit=10)[0])]


@pytest.mark.parametrize("step", range(12))
def test_a_crash_around_any_write_loses_no_run_and_repeats_at_most_one_event(backend, job, monkeypatch, step):
    agent, run = job
    moments = iter(range(100))

    def crashing(write):
        def wrapped(*arguments):
            if next(moments) == step:
                raise Died
            write(*arguments)
            if next(moments) == step:
                raise Died

        return wrapped

    monkeypatch.setattr(backend.table, "transact", crashing(backend.table.transact))
    monkeypatch.setattr(backend.events, "publish", crashing(backend.events.publish))
    with pytest.raises(Died):
        run()
    run()
    sent = [each["run_id"] for each in events(backend)]
    assert len(recorded(backend, agent)) == 2
    assert list(dict.fromkeys(sent)) == recorded(backend, agent)
    between_event_and_record = step in (3, 4, 7, 8)
    assert len(sent) == 2 + between_event_and_record


@pytest.mark.parametrize("replaced", [False, True])
def test_runs_wait_while_the_bus_is_down_even_if_their_schedule_is_replaced(backend, clock, job, monkeypatch, replaced):
    def down(events):
        raise Unavailable("down")

    agent, run = job
    with monkeypatch.context() as patched:
        patched.setattr(backend.events, "publish", down)
        run()
    assert recorded(backend, agent) == []
    if replaced:
        service.delete(backend, Receipt(backend), agent, "hourly")
        service.create(backend, Receipt(backend), agent, "admin", service.NewSchedule(name="hourly", cron="@yearly"))
    clock.advance(10)
    run()
    assert [each["run_id"] for each in events(backend)] == recorded(backend, agent)
    assert len(events(backend)) == 2
