"""Running a scenario once for each point, with one fault at that point, and judging the world that it leaves."""

import random
import shutil
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from agentkeep.errors import AgentkeepError, HostUnreachable
from tests.faults.injection import Crash
from tests.faults.invariants import check_at_rest, check_host
from tests.faults.world import HOUR, MINUTE, World
from tests.support.githost import GitHost

_MOST_RUNS = 30


class Scenario:
    """`act` is run again, with the same keys, if its client died. Once it returns, its write is acknowledged.

    `rival` is what somebody else may do at any point, and `rivalled` tells `check` whether they did.
    """

    settings: dict = {}  # noqa: RUF012
    spared = ("tick",)  # Every tick is alike, so most scenarios leave its points out.
    needs_http = False  # A repository that is named by its path takes no credential.

    def __init__(self, world):
        self.world = world
        self.rivalled = False

    def arrange(self, client):
        client.create_agent("scout", repo=self.world.repo_name)

    def act(self, agent):
        raise NotImplementedError

    def rival(self, client):
        raise NotImplementedError

    def check(self, agent):
        raise NotImplementedError


@dataclass(frozen=True)
class Fault:
    """`excuses` are the errors that a user may be given, and must then get past by asking again."""

    strike: Callable
    excuses: tuple = ()
    applies: Callable = lambda point: True


def _crash(scenario, process, outage):
    process.crash()


def _outage(scenario, process, outage):
    raise outage()


def _overtaken(scenario, process, outage):
    scenario.world.wait(30)
    process.retry()


def _pause(scenario, process, outage):
    scenario.world.wait(3 * HOUR)
    scenario.world.wait(3 * HOUR)


def _full_disk(scenario, process, outage):
    scenario.world.fill_disk(5 * MINUTE)


def _rival(scenario, process, outage):
    scenario.rivalled = True
    with scenario.world.client("rival") as client:
        scenario.rival(client)
    scenario.world.deliver()


FAULTS = {
    "crash": Fault(_crash),
    "outage": Fault(_outage, excuses=(HostUnreachable, OSError)),
    "overtaken": Fault(_overtaken, applies=lambda point: point.role == "api"),
    "pause": Fault(_pause, excuses=(AgentkeepError,)),
    "rival": Fault(_rival),
    "full disk": Fault(_full_disk, excuses=(AgentkeepError, OSError)),
}


@dataclass
class Lab:
    """Makes fresh worlds, one at a time, which are alike down to their random ids."""

    folder: Path
    host: GitHost
    seed: int
    long: bool
    chance: random.Random

    @contextmanager
    def world(self, **options):
        options = {"over_http": self.long} | options
        try:
            with World(self.folder / "world", self.host, self.seed, **options) as world:
                yield world
        finally:
            self.host.heal()
            self.host.tokens = {}
            self.host.requests.clear()
            for made in (self.folder / "world", *self.host.root.iterdir()):
                shutil.rmtree(made)

    @contextmanager
    def arranged(self, kind, **options):
        with self.world(**kind.settings | options) as world:
            yield arrange(kind, world)

    def points(self, kind, **options):
        """Those of a run with no fault, which must pass too."""
        with self.arranged(kind, **options) as scenario:
            play(scenario, lambda *_: None)
            return scenario.world.injector.points

    def choose(self, things, few):
        """All of them in a long run, and otherwise a few that the seed picks."""
        return things if self.long or len(things) <= few else self.chance.sample(things, few)

    def trial(self, kind, name, point, **options):
        fault, struck = FAULTS[name], []

        def plan(reached, process, outage):
            if reached.number == point.number:
                struck.append(reached)
                fault.strike(scenario, process, outage)

        with self.arranged(kind, **options) as scenario:
            try:
                play(scenario, plan, fault.excuses)
                assert struck == [point], "The same seed made other calls."
            except Exception as error:
                error.add_note(f"{kind.__name__}: {name} at {point}, with --faults-seed={self.seed}")
                raise


def arrange(kind, world):
    scenario = kind(world)
    with world.client() as client:
        scenario.arrange(client)
    world.deliver()
    world.injector.spared = kind.spared
    return scenario


def play(scenario, plan, excuses=()):
    world = scenario.world
    world.injector.plan = plan
    run_until_done(world, scenario.act, excuses)
    world.deliver()
    world.injector.plan = None
    judge(scenario)


def run_until_done(world, act, excuses=(), agent="scout", machine="machine"):
    """Do as a job that is restarted does: run again if the client died, or met an error that it is told to retry."""
    for _ in range(_MOST_RUNS):
        try:
            with world.client(machine) as client:
                return act(client.agent(agent))
        except (Crash, *excuses) as error:
            last = error
            world.wait(20)
    raise AssertionError("Asking again does not help.") from last


def judge(scenario):
    world = scenario.world
    world.recover()
    check_at_rest(world)
    check_host(world)
    with world.client("inspector") as client:
        scenario.check(client.agent("scout"))
