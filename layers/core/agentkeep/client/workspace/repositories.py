"""Nested git repositories: which folders are git directories, and which of their files belong to a running git."""

from collections import Counter
from collections.abc import Callable, Collection

from agentkeep.snapshots.entries import join

_ESSENTIALS = ("HEAD", "objects", "refs")
_TEMPORARY_OBJECTS = ("tmp_", ".tmp-", "incoming-")


class Repositories:
    """The git directories of one tree, such as `.git`, a submodule's or a bare one. `exists` looks a path up."""

    def __init__(self, exists: Callable[[str], bool]) -> None:
        self._exists = exists
        self._of_folder: dict[str, str | None] = {}

    def of(self, path: str) -> str | None:
        """The innermost git directory that a path lies in."""
        return self.at_or_above(path.rpartition("/")[0])

    def at_or_above(self, folder: str) -> str | None:
        if folder not in self._of_folder:
            is_one = folder.rpartition("/")[2] == ".git" or all(
                self._exists(join(folder, name)) for name in _ESSENTIALS
            )
            self._of_folder[folder] = folder if is_one else self.of(folder) if folder else None
        return self._of_folder[folder]

    def is_transient(self, parent: str, name: str) -> bool:
        """Whether this is a lock or a half-written object. Restored, a lock would stop every later git command."""
        if name.endswith(".lock") or name == "gc.pid":
            return self.at_or_above(parent) is not None
        if name.startswith(_TEMPORARY_OBJECTS) and (top := self.at_or_above(parent)) is not None:
            return f"{parent}/".startswith(join(top, "objects/"))
        return False


def pruned(deleted: Collection[str], is_saved: Callable[[str], bool]) -> list[str]:
    """The git directories that lose some of the `deleted` paths and yet stay, with those that lose most first."""

    def stays(path: str) -> bool:
        return path not in deleted and is_saved(path)

    losses = Counter(map(Repositories(stays).of, deleted)).most_common()
    return [top for top, _ in losses if top is not None and all(stays(join(top, name)) for name in _ESSENTIALS)]
