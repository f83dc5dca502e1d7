"""What a save, a restore or a check did. Paths are as `os.fsdecode` gives them."""

from collections.abc import Callable
from dataclasses import dataclass, field

from agentkeep.wording import some_of

Progress = Callable[[int, int], None]
"""Is told the bytes done so far, and the bytes to do."""


def no_progress(done: int, total: int) -> None:
    pass


@dataclass
class Saved:
    """What a save did. `snapshot` is the workspace's latest, which is new if `changed`. The lists leave folders out."""

    snapshot: str | None
    changed: bool = False
    stored_bytes: int = 0
    added: list[str] = field(default_factory=list)
    modified: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    merged: list[str] = field(default_factory=list)
    conflicts: dict[str, str] = field(default_factory=dict)
    """For each path that both sides changed, where the other version is."""
    superseded: list[str] = field(default_factory=list)
    """Conflict copies that are gone, since they held the version that this save went on from."""
    not_deleted: dict[str, str] = field(default_factory=dict)
    excluded: list[str] = field(default_factory=list)
    """agentkeep's own state and mounts, and what the caller excluded."""
    ignored: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    """What could not be read, and why. The snapshot keeps the earlier version."""
    unsteady: list[str] = field(default_factory=list)
    stale_removed: list[str] = field(default_factory=list)

    def notes(self) -> list[str]:
        """A sentence for each thing that its user should know."""
        return [
            *(f"{path} was also changed elsewhere, and both changes are merged." for path in self.merged),
            *(f"{path} was also changed elsewhere. Both are kept: see {to}." for path, to in self.conflicts.items()),
            *_grouped(self.not_deleted, "Not deleted from the workspace"),
            *_grouped(self.skipped, "Skipped"),
            *_grouped(self.failed, "NOT SAVED"),
            *(f"{path} changed while it was read. The next save reads it again." for path in self.unsteady),
            *_stale(self.stale_removed),
        ]


@dataclass
class Restored:
    snapshot: str | None
    fetched_bytes: int = 0
    written: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)
    """What was left as it is in the folder although the snapshot differs, and why."""
    conflicts: dict[str, str] = field(default_factory=dict)
    """For each path that the folder had in another version, where that one is now."""
    failed: dict[str, str] = field(default_factory=dict)
    stale_removed: list[str] = field(default_factory=list)

    def notes(self) -> list[str]:
        return [
            *(
                f"{path} differed from the workspace's. The folder's is now {to}."
                for path, to in self.conflicts.items()
            ),
            *_grouped(self.kept, "Left as it is"),
            *_grouped(self.failed, "NOT RESTORED"),
            *_stale(self.stale_removed),
        ]


@dataclass
class Verified:
    snapshots: int = 0
    files: int = 0
    checked_bytes: int = 0
    damaged: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each snapshot with damage, the paths and what is wrong. A damaged listing is at the path ""."""


_NAMED_PER_REASON = 20


def _grouped(reasons: dict[str, str], lead: str) -> list[str]:
    paths: dict[str, list[str]] = {}
    for path, reason in sorted(reasons.items()):
        paths.setdefault(reason, []).append(path)
    return [f"{lead} ({reason}): {_some(named)}" for reason, named in paths.items()]


def _some(paths: list[str]) -> str:
    return some_of(paths, _NAMED_PER_REASON) + (" (--json lists them)" if len(paths) > _NAMED_PER_REASON else "")


def _stale(paths: list[str]) -> list[str]:
    return [f"Removed, as left over from an earlier database: {_some(paths)}"] if paths else []
