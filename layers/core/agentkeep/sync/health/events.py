"""Git sync's events on the bus, for a change of colour and for a proposal; and the count of red agents.

Each is written in the transaction that records what it tells of. An event waits in a row until it has been published,
so it is never lost, and comes twice, with the same `id`, only after a crash.
"""

import secrets
from typing import Any

from agentkeep.agents.registry import Agent, partition_of
from agentkeep.stores.backend import Backend
from agentkeep.stores.clock import moment
from agentkeep.stores.events import Event
from agentkeep.stores.records import Record
from agentkeep.stores.table import ANY, Add, Key, Write, count_in
from agentkeep.sync.binding import Binding, Colour, Proposal
from agentkeep.sync.health.colour import SyncHealth

STATE_CHANGED, REVIEW_REQUESTED = "Sync State Changed", "Review Requested"
_RED_AGENTS = Key("sync#red", "count")


class PendingEvent(Record):
    KEY = Key(partition_of("{agent_id}", "sync"), "event#{order}")
    agent_id: str
    order: str
    detail: dict[str, Any]
    type: str = STATE_CHANGED


def announce(agent: Agent, binding: Binding, health: SyncHealth, now: float) -> list[Write]:
    """The writes that record a change of colour, if any. They go in the transaction that replaces `binding`."""
    if health.state == binding.announced:
        return []
    detail = {
        "state": health.state,
        "previous": binding.announced,
        "reason": health.reason,
        "frozen": binding.freeze_schedules and health.state == "red",
        "branch": binding.branch,
    }
    return [_pending(STATE_CHANGED, agent, binding, detail, now), *recount(binding.announced, health.state)]


def request_review(backend: Backend, agent: Agent, binding: Binding, proposal: Proposal) -> Write:
    detail = {"branch": binding.review_branch, "commit": proposal.head, "paths": [*proposal.paths], "url": proposal.url}
    return _pending(REVIEW_REQUESTED, agent, binding, detail, backend.clock.now())


def _pending(kind: str, agent: Agent, binding: Binding, detail: dict[str, Any], now: float) -> Write:
    common = {
        "id": secrets.token_hex(8),
        "agent": agent.name,
        "agent_id": agent.id,
        "owner": agent.owner,
        "repo": binding.repository.url,
        "at": moment(now).isoformat(),
    }
    return PendingEvent(
        agent_id=agent.id, order=f"{now:020.6f}#{common['id']}", detail=common | detail, type=kind
    ).put()


def recount(was: Colour, now: Colour) -> list[Write]:
    change = (now == "red") - (was == "red")
    return [Add(_RED_AGENTS, change)] if change else []


def publish(backend: Backend, agent_id: str) -> None:
    for waiting in list(PendingEvent.query(backend.table, partition_of(agent_id, "sync"), "event#")):
        backend.events.publish([Event(waiting.type, waiting.detail)])
        backend.table.transact(waiting.delete(ANY))


def red_agents(backend: Backend) -> float:
    return count_in(backend.table.get(_RED_AGENTS))
