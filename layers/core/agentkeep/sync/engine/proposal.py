"""Planning the review branch: ending a proposal that people have decided, and committing the edits that wait."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from agentkeep.errors import Corrupt
from agentkeep.git import trees
from agentkeep.git.editing import agent_author, edit_tree
from agentkeep.git.history import is_ancestor, merge_base
from agentkeep.git.merge import bases
from agentkeep.git.merge.tree import saver_wins
from agentkeep.git.objects import TreeEntry, printable
from agentkeep.git.trees import TreeChange
from agentkeep.hosts.github import PullRequest
from agentkeep.mirror.clone import Clone
from agentkeep.mirror.record import Mirror
from agentkeep.rules.review import ReviewPaths
from agentkeep.snapshots.entries import Entry, parents, quote, same_content
from agentkeep.snapshots.tree import PathChange, Tree
from agentkeep.sync.binding import Binding, Proposal, listed, listed_files
from agentkeep.sync.differences import LeftOut, PathDifference, left_out, masked
from agentkeep.sync.engine.commits import PATHS_IN_SUBJECT, BranchBuilder, changes_between
from agentkeep.sync.engine.stage import stage
from agentkeep.sync.worktree.changes import LocalChanges
from agentkeep.sync.worktree.clones import why_a_clone
from agentkeep.sync.worktree.conversion import Converter
from agentkeep.sync.worktree.files import git_mode, local_file, tracked_file
from agentkeep.sync.worktree.scope import Scope
from agentkeep.wording import some_of
from agentkeep.workspace.draft import Draft
from agentkeep.workspace.records import Review
from agentkeep.workspace.review import naming, pending_edits
from agentkeep.workspace.service import Workspace


@dataclass(frozen=True)
class ProposalPlan:
    """The review branch after a sync. `changes` are what merging it would do to the source.

    `pending` are the edits that are not on it. If they were `tried`, `held` says why they cannot be. `decided` is the
    branch's tip on the host, if that belongs to a proposal which is over. `released` files were held, need no review
    any more, and go back to the workspace.
    """

    proposal: Proposal | None
    decided: str | None
    changes: list[TreeChange]
    pending: list[PathChange]
    tried: bool
    held: tuple[LeftOut, ...]
    warnings: list[str]
    released: dict[str, Entry] = field(default_factory=dict)

    def stored(self, draft: Draft) -> Review | None:
        """The workspace's record of review after this plan, with the list of pending edits stored in `draft`."""
        if (review := draft.review) is None:
            return None
        if self.pending != (earlier := pending_edits(draft.workspace, review)):
            since = draft.workspace.backend.clock.now() if len(self.pending) > len(earlier) else None
            listing = draft.listing(self.pending) if self.pending else None
            review = review.changed(pending=listing, since=review.since or since)
        if self.tried or not self.pending:
            review = review.changed(since=None)
        return naming(review, {quote(path) for path, _, _ in (*self.changes, *self.pending)})


