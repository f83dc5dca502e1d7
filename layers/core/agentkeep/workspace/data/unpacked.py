"""Decompressing an archive, and counting what it unpacks to against the limit."""

import bz2
import gzip
import io
import zlib
from collections.abc import Iterator
from typing import IO, cast

from agentkeep.workspace.data.limits import corrupt, past_limit, refusal

BLOCK = 512
PIECE_BYTES = 1 << 20

_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip file",
    b"PK\x05\x06": "a zip file",
    b"7z\xbc\xaf": "a 7-Zip file",
    b"Rar!\x1a": "a RAR file",
    b"\xfd7zXZ\0": "compressed with xz",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"SQLite format 3\0": "a SQLite database",
    b"\x1f\x8b": "compressed twice",
    b"{": "JSON",
}


class TarStream:
    """The bytes of a tar, read forwards from a plain, gzip or bzip2 file. Past `limit` bytes it raises."""

    def __init__(self, source: IO[bytes], limit: int) -> None:
        self._stream = _decompressed(source)
        self._limit = limit
        self._counted = 0
        self.position = 0

    def expect(self, size: int) -> None:
        """Refuse at once if `size` more bytes would pass the limit."""
        if self._counted + size > self._limit:
            raise past_limit(f"The archive unpacks to at least {self._counted + size:,} bytes", self._limit)

    def count(self, size: int) -> None:
        """Count bytes that the archive stands for without holding them."""
        self.expect(size)
        self._counted += size

    def read(self, size: int) -> bytes:
        """Up to `size` bytes. Fewer mean the end, and that the compression's own checksum is right."""
        try:
            data = self._stream.read(size)
        except (OSError, EOFError, zlib.error) as error:
            raise corrupt(f"it cannot be decompressed ({error})") from None
        self.count(len(data))
        self.position += len(data)
        return data

    def exactly(self, size: int) -> bytes:
        if len(data := self.read(size)) < size:
            raise corrupt(f"it stops after {self.position:,} bytes, before its end marker")
        return data

    def pieces(self, size: int) -> Iterator[bytes]:
        return map(self.exactly, piece_sizes(size))

    def skip_padding(self) -> None:
        if any(self.exactly(-self.position % BLOCK)):
            raise corrupt(f"the padding before byte {self.position:,} is not empty")


def piece_sizes(size: int) -> Iterator[int]:
    return (min(PIECE_BYTES, size - done) for done in range(0, size, PIECE_BYTES))


def is_ustar(block: bytes) -> bool:
    return block[257:262] == b"ustar"


def not_a_tar(start: bytes) -> Exception:
    """The error for a file that is no tar, naming what its first bytes show it to be."""
    if kinds := [kind for magic, kind in _OTHER_FORMATS.items() if start.startswith(magic)]:
        what = f"is {kinds[0]}, and not a tar"
    else:
        what = "is not a tar" if start else "is empty"
    return refusal(f"The archive {what}. Make one with: tar -czf data.tar.gz data/ (gzip is optional).", "not_a_tar")


def _decompressed(source: IO[bytes]) -> io.BufferedIOBase:
    whole = io.BufferedReader(cast(io.RawIOBase, source), PIECE_BYTES)
    start = whole.peek()[:BLOCK]
    if start.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=whole)
    return bz2.BZ2File(whole) if start.startswith(b"BZh") and not is_ustar(start) else whole
