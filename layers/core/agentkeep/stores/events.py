"""Events: what agentkeep tells the user's other systems."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

SOURCE = "agentkeep"


@dataclass(frozen=True)
class Event:
    type: str
    detail: dict[str, Any]


class Events(Protocol):
    def publish(self, events: Sequence[Event]) -> None:
        """Put any number of events on the bus. If one was not accepted, raise `Unavailable`."""
