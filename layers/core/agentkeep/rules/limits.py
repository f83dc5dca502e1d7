"""Whether a change keeps a memory's rules. Paths are relative to the mount."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from agentkeep.errors import Violation
from agentkeep.rules import globs
from agentkeep.rules.config import MemoryConfig
from agentkeep.rules.paths import content_problem
from agentkeep.rules.profiles import profile_named


@dataclass(frozen=True)
class FileChange:
    """One file before and after a save. None means that it does not exist."""

    path: str
    old: bytes | None
    new: bytes | None

    @property
    def growth(self) -> int:
        return max(0, len(self.new or b"") - len(self.old or b""))


@dataclass(frozen=True)
class Skipped:
    """A file that is left out of a save. `reason` is a sentence that names it."""

    path: str
    reason: str


@dataclass(frozen=True)
class Admission:
    skipped: list[Skipped]
    violations: list[Violation]


def admit(config: MemoryConfig, written: Iterable[str]) -> Admission:
    """Sort out the written files that the globs or extensions do not allow. Deletions need no admission."""
    unlisted = {path: broken for path in written if (broken := list(_unlisted(config, path)))}
    if profile_named(config.profile).unlisted_files == "skip":
        return Admission([Skipped(path, broken[0].message) for path, broken in unlisted.items()], [])
    return Admission([], [violation for broken in unlisted.values() for violation in broken])


def patch_size(
    config: MemoryConfig, changes: Sequence[FileChange], diff_size: Callable[[Sequence[FileChange]], int]
) -> int:
    """The size of a save by the profile's measure. `diff_size` gives the bytes of `git diff`."""
    if profile_named(config.profile).patch_measure == "growth":
        return sum(change.growth for change in changes)
    return diff_size(changes)


def judge(
    config: MemoryConfig,
    changes: Sequence[FileChange],
    *,
    count_before: int,
    count_after: int,
    patch_size: int,
    merged: Collection[str] = (),
) -> list[Violation]:
    """Every limit that this save breaks. What is already past a limit may stay or shrink; it may not grow.

    The saver's own version of each `merged` file fits, so what others added may take it to twice the limit.
    """
    return [
        *(violation for change in changes for violation in _file_violations(config, change, change.path in merged)),
        *_count_violations(config, changes, count_before, count_after),
        *_patch_violations(config, patch_size),
    ]


def size_warnings(config: MemoryConfig, changes: Sequence[FileChange], merged: Collection[str]) -> list[str]:
    """A sentence for each of the `merged` files that has passed `max-file-size`."""
    return [
        f"{_merged_size(config, change)} It is saved, but a run that makes it longer is refused. Shorten or split it, "
        "or raise max-file-size."
        for change in changes
        if change.path in merged and len(change.new or b"") > config.max_file_size
    ]


def _merged_size(config: MemoryConfig, change: FileChange) -> str:
    return (
        f"With what others saved meanwhile, {change.path} is {len(change.new or b''):,} bytes; max-file-size for "
        f'memory "{config.id}" is {config.max_file_size:,}.'
    )


def _unlisted(config: MemoryConfig, path: str) -> Iterator[Violation]:
    spellings = (path, f"{config.branch}/{path}")
    if config.file_glob and not any(globs.matches(config.file_glob, spelling) for spelling in spellings):
        message = (
            f'{path} matches no file-glob of memory "{config.id}" ({", ".join(config.file_glob)}). '
            "Rename the file, or add a pattern for it."
        )
        yield Violation("file-glob", path, message, limit=list(config.file_glob), actual=path)
    if config.allowed_extensions and not path.lower().endswith(config.allowed_extensions):
        _, dot, ending = path.rpartition("/")[2].rpartition(".")
        message = (
            f'{path} has none of the allowed-extensions of memory "{config.id}" '
            f"({', '.join(config.allowed_extensions)}). Rename the file, or add its extension."
        )
        extension = dot + ending if dot else ""
        yield Violation("allowed-extensions", path, message, limit=list(config.allowed_extensions), actual=extension)


def _file_violations(config: MemoryConfig, change: FileChange, merged: bool) -> Iterator[Violation]:
    if change.new is None:
        return
    size, limit = len(change.new), config.max_file_size
    if size > limit * (2 if merged else 1) and change.growth:
        fact = f'{change.path} is {size:,} bytes; max-file-size for memory "{config.id}" is {limit:,}.'
        fact = f"{_merged_size(config, change)} A merge may reach twice that." if merged else fact
        message = f"{fact} Raise max-file-size or split the file."
        yield Violation("max-file-size", change.path, message, limit=limit, actual=size)
    if problem := content_problem(change.path, change.new):
        yield Violation("path", change.path, problem)


def _count_violations(
    config: MemoryConfig, changes: Sequence[FileChange], before: int, after: int
) -> Iterator[Violation]:
    limit = config.max_file_count
    if profile_named(config.profile).counted_files == "changed":
        count, allowed = sum(change.old != change.new for change in changes), limit
        fact, fix = f"This save changes {count:,} files", "save in several steps"
    else:
        count, allowed = after, max(limit, before)
        fact, fix = f"The memory would hold {count:,} files", "combine files"
    if count > allowed:
        message = f'{fact}; max-file-count for memory "{config.id}" is {limit:,}. Raise max-file-count or {fix}.'
        yield Violation("max-file-count", None, message, limit=limit, actual=count)


def _patch_violations(config: MemoryConfig, size: int) -> Iterator[Violation]:
    profile = profile_named(config.profile)
    limit, percent = config.max_patch_size, 100 + profile.patch_slack_percent
    allowed = limit * percent // 100
    if size <= allowed:
        return
    fact = "This save adds" if profile.patch_measure == "growth" else "The diff of this save is"
    slack = f" ({allowed:,} with {profile.patch_slack_percent}% slack)" if allowed > limit else ""
    if size <= profile.largest_patch_limit * percent // 100:
        fix = f"Raise max-patch-size (up to {profile.largest_patch_limit:,}) or save in several steps."
    else:
        fix = f"It cannot be raised past {profile.largest_patch_limit:,}, so save in several steps."
    message = f'{fact} {size:,} bytes; max-patch-size for memory "{config.id}" is {limit:,}{slack}. {fix}'
    yield Violation("max-patch-size", None, message, limit=limit, actual=size)
