"""Searches, and the job that stores their index, while the sources change under them."""

import shutil
from contextlib import suppress

import zstandard

from agentkeep.errors import NotFound
from agentkeep.mirror.compaction import GRACE_SECONDS
from agentkeep.recall.stored import stored_index
from agentkeep.workspace.cleanup import clean
from tests.faults.scenarios import records
from tests.faults.trials import Scenario
from tests.faults.world import HOUR
from tests.support.archives import workspace_of


def say(agent, session, text):
    agent.sessions.open(session).append([{"role": "user", "content": text}])


def note(agent, text):
    agent.memory().save({"note.md": text}, base=agent.memory().checkout()["commit"])


def found(agent):
    """The text of every hit. An answer that is not complete is asked for again, as it says."""
    answers = (agent.recall("walrus", limit=100) for _ in range(5))
    return sorted(hit["text"] for hit in next(each for each in answers if each["complete"])["hits"])


class OnRecall(Scenario):
    """A search finds `before`, or after the rival `after`. One that meets the rival finds each place as either."""

    before: tuple
    after: tuple

    def act(self, agent):
        self.answer = found(agent)

    def check(self, agent):
        expected = self.after if self.rivalled else self.before
        assert {*self.before} & {*expected} <= {*self.answer} <= {*self.before, *expected}
        assert len({text.split()[1] for text in self.answer}) == len(self.answer), "A place was found twice."
        for place in {text.split()[1] for text in self.before} & {text.split()[1] for text in expected}:
            assert any(text.split()[1] == place for text in self.answer), f"The {place} was not found."
        self.check_stored(agent)
        assert found(agent) == sorted(expected)
        shutil.rmtree(self.world.folder / "disks")
        assert found(agent) == sorted(expected)

    def check_stored(self, agent):
        """One index is stored, which is whole and counted. This returns its content."""
        backend, info = self.world.backend, agent.info()
        (index,) = backend.objects.scan(f"agents/{info['id']}/recall/")
        record = stored_index(backend, info["id"])
        assert (record.object_key, record.size) == (index.key, index.size)
        logs = sum(session["size_bytes"] for session in agent.sessions.list())
        assert info["storage_bytes"] == index.size + logs + agent.workspace.status()["stored_bytes"]
        return zstandard.ZstdDecompressor().decompressobj().decompress(backend.objects.get(index.key))


class FirstSearch(OnRecall):
    """The rival replaces, deletes and appends in every source, and must find its own writes."""

    before = ("walrus note old", "walrus file old", "walrus doomed", "walrus kept")
    after = ("walrus note new", "walrus file new", "walrus kept", "walrus added")

    def arrange(self, client):
        super().arrange(client)
        agent = client.agent("scout")
        note(agent, "walrus note old")
        agent.workspace.write("file.md", b"walrus file old")
        say(agent, "doomed", "walrus doomed")
        say(agent, "kept", "walrus kept")

    def rival(self, client):
        agent = client.agent("scout")
        note(agent, "walrus note new")
        agent.workspace.write("file.md", b"walrus file new")
        agent.sessions["doomed"].delete()
        say(agent, "kept", "walrus added")
        self.world.deliver()
        assert found(agent) == sorted(self.after)


class SearchDuringCleanUp(OnRecall):
    """The index is of a snapshot that is gone, and the rival's clean-up takes the one that is being read."""

    settings = {"snapshots_kept": 1, "snapshot_days": 0}  # noqa: RUF012
    before, after = ("walrus file second",), ("walrus file third",)

    def arrange(self, client):
        super().arrange(client)
        client.agent("scout").workspace.write("file.md", b"walrus file first")
        found(client.agent("scout"))
        self.world.deliver()
        self.replace(client, b"walrus file second")

    def rival(self, client):
        self.replace(client, b"walrus file third")

    def replace(self, client, content):
        client.agent("scout").workspace.write("file.md", content)
        clean(workspace_of(self.world.backend))


class SearchDuringCompaction(OnRecall):
    """The rival's save is the eighth pack, so those that the search is reading are replaced, and then swept."""

    before, after = ("walrus note 7",), ("walrus note 8",)

    def arrange(self, client):
        super().arrange(client)
        for number in range(1, 8):
            note(client.agent("scout"), f"walrus note {number}")
            if number == 1:
                found(client.agent("scout"))
                self.world.deliver()

    def rival(self, client):
        note(client.agent("scout"), "walrus note 8")
        self.world.deliver()
        self.world.wait(GRACE_SECONDS + 1)


class ForgottenSession(OnRecall):
    """With no further search, a deleted session leaves the stored index. The rival searches while that is replaced."""

    before = after = answer = ("walrus kept",)

    def arrange(self, client):
        super().arrange(client)
        say(client.agent("scout"), "kept", "walrus kept")
        say(client.agent("scout"), "doomed", "walrus xyzzy")
        found(client.agent("scout"))

    def act(self, agent):
        with suppress(NotFound):  # what a retry is told
            agent.sessions["doomed"].delete()

    def rival(self, client):
        assert "walrus kept" in found(client.agent("scout"))

    def check(self, agent):
        assert b"xyzz" not in self.check_stored(agent)
        super().check(agent)


class SearchThenPurge(records.Purge):
    """The agent is deleted, by the rival at any point of the search or its job. No index may outlive it."""

    def arrange(self, client):
        Scenario.arrange(self, client)
        self.id, self.secrets = client.agent("scout").info()["id"], []
        say(client.agent("scout"), "talk", "walrus")

    def act(self, agent):
        with suppress(NotFound):
            found(agent)
        self.world.deliver()
        super().act(agent)

    def rival(self, client):
        super().act(client.agent("scout"))
        self.world.deliver()
        self.world.wait(HOUR)
