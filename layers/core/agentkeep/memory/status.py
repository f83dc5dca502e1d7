"""Everything about a memory that is known without contacting its host."""

from agentkeep.memory import contents, log, overrides, pushes
from agentkeep.memory.browsing import ListedFile
from agentkeep.memory.memory import Memory
from agentkeep.memory.overrides import OverrideView
from agentkeep.mirror.record import load_mirror, open_clone
from agentkeep.rules.config import Access
from agentkeep.stores.backend import Backend
from agentkeep.stores.records import Value

_COMMITS_LISTED = 100


class Limits(Value):
    max_file_size: int
    max_file_count: int
    max_patch_size: int


class Status(pushes.Standing):
    """`commits` are the newest unpushed ones. `overrides` are the newest too, and `overridden` are their paths."""

    description: str
    access: Access
    shared: bool
    commits: list[log.LoggedCommit]
    overridden: list[str]
    overrides: list[OverrideView]
    file_count: int
    total_bytes: int
    largest_file: ListedFile | None
    limits: Limits


def status(backend: Backend, memory: Memory) -> Status:
    mirror, config = load_mirror(backend, memory.key), memory.config
    clone = open_clone(backend, mirror)
    sizes = contents.sizes(clone, memory.folder(clone, mirror.head))
    largest = max(sizes, key=sizes.__getitem__, default=None)
    newest = overrides.newest(backend, memory, mirror)
    return Status(
        **dict(pushes.standing(memory, mirror)),
        description=config.description,
        access=config.access,
        shared=config.shared,
        commits=log.described(clone, mirror, log.unpushed(clone, mirror)[:_COMMITS_LISTED]),
        overridden=list(dict.fromkeys(each.path for each in newest)),
        overrides=newest,
        file_count=len(sizes),
        total_bytes=sum(sizes.values()),
        largest_file=ListedFile(path=largest, size=sizes[largest]) if largest else None,
        limits=Limits.model_validate(config, from_attributes=True),
    )
