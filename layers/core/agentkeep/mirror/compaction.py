"""Repacking a mirror: merging its small packs, and deleting the packs that no reader can still need."""

from collections.abc import Iterator, Sequence

from agentkeep.mirror.clone import decode_checked
from agentkeep.mirror.pack_store import Location, PackRef, StoredPack, pack_key, write_pack
from agentkeep.mirror.record import Mirror, mirror_row
from agentkeep.stores.backend import Backend
from agentkeep.stores.records import Record, retrying
from agentkeep.stores.table import Key
from agentkeep.stores.work import Due

COMPACT, SWEEP = "compact-mirror", "sweep-mirror"
GRACE_SECONDS = 3600
"""How long a pack is kept while no record lists it: for readers of an older record, and for a save under way."""

_FEWEST_MERGED = 8
_MOST_MERGED = 256
_FULL_BYTES = 32 * 2**20
_FULL_OBJECTS = 50_000


class RetiredPacks(Record):
    """Packs that compaction took off a mirror's list. While this row lasts, they are not deleted."""

    KEY = Key(mirror_row("{mirror}").partition, "retired#{names[0]}")
    mirror: str
    names: tuple[str, ...]
    until: float

    def expiry(self) -> float:
        return self.until


def packs_to_merge(packs: Sequence[PackRef]) -> list[PackRef]:
    """Choose packs as `git repack --geometric` does: the smallest, up to the last under twice all before it.

    Sizes then grow geometrically: the list stays logarithmic, and so does the number of times a byte is copied.
    """
    small = sorted((p for p in packs if p.size < _FULL_BYTES and p.count < _FULL_OBJECTS), key=lambda pack: pack.size)
    size = count = chosen = 0
    for number, pack in enumerate(small[:_MOST_MERGED], 1):
        if pack.size < 2 * size:
            chosen = number
        size, count = size + pack.size, count + pack.count
        if number >= _FEWEST_MERGED and (size > 2 * _FULL_BYTES or count > 2 * _FULL_OBJECTS):
            break
    return [pack for pack in packs if pack in small[:chosen]] if chosen >= _FEWEST_MERGED else []


def compact_mirror(backend: Backend, subject: str) -> float | None:
    """The job: merge small packs into one. No object is dropped, so replaced commits stay readable."""
    mirror = Mirror.get(backend.table, mirror_row(subject))
    if mirror is None or not (old := packs_to_merge(mirror.packs)):
        return None
    merged = _merge(backend, mirror.identity.prefix, old)
    packs = retrying(backend.clock, lambda: _swap(backend, subject, old, merged))
    return backend.clock.now() if packs_to_merge(packs) else None


def sweep_mirror(backend: Backend, subject: str) -> float | None:
    """The job: delete packs that were retired, or left by a save that never finished, more than an hour ago."""
    mirror = Mirror.get(backend.table, mirror_row(subject))
    if mirror is None:
        return None
    now, prefix = backend.clock.now(), mirror.identity.prefix
    retired = [row for row in RetiredPacks.query(backend.table, mirror.key.partition, "retired#") if row.until > now]
    names = [*(pack.name for pack in mirror.packs), *(name for row in retired for name in row.names)]
    kept = {pack_key(prefix, name) for name in names}
    unlisted = {info.key: info.modified_at + GRACE_SECONDS for info in backend.objects.scan(prefix)}
    unlisted = {key: until for key, until in unlisted.items() if key not in kept}
    if expired := [key for key, until in unlisted.items() if until <= now]:
        mirror.save(backend.table)  # A writer that stalled after storing its pack now loses its compare-and-swap.
        backend.objects.delete(expired)
    waits = [*(row.until for row in retired), *(until for until in unlisted.values() if until > now)]
    return max(min(waits), now + GRACE_SECONDS / 4) if waits else None


def _merge(backend: Backend, prefix: str, refs: Sequence[PackRef]) -> PackRef:
    places: dict[bytes, tuple[StoredPack, Location]] = {}
    for pack in (StoredPack(backend.objects, prefix, ref) for ref in refs):
        for location in pack.locations():
            places.setdefault(location.oid, (pack, location))

    def entries() -> Iterator[tuple[str, bytes]]:
        for pack, location in places.values():
            entry = pack.entry(location)
            decode_checked(location.oid.hex(), entry)  # Damage must not be copied and its source then deleted.
            yield location.oid.hex(), entry

    return write_pack(backend.objects, prefix, len(places), entries())


def _swap(backend: Backend, subject: str, old: Sequence[PackRef], merged: PackRef) -> Sequence[PackRef]:
    """Put the merged pack on the mirror's list in place of `old`, keeping those that saves have added meanwhile."""
    mirror = Mirror.get(backend.table, mirror_row(subject))
    if mirror is None or not set(old) <= set(mirror.packs):
        return ()
    packs = tuple(merged if pack == old[0] else pack for pack in mirror.packs if pack not in old[1:])
    until = backend.clock.now() + GRACE_SECONDS
    retired = RetiredPacks(mirror=subject, names=tuple(pack.name for pack in old), until=until)
    sweep = mirror.identity.job(SWEEP)
    planned = Due.get(backend.table, sweep.key)  # A busy mirror must not put its sweep off for ever.
    sweep_at = planned.at if planned else until
    backend.table.transact(mirror.changed(packs=packs).put(), retired.put(), sweep.due(sweep_at))
    return packs
