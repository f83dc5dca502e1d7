"""Making, changing and removing a binding."""

import re
import secrets
from datetime import datetime
from typing import Annotated, Self

from pydantic import Field

from agentkeep.agents import lifecycle, registry
from agentkeep.agents.receipts import Receipt
from agentkeep.agents.registry import Agent
from agentkeep.errors import BadConfig, NotFound
from agentkeep.hosts.repository import Repository
from agentkeep.mirror.erase_job import ERASE
from agentkeep.rules.globs import MAX_GLOBS, alternatives, glob_problem
from agentkeep.rules.paths import shown
from agentkeep.rules.review import ReviewPaths
from agentkeep.stores.backend import Backend
from agentkeep.stores.clock import moment
from agentkeep.stores.records import Input, Value, retrying
from agentkeep.stores.table import ANY, Delete, Write
from agentkeep.stores.work import start_jobs
from agentkeep.sync.binding import (
    AGREED_PIN,
    HEALTH_CHECK,
    POLL,
    RESOLVED_PIN,
    SWITCHES,
    Binding,
    FormerBinding,
    Mode,
    find_binding,
    not_connected,
    require_binding,
)
from agentkeep.sync.engine.resume import handed_over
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
    review_paths: Annotated[
        tuple[str, ...] | None,
        Field(max_length=MAX_GLOBS, description="Globs of the files whose changes take effect only once merged"),
    ] = None


class NewConnection(Switches):
    """A repository to sync with. `branch` adopts a working branch. What is left out stays as it is.

    At first, `mode` is `working-branch` and `source_branch` the default branch.
    """

    repo: str
    mode: Mode | None = None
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
    review_paths: tuple[str, ...] = ()
    connected_at: datetime

    @classmethod
    def of(cls, binding: Binding) -> Self:
        return cls(**binding.settings(), connected_at=moment(binding.connected_at))


def connect(
    backend: Backend, receipt: Receipt, agent: Agent, repository: Repository, asked: NewConnection
) -> Connection:
    """Check access and connect, without syncing. The same repository, mode and branch keep the sync's state."""
    earlier = find_binding(backend, agent.id) or _former(backend, agent, repository)
    mode = asked.mode or (earlier.mode if earlier else "working-branch")
    own, named, last = asked.branch, asked.source_branch, None
    if earlier and earlier.repository == repository:
        own = own or (earlier.branch if earlier.pushes and mode == earlier.mode else None)
        named, last = named or (earlier.source_branch if earlier.source_named else None), earlier.source_branch
    choose = branches.for_working if mode == "working-branch" else branches.for_source
    own, source, renamed = choose(backend, agent, repository, own, named, last)

    def attempt() -> Connection:
        old = find_binding(backend, agent.id)
        if old and (old.repository, old.mode, old.branch) == (repository, mode, own):
            new = old
        else:
            new = _successor(backend, agent, old, repository, mode, own)
        if source != new.source_branch and not renamed:  # another history, in which nothing has been dropped
            new = new.changed(agreed=new.agreed.changed(source=None), local=None)
        new = new.changed(source_branch=source, source_named=named is not None)
        return _replace(backend, receipt, agent, old, _with_switches(new, asked))

    return retrying(backend.clock, attempt)


def change(backend: Backend, receipt: Receipt, agent: Agent, asked: Switches) -> Connection:
    def attempt() -> Connection:
        old = require_binding(backend, agent)
        return _replace(backend, receipt, agent, old, _with_switches(old, asked))

    return retrying(backend.clock, attempt)


def disconnect(backend: Backend, receipt: Receipt, agent: Agent) -> Connection:
    """Remove the binding and its mirror, and end review. The workspace and the branch stay as they are."""
    workspace, check = Workspace(backend, agent), agent.job(HEALTH_CHECK)

    def attempt() -> Connection:
        old, now = existing(backend, agent), backend.clock.now()
        former = FormerBinding(**dict(old.changed(agreed=handed_over(backend, old), conflict=None, local=None)))
        writes = [*reindex(backend, old, None), *_release_storage(workspace, old), workspace.unfollow(check)]
        writes += [former.put(ANY), *workspace.reviewing((), old.review_branch)]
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


def _former(backend: Backend, agent: Agent, repository: Repository) -> Binding | None:
    former = FormerBinding.get(backend.table, FormerBinding.KEY.format(agent_id=agent.id))
    return former if former and former.repository == repository else None


