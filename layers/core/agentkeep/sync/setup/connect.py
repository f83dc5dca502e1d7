"""Making, changing and removing a binding."""

import secrets
from datetime import datetime
from typing import Annotated, Self

from pydantic import Field

from agentkeep.agents import lifecycle, registry
from agentkeep.agents.receipts import Receipt
from agentkeep.agents.registry import Agent
from agentkeep.errors import NotFound
from agentkeep.hosts.repository import Repository
from agentkeep.mirror.erase_job import ERASE
from agentkeep.stores.backend import Backend
from agentkeep.stores.clock import moment
from agentkeep.stores.records import Input, Value, retrying
from agentkeep.stores.table import Write
from agentkeep.stores.work import start_jobs
from agentkeep.sync.binding import (
    AGREED_PIN,
    HEALTH_CHECK,
    POLL,
    RESOLVED_PIN,
    SWITCHES,
    Binding,
    Mode,
    find_binding,
    not_connected,
    require_binding,
)
from agentkeep.sync.health import events
from agentkeep.sync.health.colour import SyncHealth
from agentkeep.sync.setup import branches
from agentkeep.sync.setup.index import reindex
from agentkeep.workspace.service import Workspace

MAX_INTERVAL_SECONDS = 7 * 86_400


class Switches(Input):
    """A change to the settings of git sync. What is left out stays as it is."""

    auto_sync: bool | None = None
    interval_seconds: Annotated[int, Field(ge=1, le=MAX_INTERVAL_SECONDS)] | None = None
    freeze_schedules: bool | None = None


class NewConnection(Switches):
    """A repository to sync with. `branch` adopts a working branch; `source_branch` is by default the default one."""

    repo: str
    mode: Mode = "working-branch"
    source_branch: str | None = None
    branch: str | None = None


class Connection(Value):
    repo: str
    mode: Mode
    branch: str
    source_branch: str
    auto_sync: bool
    interval_seconds: int
    freeze_schedules: bool
    connected_at: datetime

    @classmethod
    def of(cls, binding: Binding) -> Self:
        return cls(**binding.settings(), connected_at=moment(binding.connected_at))


def connect(
    backend: Backend, receipt: Receipt, agent: Agent, repository: Repository, asked: NewConnection
) -> Connection:
    """Check access and connect, without syncing. The same repository, mode and branch keep the sync's state."""
    own, source = asked.branch, asked.source_branch
    if (earlier := find_binding(backend, agent.id)) and (earlier.repository, earlier.mode) == (repository, asked.mode):
        own, source = own or (earlier.branch if earlier.pushes else None), source or earlier.source_branch
    choose = branches.for_working if asked.mode == "working-branch" else branches.for_source
    own, source = choose(backend, agent, repository, own, source)

    def attempt() -> Connection:
        old = find_binding(backend, agent.id)
        if old and (old.repository, old.mode, old.branch) == (repository, asked.mode, own):
            return _replace(backend, receipt, agent, old, _with_switches(_with_source(old, source), asked))
        latest = Workspace(backend, agent).latest()
        new = Binding(
            id=secrets.token_hex(8),
            agent_id=agent.id,
            owner=agent.owner,
            repository=repository,
            mode=asked.mode,
            branch=own,
            source_branch=source,
            connected_at=backend.clock.now(),
            reviewed=latest.id if latest else None,
        )
        if old:
            new = old.changed(**{name: value for name, value in new if name not in {"announced", *SWITCHES}})
        return _replace(backend, receipt, agent, old, _with_switches(new, asked))

    return retrying(backend.clock, attempt)


def change(backend: Backend, receipt: Receipt, agent: Agent, asked: Switches) -> Connection:
    def attempt() -> Connection:
        old = require_binding(backend, agent)
        return _replace(backend, receipt, agent, old, _with_switches(old, asked))

    return retrying(backend.clock, attempt)


def disconnect(backend: Backend, receipt: Receipt, agent: Agent) -> Connection:
    """Remove the binding and its mirror. The workspace and the branch stay as they are."""
    workspace, check = Workspace(backend, agent), agent.job(HEALTH_CHECK)

    def attempt() -> Connection:
        old, now = existing(backend, agent), backend.clock.now()
        writes = [*reindex(backend, old, None), *_release_storage(workspace, old), workspace.unfollow(check)]
        writes += events.announce(agent, old, SyncHealth("gray", not_connected(agent)), now)
        return receipt.commit(Connection.of(old), old.delete(), *writes, agent.job(POLL).cancel(), start=[check])

    return retrying(backend.clock, attempt)


def purge(backend: Backend, agent_id: str) -> float | None:
    """The `purge` job. A binding is all that leads to its mirror and its index rows, so those go first."""
    if old := find_binding(backend, agent_id):
        timers = (registry.agent_job(kind, agent_id).cancel() for kind in (POLL, HEALTH_CHECK))
        writes = [*reindex(backend, old, None), *events.recount(old.announced, "gray"), *timers]
        start_jobs(backend, [old.mirror_key.job(ERASE)], old.delete(), *writes)
    return lifecycle.purge(backend, agent_id)


def existing(backend: Backend, agent: Agent) -> Binding:
    if binding := find_binding(backend, agent.id):
        return binding
    raise NotFound(not_connected(agent), code="not_connected")


def _with_source(binding: Binding, source: str) -> Binding:
    if source == binding.source_branch:
        return binding
    return binding.changed(source_branch=source, agreed=binding.agreed.changed(source=None), local=None)


def _with_switches(binding: Binding, asked: Switches) -> Binding:
    """The binding with new settings. Turning auto-sync on makes the health check look at the workspace afresh."""
    switched = binding.changed(**asked.model_dump(include=SWITCHES, exclude_none=True))
    return switched.changed(reviewed=None) if switched.auto_sync and not binding.auto_sync else switched


def _replace(backend: Backend, receipt: Receipt, agent: Agent, old: Binding | None, new: Binding) -> Connection:
    if registry.by_id(backend, agent.id) is None:
        raise registry.no_such_agent(agent.name)
    workspace, check, now = Workspace(backend, agent), agent.job(HEALTH_CHECK), backend.clock.now()
    writes = [new.put(), agent.exists(), *reindex(backend, old, new), workspace.follow(check)]
    if old and old.id != new.id:
        writes += _release_storage(workspace, old)
    if old is None or (old.id, old.interval_seconds) != (new.id, new.interval_seconds):
        writes.append(agent.job(POLL).due(now + new.interval_seconds))
    return receipt.commit(Connection.of(new), *writes, start=[check])


def _release_storage(workspace: Workspace, old: Binding) -> list[Write]:
    erase = old.mirror_key.job(ERASE).due(workspace.backend.clock.now())
    return [*workspace.pin(AGREED_PIN, None), *workspace.pin(RESOLVED_PIN, None), erase]
