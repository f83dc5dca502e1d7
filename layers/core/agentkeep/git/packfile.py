"""Git's pack format, as agentkeep writes it: whole objects and no deltas, so each can be read and copied alone."""

import hashlib
import struct
import zlib
from collections.abc import Iterable, Iterator

from agentkeep.git.objects import Kind

HEADER_BYTES = 12
CHECKSUM_BYTES = 20

_LARGE = 64 * 1024


def encode(kind: Kind, data: bytes) -> bytes:
    """One object as a pack holds it: a header, then the compressed data."""
    # A large tree is mostly hashes: searching it for repeats would be the larger part of a save's cost.
    strategy = zlib.Z_HUFFMAN_ONLY if kind == Kind.TREE and len(data) > _LARGE else zlib.Z_DEFAULT_STRATEGY
    deflater = zlib.compressobj(1 if len(data) > _LARGE else 6, strategy=strategy)
    return entry_header(kind, len(data)) + deflater.compress(data) + deflater.flush()


def decode(entry: bytes) -> tuple[Kind, bytes]:
    """The inverse of `encode`. Damage raises `ValueError`, `IndexError` or `zlib.error`."""
    start = 1
    while entry[start - 1] & 0x80:
        start += 1
    return Kind(entry[0] >> 4 & 7), zlib.decompress(memoryview(entry)[start:])


def entry_header(kind: Kind, size: int) -> bytes:
    header = bytearray([kind << 4 | size & 0xF])
    size >>= 4
    while size:
        header[-1] |= 0x80
        header.append(size & 0x7F)
        size >>= 7
    return bytes(header)


def pack(count: int, entries: Iterable[bytes]) -> Iterator[bytes]:
    """A pack of `count` encoded objects, in pieces."""
    header = struct.pack(">4sII", b"PACK", 2, count)
    digest = hashlib.sha1(header, usedforsecurity=False)
    yield header
    for entry in entries:
        digest.update(entry)
        yield entry
    yield digest.digest()
