"""The binding: the record that connects an agent's workspace to a branch, and holds the state of their sync."""

from typing import Any, Literal

from pydantic import ConfigDict, Field

from agentkeep.agents.registry import SYNC_TIMER, Agent, agent_job, partition_of
from agentkeep.errors import Conflict
from agentkeep.hosts.repository import Repository
from agentkeep.memory.access import credential_for
from agentkeep.mirror.record import Mirror, MirrorKey, SyncPolicy
from agentkeep.rules.hosts import Credential
from agentkeep.stores.backend import Backend
from agentkeep.stores.records import Record, Value
from agentkeep.stores.table import Key
from agentkeep.stores.work import Job
from agentkeep.sync.differences import DifferenceList, LeftOut
from agentkeep.sync.pointers import LfsPointers
from agentkeep.wording import first_that_fit

Mode = Literal["working-branch", "source"]
Colour = Literal["green", "yellow", "red", "gray"]

POLL, HEALTH_CHECK = SYNC_TIMER, "sync-review"
AGREED_PIN, RESOLVED_PIN = "sync", "sync-resolved"
DEFAULT_INTERVAL_SECONDS = 900
SWITCHES = {"auto_sync", "interval_seconds", "freeze_schedules", "review_paths"}
MAX_LISTED = 100
"""How many paths a list in the record, and so in a status, holds."""
_MAX_LISTED_BYTES = 40_000


class Proposal(Value):
    """The edits on the review branch that people have yet to merge or reject.

    `head` is its newest commit here, and `pushed` on the host. `number` and `url` are its pull request's, and `problem`
    is why it has none on a host that could. It is `announced` once an event has told of the agent's newest edit.
    """

    head: str
    pushed: str | None = None
    paths: tuple[str, ...] = ()
    number: int | None = None
    url: str | None = None
    problem: str | None = None
    announced: bool = False


class Agreement(Value):
    """The commit and the snapshot that the last sync left in step. Local changes are measured from them.

    `commit` is the mirror's head, and `source` the newest commit of the source branch that it holds. `since` is when
    the oldest of the `differences` that wait for a commit was made. `squashed` is the branch's newest commit that a
    squash or a rebase has merged. `offline` says that the host could not be asked, and `earlier` is when the two sides
    were last in step before this sync. `tip` is where the working branch was when the agent was disconnected.

    `review_paths` are those at which the snapshot is known to equal the source. `decided` is the review branch's tip,
    if its proposal is over. `held` are the edits to review paths that cannot be proposed.
    """

    commit: str | None = None
    snapshot: str | None = None
    source: str | None = None
    differences: DifferenceList = DifferenceList()
    since: float | None = None
    at: float | None = None
    warnings: tuple[str, ...] = ()
    pointers: LfsPointers = LfsPointers()
    squashed: str | None = None
    offline: bool = False
    earlier: float | None = None
    tip: str | None = None

    review_paths: tuple[str, ...] = ()
    proposal: Proposal | None = None
    decided: str | None = None
    held: tuple[LeftOut, ...] = ()

    def in_step_at(self, mirror: Mirror) -> float | None:
        """When the agent and the host last had the same commits. A sync counts once its push has landed."""
        return self.earlier if self.offline or mirror.unpushed else self.at


class LocalSummary(Value):
    """The uncommitted changes in `snapshot`, as a status shows them. `problem` is why they could not be found."""

    snapshot: str | None
    count: int = 0
    paths: tuple[str, ...] = ()
    since: float | None = None
    left_out: tuple[LeftOut, ...] = ()
    problem: str | None = None


class Gap(Value):
    """How many commits the agent is ahead and behind, cached for the head, branch tip and source tip in `between`."""

    between: tuple[str | None, ...] = ()
    ahead: int = 0
    behind: int = 0
    behind_since: float | None = None


class Failure(Value):
    """Why the last sync failed. An `outage` is retried with backoff, which a new snapshot must not cut short."""

    reason: str
    attempts: int
    outage: bool = False


class Stop(Value):
    """A conflict that stopped a sync. Its `id` changes with the commits and with either side's files.

    `purged` says that the source was rewritten, and has dropped commits that the agent has.
    """

    id: str
    kind: Literal["content", "unrelated"]
    reason: str
    paths: tuple[str, ...]
    count: int
    purged: bool = False


