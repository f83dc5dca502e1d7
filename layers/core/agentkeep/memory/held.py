"""Changes that could not be saved, kept by the service because the container that made them will vanish."""

import secrets
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Literal, TypeVar

from agentkeep.agents import storage
from agentkeep.agents.receipts import Receipt
from agentkeep.agents.registry import Agent
from agentkeep.errors import BadConfig, Conflict, NotFound, Refused, Unavailable
from agentkeep.git.objects import EMPTY_TREE
from agentkeep.memory import contents, saving, screening
from agentkeep.memory import memory as memories
from agentkeep.memory.files import Contents, File, SentFile, decoded, encoded
from agentkeep.memory.saving import Change, Saved
from agentkeep.mirror.record import load_mirror, open_clone
from agentkeep.rules.limits import FileChange
from agentkeep.rules.threats import redact
from agentkeep.stores.backend import Backend
from agentkeep.stores.clock import moment
from agentkeep.stores.objects import MissingObject
from agentkeep.stores.records import Record, Value, retrying
from agentkeep.stores.table import ABSENT, ConditionCheck, ConditionFailed, Key, Write

MAX_HELD = 1000
REMEMBER_SECONDS = 400 * 86_400
"""How long a change that was saved or discarded is remembered, so that a copy on some disk is not saved again."""
_PATHS_LISTED = 100

V = TypeVar("V", bound=Value)
State = Literal["held", "saved", "discarded"]


class Summary(Value):
    """`omitted` files had a threat finding: only the disk of the machine that made them has them."""

    id: str
    memory: str
    base: str | None
    reason: str
    run: str | None
    message: str | None
    created_at: datetime
    state: State = "held"
    file_count: int = 0
    paths: Sequence[str] = ()
    omitted: Sequence[str] = ()


class Held(Summary, Record):
    """The row lists the first paths; the object at `content` has everything."""

    partition: str
    content: str | None = None
    size: int = 0
    settled_at: float | None = None

    @property
    def key(self) -> Key:
        return Key(self.partition, f"{'held' if self.state == 'held' else 'settled'}#{self.id}")

    def expiry(self) -> float | None:
        return self.settled_at and self.settled_at + REMEMBER_SECONDS

    @property
    def summary(self) -> Summary:
        return Summary(**self.model_dump(include=set(Summary.model_fields)))


class HeldContent(Value):
    """`saved` are the paths that a retry has saved already."""

    format: Literal[1] = 1
    files: dict[str, File | None]
    omitted: Sequence[str] = ()
    saved: Sequence[str] = ()


class Detail(Summary):
    """`saved` are the paths that a retry saved while others stayed held. They must not be saved again."""

    files: dict[str, File | None]
    saved: Sequence[str]


class Retried(Saved):
    held: Summary


def hold(backend: Backend, receipt: Receipt, agent: Agent, memory_id: str, change: Change, reason: str) -> Summary:
    """Keep a change under its `key`. Holding it again changes nothing, and tells what has become of it."""
    assert change.key
    blank = Held(
        id=change.key,
        partition=agent.partition("memory"),
        memory=memory_id,
        base=change.base,
        reason=redact(reason),
        run=change.run and redact(change.run),
        message=change.message and redact(change.message),
        created_at=moment(backend.clock.now()),
    )

    def attempt() -> Summary:
        if existing := _find(backend, agent, blank.id):
            return existing.summary
        if len(pending(backend, agent)) >= MAX_HELD:
            raise Refused(f"The agent has {MAX_HELD:,} held changes. Retry or discard them: agentkeep memory held")
        landed, before = _compared(backend, agent, memory_id, change)
        if landed:
            settled = _settled(backend, blank, "saved")
            return receipt.commit(settled.summary, settled.put(), ConditionCheck(blank.key, ABSENT))
        unsafe = _with_threats(backend, agent, change.files, before)
        kept = {path: content for path, content in change.files.items() if path not in unsafe}
        held = _with_content(backend, agent, blank, HeldContent(files=encoded(kept), omitted=list(map(redact, unsafe))))
        never_settled = ConditionCheck(held.changed(state="saved").key, ABSENT)
        return receipt.commit(held.summary, held.put(), never_settled, *storage.counted(agent.id, held.size))

    return retrying(backend.clock, attempt)


def pending(backend: Backend, agent: Agent) -> list[Summary]:
    """Oldest first, which is the order in which to retry them."""
    found = Held.query(backend.table, agent.partition("memory"), "held#")
    return [held.summary for held in sorted(found, key=lambda held: held.created_at)]


def detail(backend: Backend, agent: Agent, held_id: str) -> Detail:
    held = _get(backend, agent, held_id)
    content = _content(backend, held)
    return Detail(**dict(held.summary), files=content.files, saved=content.saved)


