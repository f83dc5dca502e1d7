"""Storing and listing git credentials. No route gives one back."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from agentkeep.agents import credentials, registry
from agentkeep.agents.credentials import Entry, Grant, Platform
from agentkeep.api.paging import Cursor, Limit
from agentkeep.api.routing import ADMIN, AGENT_PATH, OWNER, Call, Router
from agentkeep.api.views import Moment
from agentkeep.hosts.repository import parse_repository
from agentkeep.stores.records import Input, Value
from agentkeep.stores.table import ANY

router = Router()

Pat = Annotated[str, StringConstraints(strip_whitespace=True, max_length=3000, pattern=r"^\s*[!-~]+\s*$")]
_HOST = r"^[A-Za-z0-9.\[\]:-]{1,255}$"
Host = Annotated[str, Field(pattern=_HOST, description="`host` or `host:port`; GitHub if absent")]
OnlyHost = Annotated[str | None, Field(pattern=_HOST, description="`host` or `host:port`; every host if absent")]
Username = Annotated[
    str, Field(pattern=r"^[!-9;-~]{1,255}$", description="For a host that wants a user name beside the token")
]
Scope = Literal["owner", "agent", "platform"]


class NewCredential(Input):
    pat: Pat
    host: Host | None = None
    username: Username | None = None


class CredentialView(Value):
    """A stored credential. `host` is the only one that will see it; null when none is stored."""

    host: str | None


class Removal(CredentialView):
    """`removed` names the hosts whose credentials were removed."""

    removed: list[str]


class ListedCredential(Value):
    """A credential, without its secret. `scope` says whose it is; `agent` is set if it is one agent's."""

    kind: Literal["token"]
    scope: Scope
    agent: str | None = None
    host: str | None = None
    username: str | None = None
    stored_at: Moment | None = None


class CredentialList(Value):
    credentials: list[ListedCredential]
    next: str | None


class NewGrant(Input):
    owner: Annotated[str, Field(min_length=1, max_length=128)]
    repo: str
    branch_prefix: Annotated[str, Field(max_length=200)]


class PlatformChange(Input):
    """A change to the platform's secrets and grants. What is left out stays as it is. Null removes a secret.

    A null `pat` removes the token for `host`, or without one, every token.
    """

    pat: Pat | None = None
    host: Host | None = None
    username: Username | None = None
    grants: Annotated[list[NewGrant], Field(max_length=1000)] | None = None
    webhook_secret: Annotated[str, Field(min_length=1, max_length=1000)] | None = None


class PlatformView(Value):
    has_pat: bool
    has_webhook_secret: bool
    grants: tuple[Grant, ...]


@router.route("GET", "/api/credentials", OWNER)
def list_credentials(call: Call, cursor: Cursor = None, limit: Limit = 1000) -> CredentialList:
    """List the caller's credentials and its agents', without their secrets. A page covers `limit` agents."""
    is_admin = call.caller.role == "admin"
    agents, following = registry.page(call.backend, None if is_admin else call.caller.name, after=cursor, limit=limit)
    holders: dict[str, tuple[Scope, str | None]] = {}
    if cursor is None:
        holders[credentials.of_owner(call.caller.name)] = "owner", None
        if is_admin:
            holders[credentials.PLATFORM] = "platform", None
    holders |= {credentials.of_agent(agent.id): ("agent", agent.name) for agent in agents}
    listed = [
        _listed(entry, *holders[marker.name])
        for marker in credentials.markers(call.backend, list(holders))
        for entry in sorted(marker.usable, key=lambda entry: (entry.host, entry.kind))
    ]
    return CredentialList(credentials=listed, next=following)


@router.route("PUT", "/api/github-pat", OWNER)
def set_own_credential(call: Call, body: NewCredential) -> CredentialView:
    """Store the caller's token for one host, for all of its agents."""
    return _store(call, credentials.of_owner(call.caller.name), body)


@router.route("DELETE", "/api/github-pat", OWNER)
def delete_own_credential(call: Call, host: OnlyHost = None) -> Removal:
    """Remove the caller's token for `host`, or all of them."""
    return _remove(call, credentials.of_owner(call.caller.name), host)


@router.route("PUT", f"{AGENT_PATH}/github-pat", OWNER)
def set_agent_credential(call: Call, body: NewCredential) -> CredentialView:
    """Store a token for one host, for this agent alone. It is used before its owner's."""
    return _store(call, credentials.of_agent(call.agent.id), body)


@router.route("DELETE", f"{AGENT_PATH}/github-pat", OWNER)
def delete_agent_credential(call: Call, host: OnlyHost = None) -> Removal:
    """Remove this agent's token for `host`, or all of them."""
    return _remove(call, credentials.of_agent(call.agent.id), host)


@router.route("PUT", "/api/platform", ADMIN)
def set_platform(call: Call, body: PlatformChange) -> PlatformView:
    """Set the platform's credential, who may use it where, and the secret of GitHub's webhook."""
    backend, given = call.backend, body.model_fields_set
    if body.grants is not None:
        named = (each.changed(repo=parse_repository(each.repo, backend.settings).url) for each in body.grants)
        grants = tuple(Grant(**dict(each)) for each in named)
        backend.table.transact(Platform(grants=grants).put(ANY))
    if body.pat:
        _store(call, credentials.PLATFORM, NewCredential(pat=body.pat, host=body.host, username=body.username))
    elif "pat" in given:
        _remove(call, credentials.PLATFORM, body.host)
    if body.webhook_secret:
        backend.secrets.put(credentials.WEBHOOK_SECRET, body.webhook_secret)
    elif "webhook_secret" in given:
        backend.secrets.delete(credentials.WEBHOOK_SECRET)
    return get_platform(call)


@router.route("GET", "/api/platform", ADMIN)
def get_platform(call: Call) -> PlatformView:
    """Show the grants, and which of the platform's secrets are set."""
    return PlatformView(
        has_pat=credentials.exists(call.backend, credentials.PLATFORM),
        has_webhook_secret=call.backend.secrets.get(credentials.WEBHOOK_SECRET) is not None,
        grants=credentials.platform(call.backend).grants,
    )


def _store(call: Call, holder: str, body: NewCredential) -> CredentialView:
    host = credentials.host_named(call.backend, body.host)
    return CredentialView(host=credentials.store(call.backend, holder, body.pat, host, body.username).host)


def _remove(call: Call, holder: str, host: str | None) -> Removal:
    gone = credentials.forget(call.backend, holder, host and credentials.host_named(call.backend, host), "token")
    return Removal(host=None, removed=sorted(entry.host for entry in gone))


def _listed(entry: Entry, scope: Scope, agent: str | None) -> ListedCredential:
    return ListedCredential(scope=scope, agent=agent, **entry.model_dump(exclude={"name", "revision"}))
