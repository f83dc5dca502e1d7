"""Fresh backends for tests: `local` in a folder, and `aws` on one moto server that the whole session shares."""

import io
import json
import logging
import secrets
import threading
import weakref
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from agentkeep.stores import local
from agentkeep.stores.backend import Backend
from agentkeep.stores.events import Event

_RESOURCES = weakref.WeakKeyDictionary()
_LISTENERS = []


def local_backend(path, settings, clock):
    return local.open_backend(path, settings, clock)


def published(backend):
    """The events that were put on a backend's bus, in order."""
    if isinstance(backend.events, local.LocalEvents):
        return [event for _, event in backend.events.read()]
    return _RESOURCES[backend.events].events()


@dataclass
class Aws:
    """`environ` lets another process use the same resources."""

    backend: Backend
    environ: dict[str, str]
    clients: object
    _tap: str
    _seen: list[Event]

    def events(self):
        sqs = self.clients.sqs
        while messages := sqs.receive_message(QueueUrl=self._tap, MaxNumberOfMessages=10).get("Messages"):
            for message in messages:
                event = json.loads(message["Body"])
                self._seen.append(Event(event["detail-type"], event["detail"]))
                sqs.delete_message(QueueUrl=self._tap, ReceiptHandle=message["ReceiptHandle"])
        return list(self._seen)


@contextmanager
def aws_backend(settings, clock):
    from agentkeep.stores import aws

    (environ, clients), name = _moto(), f"agentkeep-{secrets.token_hex(6)}"
    _create_table(clients.dynamodb, name)
    clients.s3.create_bucket(Bucket=name)
    queues = {
        queue: clients.sqs.create_queue(QueueName=f"{name}-{queue}.fifo", Attributes={"FifoQueue": "true"})["QueueUrl"]
        for queue in ("pusher", "worker")
    }
    environ = environ | {
        "AGENTKEEP_TABLE": name,
        "AGENTKEEP_BUCKET": name,
        "AGENTKEEP_PUSHER_QUEUE_URL": queues["pusher"],
        "AGENTKEEP_WORKER_QUEUE_URL": queues["worker"],
        "AGENTKEEP_EVENT_BUS": name,
        "AGENTKEEP_SECRETS_PREFIX": f"/{name}",
    }
    made = Aws(aws.open_backend(environ, settings, clock, clients), environ, clients, _tap_bus(clients, name), [])
    _RESOURCES[made.backend.events] = made
    try:
        with _own_search_cache():
            yield made
    finally:
        del _RESOURCES[made.backend.events]
        clients.dynamodb.delete_table(TableName=name)  # moto copies every table for each transaction
        made.backend.objects.delete([each.key for each in made.backend.objects.scan("")])


@contextmanager
def listening_to_moto(listener):
    """Call `listener(WSGI environ, request body, answer body)` for each request that moto gets, from any process."""
    _LISTENERS.append(listener)
    try:
        yield
    finally:
        _LISTENERS.remove(listener)


@contextmanager
def _own_search_cache():
    """A function's /tmp goes with the function. This machine's would keep every test's working copies."""
    from agentkeep.recall import copies

    usual = copies.cache_folder
    with (
        TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        patch.object(copies, "cache_folder", lambda settings: usual(settings) if settings.home else Path(folder)),
    ):
        yield


def _create_table(dynamodb, name):
    def key(partition, sort):
        return [{"AttributeName": partition, "KeyType": "HASH"}, {"AttributeName": sort, "KeyType": "RANGE"}]

    types = {"pk": "S", "sk": "S", "due_shard": "N", "due_at": "N"}
    due = {"IndexName": "due", "KeySchema": key("due_shard", "due_at"), "Projection": {"ProjectionType": "KEYS_ONLY"}}
    dynamodb.create_table(
        TableName=name,
        BillingMode="PAY_PER_REQUEST",
        AttributeDefinitions=[{"AttributeName": each, "AttributeType": kind} for each, kind in types.items()],
        KeySchema=key("pk", "sk"),
        GlobalSecondaryIndexes=[due],
    )


def _tap_bus(clients, name):
    """Make the bus, and a queue that receives all that is put on it."""
    url = clients.sqs.create_queue(QueueName=f"{name}-tap")["QueueUrl"]
    arn = clients.sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
    clients.events.create_event_bus(Name=name)
    clients.events.put_rule(Name="tap", EventBusName=name, EventPattern=json.dumps({"source": ["agentkeep"]}))
    clients.events.put_targets(Rule="tap", EventBusName=name, Targets=[{"Id": "tap", "Arn": arn}])
    return url


@cache
def _moto():
    """Requests are served one at a time, because moto loses updates under threads."""
    from moto.server import DomainDispatcherApplication, create_backend_app
    from werkzeug.serving import make_server
    from werkzeug.wsgi import get_input_stream

    from agentkeep.stores.aws import Clients

    moto, one_at_a_time = DomainDispatcherApplication(create_backend_app), threading.Lock()

    def serialised(environ, start_response):
        with one_at_a_time:
            if not _LISTENERS:
                return list(moto(environ, start_response))
            request = get_input_stream(environ).read()
            answer = b"".join(moto(environ | {"wsgi.input": io.BytesIO(request)}, start_response))
            for listener in _LISTENERS:
                listener(environ, request, answer)
            return [answer]

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, serialised, threaded=True)
    threading.Thread(target=server.serve_forever, name="moto", daemon=True).start()
    environ = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    return environ, Clients(environ)
