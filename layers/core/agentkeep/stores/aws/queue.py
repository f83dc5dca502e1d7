"""The queues, in SQS FIFO."""

import hashlib
import json
import secrets
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from agentkeep.errors import Unavailable
from agentkeep.stores.aws.clients import Clients, batches, outages
from agentkeep.stores.checks import check_message
from agentkeep.stores.queue import QueueMessage, QueueName
from agentkeep.stores.wakeup import Wakeup

_POLL_SECONDS = 1
_HOLD_SECONDS = 15
_RELEASE_SECONDS = 1


class SqsQueue:
    """The queues on SQS. Lambda receives for the deployed functions; `receive` is for `serve --backend aws`."""

    def __init__(self, clients: Clients, urls: Mapping[QueueName, str]) -> None:
        self._clients = clients
        self._urls = urls
        self._wakeups = {queue: Wakeup(_POLL_SECONDS) for queue in urls}

    def send(self, messages: Sequence[QueueMessage]) -> None:
        checked = [check_message(message) for message in messages]
        for queue, url in self._urls.items():
            entries = [_entry(message) for message in checked if message.queue == queue]
            for batch in batches(entries, _size):
                with outages("SQS"):
                    failed = self._clients.sqs.send_message_batch(QueueUrl=url, Entries=batch).get("Failed")
                self._wakeups[queue].ring()
                if failed:
                    raise Unavailable(f"SQS did not take a message ({failed[0]['Code']}). Try again.", retry_after=1)

    @contextmanager
    def receive(self, queue: QueueName, timeout: float) -> Iterator[QueueMessage | None]:
        """The next message, or None after `timeout` seconds. It is delivered again if the block does not end well."""
        taken = self._wakeups[queue].wait_for(lambda: self._take(queue), timeout)
        if taken is None:
            yield None
            return
        receipt = {"QueueUrl": self._urls[queue], "ReceiptHandle": taken["ReceiptHandle"]}
        try:
            with self._holding(receipt):
                yield QueueMessage(queue, json.loads(taken["MessageAttributes"]["group"]["StringValue"]), taken["Body"])
        except BaseException:
            self._hide(receipt, 0)
            raise
        else:
            with outages("SQS"):
                self._clients.sqs.delete_message(**receipt)
        finally:
            self._wakeups[queue].ring()

    def interrupt(self) -> None:
        """Make the receivers that are waiting now yield None."""
        for wakeup in self._wakeups.values():
            wakeup.interrupt()

    def release(self, queue: QueueName, receipt_handle: str) -> None:
        """Have a message that Lambda received, and that failed, delivered again in a moment."""
        self._hide({"QueueUrl": self._urls[queue], "ReceiptHandle": receipt_handle}, _RELEASE_SECONDS)

    def _take(self, queue: QueueName) -> Mapping[str, Any] | None:
        """Receive one message, by a short poll, because a long one cannot be interrupted."""
        with outages("SQS"):
            answer = self._clients.sqs.receive_message(
                QueueUrl=self._urls[queue],
                MessageAttributeNames=["group"],
                VisibilityTimeout=_HOLD_SECONDS,
                WaitTimeSeconds=0,
            )
        return next(iter(answer.get("Messages", ())), None)

    @contextmanager
    def _holding(self, receipt: Mapping[str, Any]) -> Iterator[None]:
        """Renew a short hold while the block runs, so that a killed server's groups are soon free."""
        done = threading.Event()

        def renew() -> None:
            while not done.wait(_HOLD_SECONDS / 3):
                self._hide(receipt, _HOLD_SECONDS)

        renewer = threading.Thread(target=renew, name="sqs-hold", daemon=True)
        renewer.start()
        try:
            yield
        finally:
            done.set()
            renewer.join()

    def _hide(self, receipt: Mapping[str, Any], seconds: int) -> None:
        with suppress(Unavailable), outages("SQS"):  # at worst the message comes twice, or a little late
            self._clients.sqs.change_message_visibility(**receipt, VisibilityTimeout=seconds)


def _entry(message: QueueMessage) -> Any:
    unique = secrets.token_hex(16)  # SQS would otherwise drop an identical message for five minutes
    return {
        "Id": unique,
        "MessageDeduplicationId": unique,
        "MessageGroupId": hashlib.sha256(message.group.encode(errors="surrogatepass")).hexdigest(),
        "MessageAttributes": {"group": {"DataType": "String", "StringValue": json.dumps(message.group)}},
        "MessageBody": message.body,
    }


def _size(entry: Mapping[str, Any]) -> int:
    return len(entry["MessageBody"].encode()) + len(entry["MessageAttributes"]["group"]["StringValue"])
