"""Repositories and pull requests on GitHub, or a host with its API; and the check of its webhooks' signatures."""

import hmac
import re
from dataclasses import dataclass, replace
from http import HTTPStatus
from typing import Any, Literal
from urllib.parse import urlencode, urlsplit

from agentkeep.errors import HostDenied, Invalid
from agentkeep.hosts.github_api import STORE_TOKEN, ApiResponse, GitHubApi, one_line
from agentkeep.hosts.repository import Repository
from agentkeep.stores.settings import Settings

MAX_DESCRIPTION_LENGTH = 350  # GitHub's own limit

_TITLE_LENGTH = 255  # Gitea's limit; GitHub's is one more
_BODY_LENGTH = 65_536  # GitHub's limit
_PAGE_SIZE = 10  # so that a page of the longest descriptions fits in one answer
_PAGES = 100
_FULL_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}/(?!\.\.?$|.*\.git$)[A-Za-z0-9._-]{1,100}")
_COMMIT_ID = re.compile(r"[0-9a-f]{40}")
_WEB_URL = re.compile(r"https?://[!-~]{1,1000}")
_PERMISSION = (
    'Give the token access to that repository, with the permission "Pull requests: {}" (on Gitea, "repository").'
)


@dataclass(frozen=True)
class RepositoryInfo:
    private: bool
    default_branch: str


@dataclass(frozen=True)
class PullRequest:
    number: int
    url: str  # of its page
    state: Literal["open", "closed", "merged"]
    head: str  # a commit's id; once the request has ended, the one that was merged or closed


class GitHub:
    """A client of GitHub's API, for one token."""

    def __init__(self, api_url: str, token: str | None, timeout: float) -> None:
        self._api = GitHubApi(api_url, token, timeout)
        self._has_token = bool(token)

    def repository(self, full_name: str) -> RepositoryInfo | None:
        """Look up `owner/name`. None if it is missing or hidden from this token: GitHub does not say which."""
        answer = self._in_repository("GET", full_name)
        if answer.status == HTTPStatus.NOT_FOUND:
            return None
        if answer.status != HTTPStatus.OK:
            raise answer.refusal(f"show {full_name}", "Give the token access to that repository.")
        return self._info(answer)

    def ensure_repository(
        self, owner: str, name: str, private: bool = True, description: str | None = None
    ) -> tuple[RepositoryInfo, bool]:
        """Create an empty repository if there is none, and say whether this call did. An existing one is kept."""
        full_name = f"{owner}/{name}"
        if existing := self.repository(full_name):
            return existing, False
        if not self._has_token:
            raise HostDenied(f"Creating {full_name} needs a GitHub token. Store one {STORE_TOKEN}")

        path = "/user/repos" if self._is_own_account(owner) else f"/orgs/{owner}/repos"
        description = one_line(description or "")[:MAX_DESCRIPTION_LENGTH]
        answer = self._api.request("POST", path, {"name": name, "private": private, "description": description})
        if answer.status == HTTPStatus.CREATED:
            return self._info(answer), True
        if answer.status == HTTPStatus.UNPROCESSABLE_ENTITY and (existing := self.repository(full_name)):
            return existing, False  # somebody else was quicker
        raise answer.refusal(f"create {full_name}", _advice_on_creating(owner, answer))

    def open_pull_request(self, full_name: str, *, head: str, base: str, title: str, body: str) -> PullRequest:
        """Ask to merge the branch `head` into `base`. If such a request is open already, it is returned as it is."""
        if not self._has_token:
            raise HostDenied(f"Opening a pull request in {full_name} needs a GitHub token. Store one {STORE_TOKEN}")
        asked = {"head": head, "base": base, "title": one_line(title)[:_TITLE_LENGTH], "body": body[:_BODY_LENGTH]}
        answer = self._in_repository("POST", full_name, "/pulls", asked)
        if answer.status == HTTPStatus.CREATED:
            return self._pull_request(answer.document, answer.status)
        attempt = f"open a pull request from {head} in {full_name}"
        if answer.status not in (HTTPStatus.UNPROCESSABLE_ENTITY, HTTPStatus.CONFLICT):  # GitHub's; Gitea's
            raise answer.refusal(attempt, _PERMISSION.format("read and write"))
        if existing := self._find_open(full_name, head, base):
            return existing
        raise answer.refusal(attempt, f"Both branches must exist, and {head} must have a commit that {base} lacks.")

    def pull_request(self, full_name: str, number: int) -> PullRequest | None:
        """None if it is missing, or the repository is hidden from this token."""
        answer = self._in_repository("GET", full_name, f"/pulls/{number}")
        if answer.status == HTTPStatus.NOT_FOUND:
            return None
        if answer.status != HTTPStatus.OK:
            raise answer.refusal(f"show pull request {number} of {full_name}", _PERMISSION.format("read"))
        found = self._pull_request(answer.document, answer.status)
        if found.state != "open" and "merge_base" in answer.document:  # a field that only Gitea has
            return replace(found, head=self._last_head(full_name, number) or found.head)
        return found

    def _last_head(self, full_name: str, number: int) -> str | None:
        """Gitea shows its branch's present head even for a request that has ended. The request's own ref stays put."""
        match self._in_repository("GET", full_name, f"/git/refs/pull/{number}/head").document:
            case [{"object": {"sha": str(head)}}] | {"object": {"sha": str(head)}} if _COMMIT_ID.fullmatch(head):
                return head
        return None

    def _find_open(self, full_name: str, head: str, base: str) -> PullRequest | None:
        """Gitea ignores the filter by head and has its own names for the others, so every entry is checked."""
        query = {"state": "open", "head": f"{full_name.partition('/')[0]}:{head}", "base": base, "base_branch": base}
        for page in range(1, _PAGES + 1):
            paging = {"page": page, "per_page": _PAGE_SIZE, "limit": _PAGE_SIZE}
            answer = self._in_repository("GET", full_name, f"/pulls?{urlencode(query | paging)}")
            if answer.status != HTTPStatus.OK:
                raise answer.refusal(f"list the pull requests of {full_name}", _PERMISSION.format("read and write"))
            if not isinstance(answer.document, list):
                raise self._api.not_github(answer.status)
            for entry in answer.document:
                if _branches(entry) == (full_name.lower(), head, base):
                    return self._pull_request(entry, answer.status)
            if not answer.document:
                break
        return None

    def _in_repository(
        self, method: str, full_name: str, path: str = "", body: dict[str, str] | None = None
    ) -> ApiResponse:
        if not _FULL_NAME.fullmatch(full_name):
            raise Invalid(
                "That is no GitHub repository name. An owner has letters, digits and hyphens; a name may also have "
                "dots and underscores, has at most 100 characters and does not end in .git.",
                code="bad_repo",
            )
        answer = self._api.request(method, f"/repos/{full_name}{path}", body)
        if answer.status == (HTTPStatus.MOVED_PERMANENTLY if method == "GET" else HTTPStatus.TEMPORARY_REDIRECT):
            raise HostDenied(f"{full_name} was renamed or transferred. Use its new name.", code="repo_moved")
        return answer

    def _is_own_account(self, owner: str) -> bool:
        answer = self._api.request("GET", "/user")
        if answer.status == HTTPStatus.FORBIDDEN:
            return False  # an app's token has no account, and may still create in its organisation
        match answer.status, answer.document:
            case HTTPStatus.OK, {"login": str(login)}:
                return login.lower() == owner.lower()
        raise self._api.not_github(answer.status)

    def _info(self, answer: ApiResponse) -> RepositoryInfo:
        match answer.document:
            case {"full_name": str(), "private": bool(private), "default_branch": str(branch)}:
                return RepositoryInfo(private, branch)
        raise self._api.not_github(answer.status)

    def _pull_request(self, document: Any, status: int) -> PullRequest:
        match document:
            case {"number": int(number), "html_url": str(url), "state": "open" | "closed", "head": {"sha": str(head)}}:
                if _WEB_URL.fullmatch(url) and _COMMIT_ID.fullmatch(head):
                    ended: Literal["closed", "merged"] = "merged" if document.get("merged_at") else "closed"
                    return PullRequest(number, url, "open" if document["state"] == "open" else ended, head)
        raise self._api.not_github(status)


