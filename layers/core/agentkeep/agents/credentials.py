"""Git credentials: the agent's own, else its owner's, else the platform's where an admin granted it."""

import hashlib
import json
from functools import lru_cache

from agentkeep.rules.hosts import Credential, host_of
from agentkeep.stores.backend import Backend
from agentkeep.stores.records import Record, Value
from agentkeep.stores.secrets import Secrets
from agentkeep.stores.table import ANY, Delete, Key

PLATFORM = "credentials/platform"
WEBHOOK_SECRET = "webhook-secret"


class Grant(Value):
    """Lets one owner's agents use the platform's credential on branches of `repo` that start with `branch_prefix`."""

    owner: str
    repo: str
    branch_prefix: str = ""

    def covers(self, owner: str, url: str, branch: str) -> bool:
        return (self.owner, self.repo) == (owner, url) and branch.startswith(self.branch_prefix)


class Platform(Record):
    KEY = Key("platform", "platform")
    grants: tuple[Grant, ...] = ()


class CredentialMarker(Record):
    """A row that says that a credential exists. The table is cheaper to ask than the secrets, with no low quota."""

    KEY = Key("credential#{name}", "credential")
    name: str
    host: str


def platform(backend: Backend) -> Platform:
    return Platform.get(backend.table, Platform.KEY) or Platform()


def of_agent(agent_id: str) -> str:
    """The name of the secret that holds an agent's credential."""
    return f"credentials/agents/{agent_id}"


def of_owner(owner: str) -> str:
    return f"credentials/owners/{hashlib.sha256(owner.encode()).hexdigest()[:32]}"


def store(backend: Backend, name: str, token: str, host: str | None) -> str:
    """Keep a token together with the one host that may see it, and return that host."""
    host = host.lower().removesuffix(":443") if host else host_of(backend.settings.github_url)
    backend.secrets.put(name, json.dumps({"format": 1, "host": host, "token": token}))
    backend.table.transact(CredentialMarker(name=name, host=host).put(ANY))
    return host


def exists(backend: Backend, name: str) -> bool:
    return backend.table.get(CredentialMarker.KEY.format(name=name)) is not None


def forget(backend: Backend, name: str) -> None:
    backend.table.transact(Delete(CredentialMarker.KEY.format(name=name)))
    backend.secrets.delete(name)


def find(backend: Backend, *, agent_id: str | None, owner: str, url: str, host: str, branch: str) -> Credential | None:
    """The first credential that was stored for `host`, or None to go without."""
    names = [*([of_agent(agent_id)] if agent_id else []), of_owner(owner), PLATFORM]
    keys = {name: CredentialMarker.KEY.format(name=name) for name in names}
    rows = backend.table.get_many(list(keys.values()))
    for name in names:
        if (row := rows.get(keys[name])) is None or CredentialMarker.from_row(row).host != host:
            continue
        if name == PLATFORM and not any(grant.covers(owner, url, branch) for grant in platform(backend).grants):
            continue
        if (found := _read(backend.secrets, name, row.version)) and found.host == host:
            return found
    if (token := backend.settings.github_token) and host == host_of(backend.settings.github_url):
        return Credential("GITHUB_TOKEN", token.get_secret_value(), host)
    return None


@lru_cache(maxsize=1024)
def _read(secrets: Secrets, name: str, version: str) -> Credential | None:
    """A stored credential, cached by its marker's `version`, so that one that was replaced is never served."""
    stored = json.loads(text) if (text := secrets.get(name)) else None
    return Credential(name, stored["token"], stored["host"]) if stored else None
