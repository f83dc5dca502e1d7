"""Keeping two users of one mount apart. The kernel frees these locks when a process dies, so none goes stale."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from agentkeep.errors import Conflict


@contextmanager
def claim(folder: Path, state_path: Path) -> Iterator[None]:
    """Be the mount's only user, or raise at once.

    The lock on the folder stops a run that has another home; the one in the home holds if the folder is replaced.
    """
    with ExitStack() as stack:
        try:
            fcntl.flock(stack.enter_context(_lock_file(state_path, ".claim")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            _claim_folder(folder, stack)
        except BlockingIOError:
            raise Conflict(
                f"{folder} is in use by another run. Wait for it to end, or give this one its own --mount-root.",
                code="mount_in_use",
            ) from None
        yield


@contextmanager
def turn(state_path: Path) -> Iterator[None]:
    """Wait until no other step, such as a save from inside the run, is working on the mount's state."""
    with _lock_file(state_path, ".turn") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _claim_folder(folder: Path, stack: ExitStack) -> None:
    try:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        stack.callback(os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise
    except OSError:
        return  # the folder is gone, or lies on a network disk that cannot lock one


@contextmanager
def _lock_file(state_path: Path, suffix: str) -> Iterator[int]:
    with suppress(FileExistsError):
        state_path.parent.mkdir(mode=0o700, parents=True)
    descriptor = os.open(state_path.with_suffix(suffix), os.O_RDWR | os.O_CREAT, 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
