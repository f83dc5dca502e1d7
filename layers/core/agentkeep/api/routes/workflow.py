"""Configuring an agent's memories."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from agentkeep.api.routing import AGENT_PATH, OWNER, Call, Router
from agentkeep.memory import workflow

router = Router(AGENT_PATH)

Assignment = Annotated[str, Field(pattern="^[^=]+=", max_length=2000)]


@router.route("PUT", "/workflow", OWNER, accepts=("text/markdown",))
def apply_workflow(
    call: Call,
    body: bytes,
    filename: Annotated[str | None, Field(min_length=1, max_length=255)] = None,
    profile: str | None = None,
    set: Annotated[Sequence[Assignment], Field(max_length=50)] = (),
) -> workflow.Applied:
    """Apply a workflow file, and answer as `agentkeep compile` does.

    Each `set=NAME=VALUE` fills a `${{ NAME }}` expression. `profile` becomes the agent's.
    """
    return workflow.apply(
        call.backend,
        call.receipt,
        call.agent,
        body,
        filename=filename,
        profile=profile,
        values={name: value for name, _, value in (pair.partition("=") for pair in set)},
        may_name_paths=call.caller.role == "admin",
    )
