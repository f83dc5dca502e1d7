"""Writing blobs: each distinct one once, compressed, into packs that are sent while the next fills."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice

from agentkeep.errors import TooLarge
from agentkeep.snapshots.blobs import MAX_BLOB_BYTES, MAX_PACK_BLOBS, PACK_BYTES, PACK_HEADER, BlobRef, digest, pack_id
from agentkeep.snapshots.frames import compress
from agentkeep.snapshots.parallel import CORES, groups, overlapped

Blob = bytes | memoryview
Send = Callable[[int, bytes], Callable[[], object]]
"""Given each pack's number and bytes, in order, it returns the upload, which then runs in another thread."""

_IN_FLIGHT = 3
_MAX_KNOWN = 200_000
"""Hashes remembered: 15 GB of chunks in about 60 MB. Past that, a blob may be stored twice."""


class Packer:
    """Writes blobs into packs under one lease. A reference is good once `flush` has returned; always call `close`."""

    def __init__(self, lease: str, send: Send) -> None:
        self._lease = lease
        self._send = send
        self._cores = ThreadPoolExecutor(CORES)
        self._known: dict[str, BlobRef] = {}
        self._pool = ThreadPoolExecutor(_IN_FLIGHT)
        self._uploads: deque[Future[object]] = deque()
        self.compressed_bytes = 0
        self._begin(0)

    def reuse(self, refs: Iterable[BlobRef]) -> None:
        """Refer to these blobs rather than store them again. The lease must pin them."""
        if len(self._known) >= _MAX_KNOWN:
            self._known.clear()
        self._known.update((ref.sha256, ref) for ref in islice(refs, _MAX_KNOWN))

    def add(self, data: Blob) -> BlobRef:
        if len(data) > MAX_BLOB_BYTES:
            raise TooLarge("A folder has too many entries to list. Spread them over several folders.")
        return self.add_frame(*self._prepare(data))

    def add_each(self, chunks: Iterable[Blob], at_once: int) -> Iterator[BlobRef]:
        """As `add`, with the hashing and compressing on other cores, `at_once` chunks each, while more are read."""
        batches = groups(chunks, at_once)
        for prepared in overlapped(self._cores, lambda batch: [*map(self._prepare, batch)], batches, 2 * CORES):
            yield from (self.add_frame(*each) for each in prepared)

    def _prepare(self, data: Blob) -> tuple[str, int, bytes]:
        sha256 = digest(data)
        return sha256, len(data), b"" if sha256 in self._known else compress(data)

    def add_frame(self, sha256: str, size: int, frame: bytes) -> BlobRef:
        """As `add`, for a blob that has been hashed and compressed."""
        if ref := self._known.get(sha256):
            return ref
        ref = BlobRef(sha256, size, self._pack, self._size, len(frame))
        if len(self._known) < _MAX_KNOWN:
            self._known[sha256] = ref
        self._frames.append(frame)
        self._size += len(frame)
        self.compressed_bytes += len(frame)
        if self._size >= PACK_BYTES or len(self._frames) >= MAX_PACK_BLOBS:
            self.seal()
        return ref

    def flush(self) -> None:
        self.seal()
        self._wait(0)

    def close(self) -> None:
        self._cores.shutdown(cancel_futures=True)
        self._pool.shutdown(cancel_futures=True)

    def _begin(self, number: int) -> None:
        self._number, self._pack = number, pack_id(self._lease, number)
        self._frames: list[bytes] = []
        self._size = len(PACK_HEADER)

    def seal(self) -> None:
        """Send the pack that is being filled, and begin another."""
        if not self._frames:
            return
        self._wait(_IN_FLIGHT - 1)
        self._uploads.append(self._pool.submit(self._send(self._number, b"".join([PACK_HEADER, *self._frames]))))
        self._begin(self._number + 1)

    def _wait(self, allowed: int) -> None:
        while len(self._uploads) > allowed:
            # A failed upload stays first in line, so no later flush can pass for a success.
            self._uploads[0].result()
            self._uploads.popleft()
