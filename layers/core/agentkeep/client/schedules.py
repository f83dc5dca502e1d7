"""An agent's schedules, and the runs that fell due."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, TypedDict

from agentkeep.client.resource import Resource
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


class Schedules(Resource):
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
        return self._call(Schedule, "POST", "/schedules", data)

    def delete(self, name: str) -> Schedule:
        if not name:
            raise Invalid("The schedule's name is empty. Give one.")
        return self._call(Schedule, "DELETE", f"/schedules/{segment(name)}")

    def runs(self, schedule: str | None = None) -> Iterator[Run]:
        """The runs that fell due, newest first, fetched as they are needed."""
        return self._pages("/runs", "runs", schedule=schedule)

    def list(self) -> list[Schedule]:
        return [*self._pages("/schedules", "schedules")]
