"""Git credentials: the agent's own, else its owner's, else the platform's where an admin granted it."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from agentkeep.stores.backend import Backend
from agentkeep.stores.records import Record, Value
from agentkeep.stores.table import Key

PLATFORM = "credentials/platform"
WEBHOOK_SECRET = "webhook-secret"
_PLATFORM_KEY = Key("platform", "platform")


@dataclass(frozen=True)
class Found:
    name: str
    token: str = field(repr=False)
    host: str


class Grant(Value):
    """Lets one owner's agents use the platform's credential on branches of `repo` that start with `branch_prefix`."""

    owner: str
    repo: str
    branch_prefix: str = ""

    def covers(self, owner: str, url: str, branch: str) -> bool:
        return (self.owner, self.repo) == (owner, url) and branch.startswith(self.branch_prefix)


class Platform(Record):
    grants: tuple[Grant, ...] = ()

    @property
    def key(self) -> Key:
        return _PLATFORM_KEY


def platform(backend: Backend) -> Platform:
    return Platform.get(backend.table, _PLATFORM_KEY) or Platform()


def of_agent(agent_id: str) -> str:
    """The name of the secret that holds an agent's credential."""
    return f"credentials/agents/{agent_id}"


def of_owner(owner: str) -> str:
    return f"credentials/owners/{hashlib.sha256(owner.encode()).hexdigest()[:32]}"


def store(backend: Backend, name: str, token: str, host: str | None) -> str:
    """Keep a token together with the one host that may see it, and return that host."""
    host = (host or _github_host(backend)).lower().removesuffix(":443")
    backend.secrets.put(name, json.dumps({"format": 1, "host": host, "token": token}))
    return host


def forget_agent(backend: Backend, agent_id: str) -> None:
    backend.secrets.delete(of_agent(agent_id))


def find(backend: Backend, *, agent_id: str | None, owner: str, url: str, host: str, branch: str) -> Found | None:
    """The first credential that was stored for `host`, or None to go without."""
    for name in _candidates(backend, agent_id, owner, url, branch):
        if (text := backend.secrets.get(name)) and (stored := json.loads(text))["host"] == host:
            return Found(name, stored["token"], host)
    if (token := backend.settings.github_token) and host == _github_host(backend):
        return Found("GITHUB_TOKEN", token.get_secret_value(), host)
    return None


def _candidates(backend: Backend, agent_id: str | None, owner: str, url: str, branch: str) -> Iterator[str]:
    if agent_id:
        yield of_agent(agent_id)
    yield of_owner(owner)
    if any(grant.covers(owner, url, branch) for grant in platform(backend).grants):
        yield PLATFORM


def _github_host(backend: Backend) -> str:
    return urlsplit(backend.settings.github_url).netloc.lower().removesuffix(":443")
