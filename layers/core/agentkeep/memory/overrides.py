"""Showing a memory's overrides, and telling each agent once of those that it lost."""

import shlex
from datetime import datetime
from itertools import islice

from agentkeep.agents.receipts import Receipt
from agentkeep.memory.memory import Memory
from agentkeep.mirror import overrides
from agentkeep.mirror.record import Mirror, Override, load_mirror
from agentkeep.stores.backend import Backend
from agentkeep.stores.clock import moment
from agentkeep.stores.records import Record, Value, retrying
from agentkeep.stores.table import Key

MAX_LISTED = 100
MAX_ROWS_SEARCHED = 1000


class OverrideView(Value):
    """A file in which the change of `lost_commit` lost to that of `commit`. `command` shows the lost lines.

    Each `by` is an agent, or a person who pushed.
    """

    path: str
    at: datetime
    commit: str
    by: str | None
    run: str | None
    lost_commit: str | None
    lost_by: str | None
    lost_run: str | None
    command: str


class OverrideList(Value):
    overrides: list[OverrideView]


class Acknowledged(Record):
    """How many of a mirror's rows of overrides an agent has been told of."""

    KEY = Key("{partition}", "acknowledged#{mirror}")
    partition: str
    mirror: str
    rows: int = 0


def newest(backend: Backend, memory: Memory, mirror: Mirror) -> list[OverrideView]:
    return [_view(memory, each) for each in islice(overrides.recorded(backend, mirror, rows=MAX_LISTED), MAX_LISTED)]


def acknowledge(backend: Backend, receipt: Receipt, memory: Memory) -> OverrideList:
    """The overrides that this agent lost since it last asked. Containers keep nothing, so the service keeps count."""

    def attempt() -> OverrideList:
        blank = Acknowledged(partition=memory.agent.partition("memory"), mirror=memory.key.digest)
        told, mirror = Acknowledged.get(backend.table, blank.key) or blank, load_mirror(backend, memory.key)
        if told.rows == mirror.override_rows:
            return OverrideList(overrides=[])
        found = overrides.recorded(backend, mirror, rows=MAX_ROWS_SEARCHED, after=told.rows)
        lost = islice((_view(memory, each) for each in found if each.lost_by == memory.agent.name), MAX_LISTED)
        return receipt.commit(OverrideList(overrides=list(lost)), told.changed(rows=mirror.override_rows).put())

    return retrying(backend.clock, attempt)


def _view(memory: Memory, override: Override) -> OverrideView:
    path = override.path.removeprefix(memory.in_branch(""))
    base = f" --base {override.lost_commit[:10]}" if override.lost_commit else ""
    command = f"agentkeep memory diff {override.commit[:10]}{base} --path {shlex.quote(path)} {memory.flags}"
    return OverrideView(
        **override.model_dump(exclude={"path", "at"}), path=path, at=moment(override.at), command=command
    )
