"""Processes that share the work on very many small files. Threads cannot, since it holds the interpreter's lock.

A worker takes only the plain cases. For any other it answers None, and so does one that fails, whereupon the caller
deals with that file in the usual way, and reports what is wrong with it.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from queue import SimpleQueue
from typing import TypeVar

from agentkeep.client.workspace.folder import Folder
from agentkeep.snapshots.parallel import CORES, overlapped

T = TypeVar("T")
R = TypeVar("R")

MANY_FILES = 3000
"""With fewer, starting the workers would take longer than they save."""
SMALL_BYTES = 64 << 10
FILES_AT_ONCE = 128

_Worker = subprocess.Popen[bytes]


def are_worthwhile(files: int) -> bool:
    return files >= MANY_FILES and CORES > 1


def share(
    folder: Folder, lock: int, work: Callable[[Folder, list[T]], list[R | None]], batches: Iterable[list[T]]
) -> Generator[tuple[T, R | None], None, None]:
    """Each item with its result, in order. Workers inherit the state's `lock`, so that none outlives it."""
    idle: SimpleQueue[_Worker | None] = SimpleQueue()

    def ask(batch: list[T]) -> list[tuple[T, R | None]]:
        worker = idle.get()
        try:
            if worker and worker.stdin and worker.stdout:
                with suppress(OSError, EOFError, pickle.UnpicklingError):
                    worker.stdin.write(pickle.dumps((work, batch)))
                    worker.stdin.flush()
                    return list(zip(batch, pickle.load(worker.stdout), strict=True))
            worker = None
            return [(item, None) for item in batch]
        finally:
            idle.put(worker)

    with ExitStack() as running:
        for _ in range(CORES):
            idle.put(_start(running, folder, lock))
        for answers in overlapped(running.enter_context(ThreadPoolExecutor(CORES)), ask, batches, 2 * CORES):
            yield from answers


def _start(running: ExitStack, folder: Folder, lock: int) -> _Worker | None:
    if not sys.executable or getattr(sys, "frozen", False):  # there is no interpreter to start, only the host program
        return None
    root = folder.directory("")
    imports = [entry for entry in sys.path if entry and isinstance(entry, str)]  # as `import` skips any other
    try:
        worker = subprocess.Popen(
            # With -P, nothing is imported from the working directory, which may be the agent's to write.
            [sys.executable, "-P", "-m", __name__, folder.path, str(root)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            pass_fds=(root, lock),
            env=os.environ | {"PYTHONPATH": os.pathsep.join(imports)},
            start_new_session=True,
        )
    except (OSError, ValueError):
        return None
    running.callback(_end, worker)
    return worker


def _end(worker: _Worker) -> None:
    """End a worker, which is idle by now. Its input would not end while a fork of this process has the pipe too."""
    with suppress(BrokenPipeError), worker:
        worker.kill()


def _serve(path: str, root: str) -> None:
    with Folder(path, opened=int(root)) as folder, suppress(EOFError):
        while True:
            work, batch = pickle.load(sys.stdin.buffer)
            with open(sys.stdout.fileno(), "wb", closefd=False) as answers:
                pickle.dump(work(folder, batch), answers)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
