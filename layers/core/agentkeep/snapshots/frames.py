"""Frames: blobs as they are stored, compressed with zstd. Any thread may call these."""

import threading

from agentkeep.snapshots.blobs import BlobRef, damaged, digest

_LEVEL = 1
"""On chunks this small, zstd's usual level 3 takes half as long again, to save about a twentieth of the bytes."""
_thread = threading.local()


def compress(data: bytes | memoryview) -> bytes:
    if not hasattr(_thread, "compressor"):
        import zstandard

        _thread.compressor = zstandard.ZstdCompressor(level=_LEVEL)
    frame: bytes = _thread.compressor.compress(data)
    return frame


def unpack(ref: BlobRef, frame: bytes | None) -> bytes:
    """A blob, checked against its size and its hash. None stands for a frame whose pack is missing."""
    import zstandard

    if frame is None:
        raise damaged(f"pack {ref.pack} is missing")
    if not hasattr(_thread, "decompressor"):
        _thread.decompressor = zstandard.ZstdDecompressor()
    try:
        # The frame's own claim decides how much is allocated, so it is checked first.
        if zstandard.frame_content_size(frame) == ref.size:
            data: bytes = _thread.decompressor.decompress(frame)
            if digest(data) == ref.sha256:
                return data
    except zstandard.ZstdError:
        pass
    raise damaged(f"the bytes at {ref.offset:,} of pack {ref.pack} do not match their hash")
