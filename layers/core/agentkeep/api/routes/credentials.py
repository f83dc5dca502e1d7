"""Storing git credentials. No route gives one back."""

from typing import Annotated

from pydantic import Field, StringConstraints

from agentkeep.agents import credentials
from agentkeep.agents.credentials import Grant, Platform
from agentkeep.api.routing import ADMIN, AGENT_PATH, OWNER, Call, Router
from agentkeep.hosts.repository import parse_repository
from agentkeep.stores.records import Input, Value
from agentkeep.stores.table import ANY

router = Router()

Pat = Annotated[str, StringConstraints(strip_whitespace=True, max_length=3000, pattern=r"^\s*[!-~]+\s*$")]
Host = Annotated[
    str, Field(pattern=r"^[A-Za-z0-9.\[\]:-]{1,255}$", description="`host` or `host:port`; GitHub if absent")
]


class NewCredential(Input):
    pat: Pat
    host: Host | None = None


class CredentialView(Value):
    """A stored credential. `host` is the only one that will see it; null when none is stored."""

    host: str | None


class NewGrant(Input):
    owner: Annotated[str, Field(min_length=1, max_length=128)]
    repo: str
    branch_prefix: Annotated[str, Field(max_length=200)]


class PlatformChange(Input):
    """A change to the platform's secrets and grants. What is left out stays as it is. Null removes a secret."""

    pat: Pat | None = None
    host: Host | None = None
    grants: Annotated[list[NewGrant], Field(max_length=1000)] | None = None
    webhook_secret: Annotated[str, Field(min_length=1, max_length=1000)] | None = None


class PlatformView(Value):
    has_pat: bool
    has_webhook_secret: bool
    grants: tuple[Grant, ...]


@router.route("PUT", "/api/github-pat", OWNER)
def set_own_credential(call: Call, body: NewCredential) -> CredentialView:
    """Store the caller's credential, for all of its agents."""
    return _store(call, credentials.of_owner(call.caller.name), body)


@router.route("DELETE", "/api/github-pat", OWNER)
def delete_own_credential(call: Call) -> CredentialView:
    """Remove the caller's credential."""
    return _remove(call, credentials.of_owner(call.caller.name))


@router.route("PUT", f"{AGENT_PATH}/github-pat", OWNER)
def set_agent_credential(call: Call, body: NewCredential) -> CredentialView:
    """Store a credential for this agent alone. It is used before its owner's."""
    return _store(call, credentials.of_agent(call.agent.id), body)


@router.route("DELETE", f"{AGENT_PATH}/github-pat", OWNER)
def delete_agent_credential(call: Call) -> CredentialView:
    """Remove this agent's credential."""
    return _remove(call, credentials.of_agent(call.agent.id))


@router.route("PUT", "/api/platform", ADMIN)
def set_platform(call: Call, body: PlatformChange) -> PlatformView:
    """Set the platform's credential, who may use it where, and the secret of GitHub's webhook."""
    backend, given = call.backend, body.model_fields_set
    if body.grants is not None:
        named = (each.changed(repo=parse_repository(each.repo, backend.settings).url) for each in body.grants)
        grants = tuple(Grant(**dict(each)) for each in named)
        backend.table.transact(Platform(grants=grants).put(ANY))
    if body.pat:
        credentials.store(backend, credentials.PLATFORM, body.pat, body.host)
    elif "pat" in given:
        credentials.forget(backend, credentials.PLATFORM)
    if body.webhook_secret:
        backend.secrets.put(credentials.WEBHOOK_SECRET, body.webhook_secret)
    elif "webhook_secret" in given:
        backend.secrets.delete(credentials.WEBHOOK_SECRET)
    return get_platform(call)


@router.route("GET", "/api/platform", ADMIN)
def get_platform(call: Call) -> PlatformView:
    """Show the grants, and which of the platform's secrets are set."""
    return PlatformView(
        has_pat=call.backend.secrets.get(credentials.PLATFORM) is not None,
        has_webhook_secret=call.backend.secrets.get(credentials.WEBHOOK_SECRET) is not None,
        grants=credentials.platform(call.backend).grants,
    )


def _store(call: Call, name: str, body: NewCredential) -> CredentialView:
    return CredentialView(host=credentials.store(call.backend, name, body.pat, body.host))


def _remove(call: Call, name: str) -> CredentialView:
    credentials.forget(call.backend, name)
    return CredentialView(host=None)
