"""What must hold in any world that has come to rest, whatever happened in it."""

import math

from agentkeep.agents import registry, storage
from agentkeep.mirror.due_index import oldest_unpushed_seconds
from agentkeep.stores.objects import UPLOADS
from agentkeep.stores.table import DUE_SHARDS
from agentkeep.stores.work import Due
from agentkeep.workspace.records import Lease
from agentkeep.workspace.service import Workspace


def check_host(world):
    """Git accepts every object, and every commit that was ever at the tip of a branch is still reachable."""
    world.repo.fsck()
    if world.seen_on_host:
        lost = world.repo.git("rev-list", *world.seen_on_host, "--not", "--branches")
        assert not lost, f"Commits that were on the host are no longer reachable: {lost}"


def check_at_rest(world):
    """Nothing is left for a person: no alarm would ring, and no work is stuck or half done."""
    backend = world.backend
    assert not world.logged, "\n".join(world.logged)
    assert not world.queues.dead_letters
    assert not oldest_unpushed_seconds(backend), "A save is still not pushed."
    for due in jobs_of(backend):
        assert not due.failures, f"{due.job} keeps failing: {due.last_failure}"
        assert due.at > world.clock.now() - 60, f"{due.job} is overdue."
    assert not list(backend.objects.scan(UPLOADS)), "An upload was never deleted."
    agents, _ = registry.page(backend, None)
    assert storage.of_instance(backend) == sum(storage.of_agents(backend, [agent.id for agent in agents]).values())
    for agent in agents:
        workspace = Workspace(backend, agent)
        assert not list(Lease.query(backend.table, workspace.partition, "lease#")), "A lease was never ended."
        assert workspace.head().stored_bytes == sum(workspace.store.sizes().values()), "Stored bytes are miscounted."


def jobs_of(backend):
    return [Due.from_row(row) for shard in range(DUE_SHARDS) for row in backend.table.due(shard, math.inf)]
