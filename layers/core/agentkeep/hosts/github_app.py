"""Acting as a GitHub App: its private key signs a JSON web token, which buys an hour's token for one repository."""

import base64
import json
import re
from dataclasses import dataclass, field, replace
from datetime import datetime
from http import HTTPStatus
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from agentkeep.errors import HostDenied, HostUnreachable, Invalid
from agentkeep.hosts.github_api import GitHubApi
from agentkeep.rules.hosts import Need, host_of
from agentkeep.stores.clock import Clock
from agentkeep.stores.settings import Settings

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey

RENEW_SECONDS = 600
"""How long before it expires a token is replaced."""

_TOKEN_SECONDS = 3600
_RETRY_SECONDS = 60
_JWT_SECONDS = 600  # the longest that GitHub allows
_DRIFT_SECONDS = 60  # GitHub refuses a JWT from the future, so ours is dated back
_SMALLEST_KEY_BITS = 2048
_REPOSITORY_PATH = re.compile(r"/(?P<full_name>[\w-]+/\.*[\w-][\w.-]*?)(\.wiki)?(\.git)?", re.ASCII)
_PERMISSION_FOR: dict[Need, tuple[str, str]] = {
    "read": ("contents", "read"),
    "push": ("contents", "write"),
    "read pull requests": ("pull_requests", "read"),
    "open pull requests": ("pull_requests", "write"),
}
_USEFUL = ("contents", "metadata", "pull_requests", "workflows")  # a token gets none of the App's other permissions
_STORE_AGAIN = (
    "Check the App's ID, that the key is still one of its own, and the service's clock. Then store it again with: "
    "agentkeep credential github-app"
)


class _NotInstalled(HostDenied):
    """No installation of the App covers the repository."""


@dataclass(frozen=True)
class _Token:
    text: str = field(repr=False)
    permissions: dict[str, Any]
    renew_at: float
    expires_at: float


class GitHubApp:
    """One App, and the tokens that this process has made with it. Nothing is contacted until one is needed."""

    def __init__(self, app_id: str, private_key: str, settings: Settings, clock: Clock) -> None:
        self.id, self.settings, self.clock = app_id, settings, clock
        self._private_key = private_key
        self._key: RSAPrivateKey | None = None
        self._installations: dict[str, Installation] = {}

    def on(self, url: str) -> "Installation":
        return self._installations.setdefault(url, Installation(self, url))

    def api_for(self, url: str) -> GitHubApi:
        """The API of a repository's host, as the App itself."""
        api_url, timeout = _api_url(url, self.settings), self.settings.git_timeout_seconds
        return GitHubApi(api_url, self._jwt(), timeout, unaccepted=f"App {self.id}", advice=_STORE_AGAIN)

    def _jwt(self) -> str:
        from cryptography.hazmat.primitives.asymmetric.padding import PKCS1v15
        from cryptography.hazmat.primitives.hashes import SHA256

        self._key = self._key or load_key(self._private_key)
        issued = int(self.clock.now()) - _DRIFT_SECONDS
        parts = {"alg": "RS256", "typ": "JWT"}, {"iat": issued, "exp": issued + _JWT_SECONDS, "iss": self.id}
        signed = ".".join(_base64url(json.dumps(part).encode()) for part in parts)
        return f"{signed}.{_base64url(self._key.sign(signed.encode(), PKCS1v15(), SHA256()))}"


