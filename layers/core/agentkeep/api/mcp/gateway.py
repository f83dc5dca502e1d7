"""How a tool reaches the routes. It has no other way to the service, so the routes' roles are the tools' roles."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote

from agentkeep.api.dispatch import dispatch
from agentkeep.api.http import Request, Response
from agentkeep.api.routing import Call, Method, Route
from agentkeep.errors import Invalid, from_problem

DEFAULT_AGENT_HEADER = "x-agentkeep-agent"


@dataclass(frozen=True)
class Gateway:
    """Calls routes for one MCP message, as its sender. `position` is the message's place in its batch."""

    call: Call
    routes: Sequence[Route]
    position: int = 0

    def allows(self, method: Method, path: str) -> bool:
        role = self.call.caller.role
        return any((route.method, route.path) == (method, path) and role in route.roles for route in self.routes)

    def send(
        self, method: Method, path: str, body: bytes = b"", /, key: str | None = None, **query: object
    ) -> Response:
        given = {name: [str(value)] for name, value in query.items() if value is not None}
        return self._dispatch(Request(method, path, given, body=body), key)

    def post_once(self, path: str, data: object) -> dict[str, Any]:
        """The message's one write. Should the message come again, it is replayed, whatever `data` has become.

        The message's own receipt is written after its effect, and so does not cover a crash between the two.
        """
        outer = self.call.receipt.key
        step = outer and hashlib.sha256(f"{outer}\0{self.position}\0".encode() + self.call.request.body).hexdigest()
        request = Request("POST", path, body=json.dumps(data).encode(), fingerprint=step)
        answer: dict[str, Any] = json.loads(self._dispatch(request, step).body)
        return answer

    def json(self, method: Method, path: str, data: object = None, /, **query: Any) -> dict[str, Any]:
        body = b"" if data is None else json.dumps(data).encode()
        answer: dict[str, Any] = json.loads(self.send(method, path, body, **query).body)
        return answer

    def agent_path(self, name: str | None) -> str:
        """An agent's path in the API. Without a name it is the token's agent, or else the connection's."""
        own = self.json("GET", "/api/whoami")["agent"] if self.call.caller.agent_id and not name else None
        if not (chosen := name or own or self.call.request.headers.get(DEFAULT_AGENT_HEADER)):
            raise Invalid("This token is not for one agent, so name the agent. list_agents gives the names.")
        return f"/api/agents/{quote(chosen, safe='')}"

    def absolute(self, url: str) -> str:
        """A presigned URL in full. The local service gives them relative to its own address."""
        headers = self.call.request.headers
        origin = f"{headers.get('x-forwarded-proto', 'http')}://{headers.get('host', '')}"
        return origin + url if url.startswith("/") else url

    def _dispatch(self, request: Request, key: str | None) -> Response:
        outer = self.call.request
        headers = {"authorization": outer.headers["authorization"], **({"idempotency-key": key} if key else {})}
        response = dispatch(self.call.backend, self.routes, replace(request, headers=headers, root=outer.root))
        if response.status >= 400:
            raise from_problem(json.loads(response.body))
        return response
