"""Finding the commits whose changes to a file a merge has overridden."""

import json
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import suppress

from agentkeep.git import trees
from agentkeep.git.history import Revision
from agentkeep.git.objects import Commit, ObjectStore, TreeEntry


class Blame:
    """Is shown a file's revisions, newest first, until it knows who wrote each line that the merge lacks."""

    def __init__(
        self, store: ObjectStore, path: str, base: TreeEntry | None, theirs: TreeEntry | None, merged: TreeEntry | None
    ) -> None:
        self._store, self._is_json = store, path.lower().endswith(".json")
        was, before, after = (self._parts(trees.content_of(store, entry)) for entry in (base, theirs, merged))
        self._lost, self._removed = (before - was) - (after - was), was - before
        self._writers: list[Commit] = []
        self._remover: Commit | None = None
        self._newest: Commit | None = None

    @property
    def commits(self) -> list[Commit]:
        """Those that wrote the lost lines. If the merge only brought lines back, the one that removed them."""
        return self._writers or list(filter(None, [self._remover or self._newest]))

    @property
    def is_complete(self) -> bool:
        return not self._lost and bool(self._writers or self._remover or not self._removed)

    def read(self, revision: Revision) -> int:
        """Take in the next revision, and say how many bytes that read."""
        contents = [trees.content_of(self._store, entry) or b"" for entry in (revision.before, revision.after)]
        old, new = map(self._parts, contents)
        self._newest = self._newest or revision.commit
        if self._removed & (old - new):
            self._remover = self._remover or revision.commit
        if written := self._lost & (new - old):
            self._writers.append(revision.commit)
            self._lost -= written
        return sum(map(len, contents))

    def _parts(self, content: bytes | None) -> Counter[Hashable]:
        """A file's lines; or for JSON its values, since one line may hold them all and a comma changes a line."""
        with suppress(ValueError, RecursionError):
            if self._is_json and content:
                return Counter(_values(json.loads(content), ()))
        return Counter((content or b"").splitlines())


def _values(value: object, keys: tuple[str, ...]) -> Iterator[Hashable]:
    if isinstance(value, dict | list) and value:
        for key, member in value.items() if isinstance(value, dict) else (("", item) for item in value):
            yield from _values(member, (*keys, key))
    else:
        yield keys, repr(value)
