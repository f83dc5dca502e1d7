"""GitHub's REST API, for looking up and creating repositories; and the check of its webhooks' signatures."""

import hmac
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from agentkeep.errors import BadConfig, HostDenied, HostUnreachable, Invalid
from agentkeep.hosts.rate_limits import DEFAULT_WAIT_SECONDS, requested_wait
from agentkeep.network import shared_pool

MAX_ANSWER_BYTES = 1 << 20
MAX_DESCRIPTION_LENGTH = 350  # GitHub's own limit

_MAX_REASON_LENGTH = 300
_FULL_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}/(?!\.\.?$|.*\.git$)[A-Za-z0-9._-]{1,100}")
_HEADERS = {"Accept": "application/vnd.github+json", "User-Agent": "agentkeep", "X-GitHub-Api-Version": "2022-11-28"}
_STORE_TOKEN = "with: agentkeep credential set"


@dataclass(frozen=True)
class RepositoryInfo:
    private: bool
    default_branch: str


@dataclass(frozen=True)
class _ApiResponse:
    status: int
    document: dict[str, Any]
    reason: str  # GitHub's words, safe to show


class GitHub:
    """A client of GitHub's API, for one token. It never retries, nor follows a redirect, which could leak the token."""

    def __init__(self, api_url: str, token: str | None, timeout: float) -> None:
        if token and not re.fullmatch(r"[!-~]+", token):
            raise BadConfig(f"The GitHub token holds a space or an odd character. Store it again {_STORE_TOKEN}")
        self._api_url = api_url.rstrip("/")
        self._token = token
        self._headers = _HEADERS | ({"Authorization": f"Bearer {token}"} if token else {})
        self._timeout = timeout

    def repository(self, full_name: str) -> RepositoryInfo | None:
        """Look up `owner/name`. None if it is missing or hidden from this token: GitHub does not say which."""
        if not _FULL_NAME.fullmatch(full_name):
            raise Invalid(
                "That is no GitHub repository name. An owner has letters, digits and hyphens; a name may also have "
                "dots and underscores, has at most 100 characters and does not end in .git.",
                code="bad_repo",
            )
        answer = self._request("GET", f"/repos/{full_name}")
        if answer.status == HTTPStatus.NOT_FOUND:
            return None
        if answer.status == HTTPStatus.MOVED_PERMANENTLY:
            raise HostDenied(f"{full_name} was renamed or transferred. Use its new name.", code="repo_moved")
        if answer.status != HTTPStatus.OK:
            raise _refusal(f"show {full_name}", answer, "Give the token access to that repository.")
        return self._info(answer)

    def ensure_repository(
        self, owner: str, name: str, private: bool = True, description: str | None = None
    ) -> tuple[RepositoryInfo, bool]:
        """Create an empty repository if there is none, and say whether this call did. An existing one is kept."""
        full_name = f"{owner}/{name}"
        if existing := self.repository(full_name):
            return existing, False
        if not self._token:
            raise HostDenied(f"Creating {full_name} needs a GitHub token. Store one {_STORE_TOKEN}")

        path = "/user/repos" if self._is_own_account(owner) else f"/orgs/{owner}/repos"
        answer = self._request("POST", path, {"name": name, "private": private, "description": _one_line(description)})
        if answer.status == HTTPStatus.CREATED:
            return self._info(answer), True
        if answer.status == HTTPStatus.UNPROCESSABLE_ENTITY and (existing := self.repository(full_name)):
            return existing, False  # somebody else was quicker
        raise _refusal(f"create {full_name}", answer, _advice_on_creating(owner, answer))

    def _is_own_account(self, owner: str) -> bool:
        answer = self._request("GET", "/user")
        if answer.status == HTTPStatus.FORBIDDEN:
            return False  # an app's token has no account, and may still create in its organisation
        if answer.status != HTTPStatus.OK or "login" not in answer.document:
            raise self._not_github(answer.status)
        return str(answer.document["login"]).lower() == owner.lower()

    def _request(self, method: str, path: str, body: Mapping[str, Any] | None = None) -> _ApiResponse:
        """Make one request. Failures that mean the same on every route raise; the caller judges the rest."""
        url, content = self._api_url + path, json.dumps(body).encode() if body else None
        headers = self._headers | ({"Content-Type": "application/json"} if content else {})
        with shared_pool(url).request(
            method, url, headers, content, timeout=self._timeout, seconds=self._timeout, failure=self._no_answer
        ) as response:
            status, document = response.status, _json_object(response.read(MAX_ANSWER_BYTES))
        reason = self._reason(document or {}) or f"HTTP {status}"
        wait = requested_wait(response.headers)
        if status == HTTPStatus.TOO_MANY_REQUESTS or (
            status == HTTPStatus.FORBIDDEN and (wait is not None or "rate limit" in reason.lower())
        ):
            wait = wait or DEFAULT_WAIT_SECONDS
            raise HostUnreachable(
                f"GitHub's rate limit is used up. Try again in {wait:,} seconds.", code="rate_limited", retry_after=wait
            )
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            raise HostUnreachable(f"GitHub failed ({reason}). Try again later.", retry_after=wait)
        if document is None:
            raise self._not_github(status)
        if status == HTTPStatus.UNAUTHORIZED:
            raise HostDenied(f"GitHub did not accept the token ({reason}). Store a valid one {_STORE_TOKEN}")
        return _ApiResponse(status, document, reason)

    def _no_answer(self, error: Exception) -> HostUnreachable:
        return HostUnreachable(f"GitHub at {self._api_url} did not answer ({type(error).__name__}). Try again later.")

    def _reason(self, document: Mapping[str, Any]) -> str:
        """GitHub's error messages as one line, without the token."""
        errors = document.get("errors")
        parts = [document, *(errors if isinstance(errors, list) else [])]
        messages = (part.get("message") if isinstance(part, dict) else part for part in parts)
        reason = " ".join(str(message) for message in messages if message)
        return _one_line(reason.replace(self._token, "[token]") if self._token else reason)[:_MAX_REASON_LENGTH]

    def _info(self, answer: _ApiResponse) -> RepositoryInfo:
        match answer.document:
            case {"full_name": str(), "private": bool(private), "default_branch": str(branch)}:
                return RepositoryInfo(private, branch)
        raise self._not_github(answer.status)

    def _not_github(self, status: int) -> HostUnreachable:
        return HostUnreachable(
            f"The answer from {self._api_url} (HTTP {status}) is not one of GitHub's API. "
            "Check AGENTKEEP_GITHUB_API_URL; on GitHub Enterprise Server it ends in /api/v3."
        )


def signature_matches(secret: str, body: bytes, header: str | None) -> bool:
    """Whether `X-Hub-Signature-256` signs the raw body. Anybody could sign with an empty secret, so that never does."""
    if not secret or not header or not header.isascii():
        return False
    return hmac.compare_digest(header, f"sha256={hmac.digest(secret.encode(), body, 'sha256').hex()}")


def _json_object(content: bytes) -> dict[str, Any] | None:
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        return None
    return document if isinstance(document, dict) else None


def _one_line(text: str | None) -> str:
    """Text cut and cleaned to what GitHub accepts as a description."""
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text or "").strip()[:MAX_DESCRIPTION_LENGTH]


def _advice_on_creating(owner: str, answer: _ApiResponse) -> str:
    if answer.status == HTTPStatus.NOT_FOUND:
        return (
            f"{owner} must be the token's own account, or an organisation in which the token may create repositories."
        )
    if "already exists" in answer.reason:
        return "The token cannot see it. Give the token access to that repository, or choose another name."
    return "Use a token that may create repositories there, or create the repository by hand and try again."


def _refusal(attempt: str, answer: _ApiResponse, advice: str) -> HostDenied:
    return HostDenied(f"GitHub refused to {attempt} ({answer.reason}). {advice}")
