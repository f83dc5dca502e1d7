"""Telling a client whether its save landed. Merging a change twice would double its rows, so this must be exact.

The answer is in the snapshot that the save made, at no cost to the save. When clean-up expires the last snapshot of
some folder, it keeps the answer in a spent lease.
"""

from collections.abc import Iterable
from contextlib import suppress

from pydantic import Field

from agentkeep.stores.records import Value
from agentkeep.stores.table import ANY, PRESENT, ConditionFailed, Write
from agentkeep.workspace import leases
from agentkeep.workspace.records import OUTCOME_DAYS, Lease, SaveOutcome, Snapshot, key_of
from agentkeep.workspace.service import Workspace


class Landed(Value):
    """The `snapshot` that a save made. If that is null, the save changed nothing, and now never will."""

    snapshot: str | None = None
    deletions_held: bool = False
    clashed: bool = False
    conflicts: dict[str, str] = Field(default_factory=dict)

    @classmethod
    def of(cls, snapshot: str | None, outcome: SaveOutcome) -> "Landed":
        return cls(snapshot=snapshot, **outcome.model_dump(exclude={"lease", "follows"}))


def decide(workspace: Workspace, lease_id: str, since: str | None) -> Landed:
    """End a lease, so that its commit cannot land later, and say whether it has. `since` is a snapshot before it."""
    table = workspace.backend.table
    if lease := leases.find(workspace, lease_id):
        with suppress(ConditionFailed):  # the commit came first
            table.transact(lease.delete(PRESENT))
            workspace.store.delete(workspace.store.sizes(lease.id))
            return Landed()
    for snapshot in workspace.snapshots(after=since, oldest_first=True):
        if snapshot.outcome and snapshot.outcome.lease == lease_id:
            return Landed.of(snapshot.id, snapshot.outcome)
    # Read last, since clean-up writes it in the transaction that deletes the snapshot.
    if (spent := Lease.get(table, key_of(workspace.agent.id, "spent", lease_id))) and spent.outcome:
        return Landed.of(spent.snapshot, spent.outcome)
    return Landed()


def heard(snapshots: Iterable[Snapshot]) -> set[str | None]:
    """The leases of saves whose clients are known to have had the answer."""
    return {snapshot.outcome.follows for snapshot in snapshots if snapshot.outcome}


def remember(snapshot: Snapshot, known: set[str | None]) -> list[Write]:
    """The write that outlives an expiring snapshot, unless its client is `known` to have heard of it."""
    if snapshot.outcome is None or snapshot.outcome.lease in known:
        return []
    spent = Lease(
        agent_id=snapshot.agent_id,
        id=snapshot.outcome.lease,
        snapshot=snapshot.id,
        until=snapshot.created_at + OUTCOME_DAYS * 86_400,
        outcome=snapshot.outcome,
    )
    return [spent.put(ANY)]