class ProposalPlanner:
    """Plans in memory, against one mirror and snapshot. `request` is the pull request, as the host has it now."""

    def __init__(
        self,
        workspace: Workspace,
        binding: Binding,
        mirror: Mirror,
        clone: Clone,
        tree: Tree,
        request: PullRequest | None,
    ) -> None:
        self._tree = tree
        self._workspace, self._binding, self._clone, self._request = workspace, binding, clone, request
        self._source, self._tip = mirror.source_head, mirror.review_head
        self._decided = binding.agreed.decided if self._tip == binding.agreed.decided else None
        self._held: dict[str, PathDifference] = {}
        self._released: dict[str, Entry] = {}
        self._has_news = False
        now = workspace.backend.clock.now()
        self._builder = BranchBuilder(clone, None, workspace.agent.name, now, saver_wins("keep-both"))

    def plan(self, pending: Sequence[PathChange], moved: Mapping[str, TreeEntry | None], commit: bool) -> ProposalPlan:
        """`moved` are versions that were taken off the working branch. `pending` follows them only with `commit`."""
        binding, builder, source, left = self._binding, self._builder, self._source, [*pending]
        if source is None:
            missing = (
                f"Edits wait for review until {binding.repository} has a branch {binding.source_branch}. Push one."
            )
            return ProposalPlan(binding.agreed.proposal, self._decided, [], left, commit, (), [missing] if left else [])
        earlier, approved = self._catch_up(source), self._clone.tree_of(source)
        if moved:
            self._commit(source, edit_tree(self._clone, approved, moved), approved)
        if commit and left:
            left = self._commit_edits(source, left)
        if earlier and earlier.head != earlier.pushed:
            builder.sign_again([self._tip, source])
        head, proposal, changes = builder.head, None, []
        if head and head != source:
            fork = self._clone.tree_of(merge_base(self._clone, head, source))
            changes = changes_between(self._clone, fork, builder.tree)
            if changes or (earlier and earlier.pushed):
                paths = listed([masked(change.path) for change in changes])
                proposal = (earlier or Proposal(head=head)).changed(head=head, paths=paths)
                proposal = proposal.changed(announced=False) if self._has_news else proposal
        warnings = [
            masked(f"Two changes to {path} clash, and the proposal has the later. The other is in its history.")
            for path in sorted({clash.path for clash in builder.clashes})
        ]
        waiting = {masked(place) for edit in left for place in (edit.path, *parents(edit.path))}
        held = left_out(self._held) if commit else [each for each in binding.agreed.held if each.path in waiting]
        return ProposalPlan(
            proposal, self._decided, changes, left, commit, listed_files(held), warnings, self._released
        )

    def _catch_up(self, source: str) -> Proposal | None:
        """Start from what people have done to the branch. Return the proposal, unless there is none or it is over."""
        builder, tip = self._builder, None if self._decided else self._tip
        proposal = self._binding.agreed.proposal
        if proposal is None and tip and self._binding.review_paths:  # such as one from before a move
            proposal = Proposal(head=tip, pushed=tip)
        if proposal is None:
            return None
        builder.head = tip if tip and proposal.head == proposal.pushed else proposal.head
        if tip:
            builder.merge(tip, self._binding.review_branch)
        if (decided := self._decided_commit(proposal, source, tip)) is None:
            return proposal.changed(pushed=tip)
        # What was added after that commit has not been judged, and starts the next proposal.
        newest, builder.head, self._decided = builder.head or decided, None, self._tip
        if not is_ancestor(self._clone, newest, decided):
            judged = merge_base(self._clone, newest, decided)
            self._commit(source, self._clone.tree_of(newest), self._clone.tree_of(judged))
        return None

    def _decided_commit(self, proposal: Proposal, source: str, tip: str | None) -> str | None:
        """The commit that was merged or rejected, if one was. A source that was rewritten ends a proposal as well."""
        clone, request, was = self._clone, self._request, self._binding.agreed.source
        seen = [commit for commit in (tip, proposal.pushed) if commit]
        if was and not is_ancestor(clone, was, source):
            return merge_base(clone, proposal.head, was)
        if request and request.number == proposal.number and request.state != "open":
            return request.head if request.head in clone else next(iter(seen), None)
        is_known = self._binding.agreed.proposal is not None
        if seen and (source != was or not is_known):
            if merged := next((commit for commit in seen if is_ancestor(clone, commit, source)), None):
                return merged
            author = agent_author(self._workspace.agent.name)
            if merged := bases.squashed(clone, seen, source, [was] if is_known else [], author):
                return merged
        return proposal.pushed if tip is None else None

    def _commit_edits(self, source: str, pending: Sequence[PathChange]) -> list[PathChange]:
        """Commit each path's first edit, then its second and so on. Return those that are held back."""
        clone, approved = self._clone, self._clone.tree_of(source)  # with people's rules, which the agent cannot change
        scope = Scope(lambda path: trees.content_of(clone, trees.lookup(clone, approved, path)))
        rounds: dict[int, list[PathChange]] = defaultdict(list)
        counts: Counter[str] = Counter()
        unwanted, reviewed = {}, ReviewPaths(self._binding.review_paths)
        for edit in pending:
            path, before, after = edit
            named = self._outermost_ignored(scope, source, path)
            if after and (reason := self._never_proposed(scope, source, named, folder=named != path)):
                fits = same_content(self._tree.lookup(path), before) and not any(
                    local_file(self._tree, p) for p in parents(path)
                )
                if fits and not reviewed.covers(path, link=after.kind == "link"):
                    self._released[path] = after
                else:
                    unwanted[path], self._held[named] = edit, PathDifference(reason=masked(reason))
            else:
                rounds[counts[edit.path]].append(edit)
                counts[edit.path] += 1
        refused = [edit for edits in rounds.values() for edit in self._commit_round(scope, source, edits)]
        return [*unwanted.values(), *refused]

    def _commit_round(self, scope: Scope, source: str, edits: list[PathChange]) -> list[PathChange]:
        clone, workspace, store = self._clone, self._workspace, self._tree
        approved, changes = clone.tree_of(source), LocalChanges(edits={edit.path: edit.after for edit in edits})
        ours, refused = stage(workspace.backend, workspace.agent, clone, approved, store, changes, scope)
        converter, seen = Converter(clone, store, scope.attributes), {}
        for path, before, _ in edits:
            if before and path not in refused:
                # Nothing keeps a version once it is committed. If it is gone, it is what the branch has.
                seen[path] = tracked_file(clone, clone.tree_of(self._builder.head or source), path)
                with suppress(Corrupt):
                    for _, content in converter.contents({path: before}, {path: seen[path]}):
                        seen[path] = TreeEntry(git_mode(before), clone.add_blob(content))
        self._commit(source, ours, edit_tree(clone, approved, seen))
        self._held |= refused
        return [edit for edit in edits if edit.path in refused]

    def _commit(self, source: str, ours: str, base: str) -> None:
        """Commit the change from the tree `base` to `ours`, on a branch that has the newest source."""
        builder = self._builder
        before = builder.head
        builder.merge(source, self._binding.source_branch)
        tree = builder.merged(base, ours, builder.tree)
        if paths := [change.path for change in changes_between(self._clone, builder.tree, tree)]:
            names = some_of(paths, PATHS_IN_SUBJECT, printable)
            builder.commit(tree, f"{self._workspace.agent.name}: propose changes to {names}")
            self._has_news = True
        else:
            builder.head = before

    def _outermost_ignored(self, scope: Scope, source: str, path: str) -> str:
        """The path, or the ignored folder that it is in, so that thousands of files in one are named once."""
        untracked = (each for each in parents(path) if not trees.lookup(self._clone, self._clone.tree_of(source), each))
        return min((folder for folder in untracked if scope.ignores(folder, folder=True)), key=len, default=path)

    def _never_proposed(self, scope: Scope, source: str, path: str, *, folder: bool) -> str | None:
        """Why a file or a folder does not belong in the repository, if it does not."""
        why, approved = scope.forbids(path), self._clone.tree_of(source)
        if not why and ((treatment := scope.attributes.of(path)).lfs or treatment.encrypted):
            why = f"{path} needs a filter that git sync does not run."
        if not (why or tracked_file(self._clone, approved, path)):
            untracked = (each for each in parents(path) if not trees.lookup(self._clone, approved, each))
            if scope.ignores(path, folder=folder):
                why = f"{path} is ignored on {self._binding.source_branch}."
            elif any(why_a_clone(self._tree, each) for each in untracked):
                why = f"{path} is in a clone of another repository."
        advice = "Narrow the review paths (./NAME is only the one at the top), and it is put back."
        return why and f"{why} It needs review, so it is kept out of the workspace too. {advice}"
