"""Queues only wake workers: the work itself is a record in the table, so a message may be lost or doubled."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

QueueName = Literal["pusher", "worker"]


@dataclass(frozen=True)
class QueueMessage:
    queue: QueueName
    group: str
    body: str


class Queue(Protocol):
    def send(self, messages: Sequence[QueueMessage]) -> None:
        """Deliver any number of messages, also one identical to an earlier one. An outage raises `Unavailable`.

        Messages of one group reach their function in order and one at a time. A group is any text.
        """
