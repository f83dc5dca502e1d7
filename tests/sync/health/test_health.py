import pytest

from agentkeep.agents import registry
from agentkeep.jobs.handlers import handle_tick
from agentkeep.sync.health.colour import Facts, Lag, health_of
from agentkeep.sync.health.events import STATE_CHANGED
from agentkeep.sync.health.facts import frozen_reason
from agentkeep.sync.health.status import statuses
from tests.support.backends import published
from tests.support.synced import Recording, SyncedAgent
from tests.support.work import eventually, settle

DAY = 86_400


@pytest.mark.parametrize(
    ("facts", "state", "reason"),
    [
        (Facts(observed=False), "gray", "Connected, and not yet synced or pulled."),
        (Facts(observed=False, failures=("It broke.",)), "red", "It broke."),
        (Facts(observed=True), "green", "The agent and the repository agree."),
        (Facts(observed=True, ahead=Lag(2, 0)), "yellow", "2 commits not pushed."),
        (
            Facts(observed=True, behind=Lag(1, 5), uncommitted=Lag(1200, 9)),
            "yellow",
            "1,200 files uncommitted, 1 commit not pulled.",
        ),
        (Facts(observed=True, behind=Lag(1, -1)), "red", "Out of step for more than 24 hours: 1 commit not pulled."),
        (Facts(observed=True, failures=("It broke.",), ahead=Lag(1, DAY)), "red", "It broke."),
    ],
)
def test_the_colour_follows_from_the_facts_and_the_time(facts, state, reason):
    health = health_of(facts, now=DAY, stale_after=DAY)
    assert (health.state, health.reason) == (state, reason)


def test_a_change_shows_at_once_and_reading_changes_nothing(agent, backend, service, host, clock):
    agent.sync()
    service.close()  # so that no review can have seen what follows
    agent.save({"cache.db": "ignored"})
    clock.advance(DAY)
    agent.save({"a.md": "a\n"})
    clock.advance(DAY - 60)
    agent.save({"b.md": "b\n"})
    host.requests.clear()
    watched = Recording(backend)

    [status] = statuses(watched.backend, [agent.record])
    clock.advance(120)
    [later] = statuses(watched.backend, [agent.record])

    assert (status.state, status.uncommitted_paths, later.state) == ("yellow", ("a.md", "b.md"), "red")
    assert (watched.writes, host.requests) == ([], [])


@pytest.mark.slow
@pytest.mark.local_only
def test_age_outlives_pulls_and_ends_when_the_change_is_undone(agent, repo, clock):
    agent.sync()
    agent.save({"a.md": "a\n"})
    clock.advance(DAY - 60)
    repo.commit("main", {"b.md": "b\n"})
    assert agent.pull()["state"] == "yellow"
    clock.advance(120)
    assert agent.status()["state"] == "red"

    agent.save({"a.md": None, "c.md": "c\n"})
    assert agent.status()["state"] == "yellow"


def test_every_change_of_colour_is_one_event_and_red_agents_are_counted(agent, repo, backend, clock):
    seen = []

    def colours_become(*expected):
        def look():
            seen[:] = [event.detail for event in published(backend) if event.type == STATE_CHANGED]
            return [detail["state"] for detail in seen][-len(expected) :] == list(expected)

        eventually(look)
        return handle_tick(backend, {})["RedAgents"]

    agent.api.patch("/git", {"interval_seconds": 7 * DAY}).ok()
    agent.sync()
    agent.save({"a.md": "a\n"})
    assert colours_become("green", "yellow") == 0
    settle(backend)
    clock.advance(DAY + 1)
    settle(backend)
    assert colours_become("yellow", "red") == 1
    agent.sync()
    assert colours_become("red", "green") == 0
    agent.api.delete("/git").ok()
    colours_become("gray")

    assert [(each["previous"], each["state"]) for each in seen] == [
        ("gray", "green"), ("green", "yellow"), ("yellow", "red"), ("red", "green"), ("green", "gray")
    ]  # fmt: skip
    assert (seen[2]["agent"], seen[2]["branch"], "24 hours" in seen[2]["reason"]) == ("scout", agent.branch, True)


@pytest.mark.slow
def test_a_push_that_lands_by_itself_is_announced(agent, host, backend, clock):
    host.fail(503, only="push")
    agent.api.post("/git/sync").refused(502)
    eventually(lambda: handle_tick(backend, {})["RedAgents"] == 1)

    host.heal()
    clock.advance(400)  # less than the interval: only the pusher runs
    settle(backend)

    eventually(lambda: [event.detail["state"] for event in published(backend)] == ["red", "green"])


def test_one_call_lists_the_fleet_and_reads_no_object(agent, repo, api, backend):
    agent.sync()
    agent.save({"a.md": "a\n"})
    SyncedAgent(backend, api, "reader").connect(repo, mode="source").pull()
    api.agent("alone")
    settle(backend)

    first = api.get("/api/git/status", limit=2).ok()
    rest = api.get("/api/git/status", cursor=first["next"]).ok()

    colours = [(each["agent"], each["state"]) for each in first["agents"] + rest["agents"]]
    assert colours == [("alone", "gray"), ("reader", "green"), ("scout", "yellow")]
    assert api.as_role("user", "dana").get("/api/git/status").ok() == {"agents": [], "next": None}
    watched = Recording(backend)
    statuses(watched.backend, registry.page(backend, None)[0])
    assert watched.calls == ["table.get_many"] * 2


def test_the_freeze_holds_while_red_and_lifts_by_itself(agent, host, backend, clock):
    agent.sync()
    host.fail(503)
    agent.api.post("/git/pull").refused(502)
    assert (agent.status()["frozen"], frozen_reason(backend, agent.record)) == (False, None)

    agent.api.patch("/git", {"freeze_schedules": True}).ok()
    assert agent.status()["frozen"]
    assert "The last pull failed" in frozen_reason(backend, agent.record)

    host.heal()
    clock.advance(60)
    settle(backend)
    assert (agent.status()["frozen"], frozen_reason(backend, agent.record)) == (False, None)


@pytest.mark.local_only
def test_a_suspended_agent_goes_gray_and_is_green_again_once_it_has_looked(agent, backend, clock):
    agent.api.patch("/git", {"freeze_schedules": True}).ok()
    agent.sync()
    agent.api.post("/suspend").ok()
    settle(backend)
    looked = agent.status()["checked_at"]

    clock.advance(DAY + 60)
    settle(backend)

    status = agent.status()
    assert (status["state"], status["checked_at"], status["frozen"]) == ("gray", looked, False)
    assert f"last looked at on {looked[:10]} at {looked[11:19]} UTC" in status["reason"]
    agent.api.post("/resume").ok()
    settle(backend)
    eventually(lambda: [event.detail["state"] for event in published(backend)][-2:] == ["gray", "green"])


@pytest.mark.local_only
@pytest.mark.parametrize("failing", [None, pytest.param("push", marks=pytest.mark.slow)])
def test_last_in_step_is_the_last_sync_that_reached_the_host(agent, host, clock, failing):
    agent.sync()
    in_step = agent.status()["synced_at"]
    host.fail(503, only=failing)
    for text in ("one\n", "two\n"):
        clock.advance(100)
        agent.save({"a.md": text})
        agent.api.post("/git/sync").refused(502)
        assert agent.status()["synced_at"] == in_step

    host.heal()
    agent.sync()
    assert agent.status()["synced_at"] > in_step
