"""The AWS calls of each operation, counted on the `aws` backend against moto, background work included."""

import json
import math
import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import agentkeep
from agentkeep.client.client import Client
from agentkeep.jobs.handlers import handle_tick
from agentkeep.local.service import Service
from agentkeep.stores.settings import Settings
from tests.support.backends import aws_backend
from tests.support.clock import SkippingClock
from tests.support.githost import GitHost
from tests.support.work import eventually

Usage = Counter[str]
METERS = ("API", "Table reads", "Table writes", "S3 reads", "S3 writes", "SQS", "SSM", "Jobs")
"""The table's meters are request units. `Jobs` are invocations of the pusher and the worker."""


class Meter:
    """Listens to boto3. A presigned URL counts as the request that it stands for."""

    def __init__(self, clients: Any) -> None:
        self.usage: Usage = Counter()
        self.waiting = 0
        for client in (clients.dynamodb, clients.s3, clients.sqs, clients.ssm):
            client.meta.events.register("before-parameter-build", self._asked)
        clients.dynamodb.meta.events.register("after-call", self._answered)

    def _asked(self, params: dict[str, Any], model: Any, **_: Any) -> None:
        match model.service_model.service_name, model.name:
            case "dynamodb", "TransactWriteItems":
                actions = (action for item in params["TransactItems"] for action in item.values())
                self.usage["Table writes"] += sum(_write_units(action, transacted=True) for action in actions)
            case "dynamodb", "PutItem" | "UpdateItem" | "DeleteItem":
                self.usage["Table writes"] += _write_units(params, transacted=False)
            case "dynamodb", "BatchGetItem":
                self.usage["Table reads"] += sum(len(each["Keys"]) for each in params["RequestItems"].values())
            case "s3", "GetObject" | "HeadObject":
                self.usage["S3 reads"] += 1
            case "s3", "PutObject" | "ListObjectsV2":
                self.usage["S3 writes"] += 1
            case "sqs", "SendMessageBatch":
                self.usage["SQS"] += 1
                self.waiting += len(params["Entries"])
            case "sqs", "DeleteMessage":  # Lambda receives and deletes it
                self.usage.update({"SQS": 2, "Jobs": 1})
                self.waiting -= 1
            case "ssm", _:
                self.usage["SSM"] += 1

    def _answered(self, parsed: dict[str, Any], model: Any, **_: Any) -> None:
        if model.name in ("GetItem", "Query"):
            self.usage["Table reads"] += _units(parsed.get("Item") or parsed.get("Items"), 4096)


def _write_units(action: dict[str, Any], *, transacted: bool) -> int:
    """A transaction costs double, and a job's row is written to the index of what is due as well."""
    item = action.get("Item") or action["Key"]
    return _units(item, 1024) * (1 + transacted) + item["pk"]["S"].startswith("job#")


def _units(item: object, size: int) -> int:
    return math.ceil(len(json.dumps(item)) / size)


def count_calls(folder: Path) -> dict[str, Usage]:
    """Each operation is done three times, and the cheapest kept: that of warm functions, with no clean-up due."""
    token, clock = os.urandom(16).hex(), SkippingClock()
    settings = Settings(one_machine=True, admin_token=token, tick_seconds=86_400)
    with (
        GitHost(folder / "host") as host,
        aws_backend(settings, clock) as aws,
        closing(Service(aws.backend)) as service,
        agentkeep.connect(service.url, token, home=folder / "home") as admin,
    ):
        meter = Meter(aws.clients)

        def tick_after(seconds: float) -> None:
            clock.advance(seconds)
            handle_tick(aws.backend, {})

        def measured(work: Callable[[], object]) -> Usage:
            eventually(lambda: meter.waiting <= 0)
            meter.usage = Counter()
            work()
            eventually(lambda: meter.waiting <= 0)
            return meter.usage.copy()

        counted = {}
        for name, work in _operations(admin, host, folder, meter, tick_after):
            counted[name] = min((measured(work) for _ in range(3)), key=Counter.total)
        return counted


def _operations(
    admin: Client, host: GitHost, folder: Path, meter: Meter, tick_after: Callable[[float], None]
) -> Iterator[tuple[str, Callable[[], object]]]:
    repo = host.create(files={"README.md": ""})
    admin.create_agent("bench", repo=repo.url)
    admin.credentials.set(os.urandom(8).hex(), host=host.url.removeprefix("http://"))
    own = admin.tokens.create("agent", "bench", agent="bench")["token"]
    agent = agentkeep.connect(admin.transport.url, own, home=admin.home).agent("bench")
    _count_requests(agent.client, meter)
    yield "A tick with nothing due", lambda: tick_after(0)

    memory = agent.memory()
    head = [memory.save({"notes.md": "first\n"}, base=None, wait=True)["commit"]]
    yield "Check a memory out", memory.checkout
    yield "Save and push", lambda: head.append(memory.save({"notes.md": os.urandom(99).hex()}, base=head[-1])["commit"])

    session = agent.sessions.create()
    yield "Append a message", lambda: session.append([{"role": "user", "content": os.urandom(250).hex()}])
    yield "Resume a session", session.context

    (home := folder / "workspace").mkdir()

    def save_workspace() -> None:
        (home / "notes.md").write_text(os.urandom(99).hex())
        agent.workspace.save(home)

    yield "Save a workspace", save_workspace

    admin.agent("bench").git.connect(repo.url, mode="source")
    agent.git.pull()
    yield "A tick, and a poll that finds nothing", lambda: tick_after(1000)


def _count_requests(client: Client, meter: Meter) -> None:
    send = client.transport.send

    def counting(*arguments: Any, **options: Any) -> Any:
        meter.usage["API"] += 1
        return send(*arguments, **options)

    client.transport.send = counting  # type: ignore[method-assign]
