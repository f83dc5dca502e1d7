"""Branches on which Gitea requires signed commits."""

import pytest

from agentkeep.errors import AgentkeepError
from tests.gitea.server import BOT
from tests.support.signing import NAME, KeyPair
from tests.support.work import eventually

EMAIL = f"{BOT}@example.com"


@pytest.fixture
def sign(gitea, repo, command):
    """Every branch but `main` requires signatures. Gives a function that stores a key of the bot's."""
    rule = {"rule_name": "{agentkeep,memory}/**", "enable_push": True, "require_signed_commits": True}
    repo.call("POST", "/branch_protections", rule)

    def store(*kind):
        key = KeyPair(*kind)
        gitea.add_signing_key(BOT, key.public)
        command("credential", "signing-key", "--name", NAME, "--email", EMAIL, stdin=key.private)

    yield store
    command("credential", "signing-key", "--delete")


def is_verified(repo, branch):
    return repo.call("GET", f"/git/commits/{repo.heads()[branch]}")["commit"]["verification"]["verified"]


@pytest.mark.parametrize("kind", ["ed25519", "rsa", "ecdsa"])
def test_a_sync_is_refused_until_there_is_a_key(agent, repo, sign, kind):
    branch = agent.git.connect(repo.name, auto_sync=False)["branch"]
    agent.save({"a.md": "A\n"})
    with pytest.raises(AgentkeepError, match=r"(?s)unverified commit.*agentkeep credential signing-key"):
        agent.git.sync()
    assert branch not in repo.heads()

    sign(kind)
    agent.sync()
    assert is_verified(repo, branch)
    assert repo.texts(branch)["a.md"] == "A\n"


def test_a_memory_is_refused_until_it_is_replayed_with_a_key(agent, repo, client, sign):
    scout = client.agent(agent.name)
    scout.change(repo=repo.name)
    memory = scout.memory()
    memory.save({"a.md": "A\n"}, base=memory.checkout()["commit"])
    eventually(lambda: memory.status()["state"] == "rejected")
    assert "agentkeep credential signing-key" in memory.status()["reason"]

    sign()
    agent.command("memory", "resolve", "--choice", "replay")
    memory.save({"b.md": "B\n"}, base=memory.checkout()["commit"])
    eventually(lambda: memory.status()["state"] == "pushed")
    branch = memory.status()["branch"]
    assert is_verified(repo, branch)
    assert sorted(repo.texts(branch).values()) == ["A\n", "B\n"]