def retry(backend: Backend, receipt: Receipt, agent: Agent, held_id: str, corrected: Contents | None) -> Retried:
    """Save a held change, or `corrected` in its place. No path is saved twice, whichever machines retry."""

    def attempt() -> Retried:
        held = _get(backend, agent, held_id)
        if held.state != "held":
            raise Conflict(f"The held change {held.id} was {held.state} already.", code=f"held_{held.state}")
        content = _content(backend, held)
        offered = _decoded(content) if corrected is None else corrected
        files = {path: offered[path] for path in offered.keys() - content.saved}

        def commit(saved: Saved, *writes: Write) -> Retried:
            left = HeldContent(
                files=encoded({path: files[path] for path in saved.skipped}),
                omitted=content.omitted if corrected is None else (),
                saved=[*content.saved, *files.keys() - saved.skipped],
            )
            after = (
                _with_content(backend, agent, held, left)
                if left.files or left.omitted
                else _settled(backend, held, "saved")
            )
            warnings = [*saved.warnings, *_not_saved_again(offered.keys() & content.saved)]
            retried = Retried(**saved.changed(warnings=warnings).model_dump(by_alias=True), held=after.summary)
            return _replace(backend, receipt, agent, held, after, retried, *writes)

        memory = memories.find(backend.settings, agent, held.memory)
        return saving.save(backend, memory, Change(held.base, files, held.message, held.run, held.id), commit)

    return retrying(backend.clock, attempt)


def discard(backend: Backend, receipt: Receipt, agent: Agent, held_id: str) -> Summary:
    def attempt() -> Summary:
        held = _get(backend, agent, held_id)
        if held.state != "held":
            return held.summary
        after = _settled(backend, held, "discarded")
        if saved := _content(backend, held).saved:  # the mount that made the change may yet ask
            after = _with_content(backend, agent, after, HeldContent(files={}, saved=saved))
        return _replace(backend, receipt, agent, held, after, after.summary)

    return retrying(backend.clock, attempt)


def _not_saved_again(paths: Collection[str]) -> list[str]:
    named = ", ".join(_listed(paths))
    return [f"An earlier retry saved these files, so any correction to them was left out: {named}"] if paths else []


def _replace(backend: Backend, receipt: Receipt, agent: Agent, old: Held, new: Held, result: V, *writes: Write) -> V:
    swap = [new.put()] if new.key == old.key else [old.delete(), new.put(ABSENT)]
    receipt.commit(result, *writes, *swap, *storage.counted(agent.id, new.size - old.size))
    with suppress(Unavailable):  # left behind, it goes when the agent does
        backend.objects.delete([old.content] if old.content else [])
    return result


def _compared(backend: Backend, agent: Agent, memory_id: str, change: Change) -> tuple[bool, Contents]:
    """Whether the change was saved after all, and what its files were before. A memory that is gone stops nothing."""
    try:
        memory = memories.find(backend.settings, agent, memory_id)
    except (NotFound, BadConfig):
        return False, {}
    mirror = load_mirror(backend, memory.key)
    clone = open_clone(backend, mirror)
    folder = memory.folder(clone, change.base) if change.base and clone.has_commit(change.base) else EMPTY_TREE
    before = {path: contents.content_at(clone, folder, path) for path in change.files}
    return saving.has_landed(backend, memory, mirror, change), before


def _with_threats(backend: Backend, agent: Agent, files: Contents, before: Contents) -> set[str]:
    changes = [FileChange(path, before.get(path), content) for path, content in files.items()]
    found = set(screening.known_threats(backend, agent, changes))
    with suppress(Unavailable):  # the guardrail's outage may be the very reason for holding; a retry asks it again
        found |= screening.guardrail_objections(backend, agent, changes).keys()
    return found


def _with_content(backend: Backend, agent: Agent, held: Held, content: HeldContent) -> Held:
    key, data = f"{agent.prefix}held/{secrets.token_hex(12)}", content.model_dump_json().encode()
    backend.objects.put(key, data)
    return held.changed(
        content=key,
        size=len(data),
        file_count=len(content.files),
        paths=_listed(content.files),
        omitted=_listed(content.omitted),
    )


def _settled(backend: Backend, held: Held, state: State) -> Held:
    return held.changed(state=state, content=None, size=0, omitted=(), settled_at=backend.clock.now())


def _listed(paths: Iterable[str]) -> list[str]:
    return [path[:1000] for path in sorted(paths)[:_PATHS_LISTED]]


def _content(backend: Backend, held: Held) -> HeldContent:
    try:
        if not held.content:
            return HeldContent(files={})
        return HeldContent.model_validate_json(backend.objects.get(held.content))
    except MissingObject:  # another retry has just replaced it
        raise ConditionFailed([held.key]) from None


def _decoded(content: HeldContent) -> Contents:
    return decoded({path: SentFile(**file) if file else None for path, file in content.files.items()})


def _find(backend: Backend, agent: Agent, held_id: str) -> Held | None:
    keys = [Key(agent.partition("memory"), f"{kind}#{held_id}") for kind in ("held", "settled")]
    return next(filter(None, (Held.get(backend.table, key) for key in keys)), None)


def _get(backend: Backend, agent: Agent, held_id: str) -> Held:
    if held := _find(backend, agent, held_id):
        return held
    raise NotFound(f"There is no held change {held_id}. List them with: agentkeep memory held", code="held_not_found")
