"""Tools as data: a typed function, the route whose roles it has, and what it does to the world."""

import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, TypeVar, get_type_hints

from pydantic import BaseModel, Field, ValidationError

from agentkeep.api import bodies
from agentkeep.api.mcp.gateway import Gateway
from agentkeep.api.routing import Method, faults_in
from agentkeep.errors import AgentkeepError, Invalid, TooLarge
from agentkeep.stores.records import Input

Json = dict[str, Any]
Effect = Literal["reads", "adds", "replaces"]
F = TypeVar("F", bound=Callable[[Gateway, Any], BaseModel | Json])

MAX_RESULT_BYTES = bodies.MAX_INLINE_BYTES - 100_000  # MCP clients do not follow the redirect of a larger answer

AgentName = Annotated[str | None, Field(description="Leave it out for the agent that this connection is for.")]


class AboutAgent(Input):
    agent_name: AgentName = None


@dataclass(frozen=True)
class Tool:
    """An MCP tool, with the name and docstring of `function`, which takes the gateway and `arguments`, a model."""

    function: Callable[[Gateway, Any], BaseModel | Json]
    method: Method
    path: str
    effect: Effect
    idempotent: bool
    open_world: bool

    @property
    def name(self) -> str:
        return self.function.__name__

    @cached_property
    def hints(self) -> dict[str, Any]:
        return get_type_hints(self.function)

    @cached_property
    def listing(self) -> Json:
        returned = self.hints["return"]
        typed = isinstance(returned, type) and issubclass(returned, BaseModel)
        return {
            "name": self.name,
            "title": self.name.replace("_", " ").capitalize(),
            "description": " ".join((inspect.getdoc(self.function) or "").split()),
            "inputSchema": self.hints["arguments"].model_json_schema(),
            **({"outputSchema": returned.model_json_schema(mode="serialization")} if typed else {}),
            "annotations": {
                "readOnlyHint": self.effect == "reads",
                "destructiveHint": self.effect == "replaces",
                "idempotentHint": self.idempotent,
                "openWorldHint": self.open_world,
            },
        }

    def call(self, gateway: Gateway, arguments: Json) -> Json:
        """Run the tool. A failure is a result too, so that the model reads it and can try something else."""
        try:
            result = self.function(gateway, self._parsed(arguments))
            return _success(result.model_dump(mode="json") if isinstance(result, BaseModel) else result)
        except AgentkeepError as error:
            facts = {"code": error.code, "status": error.status, **error.extra}
            text = f"{error.detail}\n{json.dumps(facts, ensure_ascii=False)[:20_000]}"
            return {"content": [{"type": "text", "text": text}], "isError": True}

    def _parsed(self, arguments: Json) -> Any:
        model: type[BaseModel] = self.hints["arguments"]
        try:
            return model.model_validate_json(json.dumps(arguments))
        except ValidationError as error:
            raise Invalid(f"{faults_in(error)}. {self.name} takes: {', '.join(model.model_fields)}.") from None


class Toolbox:
    def __init__(self) -> None:
        self.tools: list[Tool] = []

    def tool(
        self, method: Method, path: str, effect: Effect, *, idempotent: bool = True, open_world: bool = False
    ) -> Callable[[F], F]:
        """Register a tool. It is offered to the roles that may call `method` on `path`."""

        def register(function: F) -> F:
            self.tools.append(Tool(function, method, path, effect, idempotent, open_world))
            return function

        return register


def _success(value: Json) -> Json:
    text = json.dumps(value, ensure_ascii=False)
    result = {"content": [{"type": "text", "text": text}], "structuredContent": value, "isError": False}
    if len(json.dumps(result)) > MAX_RESULT_BYTES:
        raise TooLarge(
            f"The call succeeded, but its result is past {MAX_RESULT_BYTES:,} bytes, and cannot be shown. "
            "If it was a read, ask for less."
        )
    return result