class OpenConflict(Value):
    """A conflict that waits for the owner's choice, with the commits to merge and whether the sync would commit.

    `inputs` tell whether anything has moved since. `replaced` is the id of an earlier conflict, if the timer has put
    this one in its place and no answer has shown it.
    """

    stop: Stop
    theirs: tuple[str, ...]
    committing: bool
    inputs: tuple[str | None, ...]
    replaced: str | None = None

    @property
    def known(self) -> str:
        """The id of the conflict that the owner last saw. A choice that names none is about that one."""
        return self.replaced or self.stop.id


class Binding(Record):
    """An agent's connection to a branch: its settings, its last sync, and whatever stops the next.

    In source mode `branch` is the source branch. `source_named` says that the owner chose that, and did not just take
    the default branch. `local` and `gap` are caches for the status. `considered` is the newest state of the workspace
    that auto-sync has looked at, and `announced` the last colour that was published.
    """

    KEY = Key(partition_of("{agent_id}", "sync"), "binding")
    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    id: str
    agent_id: str
    owner: str
    repository: Repository
    mode: Mode
    branch: str
    source_branch: str
    source_named: bool = False
    connected_at: float

    auto_sync: bool = True
    interval_seconds: int = DEFAULT_INTERVAL_SECONDS
    freeze_schedules: bool = False
    review_paths: tuple[str, ...] = ()

    agreed: Agreement = Agreement()
    failure: Failure | None = None
    conflict: OpenConflict | None = Field(default=None, alias="standoff")

    local: LocalSummary | None = None
    gap: Gap = Gap()
    considered: str | None = Field(default=None, alias="reviewed")
    announced: Colour = "gray"

    @property
    def pushes(self) -> bool:
        return self.mode == "working-branch"

    @property
    def review_branch(self) -> str:
        return f"{self.branch}-review"

    @property
    def mirror_key(self) -> MirrorKey:
        return MirrorKey(owner=self.owner, repository=self.repository, branch=self.branch, scope=self.id)

    @property
    def syncing(self) -> SyncPolicy:
        source, review = (self.source_branch, self.review_branch) if self.pushes else (None, None)
        on_stale, on_change = self.job(POLL), self.job(HEALTH_CHECK)
        return SyncPolicy(source=source, review=review, pushes=self.pushes, on_stale=on_stale, on_change=on_change)

    def settings(self) -> dict[str, Any]:
        """What the owner chose, as answers show it."""
        return {"repo": self.repository.url, **self.model_dump(include={"mode", "branch", "source_branch", *SWITCHES})}

    def job(self, kind: str) -> Job:
        return agent_job(kind, self.agent_id)

    def credential(self, backend: Backend, branch: str | None = None) -> Credential | None:
        return credential_for(
            backend, agent_id=self.agent_id, owner=self.owner, repository=self.repository, branch=branch or self.branch
        )


class FormerBinding(Binding):
    """What a disconnect keeps, so that connecting to the same repository again carries on where the agent left off."""

    KEY = Key(partition_of("{agent_id}", "sync"), "former")


def find_binding(backend: Backend, agent_id: str) -> Binding | None:
    return Binding.get(backend.table, Binding.KEY.format(agent_id=agent_id))


def require_binding(backend: Backend, agent: Agent) -> Binding:
    if binding := find_binding(backend, agent.id):
        return binding
    raise Conflict(not_connected(agent), code="not_connected")


def not_connected(agent: Agent) -> str:
    return f"The agent has no repository. Connect one with: agentkeep git connect REPO --agent {agent.name}"


def listed(texts: list[str]) -> tuple[str, ...]:
    """The first of `texts`, as many as a row has room for."""
    return tuple(texts[: room_for(texts)])


def listed_files(files: list[LeftOut]) -> tuple[LeftOut, ...]:
    return tuple(files[: room_for([each.path + each.reason for each in files])])


def room_for(texts: list[str]) -> int:
    """How many of `texts` a row has room for."""
    return len(first_that_fit(texts, MAX_LISTED, _MAX_LISTED_BYTES))
