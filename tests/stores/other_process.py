"""Run by the tests as a process of its own: `other_process.py TASK [HOME]`. With no home, it opens `aws`."""

import os
import resource
import signal
import sys
from pathlib import Path

from agentkeep.errors import Unavailable
from agentkeep.stores import local
from agentkeep.stores.clock import Clock
from agentkeep.stores.settings import Settings
from agentkeep.stores.table import ABSENT, Add, ConditionFailed, Key, Put


def race(backend):
    """Try to claim each of 20 rows, and print those that were won."""
    for number in range(20):
        try:
            backend.table.transact(Put(Key("claims", str(number)), {}, ABSENT), Add(Key("total", "claims"), 1))
        except ConditionFailed:
            continue
        backend.objects.put(f"claims/{number}", b"")
        print(number)


def hold(backend):
    with backend.queue.receive("worker", 60) as message:
        print(message.body, flush=True)
        signal.pause()


def write(backend):
    """Write an object and then the row that points at it, printing each number once it is acknowledged."""
    for number in range(100_000):
        backend.objects.put(str(number), b"x" * 50_000)
        backend.table.transact(Put(Key("log", str(number)), {}, ABSENT), Add(Key("total", "log"), 1))
        print(number, flush=True)


def overflow(backend):
    """Write past a limit on the size of files, which fails as a full disk does."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
    big = "x" * 300_000
    for attempt in (
        lambda: backend.objects.put("big", big.encode()),
        lambda: backend.table.transact(Put(Key("big", "row"), {"text": big}, ABSENT)),
    ):
        try:
            attempt()
        except Unavailable as error:
            print(error.detail)


def imports(backend):
    print(*sys.modules)


def open_backend(home=None):
    if home:
        return local.open_backend(Path(home), Settings(), Clock())
    from agentkeep.stores import aws

    return aws.open_backend(os.environ, Settings(), Clock())


if __name__ == "__main__":
    print("ready", flush=True)
    sys.stdin.readline()
    globals()[sys.argv[1]](open_backend(*sys.argv[2:]))
