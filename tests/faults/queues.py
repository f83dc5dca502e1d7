"""The queues and S3's events, in memory, behaving as SQS FIFO does at its best and at its worst."""

from contextlib import contextmanager
from dataclasses import dataclass

from agentkeep.stores.checks import check_message
from agentkeep.stores.queue import QueueMessage

VISIBILITY_SECONDS = 90
MAX_DELIVERIES = 5


@dataclass(eq=False)
class Delivery:
    message: QueueMessage
    visible_at: float
    deliveries: int = 0
    in_flight: bool = False


class FaultyQueues:
    """`fate()` gives the delay of each copy of a message that will arrive: none if it is lost, two if it is doubled."""

    def __init__(self, clock):
        self.fate = _on_time
        self.dead_letters = []
        self._clock = clock
        self._travelling = []
        self._queued = []

    def send(self, messages):
        for message in map(check_message, messages):
            self._travelling += [Delivery(message, self._clock.now() + delay) for delay in self.fate()]

    @contextmanager
    def reliable(self):
        fate, self.fate = self.fate, _on_time
        try:
            yield
        finally:
            self.fate = fate

    def take(self):
        """The first message of the first free group. Until it is finished, or visible again, it blocks its group."""
        now = self._clock.now()
        self._queued += [delivery for delivery in self._travelling if delivery.visible_at <= now]
        self._travelling = [delivery for delivery in self._travelling if delivery.visible_at > now]
        heads = {}
        for delivery in self._queued:
            heads.setdefault((delivery.message.queue, delivery.message.group), delivery)
        for delivery in heads.values():
            if not delivery.in_flight and delivery.visible_at <= now:
                delivery.in_flight, delivery.deliveries = True, delivery.deliveries + 1
                return delivery
        return None

    def finish(self, delivery, succeeded):
        delivery.in_flight, delivery.visible_at = False, self._clock.now() + VISIBILITY_SECONDS
        if succeeded or delivery.deliveries >= MAX_DELIVERIES:
            self._queued.remove(delivery)
            self.dead_letters += [] if succeeded else [delivery.message]


def _on_time():
    return [0]
