"""A git host's credential, and the host name by which it is matched to a repository."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit


@dataclass(frozen=True)
class Credential:
    """A token for one host. `name` identifies it without revealing it."""

    name: str
    token: str = field(repr=False)
    host: str


def host_of(url: str) -> str:
    """The URL's `host`, or `host:port` unless the port is the scheme's default."""
    parts = urlsplit(url)
    return parts.netloc.lower().removesuffix(":443" if parts.scheme == "https" else ":80")
