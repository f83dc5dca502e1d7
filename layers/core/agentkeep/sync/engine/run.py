"""One sync, pull or resolution, step by step: fetch, plan, apply, and record whatever stopped it."""

from agentkeep.agents.receipts import Receipt
from agentkeep.agents.registry import Agent
from agentkeep.agents.signing import SigningMarker, knowing
from agentkeep.errors import AgentkeepError, BadConfig, Conflict, HostDenied, HostUnreachable, Invalid, Unavailable
from agentkeep.git.editing import signed_again
from agentkeep.hosts.github import PullRequest
from agentkeep.memory.screening import any_allowed
from agentkeep.mirror.record import Mirror, load_mirror, open_clone
from agentkeep.mirror.refresh import fetch_branch
from agentkeep.mirror.transitions import request_push
from agentkeep.snapshots.entries import is_under, quote
from agentkeep.stores.backend import Backend
from agentkeep.stores.records import Record, retrying
from agentkeep.stores.work import start_jobs
from agentkeep.sync.binding import HEALTH_CHECK, Binding, Failure, OpenConflict, find_binding, require_binding
from agentkeep.sync.differences import masked
from agentkeep.sync.engine.apply import Applier, StalePlan, Synced
from agentkeep.sync.engine.plan import Choice, Planner, SyncOptions, SyncPlan
from agentkeep.sync.engine.proposal import ProposalPlanner
from agentkeep.sync.engine.publish import publish, pull_request
from agentkeep.sync.engine.resume import resume
from agentkeep.sync.health.facts import gap_of
from agentkeep.workspace.draft import drafting
from agentkeep.workspace.records import Snapshot
from agentkeep.workspace.review import pending_edits
from agentkeep.workspace.service import Workspace

FETCH_SECONDS = 240
_PLANS = 8
_MAX_REASON_CHARACTERS = 2000
_CALLERS_FAULTS = ("in_progress", "conflict_moved", "no_conflict", "not_in_conflict", "not_connected", "not_tracked")


class SyncConflict(Conflict):
    """A sync met a conflict, and changed nothing."""

    def __init__(self, conflict: OpenConflict, detail: str, code: str) -> None:
        super().__init__(detail, code=code, conflict=conflict.stop.model_dump(mode="json"))
        self.conflict = conflict


