"""Secrets: credentials, kept apart from the table and the objects."""

from typing import Protocol


class Secrets(Protocol):
    """The secret store. A name is letters, digits, `.`, `_` and `-`, joined by `/`. Outages raise `Unavailable`."""

    def __hash__(self) -> int:
        """A store is hashable, since what was read from it is cached."""

    def get(self, name: str) -> str | None: ...

    def put(self, name: str, value: str) -> None: ...

    def delete(self, name: str) -> None:
        """Delete a secret. A missing one is no error."""
