"""Applying a folder's changes to a head that others may have moved. No version of a file is dropped."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count

from agentkeep.errors import Corrupt
from agentkeep.git.merge.file import merge_cleanly
from agentkeep.snapshots.entries import Entry, conflict_path, same, same_content
from agentkeep.snapshots.tree import PathChange
from agentkeep.workspace.draft import Draft, Edit

MAX_MERGED_BYTES = 4 << 20
_FEW_FILES = 3


def deletes_most(changes: Sequence[PathChange], files: int) -> int:
    """How many of a workspace's `files` a save deletes, if that is most of them; else 0. A moved file stays."""
    arriving = {change.after.content for change in changes if change.after}
    deleted = sum(
        before is not None and before.kind != "folder" and after is None and before.content not in arriving
        for _, before, after in changes
    )
    return deleted if deleted * 2 > files and (deleted > _FEW_FILES or deleted >= files > 1) else 0


@dataclass
class Merge:
    """One attempt. The lists name the paths at which the result is not simply what the saver has."""

    draft: Draft
    edit: Edit
    repair: bool = False
    """Take the saver's copy of an equal file, in place of the stored one."""
    merged: list[str] = field(default_factory=list)
    copies: dict[str, str] = field(default_factory=dict)
    kept: list[str] = field(default_factory=list)

    def apply(self, changes: Sequence[PathChange]) -> None:
        """`changes` are in order of path, so a folder is emptied before it is removed, and made before it is filled."""
        for path, before, after in reversed(changes):
            if before and after is None:
                self._delete(path, before)
        for path, before, after in changes:
            if after and after.kind == "folder":
                self._put_folder(path, before, after)
            elif after:
                self._put_file(path, before, after)

    def _delete(self, path: str, before: Entry) -> None:
        theirs = self.edit.lookup(path)
        if theirs is None:
            return
        if same_content(theirs, before) and self.edit.is_empty(path):
            self.edit.remove(path)
        else:
            self.kept.append(path)

    def _put_folder(self, path: str, before: Entry | None, ours: Entry) -> None:
        theirs = self.edit.lookup(path)
        if theirs and theirs.kind == "folder":
            self.edit.put(path, ours._replace(mode=_mode(before, ours, theirs)))
        elif not same(before, ours):
            if theirs and not same_content(theirs, before):
                self._set_aside(path, theirs)
            self._put(path, ours)

    def _put_file(self, path: str, before: Entry | None, ours: Entry) -> None:
        theirs = self.edit.lookup(path)
        if theirs is None:
            self._put(path, ours)
        elif theirs.kind == "folder":
            if self.edit.is_empty(path):
                self._put(path, ours)
            else:
                self._set_aside(path, ours)
        elif same_content(theirs, before) or same_content(theirs, ours):
            if self.repair:
                self.edit.remove(path)
            self._put(path, ours._replace(mode=_mode(before, ours, theirs)))
        elif same_content(ours, before):
            self._put(path, theirs._replace(mode=_mode(before, ours, theirs)) if ours.kind == theirs.kind else theirs)
            self.merged.append(path)
        elif before and (text := self._merge_text(before, ours, theirs)) is not None:
            merged = self.draft.file(path, [text], _mode(before, ours, theirs))
            # A save that is sent again finds its change merged already, which is no reason for a snapshot.
            self._put(path, theirs._replace(mode=merged.mode) if same_content(merged, theirs) else merged)
            self.merged.append(path)
        else:
            # The saver keeps the name, because a program there may have the file open.
            self._set_aside(path, theirs)
            self._put(path, ours)

    def _merge_text(self, *versions: Entry) -> bytes | None:
        if any(version.kind != "file" or version.size > MAX_MERGED_BYTES for version in versions):
            return None
        try:
            before = self.edit.tree.read(versions[0])
        except Corrupt:  # no lease keeps what the folder last saw, so it may have been cleaned up
            return None
        merged = merge_cleanly(before, *map(self.edit.tree.read, versions[1:]))
        return merged.content if merged else None

    def _put(self, path: str, entry: Entry) -> None:
        if obstacle := self.edit.obstacle(path):
            self._set_aside(*obstacle)
            self.edit.remove(obstacle[0])
        self.edit.put(path, entry)

    def _set_aside(self, path: str, entry: Entry) -> None:
        names = (conflict_path(path, entry, number) for number in count())
        copy = next(name for name in names if (taken := self.edit.lookup(name)) is None or same_content(taken, entry))
        self.edit.put(copy, entry)
        self.copies[path] = copy


def _mode(before: Entry | None, ours: Entry, theirs: Entry) -> int:
    only_they_changed_it = before and before.kind == ours.kind == theirs.kind and before.mode == ours.mode
    return theirs.mode if only_they_changed_it else ours.mode
