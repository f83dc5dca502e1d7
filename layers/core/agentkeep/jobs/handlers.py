"""The handlers of the `tick` and `uploads` functions."""

from itertools import islice
from typing import Any
from urllib.parse import unquote_plus

from agentkeep.jobs.registry import GAUGES, UPLOADS
from agentkeep.stores.backend import Backend
from agentkeep.stores.table import ANY, DUE_SHARDS
from agentkeep.stores.work import Due, Heartbeat

MAX_JOBS_PER_SHARD = 2500  # what one tick can hand out well within its minute; the rest waits for the next


def handle_tick(backend: Backend, event: dict[str, Any]) -> dict[str, float]:
    """Send a queue message for every job that is due, and return the metrics to publish."""
    now, woken = backend.clock.now(), 0
    for shard in range(DUE_SHARDS):
        rows = islice(backend.table.due(shard, now), MAX_JOBS_PER_SHARD)
        if messages := [Due.from_row(row).job.message() for row in rows]:
            backend.queue.send(messages)
            woken += len(messages)
    backend.table.transact(Heartbeat(at=now).put(ANY))
    return {"JobsDue": woken, **{name: gauge(backend) for name, gauge in GAUGES.items()}}


def handle_upload(backend: Backend, event: dict[str, Any]) -> None:
    """Start the work that waits for each object in an S3 `ObjectCreated` event."""
    for record in event.get("Records", ()):
        key = unquote_plus(record["s3"]["object"]["key"])
        for prefix, start in UPLOADS.items():
            if key.startswith(prefix):
                start(backend, key)
