"""A real git host over HTTP that misbehaves, and then recovers. Nobody acts on the recovery."""

import pytest

from agentkeep.errors import HostDenied, HostUnreachable
from tests.faults.scenarios import memory, sync
from tests.faults.trials import judge
from tests.faults.world import MINUTE

PASSING = ["hang", "cut", "html", "empty", "lose-answer", 429, 500, 502, 503]
DENIALS = [401, 403]


def arranged(lab, scenario, kind):
    """Only a hang needs a short timeout, which a busy machine could also meet."""
    return lab.arranged(scenario, over_http=True, **({"git_timeout_seconds": 0.5} if kind == "hang" else {}))


def requests_that_can(kind):
    """An empty answer to a download means that the host speaks the older protocol, and is no fault."""
    return {"lose-answer": ["push"], "empty": [None, "push"]}.get(kind, [None, "push", "download"])


def break_host(world, kind, only):
    world.host.fail(kind, only=only)
    world.host.requests.clear()


@pytest.mark.parametrize("kind", PASSING + DENIALS)
def test_memory_is_saved_meanwhile_says_why_it_is_not_pushed_and_catches_up(lab, kind):
    for only in lab.choose(requests_that_can(kind), 1):
        with arranged(lab, memory.PushOntoMovedBranch, kind) as scenario, scenario.world.client() as client:
            world, agent = scenario.world, client.agent("scout")
            break_host(world, kind, only)
            scenario.act(agent)
            world.wait(MINUTE)
            status = agent.memory().status()
            if kind != "lose-answer":  # There the next look finds that the push landed.
                assert status["state"] == ("denied" if kind in DENIALS else "pending")
                assert world.repo_name in status["reason"]
            assert len(world.host.requests) < 20
            world.host.heal()
            judge(scenario)


@pytest.mark.parametrize("kind", PASSING + DENIALS)
def test_sync_turns_red_with_the_cause_keeps_the_work_and_turns_green_by_itself(lab, kind):
    for only in lab.choose(requests_that_can(kind), 1):
        with arranged(lab, sync.Sync, kind) as scenario, scenario.world.client() as client:
            world, agent = scenario.world, client.agent("scout")
            break_host(world, kind, only)
            if kind == "lose-answer":
                scenario.act(agent)
            else:
                with pytest.raises(HostDenied if kind in DENIALS else HostUnreachable):
                    scenario.act(agent)
                status = sync.status_of(agent)
                assert status["state"] == "red"
                assert world.repo_name in status["reason"]
            assert len(world.host.requests) < 20
            world.host.heal()
            judge(scenario)
