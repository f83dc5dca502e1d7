"""Making, listing and deleting an agent's schedules, and reading their runs."""

import json
import re
import secrets
from itertools import islice
from typing import Annotated

from pydantic import Field, JsonValue

from agentkeep.agents import registry
from agentkeep.agents.receipts import Receipt
from agentkeep.agents.registry import Agent
from agentkeep.agents.tokens import Role
from agentkeep.errors import Conflict, Forbidden, Invalid, NotFound, TooLarge
from agentkeep.rules.json_values import nesting
from agentkeep.schedules.cron import Cron
from agentkeep.schedules.records import Run, Schedule, job_of, outbox_key
from agentkeep.stores.backend import Backend
from agentkeep.stores.records import Input
from agentkeep.stores.table import PRESENT, ConditionFailed

MAX_SCHEDULES = 100
MAX_INPUT_BYTES = 32_000
MAX_COMMAND_BYTES = 16_000
MAX_INPUT_NESTING = 32
MAX_RUNS_SEARCHED = 5000
_NAME = re.compile(r"\w(?:[\w .:-]{0,62}[\w.:-])?")


class NewSchedule(Input):
    name: str
    cron: Annotated[str, Field(max_length=500, description="Five fields, or @hourly, @daily, @weekly and the like")]
    timezone: Annotated[str | None, Field(max_length=100, description="An IANA name; by default UTC")] = None
    input: JsonValue = Field(None, description="Any JSON, passed on in the event")
    command: list[str] | None = Field(None, min_length=1, description="Admin only: what `agentkeep serve` starts")
    directory: str | None = Field(None, pattern="^/", description="Where the command runs")


def create(backend: Backend, receipt: Receipt, agent: Agent, role: Role, wanted: NewSchedule) -> Schedule:
    now = backend.clock.now()
    _check_command(backend, role, wanted)
    _check_input(wanted.input)
    if not _NAME.fullmatch(wanted.name):
        raise Invalid(
            f"{wanted.name[:80]!r} cannot name a schedule. Use up to 64 letters, digits, spaces, dots, colons, "
            "hyphens and underscores, starting with a letter or digit.",
            code="bad_schedule_name",
        )
    cron = Cron.parse(wanted.cron, wanted.timezone or "UTC", now)
    if len(of_agent(backend, agent)) >= MAX_SCHEDULES:
        raise TooLarge(f"An agent may have {MAX_SCHEDULES} schedules. Delete one first.", code="too_many_schedules")
    first = next(cron.after(now))
    schedule = Schedule(
        agent_id=agent.id,
        id=secrets.token_hex(8),
        name=wanted.name,
        cron=cron,
        input=wanted.input,
        command=tuple(wanted.command) if wanted.command else None,
        directory=wanted.directory,
        next_at=first,
        created_at=now,
    )
    # An earlier schedule of this name may have left runs in its outbox, which must not wait for `first`.
    leftovers = backend.table.get(outbox_key(agent.id, schedule.name))
    due = job_of(agent.id, schedule.name).due(now if leftovers else first)
    try:
        return receipt.commit(schedule, schedule.put(), due, agent.exists())
    except ConditionFailed as failure:
        if agent.key in failure.keys:
            raise registry.no_such_agent(agent.name) from None
        raise Conflict(
            f'Agent "{agent.name}" already has a schedule named "{schedule.name}". Delete it, or choose another name.',
            code="schedule_exists",
        ) from None


def delete(backend: Backend, receipt: Receipt, agent: Agent, name: str) -> Schedule:
    """Delete a schedule. Its job runs once more, to publish whatever was already decided. Past runs stay."""
    if (schedule := Schedule.get(backend.table, Schedule.KEY.format(agent_id=agent.id, name=name))) is None:
        raise NotFound(
            f"There is no schedule {name[:80]!r}. List them with: agentkeep schedule list --agent {agent.name}",
            code="schedule_not_found",
        )
    return receipt.commit(schedule, schedule.delete(PRESENT), job_of(agent.id, name).due(backend.clock.now()))


def of_agent(backend: Backend, agent: Agent) -> list[Schedule]:
    return list(Schedule.query(backend.table, agent.partition("schedules"), "schedule#"))


def runs(
    backend: Backend, agent: Agent, schedule: str | None, *, after: str | None, limit: int
) -> tuple[list[Run], str | None]:
    """Runs, newest first, and the `after` of the next page. With `schedule`, a page can be short and not the last."""
    searched = MAX_RUNS_SEARCHED if schedule else limit
    rows = Run.query(backend.table, agent.partition("schedules"), "run#", after=after, reverse=True, limit=searched + 1)
    found, cursor = [], None
    for run in islice(rows, searched):
        cursor = run.key.sort
        if schedule in (None, run.schedule):
            found.append(run)
        if len(found) == limit:
            break
    return found, cursor if next(rows, None) else None


def _check_command(backend: Backend, role: Role, wanted: NewSchedule) -> None:
    if wanted.command is None:
        if wanted.directory:
            raise Invalid("A directory is for a schedule's command. Give the command too, or leave it out.")
        return
    if role != "admin":
        raise Forbidden("Only an admin may give a schedule a command, since it runs on the service's machine.")
    if backend.settings.home is None:
        raise Invalid(
            "Only the local service starts commands. On AWS, start a task from the Run Due event instead, as "
            "examples/scheduled-task does.",
            code="commands_are_local",
        )
    words = "".join([*wanted.command, wanted.directory or ""])
    if (
        "\0" in words
        or not wanted.command[0]
        or len(json.dumps([wanted.command, wanted.directory])) > MAX_COMMAND_BYTES
    ):
        raise Invalid(
            f"A command is a program and its arguments, in up to {MAX_COMMAND_BYTES:,} bytes and with no NUL."
        )


def _check_input(value: JsonValue) -> None:
    try:
        size = len(json.dumps(value, ensure_ascii=False, allow_nan=False).encode())
    except ValueError:
        raise Invalid("The input holds a number that JSON cannot. Write it as a string.") from None
    if size > MAX_INPUT_BYTES or nesting(value) > MAX_INPUT_NESTING:
        raise TooLarge(
            f"A schedule's input may have {MAX_INPUT_BYTES:,} bytes and {MAX_INPUT_NESTING} levels. Keep the rest in "
            "the agent's workspace, and name the file."
        )
