"""Holding changes that could not be saved, and retrying them from anywhere."""

from typing import Annotated

from pydantic import Field

from agentkeep.api.routes.memory import NewChange, SaveAnswer, Wait, with_push
from agentkeep.api.routing import AGENT, AGENT_PATH, VIEWER, Call, Router
from agentkeep.memory import held
from agentkeep.memory.files import SentFiles, decoded
from agentkeep.stores.records import Input, Value

router = Router(f"{AGENT_PATH}/held")

HeldId = Annotated[str, Field(pattern="^[A-Za-z0-9-]{8,64}$")]
_LONGEST_REASON = 4000


class NewHeld(NewChange):
    memory: Annotated[str, Field(min_length=1, max_length=200)]
    reason: str


class Correction(Input):
    """`files`, if given, takes the place of everything that is held."""

    files: SentFiles | None = None


class HeldList(Value):
    held: list[held.Summary]


class RetryAnswer(SaveAnswer):
    held: held.Summary


def _retry_answer(call: Call, retried: held.Retried) -> RetryAnswer:
    return RetryAnswer(**with_push(call, retried))


@router.route("GET", "", VIEWER)
def list_held(call: Call) -> HeldList:
    """List the changes that are held, oldest first."""
    return HeldList(held=held.pending(call.backend, call.agent))


@router.route("PUT", "/{held_id}", AGENT)
def hold_change(call: Call, held_id: HeldId, body: NewHeld) -> held.Summary:
    """Hold a change, less any file with a threat finding.

    Use the `Idempotency-Key` of the save as the id: if that save did land, the answer's state is `saved`.
    """
    reason = body.reason[:_LONGEST_REASON]
    return held.hold(call.backend, call.receipt, call.agent, body.memory, body.change(held_id), reason)


@router.route("GET", "/{held_id}", AGENT)
def get_held(call: Call, held_id: HeldId) -> held.Detail:
    """Show a held change with its files."""
    return held.detail(call.backend, call.agent, held_id)


@router.route("POST", "/{held_id}/retry", AGENT, finish=_retry_answer)
def retry_held(call: Call, held_id: HeldId, body: Correction, wait: Wait = None) -> held.Retried:
    """Save a held change. It stays held for as long as any of its files is omitted or skipped."""
    corrected = None if body.files is None else decoded(body.files)
    return held.retry(call.backend, call.receipt, call.agent, held_id, corrected)


@router.route("DELETE", "/{held_id}", AGENT)
def discard_held(call: Call, held_id: HeldId) -> held.Summary:
    """Discard a held change."""
    return held.discard(call.backend, call.receipt, call.agent, held_id)
