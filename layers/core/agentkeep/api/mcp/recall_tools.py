"""The tool that searches all that an agent remembers."""

from typing import Annotated

from pydantic import Field

from agentkeep.api.mcp.gateway import Gateway
from agentkeep.api.mcp.tools import AboutAgent, Toolbox
from agentkeep.api.routes.recall import MAX_QUERY_CHARACTERS
from agentkeep.api.routing import AGENT_PATH
from agentkeep.recall.values import MAX_HITS, Recalled, Source

box = Toolbox()


class Question(AboutAgent):
    query: Annotated[
        str, Field(min_length=1, max_length=MAX_QUERY_CHARACTERS, description="A question, or words. No syntax.")
    ]
    limit: Annotated[int, Field(ge=1, le=MAX_HITS)] = 10
    sources: Annotated[list[Source] | None, Field(description="Leave it out for all of them.")] = None
    group: Annotated[bool, Field(description="Each file, session or thread at most once.")] = False
    memory_id: Annotated[str | None, Field(description="Only this memory.")] = None
    path: Annotated[str | None, Field(description="Only this folder or file.")] = None


@box.tool("GET", f"{AGENT_PATH}/recall", "reads")
def recall(gateway: Gateway, arguments: Question) -> Recalled:
    """Find what you know about something: the best passages of your memories, past conversations and workspace.

    It matches words and not their synonyms, so try other words if nothing fits. read_memory gives the rest of a
    memory's file. If `complete` is false, the `missing` sources are still being indexed: call again.
    """
    answer = gateway.send(
        "GET",
        f"{gateway.agent_path(arguments.agent_name)}/recall",
        q=arguments.query,
        limit=arguments.limit,
        sources=",".join(dict.fromkeys(arguments.sources or ())),
        group=arguments.group,
        memory=arguments.memory_id,
        path=arguments.path,
    )
    return Recalled.model_validate_json(answer.body)
