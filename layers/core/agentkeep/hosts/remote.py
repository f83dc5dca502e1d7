"""A repository somewhere else. Each call is one request, is never retried, and ends within its time limit.

`HostDenied` needs a person; `HostUnreachable` may pass, and carries `retry_after` if the host is rate limiting.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import IO, Protocol

from agentkeep.errors import TooLarge

MAX_FETCH_BYTES = 400 * 2**20
REQUEST_SECONDS = 20.0
"""The default limit of one request, which leaves an API call the time to answer."""


@dataclass(frozen=True)
class Refs:
    """The tips of those branches asked for that exist. An empty repository has a default branch too, if it says so."""

    tips: dict[str, str]
    default_branch: str | None


@dataclass(frozen=True)
class Wanted:
    """Without `depth`, everything between `haves` and `wants`. `shallow` is where the asker's history ends."""

    wants: Sequence[str]
    haves: Sequence[str] = ()
    shallow: Collection[str] = ()
    depth: int | None = None


@dataclass(frozen=True)
class Update:
    """Move `branch` to `new` only if it is at `old`, or absent for None. `new` must reach `old`: no host checks."""

    branch: str
    old: str | None
    new: str


class Remote(Protocol):
    def list_branches(self, branches: Sequence[str]) -> Refs: ...

    def fetch(self, wanted: Wanted, into: IO[bytes]) -> None:
        """Write a pack, which may hold deltas against `haves`. Past `MAX_FETCH_BYTES`, raise `TooLarge`."""

    def push(self, updates: Sequence[Update], pack: Iterable[bytes]) -> dict[str, str]:
        """The reason for each branch that was refused; the others moved. After an error, any of them may have."""

    def check_writable(self) -> None:
        """Raise `HostDenied` if the credential may not push."""


def copy_pack(pieces: Iterable[bytes], into: IO[bytes]) -> None:
    size = 0
    for piece in pieces:
        size += into.write(piece)
        if size > MAX_FETCH_BYTES:
            raise TooLarge(
                f"The branch needs a download of more than {MAX_FETCH_BYTES:,} bytes. Use a smaller repository.",
                code="fetch_too_large",
            )
