"""A mirror's git objects, as one object store: its stored packs, and new objects that wait to become one."""

import os
import time
import weakref
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from tempfile import SpooledTemporaryFile
from typing import IO

from agentkeep.errors import Corrupt, TooLarge
from agentkeep.git import packfile
from agentkeep.git.objects import MAX_OBJECT_BYTES, Kind, Signer, WritableStore, object_id
from agentkeep.git.unpacking import Unpacker
from agentkeep.mirror.pack_store import Location, PackRef, StoredPack, write_pack
from agentkeep.stores.objects import Objects

_STAGED_IN_MEMORY = 8 * 2**20


class Clone(WritableStore):
    """A bare, shallow clone of a mirror's branch. It is cheap: make one for each attempt, on one thread.

    An added object waits in a scratch file, and only what the new head reaches is ever stored, so a refused change or a
    trial merge leaves no trace. `written` lists the packs stored here that no record lists yet, newest first.
    `find_signer` is called once at most, when a commit is made.
    """

    def __init__(
        self,
        objects: Objects,
        prefix: str,
        packs: Sequence[PackRef],
        shallow: Iterable[str] = (),
        *,
        find_signer: Callable[[], Signer | None],
    ) -> None:
        super().__init__(shallow)
        self.written: list[PackRef] = []
        self.opened_at = time.time()  # By the clock that stamps stored objects.
        self._objects, self._prefix = objects, prefix
        self._find_signer = cache(find_signer)
        self._packs = [StoredPack(objects, prefix, ref) for ref in packs]
        self._staged: dict[bytes, tuple[Kind, int, int]] = {}
        self._scratch = SpooledTemporaryFile(_STAGED_IN_MEMORY)  # noqa: SIM115 (closed with the clone)
        weakref.finalize(self, self._scratch.close)

    def __contains__(self, oid: str) -> bool:
        return bytes.fromhex(oid) in self._staged or self._locate(oid) is not None

    def find(self, oid: str) -> tuple[Kind, bytes] | None:
        if staged := self._staged.get(bytes.fromhex(oid)):
            self._scratch.seek(staged[1])
            return staged[0], self._scratch.read(staged[2])
        place = self._locate(oid)
        return decode_checked(oid, self._entry(place)) if place else None

    def add(self, kind: Kind, data: bytes) -> str:
        if len(data) > MAX_OBJECT_BYTES:
            raise TooLarge(
                f"A file is {len(data):,} bytes, and git hosts take up to {MAX_OBJECT_BYTES:,}. Leave it out."
            )
        oid = object_id(kind, data)
        if bytes.fromhex(oid) not in self._staged:
            self._staged[bytes.fromhex(oid)] = kind, self._scratch.seek(0, os.SEEK_END), len(data)
            self._scratch.write(data)
        return oid

    def signer(self) -> Signer | None:
        return self._find_signer()

    def blobs(self, oids: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """Each distinct blob with its id, in the order that reads the least. Use this for more than a few."""
        for oid, place in self._in_stored_order(oids):
            yield oid, decode_checked(oid, self._entry(place))[1] if place else self.blob(oid)

    def encoded(self, oids: Iterable[str]) -> Iterator[bytes]:
        """Each distinct stored object, still compressed, ready to go into another pack."""
        for oid, place in self._in_stored_order(oids):
            if place is None:
                raise Corrupt(f"The git object {oid} is missing. Restore the service's storage from a backup.")
            yield self._entry(place)

    def store(self, head: str | None, *, last: bool = True) -> int:
        """Write the new objects that `head` reaches as one pack, and count the commits. The `last` drops the rest."""
        oids = self._staged_under(head)
        commits = sum(self._staged[bytes.fromhex(oid)][0] == Kind.COMMIT for oid in oids)
        if oids:
            self._write(len(oids), ((oid, self._encode_staged(oid)) for oid in oids))
        for oid in list(self._staged) if last else map(bytes.fromhex, oids):
            del self._staged[oid]
        return commits

    def receive(self, pack: IO[bytes]) -> None:
        """Store a pack that a host sent, and move the shallow boundary to match."""
        with Unpacker(pack, self) as unpacker:
            if unpacker.count:
                self._write(unpacker.count, unpacker.entries())
        self._find_boundary(self.shallow | unpacker.shallow_commits())

    def adopt(self, other: "Clone") -> None:
        """Take over the packs that another clone of this mirror fetched."""
        self.opened_at = min(self.opened_at, other.opened_at)
        self.written[:0] = other.written
        self._packs[:0] = [StoredPack(self._objects, self._prefix, ref) for ref in other.written]
        if other.written and other.shallow != self.shallow:
            self._find_boundary(self.shallow | other.shallow)

    def _find_boundary(self, commits: frozenset[str]) -> None:
        self.shallow = frozenset(oid for oid in commits if not all(p in self for p in self.commit(oid).parents))

    def _write(self, count: int, entries: Iterable[tuple[str, bytes]]) -> None:
        ref = write_pack(self._objects, self._prefix, count, entries)
        self.written.insert(0, ref)
        self._packs.insert(0, StoredPack(self._objects, self._prefix, ref))

    def _encode_staged(self, oid: str) -> bytes:
        kind = self._staged[bytes.fromhex(oid)][0]
        return packfile.encode(kind, self.read(oid, kind))

    def _staged_under(self, head: str | None) -> list[str]:
        reached: dict[str, None] = {}
        pending = [head] if head else []
        while pending:
            oid = pending.pop()
            if oid in reached or (staged := self._staged.get(bytes.fromhex(oid))) is None:
                continue
            reached[oid] = None
            if staged[0] == Kind.COMMIT:
                pending += [*self.commit(oid).parents, self.commit(oid).tree]
            elif staged[0] == Kind.TREE:
                pending += [row[-20:].hex() for row in reversed(self.rows(oid)) if row[-20:] in self._staged]
        return list(reached)

    def _locate(self, oid: str) -> tuple[int, Location] | None:
        raw = bytes.fromhex(oid)
        return next(((number, at) for number, pack in enumerate(self._packs) if (at := pack.find(raw))), None)

    def _entry(self, place: tuple[int, Location]) -> bytes:
        return self._packs[place[0]].entry(place[1])

    def _in_stored_order(self, oids: Iterable[str]) -> list[tuple[str, tuple[int, Location] | None]]:
        places = [(oid, self._locate(oid)) for oid in sorted(set(oids))]
        return sorted(places, key=lambda pair: (pair[1][0], pair[1][1].offset) if pair[1] else (-1, 0))


def decode_checked(oid: str, entry: bytes) -> tuple[Kind, bytes]:
    """Decompress a stored object, and check it against its id."""
    try:
        kind, data = packfile.decode(entry)
        if object_id(kind, data) == oid:
            return kind, data
    except (ValueError, IndexError, zlib.error):
        pass
    raise Corrupt(f"The stored git object {oid} is damaged. Restore the service's storage from a backup.")
