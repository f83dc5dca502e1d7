"""Changes of colour: the event on the bus, and the count of red agents.

Both are written in the transaction that records the colour. The event waits in a row until it has been published, so it
is never lost, and comes twice, with the same `id`, only after a crash.
"""

import secrets
from typing import Any

from agentkeep.agents.registry import Agent, partition_of
from agentkeep.stores.backend import Backend
from agentkeep.stores.clock import moment
from agentkeep.stores.events import Event
from agentkeep.stores.records import Record
from agentkeep.stores.table import ANY, Add, Key, Write, count_in
from agentkeep.sync.binding import Binding, Colour
from agentkeep.sync.health.colour import SyncHealth

STATE_CHANGED = "Sync State Changed"
_RED_AGENTS = Key("sync#red", "count")


class PendingEvent(Record):
    KEY = Key(partition_of("{agent_id}", "sync"), "event#{order}")
    agent_id: str
    order: str
    detail: dict[str, Any]


def announce(agent: Agent, binding: Binding, health: SyncHealth, now: float) -> list[Write]:
    """The writes that record a change of colour, if any. They go in the transaction that replaces `binding`."""
    if health.state == binding.announced:
        return []
    detail = {
        "id": secrets.token_hex(8),
        "agent": agent.name,
        "agent_id": agent.id,
        "owner": agent.owner,
        "state": health.state,
        "previous": binding.announced,
        "reason": health.reason,
        "frozen": binding.freeze_schedules and health.state == "red",
        "repo": binding.repository.url,
        "branch": binding.branch,
        "at": moment(now).isoformat(),
    }
    waiting = PendingEvent(agent_id=agent.id, order=f"{now:020.6f}#{detail['id']}", detail=detail)
    return [waiting.put(), *recount(binding.announced, health.state)]


def recount(was: Colour, now: Colour) -> list[Write]:
    change = (now == "red") - (was == "red")
    return [Add(_RED_AGENTS, change)] if change else []


def publish(backend: Backend, agent_id: str) -> None:
    for waiting in list(PendingEvent.query(backend.table, partition_of(agent_id, "sync"), "event#")):
        backend.events.publish([Event(STATE_CHANGED, waiting.detail)])
        backend.table.transact(waiting.delete(ANY))


def red_agents(backend: Backend) -> float:
    return count_in(backend.table.get(_RED_AGENTS))
