"""An agent's schedules, and the runs that fell due."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from agentkeep.api.paging import Cursor, Limit
from agentkeep.api.routing import AGENT_PATH, OWNER, VIEWER, Call, Router
from agentkeep.api.views import Moment, View
from agentkeep.schedules import service
from agentkeep.schedules.records import NOT_STARTED, CommandOutcome, Schedule
from agentkeep.schedules.service import NewSchedule
from agentkeep.stores.records import Value

router = Router(AGENT_PATH)


class ScheduleView(View):
    """A schedule. A viewer sees no `input`, and only an admin sees `command` and `directory`."""

    name: str
    cron: str
    timezone: str
    description: str
    input: JsonValue
    starts_command: bool
    command: tuple[str, ...] | None
    directory: str | None
    next_due_at: Moment | None
    created_at: Moment


class Schedules(Value):
    schedules: list[ScheduleView]


class RunView(View):
    """A run. `id` is the event's `run_id`. `missed` counts the due times that it stands for after an outage."""

    id: str
    schedule: str
    due_at: Moment
    status: Literal["dispatched", "skipped"]
    reason: str | None
    missed: int
    command: CommandOutcome | None
    recorded_at: Moment


class Runs(Value):
    runs: list[RunView]
    next: str | None


def _view(call: Call, schedule: Schedule) -> ScheduleView:
    admin = call.caller.role == "admin"
    return ScheduleView.of(
        schedule,
        cron=schedule.cron.expression,
        timezone=schedule.cron.timezone,
        description=schedule.cron.describe(),
        input=None if call.caller.role == "viewer" else schedule.input,
        starts_command=schedule.command is not None,
        command=schedule.command if admin else None,
        directory=schedule.directory if admin else None,
        next_due_at=schedule.next_at,
    )


def _outcome(call: Call, outcome: CommandOutcome | None) -> CommandOutcome | None:
    """Why a command did not start names its program or directory, which only an admin sees."""
    if outcome and call.caller.role != "admin" and (outcome.reason or "").startswith(NOT_STARTED):
        return outcome.changed(reason=f"{NOT_STARTED}. An admin can see why.")
    return outcome


@router.route("POST", "/schedules", OWNER, status=201, finish=_view)
def create_schedule(call: Call, body: NewSchedule) -> Schedule:
    """Add a schedule. At each due time, a `Run Due` event goes on the bus."""
    return service.create(call.backend, call.receipt, call.agent, call.caller.role, body)


@router.route("GET", "/schedules", VIEWER)
def list_schedules(call: Call) -> Schedules:
    """List the agent's schedules, in order of name."""
    return Schedules(schedules=[_view(call, each) for each in service.of_agent(call.backend, call.agent)])


@router.route("DELETE", "/schedules/{schedule}", OWNER, finish=_view)
def delete_schedule(call: Call, schedule: str) -> Schedule:
    """Delete a schedule. Its past runs stay."""
    return service.delete(call.backend, call.receipt, call.agent, schedule)


@router.route("GET", "/runs", VIEWER)
def list_runs(
    call: Call,
    schedule: Annotated[str | None, Field(description="Only this schedule's")] = None,
    cursor: Cursor = None,
    limit: Limit = 200,
) -> Runs:
    """List the runs that fell due, newest first."""
    found, following = service.runs(call.backend, call.agent, schedule, after=cursor, limit=limit)
    return Runs(runs=[RunView.of(run, command=_outcome(call, run.command)) for run in found], next=following)
