"""A stand-in for GitHub's REST API on loopback. Its repositories are real ones, on a `GitHost`."""

import hashlib
import hmac
import json
import secrets
import threading
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from urllib.parse import parse_qsl, urlsplit

from tests.support.githost import GitHost, token_in
from tests.support.github_apps import App, InstallationToken, JwtRefused, app_of
from tests.support.hostedrepo import HostedRepo
from tests.support.loopback import Answer, LoopbackServer
from tests.support.pulls import HostedPull

_ROOT = "/api/v3"  # as on GitHub Enterprise Server
_HOURLY_LIMIT = 5000


@dataclass
class Account:
    login: str | None  # None: an app's installation token
    organisations: set[str]  # it sees their private repositories
    read_only: bool
    pull_requests: bool  # a fine-grained token may lack that permission


@dataclass
class RepoSettings:
    private: bool = True
    description: str | None = None
    renamed: bool = False
    hidden_from: set[str] = field(default_factory=set)  # tokens, as when a fine-grained one lists other repositories


class FakeGitHub(LoopbackServer):
    """Use as a context manager, inside the git host's. A repository made straight on the host is private."""

    def __init__(self, host: GitHost):
        super().__init__()
        self.host = host
        self.organisations: set[str] = set()
        self.remaining = _HOURLY_LIMIT
        self.resets_at = int(time.time()) + 3600
        self.now = time.time  # a test that advances the service's clock puts that here
        self.issued: dict[str, InstallationToken] = {}
        self._apps: list[App] = []
        self._accounts: dict[str, Account] = {}
        self._repos: dict[str, RepoSettings] = {}
        self._pulls: dict[str, list[HostedPull]] = {}
        self._scripted: list[tuple[str | None, Answer | str]] = []
        self._lock = threading.Lock()

    @property
    def settings(self) -> dict[str, str]:
        return {"github_url": self.host.url, "github_api_url": self.url + _ROOT}

    @property
    def environment(self) -> dict[str, str]:
        return {f"AGENTKEEP_{name.upper()}": value for name, value in self.settings.items()}

    def add_user(self, login, token, organisations=(), read_only=False, pull_requests=True) -> None:
        """Make a token good here and on the git host, which from then on demands one."""
        self._accounts[token] = Account(login, set(organisations), read_only, pull_requests)
        self.organisations |= set(organisations)
        self.host.tokens[token] = not read_only

    def add_app(self, repositories=("acme/notes",), **permissions) -> App:
        """An App that is installed on these repositories. From then on the git host demands a token."""
        permissions = {"metadata": "read"} | (permissions or {"contents": "write", "pull_requests": "write"})
        self._apps.append(app := App(1000 + len(self._apps), set(repositories), permissions))
        self.host.tokens[secrets.token_hex(8)] = False
        self.host.objection = self._objection
        return app

    def create(self, name="acme/notes", files=None, default_branch="main", **settings) -> HostedRepo:
        self._repos[name.lower()] = RepoSettings(**settings)
        return self.host.create(name.lower(), files, default_branch)

    def repo_settings(self, name) -> RepoSettings:
        return self._repos.setdefault(name.lower(), RepoSettings())

    def pull_requests(self, name="acme/notes", state=None) -> list[HostedPull]:
        """Oldest first: all, or those that are "open", "closed" or "merged". Each can `close` and `merge`."""
        return [pull for pull in self._pulls.get(name.lower(), []) if state in (None, pull.state)]

    def exhaust_rate_limit(self, seconds) -> None:
        """Refuse everything under the primary limit, until `remaining` is raised."""
        self.remaining, self.resets_at = 0, int(time.time()) + seconds

    def throttle_next(self, status=403, retry_after=None, method=None) -> None:
        """Refuse one request under a secondary limit."""
        headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
        self.answer_next(_error(status, "You have exceeded a secondary rate limit.", headers=headers), method)

    def answer_next(self, answer: Answer | str, method=None) -> None:
        """Give this answer to one request. "lose-answer" carries the request out and then hangs up."""
        self._scripted.append((method, answer))

    def answer(self, request):
        with self._lock:
            scripted = next((entry for entry in self._scripted if entry[0] in (None, request.method)), None)
            if scripted:
                self._scripted.remove(scripted)
            answer = scripted[1] if scripted and isinstance(scripted[1], Answer) else self._serve(request)
            answer.headers |= {
                "X-RateLimit-Limit": str(_HOURLY_LIMIT),
                "X-RateLimit-Remaining": str(self.remaining),
                "X-RateLimit-Reset": str(self.resets_at),
            }
            return None if scripted and scripted[1] == "lose-answer" else answer

    def _serve(self, request):
        token, path = token_in(request), urlsplit(request.path).path
        if not path.startswith(f"{_ROOT}/"):
            return Answer(404, b"<!doctype html><title>Page not found</title>", {"Content-Type": "text/html"})
        segments = path.removeprefix(f"{_ROOT}/").lower().split("/")
        if segments[0] == "app" or segments[3:] == ["installation"]:
            return self._serve_app(request, segments)
        if token and (token not in self._accounts or self._has_lapsed(token)):
            return _error(401, "Bad credentials")
        if not self.remaining:
            return _error(403, "API rate limit exceeded.")
        self.remaining -= 1
        return self._route(request, token, segments)

    def _serve_app(self, request, segments):
        try:
            app = app_of(request.authorization, self._apps, self.now())
        except JwtRefused as refusal:
            return _error(*refusal.args)
        match request.method, *segments:
            case "GET", "repos", owner, name, "installation" if f"{owner}/{name}" in app.repositories:
                return _json(200, {"id": app.installation_id, "app_id": app.id, "permissions": app.permissions})
            case "POST", "app", "installations", number, "access_tokens" if number == str(app.installation_id):
                return self._issue(app, json.loads(request.body or b"{}"))
        return _error(404, "Not Found")

    def _issue(self, app, body):
        """Repositories are named without their owner. What is not asked for is all that the installation has."""
        if app.suspended:
            return _error(403, "This installation has been suspended")
        by_name = {each.partition("/")[2]: each for each in app.repositories}
        names, permissions = body.get("repositories", by_name), body.get("permissions", dict(app.permissions))
        if not by_name.keys() >= set(names):
            return _error(422, "There is at least one repository that does not exist or is not accessible.")
        if any(app.permissions.get(name) not in (level, "write") for name, level in permissions.items()):
            return _error(422, "The permissions requested are not granted to this installation.")
        token, expires_at = secrets.token_hex(20), int(self.now()) + 3600
        self.issued[token] = InstallationToken(app, {by_name[name] for name in names}, permissions, expires_at)
        owners = {each.partition("/")[0] for each in app.repositories}
        pulls = permissions.get("pull_requests")
        self._accounts[token] = Account(None, owners, read_only=pulls != "write", pull_requests=bool(pulls))
        self.host.tokens[token] = permissions.get("contents") == "write"
        expiry = datetime.fromtimestamp(expires_at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        return _json(201, {"token": token, "expires_at": expiry, "permissions": permissions})

    def _has_lapsed(self, token):
        return token in self.issued and self.issued[token].expires_at <= self.now()

    def _is_beyond(self, token, name):
        issued = self.issued.get(token)
        return issued and name not in issued.repositories & issued.app.repositories

    def _objection(self, request):
        """What the git host holds against an installation token."""
        token, name = token_in(request), request.path.partition(".git/")[0].strip("/").removesuffix(".wiki")
        if self._has_lapsed(token):
            return Answer(401, b"Invalid username or token.", {"Content-Type": "text/plain"})
        if self._is_beyond(token, name):
            return Answer(404, b"Repository not found.", {"Content-Type": "text/plain"})
        return None

    def _route(self, request, token, segments):
        account = self._accounts.get(token)
        match request.method, *segments:
            case "GET", "repos", owner, name:
                return self._show(f"{owner}/{name}", token)
            case _ if account is None:
                return _error(401, "Requires authentication")
            case _, "repos", owner, name, "pulls", *rest:
                return self._route_pulls(request, token, f"{owner}/{name}", rest)
            case _, "user", *_ if account.login is None:
                return _error(403, "Resource not accessible by integration")
            case "GET", "user":
                return _json(200, {"login": account.login, "type": "User"})
            case "POST", "user", "repos":
                return self._create(account.login, token, json.loads(request.body))
            case "POST", "orgs", owner, "repos" if owner in account.organisations:
                return self._create(owner, token, json.loads(request.body))
            case "POST", "orgs", owner, "repos" if owner in self.organisations:
                return _error(403, "You need admin access to the organization before adding a repository to it.")
        return _error(404, "Not Found")

    def _route_pulls(self, request, token, name, segments):
        account, shown = self._accounts[token], self._show(name, token)
        if shown.status == 301 and request.method == "POST":
            shown.status = 307
        if shown.status != 200:
            return shown
        if not account.pull_requests or (account.read_only and request.method != "GET"):
            return _error(403, "Resource not accessible by personal access token")
        pulls = self.pull_requests(name)
        match request.method, *segments:
            case ("POST",):
                return self._open_pull(name, json.loads(request.body))
            case ("GET",):
                return _list_pulls(pulls, dict(parse_qsl(urlsplit(request.path).query)))
            case "GET", number if number.isdigit() and 1 <= int(number) <= len(pulls):
                pull = pulls[int(number) - 1]
                return _json(200, pull.document() | {"merged": pull.state == "merged"})
        return _error(404, "Not Found")

    def _open_pull(self, name, body):
        repo, owner = self.host.repo(name), name.split("/")[0]
        head, base = body["head"].removeprefix(f"{owner}:"), body["base"]
        for side, branch in (("base", base), ("head", head)):
            if not repo.head(branch):
                return _pull_failed(code="invalid", field=side)
        if any((pull.branch, pull.base) == (head, base) for pull in self.pull_requests(name, "open")):
            return _pull_failed(message=f"A pull request already exists for {owner}:{head}.")
        if not repo.git("rev-list", "-1", f"{base}..{head}", "--"):
            return _pull_failed(message=f"No commits between {base} and {head}")
        for text, longest in (("title", 256), ("body", 65536)):
            if len(body.get(text, "")) > longest:
                return _pull_failed(field=text, message=f"{text} is too long (maximum is {longest} characters)")
        pulls = self._pulls.setdefault(name, [])
        pulls.append(HostedPull(repo, len(pulls) + 1, head, base, body["title"], body.get("body", "")))
        return _json(201, pulls[-1].document() | {"merged": False})

    def _show(self, name, token, status=200):
        repo, account = self.host.repo(name), self._accounts.get(token)
        if not repo.path.exists():
            return _error(404, "Not Found")
        settings = self.repo_settings(name)
        member = account and name.split("/")[0] in {(account.login or "").lower(), *account.organisations}
        if settings.private and (not member or token in settings.hidden_from or self._is_beyond(token, name)):
            return _error(404, "Not Found")
        if settings.renamed:
            return _error(301, "Moved Permanently", headers={"Location": f"{self.url}{_ROOT}/repositories/1"})
        document = {
            "full_name": name,
            "private": settings.private,
            "description": settings.description,
            "default_branch": repo.git("symbolic-ref", "--short", "HEAD"),
            "clone_url": repo.url,
        }
        return _json(status, document)

    def _create(self, owner, token, body):
        name, description = f"{owner}/{body['name']}".lower(), body.get("description")
        if self._accounts[token].read_only:
            return _error(403, "Resource not accessible by personal access token")
        if self.host.repo(name).path.exists():
            return _creation_failed("name", "name already exists on this account")
        if any(character < " " for character in description or ""):
            return _creation_failed("description", "description control characters are not allowed")
        if len(description or "") > 350:
            return _creation_failed("description", "description cannot be more than 350 characters")
        self.create(name, private=body.get("private", False), description=description)
        return self._show(name, token, status=201)


def push_webhook(secret: str, repo: HostedRepo, branch: str) -> tuple[bytes, dict[str, str]]:
    """The body and headers with which GitHub would announce the branch's present head."""
    head = repo.head(branch)
    event = {
        "ref": f"refs/heads/{branch}",
        "after": head or "0" * 40,
        "deleted": head is None,
        "repository": {"full_name": repo.name, "clone_url": repo.url, "html_url": repo.url.removesuffix(".git")},
    }
    body = json.dumps(event).encode()
    signature = hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    headers = {
        "Content-Type": "application/json",
        "X-GitHub-Event": "push",
        "X-Hub-Signature-256": f"sha256={signature}",
    }
    return body, headers


def _json(status, document, headers=None):
    return Answer(status, json.dumps(document).encode(), {"Content-Type": "application/json", **(headers or {})})


def _error(status, message, headers=None, **members):
    return _json(status, {"message": message, "status": str(status), **members}, headers)


def _list_pulls(pulls, query):
    """Newest first. A `head` without its `owner:` filters nothing."""
    branch, size = query.get("head", "").partition(":")[2], int(query.get("per_page", 30))
    found = [
        document
        for document in (pull.document() for pull in reversed(pulls))
        if query.get("state", "open") in ("all", document["state"])
        and branch in ("", document["head"]["ref"])
        and query.get("base") in (None, document["base"]["ref"])
    ]
    return _json(200, found[(int(query.get("page", 1)) - 1) * size :][:size])


def _pull_failed(**error):
    return _error(422, "Validation Failed", errors=[{"resource": "PullRequest", "code": "custom", **error}])


def _creation_failed(field_name, message):
    error = {"resource": "Repository", "code": "custom", "field": field_name, "message": message}
    return _error(422, "Repository creation failed.", errors=[error])