class SyncRun:
    """One sync of one agent. Its queue group keeps two from overlapping; compare-and-swap stays the guard."""

    def __init__(self, backend: Backend, agent: Agent, binding: Binding, options: SyncOptions) -> None:
        self._backend, self._binding, self._options = backend, binding, options
        self._workspace = Workspace(backend, agent)
        self._request: PullRequest | None = None
        self._proposes = False

    def run(self, receipt: Receipt) -> Synced:
        return self._finish(self._fetch(), receipt, answering=True)

    def run_if_needed(self) -> Mirror:
        """Run for the timer. If there is nothing new, this costs one git request and writes no object."""
        fetched = self._fetch()
        if isinstance(fetched, AgentkeepError) or self._has_news(fetched):
            self._finish(fetched, Receipt(self._backend), answering=False)
            return load_mirror(self._backend, self._binding.mirror_key)
        if not self._binding.conflict:
            publish(self._backend, self._workspace.agent, self._binding, self._request)
        retry = fetched.unpushed and not self._binding.conflict
        return request_push(self._backend, fetched.identity) if retry else fetched

    def _fetch(self) -> Mirror | AgentkeepError:
        """Fetch what is new. Return the mirror, or what is wrong with the host or the source branch."""
        backend, binding = self._backend, self._binding
        try:
            key, credential = binding.mirror_key, binding.credential(backend)
            mirror = fetch_branch(backend, key, credential, syncing=binding.syncing, seconds=FETCH_SECONDS)
        except AgentkeepError as error:
            return error
        source_is_gone = binding.agreed.source and not mirror.source_head
        if source_is_gone or not (binding.pushes or mirror.tip):
            return BadConfig(
                f"{binding.repository} has no branch {binding.source_branch}. Push it, or follow another: "
                f"agentkeep git connect REPO --source-branch NAME --agent {self._workspace.agent.name}",
                code="branch_missing",
            )
        self._request = pull_request(backend, binding)
        return resume(self._workspace, binding, mirror) if binding.agreed.commit and not mirror.head else mirror

    def _has_news(self, mirror: Mirror) -> bool:
        """Whether a sync could do anything that the last one did not."""
        binding, agreed, head = self._binding, self._binding.agreed, self._workspace.head()
        latest = head.snapshot
        if binding.failure:
            return True
        if binding.conflict:
            return binding.conflict.inputs != _inputs(mirror, latest)
        if agreed.at is None or agreed.snapshot != (latest.id if latest else None):
            return True
        proposed = head.review and head.review.since
        if self._options.commit and (agreed.since or proposed or self._has_newly_allowed_file()):
            return True
        if agreed.review_paths != binding.review_paths or self._was_reviewed(mirror) or self._lacks_signatures(mirror):
            return True
        if mirror.halted or (mirror.source_head != agreed.source if binding.pushes else mirror.tip != mirror.head):
            return True
        return gap_of(self._backend, binding, mirror).behind > 0

    def _was_reviewed(self, mirror: Mirror) -> bool:
        """Whether somebody has moved or deleted the review branch, or ended its pull request."""
        agreed = self._binding.agreed
        known = (agreed.proposal and agreed.proposal.pushed) or agreed.decided
        moved = (agreed.review_paths or agreed.proposal) and mirror.review_head != known
        return bool(moved or (self._request and self._request.state != "open"))

    def _lacks_signatures(self, mirror: Mirror) -> bool:
        """Whether the host has refused commits that are older than the owner's signing key."""
        if not (mirror.rejected and mirror.head):
            return False
        pushed = mirror.tip, mirror.source_head
        return signed_again(open_clone(self._backend, mirror), mirror.head, pushed) != mirror.head

    def _has_newly_allowed_file(self) -> bool:
        """Whether the owner has allowed a finding that kept a file out. The next sync stops recording it."""
        left_out = self._binding.local.left_out if self._binding.local else ()
        findings = [finding for file in (*left_out, *self._binding.agreed.held) for finding in file.findings]
        return any_allowed(self._backend, self._workspace.agent, findings)

    def _finish(self, fetched: Mirror | AgentkeepError, receipt: Receipt, *, answering: bool) -> Synced:
        """Plan and apply. If the fetch failed, the agent's work is still committed, to be pushed later."""
        try:
            if isinstance(fetched, Mirror):
                synced = self._apply(receipt, None)
                if self._proposes:
                    agent = self._workspace.agent
                    publish(self._backend, agent, require_binding(self._backend, agent), self._request)
                return synced
            obstacle = fetched
            passing = isinstance(obstacle, HostUnreachable | HostDenied) or obstacle.code == "branch_missing"
            if not (passing and self._options.commit and self._binding.agreed.at) or self._binding.conflict:
                raise obstacle
            synced = self._apply(Receipt(self._backend), self._failure(obstacle))
        except AgentkeepError as error:
            self._record_error(error, answering)
            raise
        obstacle.extra["sync"] = synced.changed(state="red", reason=obstacle.detail).model_dump(mode="json")
        raise obstacle

    def _apply(self, receipt: Receipt, failure: Failure | None) -> Synced:
        for _ in range(_PLANS):
            try:
                synced = self._plan_and_apply(receipt, failure)
            except StalePlan:
                continue
            request_push(self._backend, self._binding.mirror_key)  # one that failed earlier gets another attempt
            return synced
        raise Unavailable(
            "The files that this would write keep changing. Nothing was changed; try again.", retry_after=5
        )

    def _plan_and_apply(self, receipt: Receipt, failure: Failure | None) -> Synced:
        binding = require_binding(self._backend, self._workspace.agent)
        if (binding.id, binding.source_branch) != (self._binding.id, self._binding.source_branch):
            raise Conflict("The agent was connected anew while this ran. Try again.", code="not_connected")
        blanks = Mirror(identity=binding.mirror_key), SigningMarker(owner=binding.mirror_key.owner)
        mirror, signing = Record.get_or_blank(self._backend.table, *blanks)
        with knowing(signing), drafting(self._workspace) as draft:
            planner, inputs = Planner(self._workspace, binding, mirror, draft.base), _inputs(mirror, draft.base)
            if self._options.choice:
                _check_choice(self._options.choice, require_conflict(binding), planner, inputs)
            pending = pending_edits(self._workspace, draft.review)
            if (reset := self._options.reset) is not None:
                planner.check_reset(reset, [edit.path for edit in pending])
                pending = [edit for edit in pending if not any(is_under(edit.path, named) for named in reset)]
            plan = planner.plan(self._options)
            if not self._options.choice and (conflict := _conflict_in(plan, self._options, inputs)):
                raise SyncConflict(conflict, conflict.stop.reason, "sync_conflict")
            proposing = ProposalPlanner(self._workspace, binding, mirror, planner.clone, planner.tree, self._request)
            pending = [*plan.unapproved.in_workspace, *pending]
            review = proposing.plan(pending, plan.unapproved.on_branch, self._options.commit)
            self._proposes = review.proposal is not None
            return Applier(draft, binding, mirror, planner.clone, plan, review).apply(receipt, failure)

    def _failure(self, error: AgentkeepError) -> Failure:
        earlier = self._binding.failure
        reason = f"The last {'sync' if self._options.commit else 'pull'} failed. {masked(error.detail)}"
        attempts, outage = earlier.attempts + 1 if earlier else 1, isinstance(error, HostUnreachable)
        return Failure(reason=reason[:_MAX_REASON_CHARACTERS], attempts=attempts, outage=outage)

    def _record_error(self, error: AgentkeepError, answering: bool) -> None:
        """Store a conflict or failure. Unless `answering` a caller, the owner knows only the earlier conflict."""
        facts: dict[str, object]
        if isinstance(error, SyncConflict):
            earlier = self._binding.conflict
            replaced = earlier.known if earlier and not answering else None
            facts = {"conflict": error.conflict.changed(replaced=replaced), "failure": None}
        elif error.code in _CALLERS_FAULTS:
            return
        else:
            facts = {"failure": self._failure(error)}

        def attempt() -> None:
            binding = find_binding(self._backend, self._binding.agent_id)
            if binding and binding.id == self._binding.id:
                start_jobs(self._backend, [binding.job(HEALTH_CHECK)], binding.changed(**facts).put())

        retrying(self._backend.clock, attempt)


