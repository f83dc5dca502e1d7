"""Starting from the approved text: a restore of the latest snapshot leaves no other version of a file under review."""

import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress

from agentkeep.client.workspace import proposals, unapproved
from agentkeep.client.workspace.arriving_rules import ArrivingRules
from agentkeep.client.workspace.context import FolderContext
from agentkeep.client.workspace.guard import Guard
from agentkeep.client.workspace.planning import Obstacles
from agentkeep.client.workspace.policy import RestorePolicy
from agentkeep.client.workspace.remote import Lease, RemoteWorkspace
from agentkeep.client.workspace.reports import Restored
from agentkeep.client.workspace.restore import Restore
from agentkeep.client.workspace.save import Save, SaveOptions, SaveScope
from agentkeep.client.workspace.scan import Scanner
from agentkeep.client.workspace.stamps import Stamp, StampedEntry
from agentkeep.client.workspace.writing import Writer
from agentkeep.errors import AgentkeepError
from agentkeep.snapshots.entries import Entry, alike, is_under, join, parents, same_content


def propose_unsaved(
    remote: RemoteWorkspace, open_context: Callable[[], AbstractContextManager[FolderContext]], tops: Sequence[str] = ()
) -> None:
    """Save the edits to files under review that an earlier run left, and nothing else.

    In a folder that is new to the agent, such a file is no edit. That one is set aside by the restore, and so is an
    edit that cannot be proposed, as when the quota is full.
    """
    if not remote.review.globs:
        return
    with suppress(AgentkeepError), open_context() as context:
        index, header = context.state.index, context.state.header
        if not (header.snapshot or header.in_step):
            return
        with remote.lease() as lease:
            found = dict(_covered_files(context, ArrivingRules(context.folder, lease), tops))
        edited = []
        for path in found:
            with suppress(OSError):  # the restore reports this
                here = unapproved.entry_at(context, path)
                edited += [path] if here and not alike(here, index.get(path).stored) else []
        if edited:
            for path in edited:
                index.lead_to(path)
            Save(context, SaveOptions("hold"), SaveScope(edited, edited, changed_since=lambda: edited, part=True)).run()
            remote.refresh()


def restore_latest(
    context: FolderContext, lease: Lease, policy: RestorePolicy, tops: Sequence[str] = (), *, resuming: bool = False
) -> Restored:
    """Restore the latest snapshot. The folder's proposed edits give way to it, since the proposal has them."""
    restore, state = Restore(context, lease, policy, tops), context.state
    report = restore.report
    proposals.settle(context, report)
    for path in state.proposed.all():
        if _is_chosen(path, tops):
            state.proposed.forget(path)
    review = context.remote.review
    if review.globs:
        _make_way(
            context, lease, report, tops, None if policy == "force" else Guard(context.folder, state, patient=True)
        )
        report.proposed = sorted(review.waiting)
        report.review_branch = review.branch if review.waiting else None
    return restore.run(resuming=resuming)


def _make_way(context: FolderContext, lease: Lease, report: Restored, tops: Sequence[str], guard: Guard | None) -> None:
    """Keep a copy of each covered file that is saved nowhere, and see to it that the restore leaves none in place."""
    index, rules = context.state.index, ArrivingRules(context.folder, lease)
    # An agent could hide a new skill with an ignore rule, unless it takes a person to change that rule.
    approved_rules = ArrivingRules(context.folder, lease, context.remote.review.paths.covers)
    found = dict(_covered_files(context, rules, tops, approved_rules))
    latest, obstacles = lease.tree.lookup_many(found), Obstacles(report)
    for path, stamp in found.items():
        with obstacles.attempt(path):
            here, wanted = unapproved.entry_at(context, path), latest.get(path)
            if here is None or same_content(here, wanted):
                continue
            is_saved = same_content(here, index.get(path).stored)
            if not is_saved:
                report.set_aside[path] = unapproved.keep_copy(context, path, here)
            if wanted is None and (not is_saved or rules.ignores(path, is_folder=False)):
                _remove(context, path, here, stamp, guard)
                report.removed.append(path)
            elif not is_saved:
                index.lead_to(path)
                index.agree(path, StampedEntry(here))


def _remove(context: FolderContext, path: str, here: Entry, stamp: Stamp, guard: Guard | None) -> None:
    Writer(context.folder, context.state, {path: StampedEntry(here, stamp)}, guard).remove(path)
    context.state.index.agree(path, None)


def _covered_files(
    context: FolderContext, rules: ArrivingRules, tops: Sequence[str], approved_rules: ArrivingRules | None = None
) -> Iterator[tuple[str, Stamp]]:
    """The files and links under review that the folder has, but for those that the `approved_rules` ignore.

    An ignored folder, such as `node_modules`, is looked into only if a glob names it.
    """
    paths, hiding = context.remote.review.paths, approved_rules or rules
    scanner, folders = Scanner(context.folder, context.excluded), [""]
    while folders:
        listing = scanner.listing(parent := folders.pop())
        for name, (status, stamp) in listing.found.items() if listing else ():
            path, is_folder = join(parent, name), stat.S_ISDIR(status.st_mode)
            is_named = paths.covers(path, link=not stat.S_ISREG(status.st_mode))
            if is_folder and (_is_chosen(path, tops) or any(path in parents(top) for top in tops)):
                if name != ".git" and not (hiding if is_named else rules).ignores(path, is_folder=True):
                    folders.append(path)
            elif is_named and _is_chosen(path, tops) and not hiding.ignores(path, is_folder=False):
                yield path, stamp


def _is_chosen(path: str, tops: Sequence[str]) -> bool:
    return not tops or any(is_under(path, top) for top in tops)
