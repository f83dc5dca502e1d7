"""The queues and S3's events, in memory, behaving as SQS FIFO does at its best and at its worst."""

from contextlib import contextmanager
from dataclasses import dataclass

from agentkeep.stores.checks import check_message
from agentkeep.stores.queue import QueueMessage

VISIBILITY_SECONDS = 90
MAX_DELIVERIES = 5


@dataclass(eq=False)
class Letter:
    message: QueueMessage
    visible_at: float
    deliveries: int = 0
    in_flight: bool = False


class Post:
    """`fate()` gives the delay of each copy of a message that will arrive: none if it is lost, two if it is doubled."""

    def __init__(self, clock):
        self.fate = _on_time
        self.dead_letters = []
        self._clock = clock
        self._travelling = []
        self._queued = []

    def send(self, messages):
        for message in map(check_message, messages):
            self._travelling += [Letter(message, self._clock.now() + delay) for delay in self.fate()]

    @contextmanager
    def reliable(self):
        fate, self.fate = self.fate, _on_time
        try:
            yield
        finally:
            self.fate = fate

    def take(self):
        """The first letter of the first free group. Until it is finished, or visible again, it blocks its group."""
        now = self._clock.now()
        self._queued += [letter for letter in self._travelling if letter.visible_at <= now]
        self._travelling = [letter for letter in self._travelling if letter.visible_at > now]
        heads = {}
        for letter in self._queued:
            heads.setdefault((letter.message.queue, letter.message.group), letter)
        for letter in heads.values():
            if not letter.in_flight and letter.visible_at <= now:
                letter.in_flight, letter.deliveries = True, letter.deliveries + 1
                return letter
        return None

    def finish(self, letter, succeeded):
        letter.in_flight, letter.visible_at = False, self._clock.now() + VISIBILITY_SECONDS
        if succeeded or letter.deliveries >= MAX_DELIVERIES:
            self._queued.remove(letter)
            self.dead_letters += [] if succeeded else [letter.message]


def _on_time():
    return [0]
