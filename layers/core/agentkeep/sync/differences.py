"""The paths at which a synced snapshot may still differ from its commit. Everywhere else the two are equal."""

import hashlib
from collections.abc import Mapping
from typing import Self

from agentkeep.agents.registry import prefix_of
from agentkeep.rules.threats import redact
from agentkeep.snapshots.entries import quote, unquote
from agentkeep.stores.backend import Backend
from agentkeep.stores.records import Value

INLINE_BYTES = 8000
_READERS_SECONDS = 3600


class PathDifference(Value):
    """Why one path differs. With no `reason` it only waits for a commit; with one, it was left out of git.

    `refused` says that its content was the cause, and not an ignore rule. `chosen` says that the owner kept it over the
    repository's version. `lfs` says that it belongs in Git LFS, and `clone` that it is the folder of a nested clone.
    `committed` marks, from a disconnect until the next sync, the work that the source does not have.
    """

    reason: str | None = None
    findings: tuple[str, ...] = ()
    refused: bool = False
    chosen: bool = False
    lfs: bool = False
    clone: bool = False
    committed: bool = False


class LeftOut(Value):
    """A file that was not committed, and keeps its earlier version in git; or the folder of a nested clone.

    The owner can allow each of `findings`.
    """

    path: str
    reason: str
    findings: tuple[str, ...]


class DifferenceList(Value):
    """The differing paths, as they are stored: a few in the binding's row, or many in an object.

    A list without `opened` was made when no `!` rule could reach into the managed block's folders.
    """

    paths: dict[str, PathDifference] = {}  # noqa: RUF012 (pydantic copies a default)
    object_key: str | None = None
    opened: bool = False

    def read(self, backend: Backend) -> dict[str, PathDifference]:
        whole = self.model_validate_json(backend.objects.get(self.object_key)) if self.object_key else self
        return {unquote(path): difference for path, difference in whole.paths.items()}

    def replaced(self, backend: Backend, agent_id: str, paths: Mapping[str, PathDifference]) -> Self:
        """Store `paths` as the successor of this list. An object is written only if the list has changed."""
        whole = type(self)(paths={quote(path): paths[path] for path in sorted(paths)}, opened=True)
        if len(encoded := whole.model_dump_json(exclude_defaults=True).encode()) <= INLINE_BYTES:
            return whole
        prefix = f"{prefix_of(agent_id)}sync/"
        key = prefix + hashlib.sha256(encoded).hexdigest()
        if key != self.object_key:
            unread_since = backend.clock.now() - _READERS_SECONDS
            old = [each.key for each in backend.objects.scan(prefix) if each.modified_at < unread_since]
            backend.objects.delete([each for each in old if each != self.object_key])
            backend.objects.put(key, encoded)
        return type(self)(object_key=key, opened=True)


def masked(text: str) -> str:
    """A path, or a sentence about one, made safe to show. A name can be any bytes, and can itself be a secret."""
    return redact(quote(text))


def left_out(differences: Mapping[str, PathDifference]) -> list[LeftOut]:
    return [
        LeftOut(path=masked(path), reason=each.reason, findings=each.findings)
        for path, each in sorted(differences.items())
        if each.reason
    ]
