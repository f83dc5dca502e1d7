"""A mirror's packs in the object store. Each is immutable: a git pack, then an index of its objects by id.

Both parts are read by range, through one cache for the whole process, so a large pack costs no more than a small one.
"""

import secrets
import struct
import threading
from bisect import bisect_left
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from agentkeep.errors import Corrupt
from agentkeep.git import packfile
from agentkeep.stores.objects import MissingObject, Objects
from agentkeep.stores.records import Value

CACHE_BYTES = 64 * 2**20
BLOCK_BYTES = 512 * 1024

_INDEX_ENTRY = struct.Struct(">20sQI")
_PAGE_ENTRIES = 2048
_BUFFERED_BYTES = 4 * 2**20
_CACHE_OVERHEAD = 300


class PackRef(Value):
    """A stored pack, as a mirror lists it. `size` is that of the git pack; the index of `count` objects follows it."""

    name: str
    size: int
    count: int

    @property
    def stored_bytes(self) -> int:
        return self.size + self.count * _INDEX_ENTRY.size


class Location(NamedTuple):
    oid: bytes
    offset: int
    length: int


class Cache:
    """The blocks of packs that were read last. Pack names are never reused, so nothing here can be out of date."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._ranges: OrderedDict[tuple[str, int], bytes] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()

    def get(self, key: str, start: int) -> bytes | None:
        with self._lock:
            if (key, start) in self._ranges:
                self._ranges.move_to_end((key, start))
            return self._ranges.get((key, start))

    def put(self, key: str, start: int, data: bytes) -> None:
        with self._lock:
            if (key, start) not in self._ranges:
                self._ranges[key, start] = data
                self._size += len(data) + _CACHE_OVERHEAD
            while self._size > self._capacity:
                self._size -= len(self._ranges.popitem(last=False)[1]) + _CACHE_OVERHEAD

    def clear(self) -> None:
        with self._lock:
            self._ranges.clear()
            self._size = 0


cache = Cache(CACHE_BYTES)


def pack_key(prefix: str, name: str) -> str:
    return f"{prefix}{name}.pack"


def write_pack(objects: Objects, prefix: str, count: int, entries: Iterable[tuple[str, bytes]]) -> PackRef:
    """Store `count` pairs of id and encoded object under a new name, with flat memory."""
    name, locations, size = secrets.token_hex(10), list[bytes](), packfile.HEADER_BYTES

    def noted() -> Iterator[bytes]:
        nonlocal size
        for oid, entry in entries:
            locations.append(_INDEX_ENTRY.pack(bytes.fromhex(oid), size, len(entry)))
            size += len(entry)
            yield entry

    def pieces() -> Iterator[bytes]:
        yield from packfile.pack(count, noted())
        yield b"".join(sorted(locations))

    _store(objects, pack_key(prefix, name), pieces())
    return PackRef(name=name, size=size + packfile.CHECKSUM_BYTES, count=len(locations))


def _store(objects: Objects, key: str, pieces: Iterator[bytes]) -> None:
    start = bytearray()
    for piece in pieces:
        start += piece
        if len(start) > _BUFFERED_BYTES:
            objects.put_stream(key, chain([bytes(start)], pieces))
            return
    data = bytes(start)
    objects.put(key, data)
    for offset in range(0, len(data), BLOCK_BYTES):
        cache.put(key, offset, data[offset : offset + BLOCK_BYTES])


class StoredPack:
    """Reads single objects from one stored pack, by ranged requests."""

    def __init__(self, objects: Objects, prefix: str, ref: PackRef) -> None:
        self._objects, self._ref = objects, ref
        self._key = pack_key(prefix, ref.name)
        self._last_page = (-1, b"")

    def find(self, oid: bytes) -> Location | None:
        """Look an id up in the index. Ids are spread evenly, so its page can be guessed, give or take one."""
        last = (self._ref.count - 1) // _PAGE_ENTRIES
        number = (int.from_bytes(oid[:4]) * self._ref.count >> 32) // _PAGE_ENTRIES
        while number > 0 and oid < self._page(number)[:20]:
            number -= 1
        while number < last and oid > self._page(number)[-_INDEX_ENTRY.size :][:20]:
            number += 1
        page = self._page(number)
        starts = range(0, len(page), _INDEX_ENTRY.size)
        start = bisect_left(starts, oid, key=lambda at: page[at : at + 20]) * _INDEX_ENTRY.size
        return Location(*_INDEX_ENTRY.unpack_from(page, start)) if page.startswith(oid, start) else None

    def locations(self) -> list[Location]:
        """Where every object is, in the pack's own order."""
        index = self._read(self._ref.size, self._ref.count * _INDEX_ENTRY.size)
        return sorted(map(Location._make, _INDEX_ENTRY.iter_unpack(index)), key=lambda location: location.offset)

    def entry(self, location: Location) -> bytes:
        return self._read(location.offset, location.length)

    def _page(self, number: int) -> bytes:
        if self._last_page[0] != number:
            locations = min(_PAGE_ENTRIES, self._ref.count - number * _PAGE_ENTRIES)
            start = self._ref.size + number * _PAGE_ENTRIES * _INDEX_ENTRY.size
            self._last_page = number, self._read(start, locations * _INDEX_ENTRY.size)
        return self._last_page[1]

    def _read(self, start: int, length: int) -> bytes:
        if length > _BUFFERED_BYTES:
            return self._get(start, length)
        end = start + length
        blocks = range(start - start % BLOCK_BYTES, end, BLOCK_BYTES)
        return b"".join(self._block(at)[max(start - at, 0) : end - at] for at in blocks)

    def _block(self, start: int) -> bytes:
        block = cache.get(self._key, start)
        if block is None:
            block = self._get(start, min(BLOCK_BYTES, self._ref.stored_bytes - start))
            cache.put(self._key, start, block)
        return block

    def _get(self, start: int, length: int) -> bytes:
        try:
            data = self._objects.get(self._key, start, length)
        except MissingObject:
            data = b""
        if len(data) != length:
            raise Corrupt(f"The stored pack {self._key} is missing or cut short. Restore it from a backup.")
        return data
