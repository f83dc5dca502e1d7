"""Gathering the facts that an agent's colour follows from. Nothing here contacts a git host, or writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from agentkeep.agents.registry import Agent
from agentkeep.errors import BadConfig
from agentkeep.git.history import distance
from agentkeep.mirror.record import Mirror, open_clone
from agentkeep.stores.backend import Backend
from agentkeep.stores.records import Record
from agentkeep.sync.binding import Binding, Gap, LocalSummary, find_binding, listed, listed_files, room_for
from agentkeep.sync.differences import left_out, masked
from agentkeep.sync.health.colour import IN_STEP, Facts, Lag, SyncHealth, health_of
from agentkeep.sync.worktree.changes import ChangeFinder
from agentkeep.sync.worktree.scope import Scope, rule_reader
from agentkeep.workspace.records import Head, Review, Snapshot
from agentkeep.workspace.service import Workspace


@dataclass(frozen=True)
class Assessment:
    """A connected agent's records at one moment, and the health that follows from them."""

    binding: Binding
    mirror: Mirror
    local: LocalSummary
    gap: Gap
    review: Review
    health: SyncHealth

    @property
    def frozen(self) -> bool:
        return self.binding.freeze_schedules and self.health.state == "red"


def frozen_reason(backend: Backend, agent: Agent) -> str | None:
    """Why a scheduled run must be skipped now, if it must."""
    binding = find_binding(backend, agent.id)
    if binding is None or not binding.freeze_schedules:
        return None
    assessment = assess(backend, agent, binding)
    return f"Schedules are frozen while git sync is red. {assessment.health.reason}" if assessment.frozen else None


def assess(backend: Backend, agent: Agent, binding: Binding) -> Assessment:
    return assess_all(backend, [(agent, binding)])[0]


def assess_all(backend: Backend, bound: Sequence[tuple[Agent, Binding]]) -> list[Assessment]:
    """Assess several agents in one read. Their bindings were read first, so each head holds what its binding agreed."""
    blanks = [(Mirror(identity=binding.mirror_key), Head(agent_id=agent.id)) for agent, binding in bound]
    found: Sequence[Any] = Record.get_or_blank(backend.table, *chain(*blanks))
    assessments = []
    for (agent, binding), mirror, head in zip(bound, found[::2], found[1::2], strict=True):
        local = _local(Workspace(backend, agent), binding, mirror, head.snapshot)
        gap = gap_of(backend, binding, mirror)
        review = head.review or Review()
        facts = _facts(binding, mirror, local, gap, review)
        health = health_of(facts, backend.clock.now(), backend.settings.stale_after_seconds)
        assessments.append(Assessment(binding, mirror, local, gap, review, health))
    return assessments


def gap_of(backend: Backend, binding: Binding, mirror: Mirror) -> Gap:
    """How far the agent is ahead of its own branch on the host, and behind that and the source branch."""
    head, earlier = mirror.head, binding.gap
    between = (head, mirror.tip, mirror.source_head)
    if between == earlier.between:
        return earlier
    source = None if mirror.source_head == binding.agreed.source else mirror.source_head
    if head == mirror.tip and source is None:
        return Gap(between=between)
    clone = open_clone(backend, mirror)
    rewound = not binding.pushes and head != mirror.tip
    behind = distance(clone, head, [mirror.tip, source]).behind or int(rewound)
    ahead = 0
    if binding.pushes and head:  # a branch that is not on the host lacks at least its head
        ahead = distance(clone, head, [mirror.tip or mirror.source_head]).ahead or int(mirror.tip is None)
    since = (earlier.behind_since or mirror.contacted_at) if behind else None
    return Gap(between=between, ahead=ahead, behind=behind, behind_since=since)


def _local(workspace: Workspace, binding: Binding, mirror: Mirror, latest: Snapshot | None) -> LocalSummary:
    snapshot, earlier = latest.id if latest else None, binding.local
    if earlier and earlier.snapshot == snapshot:
        return earlier
    if latest is None or binding.agreed.at is None:
        return LocalSummary(snapshot=snapshot)
    tree, clone = workspace.tree(latest), open_clone(workspace.backend, mirror)
    source = mirror.source_head or binding.agreed.source
    try:
        found = ChangeFinder(workspace, binding, clone, tree, Scope(rule_reader(tree)), source).run()
    except BadConfig as error:
        since = earlier.since if earlier and earlier.since else latest.created_at
        return LocalSummary(snapshot=snapshot, count=1, since=since, problem=error.detail)
    paths, refused = found.uncommitted, left_out(found.refused | found.left_out)
    return LocalSummary(
        snapshot=snapshot,
        count=len(paths),
        paths=listed([masked(path) for path in paths[: room_for(paths)]]),
        since=found.since,
        left_out=listed_files(refused),
    )


def _facts(binding: Binding, mirror: Mirror, local: LocalSummary, gap: Gap, review: Review) -> Facts:
    """The inputs of the colour. A branch that moved, or was rewritten or deleted, is only a gap until the next sync."""
    trouble = mirror.trouble
    failures = [each.reason for each in (binding.failure, binding.conflict and binding.conflict.stop) if each]
    if trouble and trouble.kind != "behind" and not trouble.needs_choice:
        failures.append(f"The last push failed. {trouble.reason}")
    proposal = binding.agreed.proposal
    unsent = binding.pushes and (review.since or (proposal and proposal.head != proposal.pushed))
    return Facts(
        observed=binding.agreed.at is not None,
        failures=tuple(failures),
        ahead=Lag(gap.ahead, mirror.unpushed_since or (trouble.at if trouble else None)),
        behind=Lag(gap.behind, gap.behind_since),
        uncommitted=Lag(local.count, local.since),
        unproposed=Lag(len(review.waiting), review.since or binding.agreed.at) if unsent else IN_STEP,
        problem=local.problem,
        looked_at=mirror.contacted_at,
    )
