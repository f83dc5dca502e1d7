"""What the client's classes share: requests to the routes under one path."""

from collections.abc import Iterator
from typing import Any, TypeVar, cast

from agentkeep.client.transport import QueryValue, Transport

T = TypeVar("T")


class Resource:
    """The part of the API under `path`. A `route` is the rest of a path, and keyword arguments form the query."""

    def __init__(self, transport: Transport, path: str) -> None:
        self._transport = transport
        self._path = path

    def _call(
        self, gives: type[T], verb: str, route: str = "", data: Any = None, key: str | None = None, **query: QueryValue
    ) -> T:
        """Send `data` as JSON. `gives` tells the type checker what comes back, and `key` is the idempotency key."""
        return cast(T, self._transport.json(verb, self._path + route, data, query=query, key=key))

    def _pages(self, route: str, member: str, **query: QueryValue) -> Iterator[Any]:
        return self._transport.pages(self._path + route, member, query)
