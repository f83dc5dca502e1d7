"""Secrets: credentials, kept apart from the table and the objects."""

from typing import Protocol


class Secrets(Protocol):
    """A name is segments of letters, digits, `.`, `_` and `-`, joined by `/`. An outage raises `Unavailable`."""

    def __hash__(self) -> int:
        """What was read is cached for each store."""

    def get(self, name: str) -> str | None: ...

    def put(self, name: str, value: str) -> None: ...

    def delete(self, name: str) -> None:
        """A missing secret is no error."""
