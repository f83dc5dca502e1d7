"""What a workflow file compiles to, and the defaults that fill it in."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal, Self

from agentkeep.rules.profiles import Profile, profile_named

MergeRule = Literal["keep-both", "ours"]
Access = Literal["write", "read"]

DEFAULT_MERGE: MergeRule = "keep-both"
DEFAULT_MOUNT_ROOT = "/tmp/gh-aw"
DEFAULT_ID = "default"
DEFAULT_BRANCH_PREFIX = "memory"
DEFAULT_FILE_COUNT = 100
DEFAULT_PATCH_SIZE = 10_240
WIKI_BRANCH = "master"  # the only branch that GitHub shows as a wiki

_ADDED_MEMBERS = {"merge": DEFAULT_MERGE, "access": "write", "shared": False}
"""Left out of JSON at these defaults, since 0.1.0's client compares a memory's members with its own for equality."""


def _left_out_at_default(name: str) -> dict[str, Any]:
    return {"exclude_if": lambda value: value == _ADDED_MEMBERS[name]}


@dataclass(frozen=True)
class MemoryConfig:
    """One memory, with every default filled in."""

    id: str
    branch: str
    mount: str  # the absolute path under the default mount root
    mount_folder: str  # the part of it below that root
    path_in_branch: str  # "" is the root
    description: str
    file_glob: tuple[str, ...]
    allowed_extensions: tuple[str, ...]
    target_repo: str | None
    create_orphan: bool
    max_file_size: int
    max_file_count: int
    max_patch_size: int
    format_json: bool
    wiki: bool  # the branch is in the repository's wiki, NAME.wiki.git
    profile: str
    merge: MergeRule = field(default=DEFAULT_MERGE, metadata=_left_out_at_default("merge"))
    access: Access = field(default="write", metadata=_left_out_at_default("access"))
    shared: bool = field(default=False, metadata=_left_out_at_default("shared"))  # others are meant to use the branch

    @property
    def read_only(self) -> bool:
        return self.access == "read"

    def as_json(self) -> dict[str, Any]:
        members = {name: list(value) if isinstance(value, tuple) else value for name, value in asdict(self).items()}
        return {name: value for name, value in members.items() if (name, value) not in _ADDED_MEMBERS.items()}

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> Self:
        """The inverse of `as_json`. Members that a later release added are passed over."""
        known = {each.name: document[each.name] for each in fields(cls) if each.name in document}
        known.update({name: tuple(value) for name, value in known.items() if isinstance(value, list)})
        return cls(**known)


@dataclass(frozen=True)
class Compiled:
    """A workflow's memories, the repository permissions that they need, and what its author should know."""

    memories: tuple[MemoryConfig, ...]
    permissions: Mapping[str, str]
    warnings: tuple[str, ...]

    @classmethod
    def of(cls, memories: Sequence[MemoryConfig], warnings: Sequence[str] = ()) -> Self:
        needed = "read" if all(memory.read_only for memory in memories) else "write"
        return cls(tuple(memories), {"contents": needed} if memories else {}, tuple(warnings))

    def as_json(self) -> dict[str, Any]:
        return {
            "memories": [memory.as_json() for memory in self.memories],
            "permissions": dict(self.permissions),
            "warnings": list(self.warnings),
        }


def memory_from(settings: Mapping[str, Any], profile: Profile, stem: str) -> MemoryConfig:
    """The memory that checked `settings` describe. They are keyed as in the frontmatter, and may be empty."""
    memory_id = settings.get("id", DEFAULT_ID)
    wiki = settings.get("wiki", False)
    prefix = settings.get("branch-prefix", DEFAULT_BRANCH_PREFIX)
    leaf = settings.get("id") or profile.branch_without_id.format(stem=stem)
    branch = settings.get("branch-name") or (WIKI_BRANCH if wiki else f"{prefix}/{leaf}")
    mount_folder = profile.mount_folder.format(id=memory_id)
    return MemoryConfig(
        id=memory_id,
        branch=branch,
        mount=f"{DEFAULT_MOUNT_ROOT}/{mount_folder}",
        mount_folder=mount_folder,
        path_in_branch="" if wiki else profile.path_in_branch.format(branch=branch),
        description=settings.get("description", ""),
        file_glob=settings.get("file-glob", ()),
        allowed_extensions=settings.get("allowed-extensions", ()),
        target_repo=settings.get("target-repo"),
        create_orphan=settings.get("create-orphan", True),
        max_file_size=settings.get("max-file-size", profile.default_file_size),
        max_file_count=settings.get("max-file-count", DEFAULT_FILE_COUNT),
        max_patch_size=settings.get("max-patch-size", DEFAULT_PATCH_SIZE),
        format_json=settings.get("format-json", False),
        wiki=wiki,
        profile=profile.name,
        merge=settings.get("merge", DEFAULT_MERGE),
        access=settings.get("access", "write"),
        shared=settings.get("shared", False),
    )


def default_workflow(profile: str, agent_name: str) -> Compiled:
    """What `repo-memory: true` gives in a file that is named after the agent."""
    return Compiled.of([memory_from({}, profile_named(profile), agent_name)])
