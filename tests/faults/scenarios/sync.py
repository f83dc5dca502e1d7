"""Git sync: by request, by the timer, out of a conflict, after a disconnect; a reset, and a proposal."""

import pytest

from agentkeep.errors import Conflict
from agentkeep.sync.health.events import REVIEW_REQUESTED, STATE_CHANGED, red_agents
from tests.faults.trials import Scenario
from tests.faults.world import MINUTE
from tests.support.archives import files_of
from tests.support.backends import published
from tests.support.signing import EMAIL, NAME, KeyPair, verified


def git(agent, verb, data=None, key=None):
    return agent.client.transport.json("POST", f"{agent.path}/git/{verb}", data or {}, key=key)


def connect(world, agent, **switches):
    """Return the working branch."""
    return agent.client.transport.json("PUT", f"{agent.path}/git", {"repo": world.repo_name, **switches})["branch"]


def status_of(agent):
    return agent.client.transport.json("GET", f"{agent.path}/git/status")


def events(world, kind):
    """Each event once: after a crash one can come twice, with the same id."""
    return list({event.detail["id"]: event.detail for event in published(world.backend) if event.type == kind}.values())


class Sync(Scenario):
    """The agent has a new file, and so has the source branch."""

    auto_sync = False
    files = {"README.md": b"code\n", "mine.md": b"mine\n", "theirs.md": b"theirs\n"}  # noqa: RUF012

    def arrange(self, client):
        super().arrange(client)
        agent = client.agent("scout")
        self.branch = connect(self.world, agent, auto_sync=self.auto_sync)
        git(agent, "sync")
        self.world.deliver()
        self.diverge(agent)

    def diverge(self, agent):
        agent.workspace.write("mine.md", b"mine\n")
        self.world.push_as_person("main", {"theirs.md": "theirs\n"})

    def act(self, agent):
        assert git(agent, "sync", key="the-sync")["pushed"]

    def rival(self, client):
        self.world.push_as_person(self.branch, {"rival.md": "rival\n"})

    def check(self, agent):
        repo, expected = self.world.repo, self.files | ({"rival.md": b"rival\n"} if self.rivalled else {})
        for files in (repo.files(self.branch), files_of(self.world.backend)):
            assert {path: content for path, content in files.items() if path != ".gitignore"} == expected
        assert len(repo.git("log", "--format=%H", "--no-merges", self.branch, "--", "mine.md").split()) == 1
        assert (status_of(agent)["state"], red_agents(self.world.backend)) == ("green", 0)
        changes = events(self.world, STATE_CHANGED)
        assert [change["previous"] for change in changes] + ["green"] == ["gray"] + [each["state"] for each in changes]


class SignedSync(Sync):
    """A key is stored first. No fault may let a commit through without its signature."""

    def arrange(self, client):
        super().arrange(client)
        self.key, self.before = KeyPair().trusted_by(self.world.repo), self.world.repo.head(self.branch)

    def act(self, agent):
        agent.client.credentials.set_signing_key(self.key.private, name=NAME, email=EMAIL)
        super().act(agent)

    def check(self, agent):
        super().check(agent)
        assert "Merge main" in verified(self.world.repo, f"{self.before}..{self.branch}")


class AutoSync(Sync):
    auto_sync = True

    def diverge(self, agent):
        self.world.push_as_person("main", {"theirs.md": "theirs\n"})

    def act(self, agent):
        agent.workspace.write("mine.md", b"mine\n")
        self.world.deliver()
        self.world.wait(MINUTE)

    def rival(self, client):
        client.agent("scout").workspace.write("rival.md", b"rival\n")


class GitResolve(Sync):
    files = Sync.files | {"README.md": b"their code\n"}

    def diverge(self, agent):
        super().diverge(agent)
        agent.workspace.write("README.md", b"my code\n")
        self.world.push_as_person("main", {"README.md": "their code\n"})
        with pytest.raises(Conflict):
            git(agent, "sync")

    def act(self, agent):
        git(agent, "resolve", {"choice": "theirs"}, key="the-choice")

    def rival(self, client):
        client.agent("scout").workspace.write("rival.md", b"rival\n")

    def check(self, agent):
        if self.rivalled:  # Without auto-sync, a write that came after the commit waits for the next one.
            git(agent, "sync")
            self.world.deliver()
        super().check(agent)
        assert "+my code" in self.world.repo.git("log", "--patch", "--full-history", self.branch, "--", "README.md")


class Reconnect(Sync):
    """The agent deleted a file while it was disconnected."""

    def diverge(self, agent):
        agent.workspace.write("old.md", b"old\n")
        git(agent, "sync")
        agent.git.disconnect()
        self.world.deliver()
        agent.workspace.delete("old.md")
        super().diverge(agent)
        connect(self.world, agent)


class GitReset(Sync):
    def diverge(self, agent):
        super().diverge(agent)
        agent.workspace.write("README.md", b"spoilt\n")
        git(agent, "sync")
        self.world.deliver()

    def act(self, agent):
        assert git(agent, "reset", {"paths": ["README.md"]}, key="the-reset")["pushed"]

    def check(self, agent):
        if self.rivalled:  # A push that came after the reset waits for the next pull.
            git(agent, "pull")
            self.world.deliver()
        super().check(agent)


class Proposal(Sync):
    """The agent edits a file that needs review, beside one that does not."""

    def diverge(self, agent):
        agent.git.change(review_paths=["README.md"])
        self.world.deliver()
        super().diverge(agent)

    def act(self, agent):
        headers = {"Content-Type": "application/octet-stream"}
        send, edited = agent.client.transport.send, b"code\nmore\n"
        send("PUT", f"{agent.path}/files", edited, query={"path": "README.md"}, headers=headers, key="the-edit")
        super().act(agent)

    def check(self, agent):
        super().check(agent)
        repo, branch = self.world.repo, f"{self.branch}-review"
        assert (repo.files(branch)["README.md"], repo.git("rev-list", "--count", f"main..{branch}")) == (
            b"code\nmore\n",
            "1",
        )
        assert status_of(agent)["proposal"] == {"branch": branch, "paths": ["README.md"], "url": None}
        assert [event["paths"] for event in events(self.world, REVIEW_REQUESTED)] == [["README.md"]]
