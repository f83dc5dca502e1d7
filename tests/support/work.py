"""Waiting for background work."""

import time

from agentkeep.jobs.handlers import handle_tick
from agentkeep.stores.table import DUE_SHARDS


def eventually(look, seconds=60):
    """What `look` returns, as soon as that is truthy."""
    deadline, pause = time.monotonic() + seconds, 0.01
    while not (seen := look()):
        assert time.monotonic() < deadline, f"still {seen!r} after {seconds} seconds"
        time.sleep(pause := min(pause * 1.5, 0.25))
    return seen


def settle(backend):
    """Tick, and wait until a running service has done everything that is due by now."""
    now = backend.clock.now()
    handle_tick(backend, {})
    eventually(lambda: not any(row for shard in range(DUE_SHARDS) for row in backend.table.due(shard, now)))
