"""Counting stored bytes, for each agent and for the instance."""

from collections.abc import Sequence

from agentkeep.stores.backend import Backend
from agentkeep.stores.table import Add, Key, Write, count_in

_SHARDS = 16  # so that transactions of different agents rarely meet on one row


def counted(agent_id: str, size: int) -> list[Write]:
    """Writes that add `size` bytes, or take them off if negative. They belong in the transaction that does so."""
    shard = Key("storage", str(int(agent_id, 16) % _SHARDS))
    return [Add(agent_counter(agent_id), size), Add(shard, size)] if size else []


def of_agents(backend: Backend, agent_ids: Sequence[str]) -> dict[str, int]:
    rows = backend.table.get_many([agent_counter(agent_id) for agent_id in agent_ids])
    return {each: count_in(rows.get(agent_counter(each))) for each in agent_ids}


def of_instance(backend: Backend) -> int:
    return sum(map(count_in, backend.table.query("storage")))


def agent_counter(agent_id: str) -> Key:
    return Key(f"agent#{agent_id}", "storage")
