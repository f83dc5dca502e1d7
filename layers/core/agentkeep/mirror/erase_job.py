"""The `erase-mirror` job: removing a mirror that nothing uses any more. Its branch on the host is not touched."""

from agentkeep.mirror.compaction import GRACE_SECONDS
from agentkeep.mirror.due_index import index_writes
from agentkeep.mirror.record import Mirror, mirror_prefix, mirror_row
from agentkeep.stores.backend import Backend
from agentkeep.stores.erasing import erase_objects

ERASE = "erase-mirror"


def erase_mirror(backend: Backend, subject: str) -> float | None:
    """Delete the record and the packs. A fetch or push under way can still write, so repeat until nothing is found."""
    mirror = Mirror.get(backend.table, mirror_row(subject))
    if mirror:
        backend.table.transact(mirror.delete(), *index_writes(mirror, Mirror(identity=mirror.identity)))
    erased = erase_objects(backend.objects, mirror_prefix(subject))
    return backend.clock.now() + GRACE_SECONDS if mirror or erased else None
