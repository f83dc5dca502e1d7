"""Schedules and their runs, as they are stored."""

from typing import Literal

from pydantic import JsonValue

from agentkeep.agents.registry import partition_of
from agentkeep.schedules.cron import Cron
from agentkeep.stores.records import Record, Value
from agentkeep.stores.table import Key
from agentkeep.stores.work import Job

LAUNCHES = "launches"
RUN_DAYS = 90
NOT_STARTED = "It could not be started"
_PARTITION = partition_of("{agent_id}", "schedules")


def outbox_key(agent_id: str, name: str) -> Key:
    return Key(partition_of(agent_id, "schedules"), f"outbox#{name}")


def job_of(agent_id: str, name: str) -> Job:
    """A schedule's job. It has its own queue group, so that a run never waits behind an import or a sync."""
    subject = f"{agent_id}#{name}"
    return Job("schedule", subject, "worker", subject)


class Schedule(Record):
    """A schedule, whose due times before `next_at` are decided. `id` tells it from an earlier one of its name."""

    KEY = Key(_PARTITION, "schedule#{name}")
    agent_id: str
    id: str
    name: str
    cron: Cron
    input: JsonValue = None
    command: tuple[str, ...] | None = None
    directory: str | None = None
    next_at: int | None
    created_at: float


class CommandOutcome(Value):
    """How a run's command went. `failed` never started; `started` stays if the service was killed meanwhile."""

    state: Literal["waiting", "started", "ended", "failed"]
    exit_code: int | None = None
    reason: str | None = None


class Run(Record):
    """The record of one due time; or, with `missed`, of the last of that many which an outage let pass."""

    KEY = Key(_PARTITION, "run#{due_at:012d}#{schedule_id}")
    agent_id: str
    schedule_id: str
    schedule: str
    due_at: int
    status: Literal["dispatched", "skipped"]
    reason: str | None = None
    missed: int = 0
    command: CommandOutcome | None = None
    recorded_at: float

    @property
    def id(self) -> str:
        return f"{self.schedule_id}-{self.due_at}"

    def expiry(self) -> float:
        return self.recorded_at + RUN_DAYS * 86_400


class Outbox(Record):
    """Due times that are decided, and not yet published and recorded. It outlives the schedule's deletion.

    `skipped` is the reason if they are not to run.
    """

    KEY = outbox_key("{schedule.agent_id}", "{schedule.name}")
    schedule: Schedule
    times: tuple[int, ...]
    skipped: str | None


class Launch(Record):
    """A dispatched run whose command waits for `agentkeep serve` to start it."""

    KEY = Key(LAUNCHES, "{run.due_at:012d}#{run.schedule_id}")
    run: Run

    def expiry(self) -> float:
        return self.run.expiry()
