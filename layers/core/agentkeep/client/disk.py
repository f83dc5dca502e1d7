"""What the client relies on in a file system: replacing a file whole, and how finely it tells time."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

FINE_TICK_NS = 20_000_000
_COARSE_TICK_NS = 2_000_000_000


def until_settled(changed_ns: int) -> int:
    """The nanoseconds until a further write would move this change time; not positive once that is so.

    File systems read a clock that moves in ticks, so a second write within one tick leaves the same times behind.
    """
    return changed_ns + tick_of(changed_ns) - time.time_ns()


def tick_of(changed_ns: int) -> int:
    """The longest tick of a file system that gave this time."""
    return FINE_TICK_NS if changed_ns % 1_000_000_000 else _COARSE_TICK_NS


def write_atomically(path: Path, content: bytes, *, mode: int = 0o600) -> None:
    with replacing(path, mode=mode) as file:
        file.write(content)


@contextmanager
def replacing(path: Path, *, mode: int = 0o600) -> Iterator[IO[bytes]]:
    """A new file, which takes the place of `path` only if the block ends without an error."""
    temporary = path.with_name(f".agentkeep-{os.urandom(8).hex()}.part")
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
