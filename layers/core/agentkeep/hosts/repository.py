"""Naming a repository, and deciding whether it may be contacted."""

import hashlib
import ipaddress
import os
import re
from urllib.parse import unquote, urlsplit

from agentkeep.errors import BadConfig, Forbidden
from agentkeep.rules.hosts import host_of
from agentkeep.stores.records import Value
from agentkeep.stores.settings import Settings

MAX_LENGTH = 1000
_OWNER_AND_NAME = re.compile(r"(?P<name>[A-Za-z0-9][A-Za-z0-9_-]*/(?!\.\.?$)[A-Za-z0-9._-]+?)(\.git)?/?")
_SSH = re.compile(r"(ssh://)?git@(?P<host>[^:/]+)[:/](?P<path>.+)")
_URL_PATH = re.compile(r"(/(?!\.\.?(/|$))[A-Za-z0-9._~%+@-]+)+")
_FORMS = "Write it as owner/name for GitHub, or as an https:// URL."


class Repository(Value):
    """A repository's address. `github` is its `owner/name`, if it is on GitHub.

    `url` never holds a credential. It is an absolute path for a repository on the local service's disk.
    """

    url: str
    github: str | None = None

    @property
    def is_path(self) -> bool:
        return self.url.startswith("/")

    @property
    def host(self) -> str:
        """`host` or `host:port`; empty for a path."""
        return "" if self.is_path else host_of(self.url)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.url.encode()).hexdigest()[:24]

    def wiki(self) -> "Repository":
        return self.changed(url=self.url.removesuffix(".git").removesuffix(".wiki") + ".wiki.git")

    def __str__(self) -> str:
        return self.url


def parse_repository(text: str, settings: Settings, *, paths: bool = False) -> Repository:
    """The repository that `text` names. Every spelling of one GitHub repository gives the same value.

    No error repeats `text`: people paste tokens into URLs.
    """
    text = text.strip()
    if len(text) > MAX_LENGTH or not text.isprintable():
        raise BadConfig(f"The repository's name is too long or holds a control character. {_FORMS}", code="bad_repo")
    if text.startswith(("/", "file:///")):
        return _on_disk(text, settings, paths)
    if (ssh := _SSH.fullmatch(text)) and ssh["host"].lower() == host_of(settings.github_url):
        text = ssh["path"]
    text = re.sub(f"^{re.escape(settings.github_url.rstrip('/'))}/", "", text, flags=re.IGNORECASE)
    if short := _OWNER_AND_NAME.fullmatch(text):
        name = short["name"].lower()
        repository = Repository(url=f"{settings.github_url.rstrip('/')}/{name}.git", github=name)
    else:
        repository = Repository(url=_clean_url(text))
    check_allowed(repository, settings)
    return repository


def check_allowed(repository: Repository, settings: Settings) -> None:
    """Refuse a host that the admin has not allowed. A list that is set replaces the defaults, loopback among them."""
    if repository.is_path:
        return
    host, hostname = repository.host, urlsplit(repository.url).hostname or ""
    if "git_hosts" in settings.model_fields_set:
        allowed = host in settings.git_hosts or hostname in settings.git_hosts
    else:
        allowed = host == host_of(settings.github_url) or (settings.one_machine and _is_loopback(hostname))
    if not allowed:
        raise BadConfig(
            f"The git host {host} may not be contacted. An admin can add it to the service's AGENTKEEP_GIT_HOSTS.",
            code="host_not_allowed",
        )


def _on_disk(text: str, settings: Settings, paths: bool) -> Repository:
    if settings.home is None:
        raise BadConfig(f"Only the local service takes a path as a repository. {_FORMS}", code="bad_repo")
    if not paths:
        raise Forbidden(f"Only an admin may name a path as a repository. {_FORMS}")
    path = unquote(text.removeprefix("file://")) if text.startswith("file://") else text
    return Repository(url=os.path.normpath(path))


def _clean_url(text: str) -> str:
    """A URL in its one canonical spelling. Anything that is not safe to contact raises."""
    try:
        parts = urlsplit(text)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise BadConfig(f"That does not name a repository (SSH is not supported). {_FORMS}", code="bad_repo")
    if "@" in parts.netloc:
        raise BadConfig(
            "The repository's URL holds a user name or token. Take it out, and store it with: agentkeep credential set",
            code="bad_repo",
        )
    path = parts.path.rstrip("/")
    if parts.query or parts.fragment or not _URL_PATH.fullmatch(path):
        raise BadConfig(
            "The repository's URL must be a host and a path, as you would give to git clone.", code="bad_repo"
        )
    if parts.scheme == "http" and not _is_loopback(parts.hostname or ""):
        raise BadConfig("Plain http:// would expose the memory and the credential. Use https://.", code="bad_repo")
    return f"{parts.scheme}://{host_of(text)}{path}"


def _is_loopback(hostname: str) -> bool:
    try:
        return ipaddress.ip_address(hostname).is_loopback
    except ValueError:
        return hostname == "localhost"
