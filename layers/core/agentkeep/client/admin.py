"""Tokens and git credentials."""

from typing import Any, NotRequired, TypedDict, cast

from agentkeep.client.transport import Transport
from agentkeep.client.urls import segment


class TokenInfo(TypedDict):
    id: str
    role: str
    name: str
    agent: str | None
    created_at: str
    expires_at: str | None
    token: NotRequired[str]


class Grant(TypedDict):
    owner: str
    repo: str
    branch_prefix: str


class PlatformInfo(TypedDict):
    has_pat: bool
    has_webhook_secret: bool
    grants: list[Grant]


class Tokens:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def create(self, role: str, name: str, *, agent: str | None = None, expires_in: float | None = None) -> TokenInfo:
        """Make a token. Only this answer holds `token`."""
        data = {"role": role, "name": name, "agent": agent, "expires_in": expires_in}
        return cast(TokenInfo, self._transport.json("POST", "/api/tokens", data))

    def revoke(self, token_id: str) -> TokenInfo:
        return cast(TokenInfo, self._transport.json("DELETE", f"/api/tokens/{segment(token_id)}"))

    def list(self) -> list[TokenInfo]:
        return list(self._transport.pages("/api/tokens", "tokens"))


class Credentials:
    """Git credentials. With `agent`, one is that agent's alone; without, it serves all of the caller's agents."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def set(self, pat: str, *, agent: str | None = None, host: str | None = None) -> str:
        """Store a token for `host`, by default GitHub, and return the host."""
        return str(self._transport.json("PUT", _path(agent), {"pat": pat, "host": host})["host"])

    def delete(self, *, agent: str | None = None) -> None:
        self._transport.json("DELETE", _path(agent))

    def platform(self) -> PlatformInfo:
        return cast(PlatformInfo, self._transport.json("GET", "/api/platform"))

    def set_platform(self, **fields: Any) -> PlatformInfo:
        """Set `pat` (with `host`), `grants` or `webhook_secret`. Only an admin may."""
        return cast(PlatformInfo, self._transport.json("PUT", "/api/platform", fields))


def _path(agent: str | None) -> str:
    return "/api/github-pat" if agent is None else f"/api/agents/{segment(agent)}/github-pat"
