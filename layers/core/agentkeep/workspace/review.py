"""Review, as the workspace enforces it: changes to review paths are kept out of the head, and wait in a list.

Git sync commits that list to the review branch, and is the only writer that may change those paths in the head.
"""

from collections.abc import Collection, Iterable

from agentkeep.rules.review import ReviewPaths
from agentkeep.snapshots.changes import decode_rows
from agentkeep.snapshots.entries import Entry, alike, parents, quote, same_content
from agentkeep.snapshots.tree import PathChange, Tree
from agentkeep.wording import first_that_fit
from agentkeep.workspace.records import Review
from agentkeep.workspace.service import Workspace

_NAMED, _NAMED_BYTES = 100, 10_000


def pending_edits(workspace: Workspace, review: Review | None) -> list[PathChange]:
    """The proposed edits that are not on the review branch, oldest first. A path has one for each line of work."""
    return list(decode_rows(workspace.tree(None).stream(review.pending))) if review and review.pending else []


def with_edits(pending: Iterable[PathChange], edits: Iterable[PathChange]) -> list[PathChange]:
    """`pending` and then `edits`. An edit replaces only the one that it went on from, so that no version is lost."""
    joined = list(pending)
    last = {edit.path: index for index, edit in enumerate(joined)}
    for edit in edits:
        earlier = joined[last[edit.path]] if edit.path in last else None
        if earlier and (same_content(earlier.after, edit.before) or same_content(earlier.after, edit.after)):
            joined[last[edit.path]] = earlier._replace(after=edit.after)
        else:
            last[edit.path] = len(joined)
            joined.append(edit)
    return joined


def naming(review: Review, quoted: Collection[str], *, complete: bool = True) -> Review:
    """The review with these paths as the ones that wait, as many as the head's row has room for."""
    named = first_that_fit(sorted(quoted), _NAMED, _NAMED_BYTES)
    return review.changed(waiting=tuple(named), complete=complete and len(named) == len(quoted))


class ReviewGate:
    """Decides which changes to the snapshot `tree` need review, and collects them as `edits`."""

    def __init__(self, review: Review, tree: Tree) -> None:
        self._review, self._paths, self._tree = review, ReviewPaths(review.paths), tree
        self.edits: list[PathChange] = []

    def covers(self, path: str, entry: Entry | None) -> bool:
        return entry is not None and entry.kind != "folder" and self._paths.covers(path, link=entry.kind == "link")

    def holds_covered(self, path: str) -> bool:
        """Whether `path` is a folder with a covered file in it."""
        return any(below != path and self.covers(below, entry) for below, entry in self._tree.walk(path))

    def diverts(self, change: PathChange) -> bool:
        """Whether the change must stay out of the head. If so, it has joined the edits, unless it changes nothing."""
        path, before, after = change
        stored = self._tree.lookup(path)
        if alike(before, after) and alike(stored, after):
            return False
        if stored is None and after and after.kind == "folder" and self._paths.covers(path):
            return True  # it comes with its files, if they are approved
        covered = any(self.covers(path, entry) for entry in (before, stored, after))
        if not (covered or (after and self._displaces_covered(path, stored, after))):
            return False
        before, stored, after = (None if each and each.kind == "folder" else each for each in (before, stored, after))
        withdraws = before is not None and (quote(path) in self._review.waiting or not self._review.complete)
        if not alike(before, after) and (withdraws or not alike(stored, after)):
            self.edits.append(PathChange(path, before, after))
        return True

    def _displaces_covered(self, path: str, stored: Entry | None, after: Entry) -> bool:
        if stored is None:
            return any(self.covers(parent, self._tree.lookup(parent)) for parent in parents(path))
        return after.kind != "folder" and stored.kind == "folder" and self.holds_covered(path)
