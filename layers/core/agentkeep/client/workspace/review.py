"""What the service says of review: the files that change only when a person merges them, and the edits that wait."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from agentkeep.snapshots.entries import Entry, unquote

if TYPE_CHECKING:
    from agentkeep.rules.review import ReviewPaths


@dataclass(frozen=True)
class Review:
    """`waiting` names the paths whose edits are undecided: all of them, if it is `complete`."""

    globs: tuple[str, ...] = ()
    branch: str = ""
    waiting: frozenset[str] = frozenset()
    complete: bool = True

    @classmethod
    def of(cls, answer: dict[str, Any] | None) -> Self:
        if answer is None:
            return cls()
        waiting = frozenset(map(unquote, answer["waiting"]))
        return cls(tuple(answer["paths"]), answer["branch"], waiting, answer["complete"])

    def covers(self, path: str, entry: Entry | None) -> bool:
        if not self.globs or entry is None or entry.kind == "folder":
            return False
        return self.paths.covers(path, link=entry.kind == "link")

    def is_decided(self, path: str) -> bool:
        return self.complete and path not in self.waiting

    @cached_property
    def paths(self) -> "ReviewPaths":
        from agentkeep.rules.review import ReviewPaths

        return ReviewPaths(self.globs)
