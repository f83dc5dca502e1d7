"""Messages and S3's events that are lost, doubled or late, and long runs of bad luck."""

import pytest

from agentkeep.errors import AgentkeepError
from tests.faults.scenarios import SCENARIOS, memory, sync
from tests.faults.trials import judge, play
from tests.faults.world import HOUR, MINUTE

FATES = {"lost": [], "doubled": [0, 0], "late": [10 * MINUTE], "repeated hours later": [0, 2 * HOUR]}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_every_message_and_event_may_be_lost_doubled_or_late(lab, scenario):
    for fate in lab.choose(list(FATES), 2):
        with lab.arranged(scenario) as arranged:
            arranged.world.queues.fate = FATES[fate].copy
            play(arranged, None)


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_several_faults_in_one_run_lose_and_double_nothing(lab, scenario):
    """Up to four crashes and outages, which also strike the recovery from earlier ones, among unreliable messages."""
    for number in lab.choose(list(range(40)), 1):
        with lab.arranged(scenario) as arranged:
            world = arranged.world
            world.random.seed(f"{lab.seed} {number}")
            world.queues.fate = lambda world=world: world.random.choice([[0], *FATES.values()])
            play(arranged, storm(world.random), excuses=(AgentkeepError, OSError))


def storm(chance):
    strikes = {chance.randrange(60)}
    for _ in range(3):
        strikes.add(max(strikes) + chance.randrange(1, 40))

    def plan(point, process, outage):
        if point.number in strikes:
            if chance.random() < 0.5:
                process.crash()
            raise outage()

    return plan


@pytest.mark.parametrize("scenario", [memory.PushOntoMovedBranch, sync.AutoSync])
@pytest.mark.parametrize("store", ["table", "objects", "queue", "secrets", "events"])
def test_a_long_outage_of_one_store_leaves_no_dead_letter_and_no_failure(lab, scenario, store):
    def plan(point, process, outage):
        if point.call.startswith(f"{store}.") and point.role in ("pusher", "worker", "tick"):
            raise outage()

    with lab.arranged(scenario) as arranged:
        world = arranged.world
        world.injector.plan, world.injector.spared = plan, ()
        with world.client() as client:
            arranged.act(client.agent("scout"))
        for _ in range(8):
            world.wait(2 * MINUTE)
        world.injector.plan = None
        judge(arranged)