def _successor(
    backend: Backend, agent: Agent, old: Binding | None, repository: Repository, mode: Mode, branch: str
) -> Binding:
    """A new binding, with the settings of the one before it; and with its agreement, if the same work goes on."""
    latest, earlier = Workspace(backend, agent).latest(), old or _former(backend, agent, repository)
    new = Binding(
        id=secrets.token_hex(8),
        agent_id=agent.id,
        owner=agent.owner,
        repository=repository,
        mode=mode,
        branch=branch,
        source_branch=earlier.source_branch if earlier else branch,
        connected_at=backend.clock.now(),
        considered=latest.id if latest else None,
        **(earlier.model_dump(include=SWITCHES) if earlier else {}),
    )
    same_work = earlier and (earlier.repository, earlier.mode) == (repository, mode)
    if earlier and same_work and (branch == earlier.branch or not new.pushes):
        new = new.changed(agreed=handed_over(backend, old) if old else earlier.agreed)
    return old.changed(**{name: value for name, value in new if name != "announced"}) if old else new


def _with_switches(binding: Binding, asked: Switches) -> Binding:
    """The binding with new settings. Turning auto-sync on makes the health check look at the workspace afresh."""
    switched = binding.changed(**asked.model_dump(include=SWITCHES, exclude_none=True))
    _check_review(switched)
    return switched.changed(considered=None) if switched.auto_sync and not binding.auto_sync else switched


def _check_review(binding: Binding) -> None:
    for glob in binding.review_paths:
        if problem := glob_problem(glob):
            raise BadConfig(f"The review path {problem}", code="bad_review_path")
        if any(re.search(r"[,\s]", choice) for choice in alternatives(glob)):  # taken as one, it would cover nothing
            raise BadConfig(
                f"The review path {shown(glob)} holds a comma or a space. Give each glob by itself, as in --review A "
                "--review B. For a name with such a character, write ? in its place.",
                code="bad_review_path",
            )
    if binding.review_paths and not binding.pushes:
        raise BadConfig(
            "Source mode pushes nothing, so it cannot propose changes for review. Use working-branch mode, or turn "
            "review off: --no-review, or `review_paths: []`.",
            code="review_needs_working_branch",
        )
    if binding.review_paths and binding.review_branch == binding.source_branch:
        raise BadConfig(f"Proposals would go to {binding.source_branch}, the source branch. Give no branch.")


def _replace(backend: Backend, receipt: Receipt, agent: Agent, old: Binding | None, new: Binding) -> Connection:
    if registry.by_id(backend, agent.id) is None:
        raise registry.no_such_agent(agent.name)
    workspace, check, now = Workspace(backend, agent), agent.job(HEALTH_CHECK), backend.clock.now()
    writes = [new.put(), agent.exists(), *reindex(backend, old, new), workspace.follow(check)]
    writes += workspace.reviewing(new.review_paths, new.review_branch)
    if old is None:
        writes.append(Delete(FormerBinding.KEY.format(agent_id=agent.id)))
    elif old.id != new.id:
        writes += _release_storage(workspace, old)
    if new.agreed.snapshot is None:
        writes += workspace.pin(AGREED_PIN, None)
    if new.review_paths != new.agreed.review_paths and (new.agreed.at or _holds_unreviewed(workspace, new)):
        return receipt.commit(Connection.of(new), *writes, start=[check, agent.job(POLL)])
    if old is None or (old.id, old.interval_seconds) != (new.id, new.interval_seconds):
        writes.append(agent.job(POLL).due(now + new.interval_seconds))
    return receipt.commit(Connection.of(new), *writes, start=[check])


def _holds_unreviewed(workspace: Workspace, binding: Binding) -> bool:
    """Whether the workspace has a file at a review path, which steers every run until a pull takes it out."""
    reviewed, files = ReviewPaths(binding.review_paths), workspace.tree(workspace.latest()).walk()
    return any(entry.kind != "folder" and reviewed.covers(path, link=entry.kind == "link") for path, entry in files)


def _release_storage(workspace: Workspace, old: Binding) -> list[Write]:
    return [*workspace.pin(RESOLVED_PIN, None), old.mirror_key.job(ERASE).due(workspace.backend.clock.now())]
