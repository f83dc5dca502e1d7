"""A folder's proposed edits: they stay on its disk while they wait, and give way once a person has decided."""

from agentkeep.client.workspace import unapproved
from agentkeep.client.workspace.context import FolderContext
from agentkeep.client.workspace.remote import Lease
from agentkeep.client.workspace.reports import Restored, Saved
from agentkeep.snapshots.entries import Entry, alike, parents, same_content


class WaitingEdits:
    """The paths that a follower leaves alone, although the snapshot differs there."""

    def __init__(self, context: FolderContext, lease: Lease) -> None:
        self._lease = lease
        self._paths = set(context.state.proposed.all())
        self._folders = {parent for path in self._paths for parent in parents(path)}

    def hold(self, path: str, wanted: Entry | None, *, is_here: bool) -> bool:
        """Whether a path has an edit that waits, or is a folder that came or went with such edits."""
        if path not in self._folders:
            return path in self._paths
        if is_here:
            return wanted is None or path in self._paths
        return all(below in self._paths for below, entry in self._lease.tree.walk(path) if entry.kind != "folder")


def settle(context: FolderContext, report: Saved | Restored) -> None:
    """Have the approved text brought where an edit is decided. An edit that was not merged as it is gets a copy."""
    remote, state = context.remote, context.state
    proposed = state.proposed.all()
    if not any(map(remote.review.is_decided, proposed)):
        return
    remote.refresh()  # the last answer can be older than an edit
    if not (decided := sorted(filter(remote.review.is_decided, proposed))):
        return
    with remote.lease() as lease:
        latest = lease.tree.lookup_many(decided)
    for path in decided:
        edit, approved = state.index.get(path).base, latest.get(path)
        if not alike(edit, approved):
            verdicts = report.rejected if alike(approved, proposed[path]) else report.amended
            try:
                here = unapproved.entry_at(context, path)
            except OSError:
                here = None  # bringing the approved text reports this
            if here and same_content(here, edit):
                report.set_aside[path] = unapproved.keep_copy(context, path, here)
            verdicts.append(path)
        state.proposed.forget(path)
        state.index.wait_for(path)
    state.commit()


def settle_after_save(context: FolderContext, saved: Saved) -> None:
    """Settle what is decided, and name in the report the folder's edits that still wait."""
    state = context.state
    for path, approved in state.proposed.all().items():
        if alike(state.index.get(path).base, approved):  # the edit was undone
            state.proposed.forget(path)
            state.index.wait_for(path)
    settle(context, saved)
    state.commit()
    saved.proposed = sorted(state.proposed.all())
    saved.review_branch = context.remote.review.branch if saved.proposed else None
