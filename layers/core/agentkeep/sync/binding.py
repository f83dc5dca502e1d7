"""The record that ties an agent's workspace to a branch, with all that is known of how the two stand."""

from typing import Literal

from pydantic import ConfigDict, Field

from agentkeep.agents.registry import SYNC_TIMER, Agent, partition_of
from agentkeep.errors import Conflict
from agentkeep.hosts.repository import Repository
from agentkeep.memory.access import credential_for
from agentkeep.mirror.record import MirrorKey, SyncPolicy
from agentkeep.rules.hosts import Credential
from agentkeep.stores.backend import Backend
from agentkeep.stores.records import Record, Value
from agentkeep.stores.table import Key
from agentkeep.stores.work import Job
from agentkeep.sync.differences import DifferenceList, LeftOut

Mode = Literal["working-branch", "source"]
Colour = Literal["green", "yellow", "red", "gray"]

POLL, HEALTH_CHECK = SYNC_TIMER, "sync-review"
AGREED_PIN, RESOLVED_PIN = "sync", "sync-resolved"
DEFAULT_INTERVAL_SECONDS = 900
MAX_LISTED = 100
"""How many paths a list in the record, and so in a status, holds."""
_MAX_LISTED_BYTES = 40_000


class Agreement(Value):
    """The commit and the snapshot from which local changes are measured. `commit` is the mirror's head.

    `source` is the newest commit of the source branch that `commit` holds. `since` is when the oldest of the
    `differences` that wait for a commit was made.
    """

    commit: str | None = None
    snapshot: str | None = None
    source: str | None = None
    differences: DifferenceList = DifferenceList()
    since: float | None = None
    at: float | None = None
    warnings: tuple[str, ...] = ()


class LocalSummary(Value):
    """What `snapshot` holds that the agreed commit does not. `problem` is why that could not be worked out."""

    snapshot: str | None
    count: int = 0
    paths: tuple[str, ...] = ()
    since: float | None = None
    left_out: tuple[LeftOut, ...] = ()
    problem: str | None = None


class Gap(Value):
    """How far apart the agent's head, the branch and the source are, when they are the commits in `between`."""

    between: tuple[str | None, ...] = ()
    ahead: int = 0
    behind: int = 0
    behind_since: float | None = None


class SyncFailure(Value):
    """An `outage` has its own retry, with backoff, which a new snapshot must not bring forward."""

    reason: str
    attempts: int
    outage: bool = False


class Stop(Value):
    """A conflict. `id` covers the commits and the paths, so a choice can name what it is about."""

    id: str
    kind: Literal["content", "unrelated"]
    reason: str
    paths: tuple[str, ...]
    count: int


class OpenConflict(Value):
    """A conflict with what led to it: the commits still to be merged, and whether the sync would have committed.

    `replaced` is the id of an earlier conflict, if the timer has put this one in its place and no answer has shown it.
    """

    stop: Stop
    theirs: tuple[str, ...]
    committing: bool
    inputs: tuple[str | None, ...]
    replaced: str | None = None

    @property
    def known(self) -> str:
        """The conflict that a choice is about, if it names none."""
        return self.replaced or self.stop.id


class Binding(Record):
    """In source mode `branch` is the source branch. `local` and `gap` save a status its work, while they are current.

    `reviewed` is the newest snapshot that auto-sync has considered, and `announced` the last colour on the bus.
    """

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    id: str
    agent_id: str
    owner: str
    repository: Repository
    mode: Mode
    branch: str
    source_branch: str
    connected_at: float

    auto_sync: bool = True
    interval_seconds: int = DEFAULT_INTERVAL_SECONDS
    freeze_schedules: bool = False

    agreed: Agreement = Agreement()
    failure: SyncFailure | None = None
    conflict: OpenConflict | None = Field(default=None, alias="standoff")

    local: LocalSummary | None = None
    gap: Gap = Gap()
    reviewed: str | None = None
    announced: Colour = "gray"

    @property
    def key(self) -> Key:
        return binding_key(self.agent_id)

    @property
    def pushes(self) -> bool:
        return self.mode == "working-branch"

    @property
    def mirror_key(self) -> MirrorKey:
        return MirrorKey(owner=self.owner, repository=self.repository, branch=self.branch, scope=self.id)

    @property
    def syncing(self) -> SyncPolicy:
        source = self.source_branch if self.pushes else None
        return SyncPolicy(source=source, pushes=self.pushes, on_stale=self.job(POLL), on_change=self.job(HEALTH_CHECK))

    def job(self, kind: str) -> Job:
        return agent_job(kind, self.agent_id)

    def credential(self, backend: Backend) -> Credential | None:
        return credential_for(
            backend, agent_id=self.agent_id, owner=self.owner, repository=self.repository, branch=self.branch
        )


def agent_job(kind: str, agent_id: str) -> Job:
    """In the agent's own group, so that its syncs, reviews and operations never overlap."""
    return Job(kind, agent_id, "worker", agent_id)


def binding_key(agent_id: str) -> Key:
    return Key(partition_of(agent_id, "sync"), "binding")


def find_binding(backend: Backend, agent_id: str) -> Binding | None:
    return Binding.get(backend.table, binding_key(agent_id))


def require_binding(backend: Backend, agent: Agent) -> Binding:
    if binding := find_binding(backend, agent.id):
        return binding
    raise Conflict(not_connected(agent), code="not_connected")


def not_connected(agent: Agent) -> str:
    return f"The agent has no repository. Connect one with: agentkeep git connect REPO --agent {agent.name}"


def listed(texts: list[str]) -> tuple[str, ...]:
    """The first of `texts`, as many as a row has room for."""
    return tuple(texts[: room_for(texts)])


def room_for(texts: list[str]) -> int:
    size = 0
    for count, text in enumerate(texts[:MAX_LISTED]):
        size += len(ascii(text))
        if size > _MAX_LISTED_BYTES:
            return count
    return MAX_LISTED
