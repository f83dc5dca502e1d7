"""The `erase-mirror` job: removing a mirror that nothing uses any more. Its branch on the host is not touched."""

from itertools import islice

from agentkeep.git.compaction import GRACE_SECONDS
from agentkeep.git.mirror import Mirror, mirror_prefix, mirror_row
from agentkeep.git.pending import index_writes
from agentkeep.stores.backend import Backend

ERASE = "erase-mirror"


def erase_mirror(backend: Backend, subject: str) -> float | None:
    """A fetch or a push that was under way can still write, so this looks again until it finds nothing."""
    mirror = Mirror.get(backend.table, mirror_row(subject))
    if mirror:
        backend.table.transact(mirror.delete(), *index_writes(mirror, Mirror(identity=mirror.identity)))
    found = mirror is not None
    while keys := [each.key for each in islice(backend.objects.scan(mirror_prefix(subject)), 1000)]:
        backend.objects.delete(keys)
        found = True
    return backend.clock.now() + GRACE_SECONDS if found else None