def require_conflict(binding: Binding) -> OpenConflict:
    if binding.conflict is None:
        raise no_conflict()
    return binding.conflict


def no_conflict() -> Conflict:
    return Conflict("There is no conflict now. Bring the agent up to date with: agentkeep git sync", code="no_conflict")


def _check_choice(choice: Choice, shown: OpenConflict, planner: Planner, inputs: tuple[str | None, ...]) -> None:
    """Refuse a choice whose commits or files have changed since the conflict was shown.

    Equal `inputs` show that nothing has, whichever release made the id.
    """
    options = SyncOptions(shown.committing)
    plan = planner.plan(options)
    moved = "The commits or the files have changed since that conflict was shown, so the choice was not applied."
    if (conflict := _conflict_in(plan, options, inputs)) is None:
        if plan.theirs != shown.theirs:
            raise Conflict(f"{moved} They no longer conflict; run: agentkeep git sync", code="conflict_moved")
    elif conflict.stop.id != choice.about and (shown.stop.id, shown.inputs) != (choice.about, inputs):
        raise SyncConflict(conflict, f"{moved} {conflict.stop.reason}", "conflict_moved")
    elif unknown := sorted(choice.files.keys() - map(quote, plan.clashes)):
        raise Invalid(
            f"{unknown[0][:200]!r} is not in conflict. List the paths with: agentkeep git conflict",
            code="not_in_conflict",
        )


def _conflict_in(plan: SyncPlan, options: SyncOptions, inputs: tuple[str | None, ...]) -> OpenConflict | None:
    if plan.conflict is None:
        return None
    return OpenConflict(stop=plan.conflict, theirs=plan.theirs, committing=options.commit, inputs=inputs)


def _inputs(mirror: Mirror, snapshot: Snapshot | None) -> tuple[str | None, ...]:
    return mirror.tip, mirror.source_head, snapshot.id if snapshot else None