class Installation:
    """The `TokenIssuer` for an App's access to one repository."""

    def __init__(self, app: GitHubApp, url: str) -> None:
        self._app, self._url = app, url
        self._token: _Token | None = None

    def token_for(self, need: Need) -> str | None:
        """None is for reading where the App is not installed, since the repository may be public."""
        try:
            return self._current(need).text
        except _NotInstalled:
            if need != "read":
                raise
            return None

    def renew(self, need: Need) -> None:
        self._token = None
        self._current(need)

    def _current(self, need: Need) -> _Token:
        now, kept = self._app.clock.now(), self._token
        if kept and not (_allows(kept.permissions, need) and now < kept.expires_at - _RETRY_SECONDS / 2):
            kept = None
        if kept and now < kept.renew_at:
            return kept
        try:
            token = self._make(need)
        except HostUnreachable:
            if kept is None:
                raise
            token = replace(kept, renew_at=now + _RETRY_SECONDS)
        self._token = token
        return token

    def _make(self, need: Need) -> _Token:
        if not (named := _REPOSITORY_PATH.fullmatch(urlsplit(self._url).path)):
            raise HostDenied(f"A GitHub App cannot reach {self._url}: its path is not owner/name.", code="bad_repo")
        name, api = named["full_name"], self._app.api_for(self._url)
        number, granted = self._look_up(api, name)
        if not _allows(granted, need):
            permission, level = _PERMISSION_FOR[need]
            label = f"{permission.replace('_', ' ').capitalize()}: {'read and write' if level == 'write' else level}"
            raise HostDenied(
                f'GitHub App {self._app.id} lacks the permission "{label}" on {name}. Add it in the App\'s settings, '
                "and accept the change where the App is installed.",
            )
        permissions = {each: granted[each] for each in _USEFUL if each in granted}
        asked = {"repositories": [name.partition("/")[2]], "permissions": permissions}
        answer = api.request("POST", f"/app/installations/{number}/access_tokens", asked)
        if answer.status != HTTPStatus.CREATED:
            raise answer.refusal(
                f"give App {self._app.id} a token for {name}",
                "Check that its installation is not suspended, and includes that repository.",
            )
        match answer.document:
            case {"token": str(text), "expires_at": str(expiry)} if re.fullmatch(r"[!-~]+", text):
                if (expires_at := _time(expiry)) is not None:
                    now = self._app.clock.now()
                    lasts = min(expires_at - now, _TOKEN_SECONDS)
                    return _Token(text, permissions, now + lasts - min(RENEW_SECONDS, lasts / 2), now + lasts)
        raise api.not_github(answer.status)

    def _look_up(self, api: GitHubApi, name: str) -> tuple[int, dict[str, Any]]:
        """The id and the permissions of the installation that covers the repository."""
        answer = api.request("GET", f"/repos/{name}/installation")
        match answer.status, answer.document:
            case HTTPStatus.OK, {"id": int(number), "permissions": dict(granted)}:
                return number, granted
            case HTTPStatus.OK, _:
                raise api.not_github(answer.status)
            case HTTPStatus.MOVED_PERMANENTLY, _:
                raise HostDenied(f"{name} was renamed or transferred. Use its new name.", code="repo_moved")
            case HTTPStatus.NOT_FOUND, _ if "integration" not in answer.reason.lower():  # GitHub's word for an App
                raise _NotInstalled(
                    f"GitHub App {self._app.id} is not installed on {name}, or there is no such repository. Create it "
                    "by hand if need be, and add it to the App's installation on GitHub."
                )
        raise answer.refusal(f"show the installation of App {self._app.id} on {name}", _STORE_AGAIN)


def load_key(private_key: str) -> "RSAPrivateKey":
    """The key in a PEM file's text. The error never repeats it."""
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    advice = 'Give the whole .pem file that "Generate a private key" in the App\'s settings downloads.'
    try:
        key = load_pem_private_key(private_key.encode(), password=None)
    except TypeError:
        raise Invalid(f"The App's private key has a passphrase. {advice}", code="bad_private_key") from None
    except (ValueError, UnsupportedAlgorithm):
        raise Invalid(f"That is not a private key in PEM format. {advice}", code="bad_private_key") from None
    if not isinstance(key, RSAPrivateKey) or key.key_size < _SMALLEST_KEY_BITS:
        raise Invalid(f"An App's key is RSA, of at least {_SMALLEST_KEY_BITS} bits. {advice}", code="bad_private_key")
    return key


def _api_url(url: str, settings: Settings) -> str:
    """The configured API for the configured GitHub. Any other host's is where GitHub puts it."""
    host = host_of(url)
    is_public_api = host_of(settings.github_api_url) == "api.github.com"
    if host == host_of(settings.github_url) and (host == "github.com" or not is_public_api):
        return settings.github_api_url
    if host == "github.com" or host.endswith(".ghe.com"):
        return f"https://api.{host}"
    return f"{urlsplit(url).scheme}://{host}/api/v3"


def _allows(permissions: dict[str, Any], need: Need) -> bool:
    permission, level = _PERMISSION_FOR[need]
    return permissions.get(permission) in (level, "write")


def _time(text: str) -> float | None:
    try:
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        return None


def _base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()
