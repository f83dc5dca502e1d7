"""Routes about the service itself."""

from collections.abc import Sequence
from functools import cache
from typing import Annotated, Literal

from pydantic import Field

from agentkeep.agents import registry
from agentkeep.agents.tokens import Role
from agentkeep.api import bodies
from agentkeep.api.http import JSON, Response
from agentkeep.api.routing import AGENT, PUBLIC, VIEWER, Call, Route, Router
from agentkeep.stores.records import Input, Value
from agentkeep.version import VERSION

router = Router("/api")


class Health(Value):
    status: Literal["ok"] = "ok"
    version: str = VERSION


class Identity(Value):
    role: Role
    name: str
    agent: str | None


class NewUpload(Input):
    size: Annotated[int, Field(ge=1)]
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")] | None = None


class Upload(Value):
    id: str
    url: str
    headers: dict[str, str]


@router.route("GET", "/health", PUBLIC)
def get_health(call: Call) -> Health:
    """Say that the service is up."""
    return Health()


@router.route("GET", "/whoami", VIEWER)
def get_identity(call: Call) -> Identity:
    """Say whose token this is."""
    agent = registry.by_id(call.backend, call.caller.agent_id) if call.caller.agent_id else None
    return Identity(role=call.caller.role, name=call.caller.name, agent=agent.name if agent else None)


@router.route("POST", "/uploads", AGENT, status=201)
def start_upload(call: Call, body: NewUpload) -> Upload:
    """Get a URL for a request body that is too large for Lambda.

    PUT the bytes there with `headers`. Then make the request with no body and `X-Agentkeep-Upload: {id}`.
    """
    upload_id, target = bodies.start_upload(call.backend, call.caller, body.size, body.sha256)
    return Upload(id=upload_id, url=target.url, headers=target.headers)


def describing(routes: Sequence[Route]) -> list[Route]:
    """The route that serves the OpenAPI document of `routes`."""

    @cache
    def answer() -> Response:
        from agentkeep.api.openapi import document

        return Response.of(document(routes))

    def get_openapi(call: Call) -> Response:
        """Describe every route."""
        return answer()

    return [Route("GET", "/api/openapi.json", PUBLIC, get_openapi, answers={200: JSON})]
