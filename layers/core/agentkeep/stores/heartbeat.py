"""When the tick last ran. Without it nothing is retried, so `agentkeep doctor` looks."""

from agentkeep.stores.records import Record
from agentkeep.stores.table import Key

KEY = Key("tick", "heartbeat")


class Heartbeat(Record):
    at: float

    @property
    def key(self) -> Key:
        return KEY
