"""A git host's credential, and the host name by which it is matched to a repository."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

_ATLASSIAN_API_TOKEN = "ATAT"


@dataclass(frozen=True)
class Credential:
    """A token for one host. `name` identifies it without revealing it, and `revision` changes when it is replaced."""

    name: str
    token: str = field(repr=False)
    host: str
    username: str | None = None
    revision: str = ""

    @property
    def login(self) -> str:
        """The user name for git's Basic authentication. Most hosts take any, but Bitbucket has one for each kind."""
        if self.username:
            return self.username
        if self.host == "bitbucket.org":
            return "x-bitbucket-api-token-auth" if self.token.startswith(_ATLASSIAN_API_TOKEN) else "x-token-auth"
        return "x-access-token"


def host_of(url: str) -> str:
    """The URL's `host`, or `host:port` unless the port is the scheme's default."""
    parts = urlsplit(url)
    return parts.netloc.lower().removesuffix(":443" if parts.scheme == "https" else ":80")
