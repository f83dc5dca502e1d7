"""An agent's schedules, and the runs that fell due."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, TypedDict, cast

from agentkeep.client.transport import Transport
from agentkeep.client.urls import segment
from agentkeep.errors import Invalid


class Schedule(TypedDict):
    name: str
    cron: str
    timezone: str
    description: str
    input: Any
    starts_command: bool
    command: list[str] | None
    directory: str | None
    next_due_at: str | None
    created_at: str


class CommandOutcome(TypedDict):
    state: Literal["waiting", "started", "ended", "failed"]
    exit_code: int | None
    reason: str | None


class Run(TypedDict):
    id: str
    schedule: str
    due_at: str
    status: Literal["dispatched", "skipped"]
    reason: str | None
    missed: int
    command: CommandOutcome | None
    recorded_at: str


class Schedules:
    def __init__(self, transport: Transport, agent_path: str) -> None:
        self._transport = transport
        self._path = agent_path

    def create(
        self,
        name: str,
        cron: str,
        *,
        timezone: str = "UTC",
        input: Any = None,
        command: Sequence[str] | None = None,
        directory: str | None = None,
    ) -> Schedule:
        """Add a schedule. `input` is any JSON, for the event; `command` is what `agentkeep serve` starts."""
        data = {"name": name, "cron": cron, "timezone": timezone, "input": input}
        data |= {"command": command, "directory": directory}
        return cast(Schedule, self._transport.json("POST", f"{self._path}/schedules", data))

    def delete(self, name: str) -> Schedule:
        if not name:
            raise Invalid("The schedule's name is empty. Give one.")
        path = f"{self._path}/schedules/{segment(name)}"
        return cast(Schedule, self._transport.json("DELETE", path))

    def runs(self, schedule: str | None = None) -> Iterator[Run]:
        """The runs that fell due, newest first, fetched as they are needed."""
        return self._transport.pages(f"{self._path}/runs", "runs", {"schedule": schedule})

    def list(self) -> list[Schedule]:
        return [*self._transport.pages(f"{self._path}/schedules", "schedules")]
