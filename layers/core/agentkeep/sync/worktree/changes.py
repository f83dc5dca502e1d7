"""Finding a workspace's uncommitted changes, as `git status` does.

Only three kinds of path are looked at: those that changed since the agreed snapshot, those that already differed then,
and those under an ignore file or a template that changed, or in a nested clone that is no longer left out. So the cost
follows the change.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from agentkeep.git import trees
from agentkeep.git.objects import SUBMODULE, TreeEntry
from agentkeep.mirror.clone import Clone
from agentkeep.rules.attributes import GITATTRIBUTES
from agentkeep.rules.lfs import POINTER_BYTES, read_pointer
from agentkeep.snapshots.entries import Entry, is_under, parents
from agentkeep.snapshots.tree import Tree
from agentkeep.sync.binding import Binding, LocalSummary
from agentkeep.sync.differences import PathDifference, masked
from agentkeep.sync.worktree.clones import why_a_clone
from agentkeep.sync.worktree.conversion import Converter
from agentkeep.sync.worktree.files import alike, changed_files, contents, local_file, tracked_file
from agentkeep.sync.worktree.scope import GITIGNORE, Scope, governed_by
from agentkeep.workspace.service import Workspace

_SNAPSHOTS_SEARCHED, _PATHS_SEARCHED = 50, 10


@dataclass
class LocalChanges:
    """What a workspace has that its branch lacks. `edits` are for a sync to commit, None being a deletion.

    `untracked` files leave git and stay in the workspace. `left_out` differ too, and are not to be committed. `refused`
    are edits that a sync has refused, unchanged since. `since` is when the oldest uncommitted change was made.
    """

    edits: dict[str, Entry | None] = field(default_factory=dict)
    untracked: list[str] = field(default_factory=list)
    left_out: dict[str, PathDifference] = field(default_factory=dict)
    refused: dict[str, PathDifference] = field(default_factory=dict)
    since: float | None = None

    @property
    def uncommitted(self) -> list[str]:
        return sorted([*(self.edits.keys() - self.refused.keys()), *self.untracked])

    @property
    def differences(self) -> dict[str, PathDifference]:
        """All that stays different if nothing is committed."""
        return dict.fromkeys(self.uncommitted, PathDifference()) | self.refused | self.left_out


class ChangeFinder:
    """Compares the snapshot `tree` with the agreed commit. `source` is the source branch's tip."""

    def __init__(
        self, workspace: Workspace, binding: Binding, clone: Clone, tree: Tree, scope: Scope, source: str | None
    ) -> None:
        agreed = binding.agreed
        self._workspace, self._binding, self._clone, self._tree, self._scope = workspace, binding, clone, tree, scope
        self._committed, self._source = clone.tree_of(agreed.commit), clone.tree_of(source)
        self._agreed = workspace.tree(workspace.snapshot(agreed.snapshot) if agreed.snapshot else None)
        self._known = agreed.differences.read(workspace.backend)
        self._converter = Converter(clone, tree, scope.attributes)
        self._clones: dict[str, PathDifference | None] = {}
        self._changed = changed_files(self._agreed, tree, self._skips)
        self._found = LocalChanges()

    def run(self, incoming: Collection[str] = ()) -> LocalChanges:
        """Find the changes. `incoming` are the rule files that a merge is about to change."""
        self._found.left_out = self._still_left_out(incoming)
        known = {path: each for path, each in self._known.items() if path not in self._found.left_out}
        paths = self._changed | {path: local_file(self._tree, path) for path in known}
        if self._binding.pushes:
            clones = (folder for folder, each in known.items() if each.clone)
            paths |= self._files_in({*self._under_new_rules([*paths, *incoming]), *clones})
        classify = self._classify if self._binding.pushes else self._classify_for_source
        for path in sorted(paths):
            classify(path, paths[path], self._committed_file(path))
        self._drop_undone_edits()
        if self._binding.pushes:
            self._leave_out_lfs_files()
            self._leave_out_plain_text()
            self._found.left_out |= {folder: clone for folder, clone in self._clones.items() if clone}
        self._found.since = self._since(self._found.uncommitted)
        return self._found

    def _still_left_out(self, incoming: Collection[str]) -> dict[str, PathDifference]:
        """The LFS files and clones that need no second look, as neither the workspace nor any rule has changed."""
        if not self._binding.pushes or self._tree.root.ref != self._agreed.root.ref:
            return {}
        if any(governed_by(path) is not None for path in (*self._known, *incoming)):
            return {}
        return {
            path: each for path, each in self._known.items() if each.lfs or (each.clone and not self._is_tracked(path))
        }

    def _committed_file(self, path: str) -> TreeEntry | None:
        return tracked_file(self._clone, self._committed, path)

    def _skips(self, folder: str) -> bool:
        tracked = trees.lookup(self._clone, self._committed, folder)
        if tracked and (tracked.is_folder or tracked.mode == SUBMODULE):
            return not tracked.is_folder
        return not self._binding.pushes or self._scope.ignores(folder, folder=True) or self._in_clone(folder)

    def _in_clone(self, path: str) -> bool:
        """Whether a path that is not ignored lies in a nested clone that is left out."""
        for folder in sorted(parents(path)):
            if folder not in self._clones:
                self._clones[folder] = self._as_clone(folder)
            if self._clones[folder]:
                return True
        return False

    def _as_clone(self, folder: str) -> PathDifference | None:
        if self._is_tracked(folder) or not (what := why_a_clone(self._tree, folder)) or self._scope.names(folder):
            return None
        rule = re.sub(r"[*?\[\\]", r"\\\g<0>", folder)
        reason = f"{folder} is {what}. To commit its files here too, add !/{rule}/ to {GITIGNORE}."
        return PathDifference(reason=masked(reason), clone=True)

    def _is_tracked(self, folder: str) -> bool:
        entries = (trees.lookup(self._clone, tree, folder) for tree in (self._committed, self._source))
        return any(entry and (entry.is_folder or entry.mode == SUBMODULE) for entry in entries)

    def _under_new_rules(self, paths: Iterable[str]) -> set[str]:
        """The folders in which a file may have come to belong in git, or ceased to. Attributes do neither."""
        ruling = (path for path in paths if path.rpartition("/")[2] != GITATTRIBUTES)
        folders = {folder for path in ruling if (folder := governed_by(path)) is not None}
        if not self._binding.agreed.differences.opened and self._scope.opens_folders():
            folders.add("")
        return folders

    def _files_in(self, folders: Iterable[str]) -> dict[str, Entry | None]:
        found: dict[str, Entry | None] = {}
        done: list[str] = []
        for folder in sorted(folders):
            if not any(is_under(folder, top) for top in done) and not (folder and self._skips(folder)):
                done.append(folder)
                walked = self._tree.walk(folder, self._skips)
                found |= {path: entry for path, entry in walked if entry.kind != "folder"}
        return found

    def _classify(self, path: str, local: Entry | None, tracked: TreeEntry | None) -> None:
        """Decide whether one path is an edit to commit, becomes untracked, or is left out."""
        ignored, known = self._scope.ignores(path), self._known.get(path)
        if tracked is None and (local is None or ignored or self._in_clone(path)):
            return
        forbidden = self._scope.forbids(path)
        if tracked and tracked.mode == SUBMODULE:
            if local:
                reason = masked(f"{path} is a submodule in the repository. Give the file another name.")
                self._found.left_out[path] = PathDifference(reason=reason)
        elif tracked and (ignored or forbidden) and not tracked_file(self._clone, self._source, path):
            if local:
                self._found.untracked.append(path)
            else:
                self._found.edits[path] = None
        elif tracked and not known and path not in self._changed:
            return
        elif forbidden:
            self._found.left_out[path] = PathDifference(reason=masked(forbidden))
        elif ignored and known and known.chosen:
            reason = masked(f"{path} is ignored, and the owner chose to keep the workspace's own.")
            self._found.left_out[path] = PathDifference(reason=reason, chosen=True)
        else:
            self._found.edits[path] = local
            if known and known.refused and path not in self._changed:
                self._found.refused[path] = known

    def _classify_for_source(self, path: str, local: Entry | None, tracked: TreeEntry | None) -> None:
        if tracked is None or tracked.mode == SUBMODULE:
            return
        if self._scope.ignores(path) or self._scope.forbids(path):
            self._found.left_out[path] = PathDifference()
        else:
            self._found.edits[path] = local

    def _drop_undone_edits(self) -> None:
        """Drop the edits that have been put back since the last sync, or that git converts away. Only content tells."""
        edits = self._found.edits
        doubted = {
            path: local
            for path, local in edits.items()
            if local
            and path not in self._found.refused
            and (self._converter.converts(path, local) or path in self._known)
        }
        tracked = {path: entry for path in doubted if (entry := self._committed_file(path))}
        for path, entry in self._converter.entries({path: doubted[path] for path in tracked}, tracked).items():
            if entry == tracked[path]:
                del edits[path]

    def _leave_out_lfs_files(self) -> None:
        """Take the files that belong in Git LFS out of the edits. As in git, a pointer or an empty file stays."""
        found, attributes = self._found, self._scope.attributes
        files = {path: local for path, local in found.edits.items() if local and local.kind == "file" and local.size}
        in_lfs = {path: local for path, local in files.items() if attributes.of(path).lfs}
        small = {path: local for path, local in in_lfs.items() if local.size < POINTER_BYTES}
        pointers = {path for path, content in contents(self._tree, small) if read_pointer(content)}
        for path in in_lfs.keys() - pointers:
            del found.edits[path]
            found.refused.pop(path, None)
            found.left_out[path] = _belongs_in_lfs(path)

    def _leave_out_plain_text(self) -> None:
        """Take out the files that the repository keeps encrypted, since git sync has no key."""
        found, attributes = self._found, self._scope.attributes
        for path in [path for path, local in found.edits.items() if local and attributes.of(path).encrypted]:
            del found.edits[path]
            found.refused.pop(path, None)
            reason = (
                f"{path} is to be encrypted, says {GITATTRIBUTES}, which git sync cannot do. Commit it from a clone."
            )
            found.left_out[path] = PathDifference(reason=masked(reason))

    def _since(self, paths: list[str]) -> float | None:
        """When the first snapshot that holds one of these changes was made, however late it is noticed."""
        if not paths:
            return None
        agreed, earlier = self._binding.agreed, self._binding.local
        if agreed.since and any(path in self._known and not self._known[path].reason for path in paths):
            return agreed.since
        if earlier and _may_include(earlier, paths):
            return earlier.since
        made_at, after = agreed.at or 0, earlier.snapshot if earlier else agreed.snapshot
        for snapshot in self._workspace.snapshots(after=after, oldest_first=True, limit=_SNAPSHOTS_SEARCHED):
            made_at, tree = snapshot.created_at, self._workspace.tree(snapshot)
            if not all(alike(self._agreed.lookup(path), tree.lookup(path)) for path in paths[:_PATHS_SEARCHED]):
                break
        return max(made_at, self._binding.connected_at)


def _belongs_in_lfs(path: str) -> PathDifference:
    advice = f"Commit it with git lfs from a clone, or give it -filter in {GITATTRIBUTES}."
    reason = f"{path} belongs in Git LFS, to which git sync does not upload. {advice}"
    return PathDifference(reason=masked(reason), lfs=True)


def _may_include(earlier: LocalSummary, paths: Iterable[str]) -> bool:
    """Whether one of `paths` was uncommitted then. A list that was cut short cannot rule that out."""
    return earlier.count > len(earlier.paths) or not set(earlier.paths).isdisjoint(map(masked, paths))
