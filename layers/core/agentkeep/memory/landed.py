"""Which saves a branch has taken since a base.

Writers who share a base all ask this of the same commits, so a process reads each of those once, not once a writer.
"""

import threading
from typing import NamedTuple

from agentkeep.git import history
from agentkeep.mirror.clone import Clone
from agentkeep.mirror.record import Mirror

SAVE_TRAILER = "Save-Id"
SAVE_ID_LENGTH = 32
_SEARCHES_KEPT = 32


class _Search(NamedTuple):
    head: str
    save_ids: frozenset[str]


_searches: dict[tuple[str, str | None, tuple[str, ...]], _Search] = {}
_guard = threading.Lock()


def save_ids_since(clone: Clone, mirror: Mirror, base: str | None, limit: int) -> frozenset[str]:
    """Those of the newest `limit` commits, at least."""
    if mirror.head is None or mirror.head == base:
        return frozenset()
    asked, searched, found = (mirror.identity.digest, base, mirror.shallow), base, frozenset[str]()
    with _guard:
        earlier = _searches.pop(asked, None)
    if earlier and history.is_ancestor(clone, earlier.head, mirror.head):  # the owner may have replaced the history
        searched, found = earlier
    commits = history.commits_between(clone, [mirror.head], [searched], limit)
    found |= {named for commit in commits if len(named := commit.trailers.get(SAVE_TRAILER, "")) == SAVE_ID_LENGTH}
    if len(found) < limit:
        with _guard:
            _searches[asked] = _Search(mirror.head, found)
            if len(_searches) > _SEARCHES_KEPT:
                del _searches[next(iter(_searches))]
    return found
