"""The Git LFS pointers on an agent's branch. Git sync does not fetch what they stand for, so it says what they are."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Self

from agentkeep.errors import BadConfig, TooLarge
from agentkeep.git import trees
from agentkeep.git.objects import EMPTY_TREE, TreeEntry
from agentkeep.mirror.clone import Clone
from agentkeep.rules.attributes import GITATTRIBUTES, Attributes
from agentkeep.rules.lfs import read_pointer
from agentkeep.snapshots.entries import quote, unquote
from agentkeep.stores.records import Value
from agentkeep.sync.differences import masked

_NAMED = 5


class LfsPointers(Value):
    """How many files of the git tree `tree` are pointers, and a few of their paths."""

    tree: str = EMPTY_TREE
    count: int = 0
    paths: tuple[str, ...] = ()

    @property
    def warnings(self) -> list[str]:
        if not self.count:
            return []
        named, more = ", ".join(masked(unquote(path)) for path in self.paths), self.count - len(self.paths)
        files = f"{named} and {more:,} more" if more else named
        what = "is a Git LFS pointer, not the file" if self.count == 1 else "are Git LFS pointers, not the files"
        return [f"{files} {what}. Git sync fetches nothing from LFS; use git lfs in a clone of the repository."]

    def after(self, clone: Clone, commit: str | None) -> Self:
        """The pointers of a later commit. Only what changed is looked at, unless the attributes did."""
        tree = clone.tree_of(commit)
        if tree != self.tree:
            with suppress(TooLarge, BadConfig):  # a warning is not worth stopping a sync for
                return self._moved_to(clone, tree)
        return self

    def _moved_to(self, clone: Clone, tree: str) -> Self:
        if self.tree != EMPTY_TREE and self.tree not in clone:
            return type(self)()._moved_to(clone, tree)
        changes = list(trees.diff(clone, self.tree, tree))
        has_new_attributes = any(path.rpartition("/")[2] == GITATTRIBUTES for path, _, _ in changes)
        if self.tree == EMPTY_TREE:
            if not has_new_attributes:
                return self.changed(tree=tree)
        elif has_new_attributes:
            return type(self)()._moved_to(clone, tree)
        attributes = Attributes(lambda path: trees.content_of(clone, trees.lookup(clone, tree, path)))
        in_lfs = [change for change in changes if attributes.of(change.path).lfs]
        gone = _pointers(clone, {path: old for path, old, _ in in_lfs})
        come = _pointers(clone, {path: new for path, _, new in in_lfs})
        count, paths = self.count - len(gone) + len(come), sorted(set(self.paths) - gone | come)
        if count and not paths:
            return type(self)()._moved_to(clone, tree)
        return self.changed(tree=tree, count=count, paths=tuple(paths[:_NAMED]))


def _pointers(clone: Clone, entries: Mapping[str, TreeEntry | None]) -> set[str]:
    oids = {path: entry.oid for path, entry in entries.items() if entry and entry.is_file}
    pointers = {oid for oid, blob in clone.blobs(oids.values()) if read_pointer(blob)}
    return {quote(path) for path, oid in oids.items() if oid in pointers}
