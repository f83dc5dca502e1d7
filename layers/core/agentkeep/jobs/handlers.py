"""The background functions: an event in, an answer out."""

import logging
from itertools import islice
from typing import Any
from urllib.parse import unquote_plus

from agentkeep.jobs import runner
from agentkeep.jobs.registry import GAUGES, UPLOADS
from agentkeep.stores.backend import Backend
from agentkeep.stores.heartbeat import Heartbeat
from agentkeep.stores.table import ANY, DUE_SHARDS
from agentkeep.stores.work import Due

log = logging.getLogger(__name__)

MAX_JOBS_PER_SHARD = 2500  # what one tick can hand out well within its minute; the rest waits for the next


def handle_messages(backend: Backend, event: dict[str, Any]) -> dict[str, Any]:
    """`pusher` and `worker`: a batch from a FIFO queue. After a crash the rest of that group waits its turn."""
    crashed_groups: set[str] = set()
    failed = []
    for record in event["Records"]:
        group = record["attributes"].get("MessageGroupId", "")
        if group not in crashed_groups:
            try:
                runner.run(backend, record["body"])
                continue
            except Exception:
                log.exception("The job %s crashed", record["body"])
                crashed_groups.add(group)
        failed.append({"itemIdentifier": record["messageId"]})
    return {"batchItemFailures": failed}


def handle_tick(backend: Backend, event: dict[str, Any]) -> dict[str, float]:
    """`tick`: wake every job that is due, reading nothing else. The answer is the metrics to publish."""
    now, woken = backend.clock.now(), 0
    for shard in range(DUE_SHARDS):
        rows = islice(backend.table.due(shard, now), MAX_JOBS_PER_SHARD)
        if messages := [Due.from_row(row).job.message() for row in rows]:
            backend.queue.send(messages)
            woken += len(messages)
    backend.table.transact(Heartbeat(at=now).put(ANY))
    return {"JobsDue": woken, **{name: gauge(backend) for name, gauge in GAUGES.items()}}


def handle_upload(backend: Backend, event: dict[str, Any]) -> None:
    """`uploads`: S3 says that objects were created."""
    for record in event.get("Records", ()):
        key = unquote_plus(record["s3"]["object"]["key"])
        for prefix, start in UPLOADS.items():
            if key.startswith(prefix):
                start(backend, key)
