"""Tokens and git credentials."""

from collections.abc import Sequence
from typing import Any, NotRequired, TypedDict

from agentkeep.client.resource import Resource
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


class CredentialInfo(TypedDict):
    kind: str
    scope: str
    agent: str | None
    host: str | None
    username: str | None
    app_id: str | None
    committer: str | None
    fingerprint: str | None
    stored_at: str | None


class StoredCredential(TypedDict):
    host: str
    app_id: NotRequired[str]
    warnings: NotRequired[list[str]]


class PlatformInfo(TypedDict):
    has_pat: bool
    has_webhook_secret: bool
    grants: list[Grant]
    warnings: NotRequired[list[str]]


class SigningKeyInfo(TypedDict):
    name: str
    email: str
    public_key: str
    fingerprint: str


class Tokens(Resource):
    def create(self, role: str, name: str, *, agent: str | None = None, expires_in: float | None = None) -> TokenInfo:
        """Make a token. Only this answer holds `token`."""
        data = {"role": role, "name": name, "agent": agent, "expires_in": expires_in}
        return self._call(TokenInfo, "POST", "", data)

    def revoke(self, token_id: str) -> TokenInfo:
        return self._call(TokenInfo, "DELETE", f"/{segment(token_id)}")

    def list(self) -> list[TokenInfo]:
        return list(self._pages("", "tokens"))


class Credentials(Resource):
    """Git credentials. With `agent`, one is that agent's alone; without, it serves all of the caller's agents."""

    def set(self, pat: str, *, agent: str | None = None, host: str | None = None, username: str | None = None) -> str:
        """Store a token for `host`, by default GitHub, and return the host. Other hosts' tokens stay."""
        return self.replace(pat, agent=agent, host=host, username=username, check=False)["host"]

    def replace(
        self,
        pat: str,
        *,
        agent: str | None = None,
        host: str | None = None,
        username: str | None = None,
        check: bool = True,
    ) -> StoredCredential:
        """As `set`, but first try the token where it would be used. `check_failed` means that nothing changed."""
        data: dict[str, Any] = {"pat": pat, "host": host, "username": username, "check": {} if check else None}
        return self._call(StoredCredential, "PUT", _route(agent), data)

    def delete(self, *, agent: str | None = None, host: str | None = None) -> Sequence[str]:
        """Remove the token for `host`, or all of them, and return the hosts that had one."""
        return self._call(dict[str, Sequence[str]], "DELETE", _route(agent), host=host)["removed"]

    def set_github_app(
        self, app_id: int | str, private_key: str, *, host: str | None = None, check: bool = True
    ) -> StoredCredential:
        """Store the caller's GitHub App for `host`, by default GitHub. `check` is as for `replace`."""
        data: dict[str, Any] = {
            "app_id": app_id,
            "private_key": private_key,
            "host": host,
            "check": {} if check else None,
        }
        return self._call(StoredCredential, "PUT", "/github-app", data)

    def delete_github_app(self, *, host: str | None = None) -> Sequence[str]:
        """Remove the App for `host`, or all of them, and return the hosts that had one."""
        return self._call(dict[str, Sequence[str]], "DELETE", "/github-app", host=host)["removed"]

    def set_signing_key(self, private_key: str, *, name: str, email: str) -> SigningKeyInfo:
        """Store the OpenSSH key that signs the commits of the caller's agents, with that committer."""
        data = {"private_key": private_key, "name": name, "email": email}
        return self._call(SigningKeyInfo, "PUT", "/signing-key", data)

    def signing_key(self) -> SigningKeyInfo | None:
        found = self._call(SigningKeyInfo, "GET", "/signing-key")
        return found if found["public_key"] else None

    def delete_signing_key(self) -> None:
        self._call(object, "DELETE", "/signing-key")

    def platform(self) -> PlatformInfo:
        return self._call(PlatformInfo, "GET", "/platform")

    def set_platform(self, **fields: Any) -> PlatformInfo:
        """Set `pat` (with `host`, `username` and `check`), `grants` or `webhook_secret`. Only an admin may."""
        return self._call(PlatformInfo, "PUT", "/platform", fields)

    def list(self) -> list[CredentialInfo]:
        """The caller's and its agents', and for an admin the platform's. None comes with its secret."""
        return list(self._pages("/credentials", "credentials"))


def _route(agent: str | None) -> str:
    return "/github-pat" if agent is None else f"/agents/{segment(agent)}/github-pat"
