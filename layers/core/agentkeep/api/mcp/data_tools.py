"""Tools for moving an agent's `data/` folder. An archive that is too large for a message travels by link."""

import base64
import json
from typing import Annotated

from pydantic import Field

from agentkeep.api.mcp.gateway import Gateway
from agentkeep.api.mcp.tools import AgentName, Json, Toolbox
from agentkeep.api.routing import AGENT_PATH
from agentkeep.errors import Invalid
from agentkeep.stores.records import Input
from agentkeep.workspace.data.importing import ImportMode

box = Toolbox()

MAX_INLINE_ARCHIVE_BYTES = 1_200_000  # a result carries its base64 twice, as text and as structure


class Export(Input):
    name: AgentName = None
    link: Annotated[bool, Field(description="Give only the link, however small the archive is.")] = False


class Import(Input):
    name: AgentName = None
    tar_base64: Annotated[str | None, Field(description="A tar of up to 3 MB, as export_agent_data gives it.")] = None
    size_bytes: Annotated[
        int | None, Field(ge=1, description="In place of tar_base64: the size of a larger tar, to get an upload link.")
    ] = None
    mode: Annotated[ImportMode, Field(description="replace also removes the files that the archive lacks.")] = "merge"
    idempotency_key: Annotated[str | None, Field(description="With the same key, a repeat imports nothing.")] = None


@box.tool("POST", f"{AGENT_PATH}/data/export", "reads")
def export_agent_data(gateway: Gateway, arguments: Export) -> Json:
    """Export a running agent's data/ folder as a tar. It is at `url`, and also in `tar_base64` if it is small.

    Follow a pending result with get_operation.
    """
    path = f"{gateway.agent_path(arguments.name)}/data"
    exported = gateway.json("POST", f"{path}/export", format="link")
    if exported.get("status") == "pending":
        return exported
    if exported["size_bytes"] <= MAX_INLINE_ARCHIVE_BYTES and not arguments.link:
        exported = gateway.json("GET", f"{path}/exports/{exported['id']}", format="base64")
    return {"format": "link", **exported, "url": gateway.absolute(exported["url"])}


@box.tool("POST", f"{AGENT_PATH}/data/import", "replaces")
def import_agent_data(gateway: Gateway, arguments: Import) -> Json:
    """Restore a tar into a running agent's data/ folder, overwriting files of the same name: all of it, or nothing.

    With size_bytes, PUT the tar to the `url` that comes back, with `headers`; the import then starts by itself. Follow
    a pending result with get_operation. Files in `proposed` wait for review, and change only once a person merges them.
    """
    if (arguments.tar_base64 is None) == (arguments.size_bytes is None):
        raise Invalid("Give either tar_base64, or size_bytes to get a link for a large archive.")
    path, key = f"{gateway.agent_path(arguments.name)}/data", arguments.idempotency_key
    if arguments.tar_base64 is None:
        target = gateway.json(
            "POST", f"{path}/uploads", {"size": arguments.size_bytes, "mode": arguments.mode}, key=key
        )
        url = target["url"] and gateway.absolute(target["url"])
        return {"id": target["operation"], "status": "pending", "url": url, "headers": target["headers"]}
    answer = gateway.send("POST", f"{path}/import", _decoded(arguments.tar_base64), key, mode=arguments.mode)
    return {**json.loads(answer.body), "replayed": "X-Idempotent-Replay" in answer.headers}


def _decoded(text: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise Invalid(
            "tar_base64 is not base64. Nothing was imported; pass it on exactly as it was exported."
        ) from None
