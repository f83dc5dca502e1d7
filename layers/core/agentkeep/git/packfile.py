"""Git's pack format, as agentkeep writes it: whole objects and no deltas, so each can be read and copied alone."""

import hashlib
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain

from dulwich.object_format import SHA1
from dulwich.pack import pack_header_chunks, pack_object_header

from agentkeep.git.objects import Kind

HEADER_BYTES = 12
CHECKSUM_BYTES = 20

_LARGE = 64 * 1024


def encode(kind: Kind, data: bytes) -> bytes:
    """One object as a pack holds it: a header, then the compressed data."""
    # A large tree is mostly hashes: searching it for repeats would be the larger part of a save's cost.
    strategy = zlib.Z_HUFFMAN_ONLY if kind == Kind.TREE and len(data) > _LARGE else zlib.Z_DEFAULT_STRATEGY
    deflater = zlib.compressobj(1 if len(data) > _LARGE else 6, strategy=strategy)
    return bytes(pack_object_header(kind, None, len(data), SHA1)) + deflater.compress(data) + deflater.flush()


def decode(entry: bytes) -> tuple[Kind, bytes]:
    """The inverse of `encode`. Damage raises `ValueError`, `IndexError` or `zlib.error`."""
    start = 1
    while entry[start - 1] & 0x80:
        start += 1
    return Kind(entry[0] >> 4 & 7), zlib.decompress(memoryview(entry)[start:])


def pack(count: int, entries: Iterable[bytes]) -> Iterator[bytes]:
    """A pack of `count` encoded objects, in pieces."""
    digest = hashlib.sha1(usedforsecurity=False)
    for piece in chain(pack_header_chunks(count), entries):
        digest.update(piece)
        yield piece
    yield digest.digest()
