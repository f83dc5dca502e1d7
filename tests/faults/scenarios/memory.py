"""Repo memory. Each writer appends a row of its own to a log, so a write that is lost or merged twice shows."""

from agentkeep.memory.memory import find
from agentkeep.mirror.compaction import GRACE_SECONDS
from agentkeep.mirror.pack_store import pack_key
from agentkeep.mirror.record import load_mirror
from tests.faults.trials import Scenario
from tests.support.archives import workspace_of

BRANCH = FOLDER = "memory/default"
LOG = "log.jsonl"


def rows(*writers):
    return "".join(f'"{writer}"\n' for writer in writers)


def writers_in(log):
    return sorted(row.strip('"') for row in log.decode().split())


def append(memory, writer):
    seen = memory.checkout()
    return memory.save({LOG: seen["files"].get(LOG, b"") + rows(writer).encode()}, base=seen["commit"])


def append_as_person(world, writer):
    log = world.repo.files(BRANCH)[f"{FOLDER}/{LOG}"]
    return world.push_as_person(BRANCH, {f"{FOLDER}/{LOG}": log + rows(writer).encode()})


class OnMemory(Scenario):
    writers = ("first", "mine")

    def arrange(self, client):
        super().arrange(client)
        self.base = append(client.agent("scout").memory(), "first")["commit"]
        self.world.deliver()

    def act(self, agent):
        self.saved = agent.memory().save({LOG: rows("first", "mine")}, base=self.base, key="the-save")

    def rival(self, client):
        append(client.agent("scout").memory(), "rival")

    def check(self, agent):
        on_host = self.world.repo.files(BRANCH)[f"{FOLDER}/{LOG}"]
        assert writers_in(on_host) == sorted([*self.writers, *["rival"] * self.rivalled])
        assert agent.memory().status()["state"] == "pushed"
        assert agent.memory().checkout()["files"] == {LOG: on_host}
        self.world.repo.git("merge-base", "--is-ancestor", self.saved["commit"], BRANCH)


class FirstSave(OnMemory):
    """There is no mirror and no branch, and the saver waits for the push."""

    writers = ("mine",)
    arrange = Scenario.arrange

    def act(self, agent):
        self.saved = agent.memory().save({LOG: rows("mine")}, base=None, key="the-save", wait=True)


class StaleSave(OnMemory):
    writers = ("first", "other", "mine")

    def arrange(self, client):
        super().arrange(client)
        append(client.agent("scout").memory(), "other")

    def rival(self, client):
        append_as_person(self.world, "rival")


class PushOntoMovedBranch(OnMemory):
    writers = ("first", "person", "mine")

    def arrange(self, client):
        super().arrange(client)
        append_as_person(self.world, "person")


class HeldRetry(OnMemory):
    def act(self, agent):
        change = {LOG: rows("first", "mine")}
        held = agent.held.put("held-0001", change, memory="default", base=self.base, reason="The service was down.")
        if held["state"] == "held":
            agent.held.retry("held-0001")
        self.saved = agent.memory().checkout()

    def check(self, agent):
        super().check(agent)
        assert agent.held.list() == []
        assert agent.info()["storage_bytes"] == 0


class Resolve(OnMemory):
    """A person replaced the branch's history while a save was on its way."""

    def arrange(self, client):
        super().arrange(client)
        self.world.seen_on_host.clear()
        self.world.push_as_person(BRANCH, {"NOTICE": "rewritten\n"}, orphan=True)
        memory = client.agent("scout").memory()
        assert memory.save({LOG: rows("first", "mine")}, base=self.base, wait=True)["push"]["state"] == "diverged"

    def act(self, agent):
        path = f"{agent.path}/memories/default/resolve"
        self.saved = agent.client.transport.json("POST", path, {"choice": "replay"}, key="the-choice")

    def check(self, agent):
        super().check(agent)
        assert self.world.repo.files(BRANCH)["NOTICE"] == b"rewritten\n"


class CompactionAndSweep(OnMemory):
    """The eighth pack starts a compaction. An hour later the sweep deletes the packs that it replaced."""

    writers = ("first", "2", "3", "4", "5", "6", "7", "mine")

    def arrange(self, client):
        super().arrange(client)
        for writer in self.writers[1:-1]:
            append(client.agent("scout").memory(), writer)

    def act(self, agent):
        super().act(agent)
        self.world.deliver()
        self.world.wait(GRACE_SECONDS + 1)

    def check(self, agent):
        super().check(agent)
        backend = self.world.backend
        mirror = load_mirror(backend, find(backend.settings, workspace_of(backend).agent, "default").key)
        assert len(mirror.packs) <= 3
        listed = {pack_key(mirror.identity.prefix, pack.name) for pack in mirror.packs}
        assert {each.key for each in backend.objects.scan(mirror.identity.prefix)} == listed
        assert agent.memory().read(LOG, self.base) == rows("first").encode()
