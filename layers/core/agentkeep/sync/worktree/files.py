"""Converting and comparing files between a snapshot's entries and git's."""

from collections.abc import Iterator, Mapping

from agentkeep.git import trees
from agentkeep.git.objects import EXECUTABLE, FILE, MAX_OBJECT_BYTES, SYMLINK, ObjectStore, TreeEntry, to_bytes
from agentkeep.snapshots.entries import Entry
from agentkeep.snapshots.tree import Prune, Tree


def local_file(tree: Tree, path: str) -> Entry | None:
    """The workspace's file or link at `path`. Git knows nothing of folders."""
    return _unless_folder(tree.lookup(path))


def tracked_file(store: ObjectStore, tree: str, path: str) -> TreeEntry | None:
    entry = trees.lookup(store, tree, path)
    return None if entry is None or entry.is_folder else canonical(entry)


def canonical(entry: TreeEntry) -> TreeEntry:
    """An entry with one of git's two file modes. Very old repositories hold others, such as 100664."""
    return TreeEntry(EXECUTABLE if entry.mode & 0o100 else FILE, entry.oid) if entry.is_file else entry


def git_mode(entry: Entry) -> int:
    return SYMLINK if entry.kind == "link" else EXECUTABLE if entry.mode & 0o100 else FILE


def alike(one: Entry | None, other: Entry | None) -> bool:
    """Whether git would see no change. Times, folders and most permission bits are nothing to it."""
    one, other = _unless_folder(one), _unless_folder(other)
    if one is None or other is None:
        return one is other
    return (git_mode(one), one.sha256) == (git_mode(other), other.sha256)


def changed_files(older: Tree, newer: Tree, prune: Prune | None = None) -> dict[str, Entry | None]:
    changes = older.diff(newer, prune=prune)
    return {path: _unless_folder(after) for path, before, after in changes if not alike(before, after)}


def contents(tree: Tree, entries: Mapping[str, Entry]) -> Iterator[tuple[str, bytes]]:
    """Each file's content or link's target, one at a time. Files too large for git are passed over."""
    yield from ((path, to_bytes(entry.target)) for path, entry in entries.items() if entry.kind == "link")
    files = {path: entry for path, entry in entries.items() if entry.kind == "file" and entry.size <= MAX_OBJECT_BYTES}
    for path, stream in zip(files, tree.streams(list(files.values())), strict=True):
        yield path, b"".join(stream)


def _unless_folder(entry: Entry | None) -> Entry | None:
    return None if entry is None or entry.kind == "folder" else entry
