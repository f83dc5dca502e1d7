"""Commits that were left unpushed when their agent was deleted, or given another repository or branch."""

from typing import Annotated

from pydantic import Field

from agentkeep.api.routing import OWNER, Call, Router
from agentkeep.memory import stranded
from agentkeep.memory.stranded import Stranded
from agentkeep.stores.records import Input, Value

router = Router("/api/stranded")

StrandedId = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]


class StrandedList(Value):
    stranded: list[Stranded]


class StrandedPush(Input):
    replay: Annotated[bool, Field(description="Commit the files afresh, as one commit on the host's branch")] = False


@router.route("GET", "", OWNER)
def list_stranded(call: Call) -> StrandedList:
    """List the caller's stranded commits by branch, oldest first. An admin sees every owner's."""
    return StrandedList(stranded=stranded.listing(call.backend, _owner(call)))


@router.route("POST", "/{stranded_id}/push", OWNER)
def push_stranded(call: Call, stranded_id: StrandedId, body: StrandedPush) -> Stranded:
    """Try the push again, and wait for it. It has landed if `unpushed` is 0."""
    return stranded.push(call.backend, _owner(call), stranded_id, squash=body.replay)


@router.route("DELETE", "/{stranded_id}", OWNER)
def drop_stranded(call: Call, stranded_id: StrandedId) -> Stranded:
    """Give up the commits. They will never be pushed."""
    return stranded.drop(call.backend, call.receipt, _owner(call), stranded_id)


def _owner(call: Call) -> str | None:
    return None if call.caller.role == "admin" else call.caller.name