def github_name(repository: Repository, settings: Settings) -> str | None:
    """`owner/name`, if the configured API is that of the repository's host, so that its credential may be sent there.

    The settings may have changed since the repository was named, and one of the two may be set without the other.
    """
    host, api = urlsplit(settings.github_url).hostname, urlsplit(settings.github_api_url).hostname
    name = repository.url.lower().removeprefix(f"{settings.github_url.lower().rstrip('/')}/").removesuffix(".git")
    return name if api in (host, f"api.{host}") and _FULL_NAME.fullmatch(name) and not name.endswith(".wiki") else None


def signature_matches(secret: str, body: bytes, header: str | None) -> bool:
    """Whether `X-Hub-Signature-256` signs the raw body. Anybody could sign with an empty secret, so that never does."""
    if not secret or not header or not header.isascii():
        return False
    return hmac.compare_digest(header, f"sha256={hmac.digest(secret.encode(), body, 'sha256').hex()}")


def _branches(pull_request: Any) -> tuple[str, str, str] | None:
    """The repository that it comes from, which may be a fork, and its head and base branches."""
    match pull_request:
        case {"head": {"repo": {"full_name": str(origin)}, "ref": str(head)}, "base": {"ref": str(base)}}:
            return origin.lower(), head, base
    return None


def _advice_on_creating(owner: str, answer: ApiResponse) -> str:
    if answer.status == HTTPStatus.NOT_FOUND:
        return (
            f"{owner} must be the token's own account, or an organisation in which the token may create repositories."
        )
    if "already exists" in answer.reason:
        return "The token cannot see it. Give the token access to that repository, or choose another name."
    return "Use a token that may create repositories there, or create the repository by hand and try again."
