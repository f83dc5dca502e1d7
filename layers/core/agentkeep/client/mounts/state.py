"""What the client knows about a mount. It is kept in the client's home, out of the agent's way."""

import hashlib
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agentkeep.client.disk import write_atomically
from agentkeep.client.memory import decode_files, encode_files
from agentkeep.client.mounts.scanning import Changes, Index, Stamp
from agentkeep.rules.config import MemoryConfig

_FORMAT = 1
_ADDED_FIELDS = ("from_empty", "replaces", "checkpoint", "superseded")
_STATES_NAMED = 8


@dataclass
class Outgoing:
    """A change that has left the folder and is not known to be saved. It is recorded before it is sent.

    `id` is both the save's idempotency key and the id under which it is held, so by either way it takes effect once.
    It `replaces` the checkpoints and held changes that are earlier states of it.
    """

    id: str
    files: dict[str, bytes | None]
    message: str | None
    run: str | None
    may_have_landed: bool
    held: bool = False
    from_empty: bool = False
    replaces: list[str] = field(default_factory=list)


@dataclass
class State:
    """`index` lists the files of the commit `base`, unless the mount is `detached` and matches no commit.

    While `in_use`, whatever differs from the index is the agent's work. At other times nobody knows whose it is.
    `checkpoint` is the id under which the service has that work. `superseded` are the ids of earlier states of it.
    """

    folder: str
    agent: str
    agent_id: str  # random, so it also tells one service from another
    config: MemoryConfig
    repository: str
    base: str | None = None
    detached: bool = False
    in_use: bool = False
    run: str | None = None
    outgoing: Outgoing | None = None
    left_out: list[str] = field(default_factory=list)
    index: Index = field(default_factory=dict)
    checkpoint: str | None = None
    superseded: list[str] = field(default_factory=list)

    @property
    def earlier_states(self) -> list[str]:
        """The ids under which the service may have the folder's work, oldest first."""
        unsettled = [*self.outgoing.replaces, self.outgoing.id] if self.outgoing else []
        return [*self.superseded, *unsettled, *filter(None, [self.checkpoint])][-_STATES_NAMED:]

    def set_out(self, changes: Changes, message: str | None, run: str | None, *, sending: bool) -> Outgoing:
        """Make these the outgoing change."""
        self.outgoing = Outgoing(
            new_id(), dict(changes), message, run, sending, from_empty=not self.base, replaces=self.earlier_states
        )
        self.checkpoint, self.superseded = None, []
        return self.outgoing


def new_id() -> str:
    return os.urandom(8).hex()


def _stored_fields(record: object) -> dict[str, Any]:
    """A record's fields, less the unset ones that 0.1.0 lacks. With those, it takes the folder for an unknown one."""
    return {name: value for name, value in vars(record).items() if value or name not in _ADDED_FIELDS}


def state_path(home: Path, folder: Path) -> Path:
    return home / "mounts" / f"{hashlib.sha256(os.fsencode(folder)).hexdigest()[:32]}.json"


def every_state(home: Path) -> list[State]:
    return [state for path in sorted(home.glob("mounts/*.json")) if (state := load(path))]


def load(path: Path) -> State | None:
    """None for a folder that is unknown. Damage gives None too: an unknown folder's files are never wiped or saved."""
    try:
        stored = json.loads(path.read_bytes())
        if stored.pop("format") != _FORMAT:
            return None
        outgoing = stored["outgoing"]
        stored["outgoing"] = outgoing and Outgoing(**outgoing | {"files": decode_files(outgoing["files"])})
        stored["config"] = MemoryConfig.from_json(stored["config"])
        stored["index"] = {name: Stamp(*stamp) for name, stamp in stored["index"].items()}
        return State(**stored)
    except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
        return None


def store(path: Path, state: State) -> None:
    stored: dict[str, Any] = {"format": _FORMAT, **_stored_fields(state), "config": state.config.as_json()}
    if state.outgoing:
        stored["outgoing"] = _stored_fields(state.outgoing) | {"files": encode_files(state.outgoing.files)}
    write_atomically(path, json.dumps(stored).encode())
