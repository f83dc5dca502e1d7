"""Held changes on this disk: `held/ID/held.json`, and under `held/ID/files/` plain files that a person may correct."""

import json
import os
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from agentkeep.client.client import Agent
from agentkeep.client.disk import write_atomically
from agentkeep.client.memory import HeldInfo
from agentkeep.client.mounts.scanning import Changes, scan
from agentkeep.errors import AgentkeepError, Corrupt, RulesBroken

MAX_REASON_LENGTH = 1000
_FORMAT = 1
_RECORD = "held.json"
_REPLACES = "replaces"  # apart, since 0.1.0 takes a record with any further field for a damaged one


@dataclass
class Shelved:
    id: str
    agent: str
    agent_id: str
    memory: str
    base: str | None
    reason: str
    run: str | None
    message: str | None
    deleted: list[str] = field(default_factory=list)
    created_at: str = ""
    uploaded: bool = False
    replaces: list[str] = field(default_factory=list)


class Shelf:
    """Only its owner can read it, since a change may be held for the secret that it contains."""

    def __init__(self, home: Path) -> None:
        self._root = home / "held"

    def folder(self, held_id: str) -> Path:
        return self._root / held_id / "files"

    def put(self, record: Shelved, changes: Changes) -> Shelved:
        """Store a change, whole or not at all. One with this id that is there already stays as it is."""
        if earlier := self.find(record.id):
            return earlier
        now = time.time()
        record.created_at = f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(now))}.{int(now % 1 * 1e6):06}Z"
        record.reason = record.reason[:MAX_REASON_LENGTH]
        record.deleted = sorted(path for path, content in changes.items() if content is None)
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.remove(record.id)  # what a crash left of an earlier attempt
        self.folder(record.id).mkdir(parents=True)
        for path, content in changes.items():
            if content is not None:
                target = self.folder(record.id) / path
                target.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(target, content)
        self._store(record)
        return record

    def find(self, held_id: str) -> Shelved | None:
        path = self._root / held_id / _RECORD
        try:
            stored = json.loads(path.read_bytes())
            if stored.pop("format") > _FORMAT:
                raise Corrupt(f"{path} was written by a newer release. Upgrade agentkeep.", code="newer_format")
            replaces = path.with_name(_REPLACES)
            return Shelved(**stored, replaces=replaces.read_text().split() if replaces.exists() else [])
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (ValueError, TypeError, KeyError, AttributeError):
            raise Corrupt(f"{path} is damaged. Take what you need from its folder, then delete that.") from None

    def records(self) -> list[Shelved]:
        """Oldest first."""
        found = (self.find(name) for name in os.listdir(self._root)) if self._root.is_dir() else ()
        return sorted(filter(None, found), key=lambda record: record.created_at)

    def changes(self, record: Shelved) -> dict[str, bytes | None]:
        """The change as it now stands, with any corrections."""
        found = scan(self.folder(record.id), {})
        if found.obstacles:
            raise RulesBroken.listing(list(found.obstacles.values()))
        return dict.fromkeys(record.deleted) | found.changes

    def upload(self, record: Shelved, agent: Agent) -> HeldInfo:
        """Give the service its copy. If another machine has saved or discarded that one, this copy goes too.

        Those that it replaces go first, since the service then finds out whether they were saved after all.
        """
        for earlier in filter(None, map(self.find, record.replaces)):
            if not earlier.uploaded:
                self.upload(earlier, agent)
        info = agent.held.put(
            record.id,
            self.changes(record),
            memory=record.memory,
            base=record.base,
            reason=record.reason,
            run=record.run,
            message=record.message,
            replaces=record.replaces,
        )
        for held_id in record.replaces:
            self.remove(held_id)
        if info["state"] != "held":
            self.remove(record.id)
        elif not record.uploaded:
            record.uploaded = True
            self._store(record)
        return info

    def reconcile(self, agent: Agent, agent_id: str, notify: Callable[[str], None]) -> dict[str, HeldInfo]:
        """Bring this disk's copies and the service's into agreement, and return the service's by id.

        What it lacks is sent first, since that may end a checkpoint which it would list.
        """

        def send(records: list[Shelved]) -> None:
            for record in (record for record in records if self.find(record.id)):
                try:
                    self.upload(record, agent)
                except AgentkeepError as error:
                    notify(f"The service did not take its copy of {record.id}. {error.detail}")

        own = [record for record in self.records() if record.agent_id == agent_id]
        sent_before = [record for record in own if record.uploaded]
        send([record for record in own if not record.uploaded])
        listed = {info["id"]: info for info in agent.held.list()}
        send([record for record in sent_before if record.id not in listed])  # settled from another machine
        return listed

    def remove(self, held_id: str) -> None:
        """The record goes first, so that a crash cannot leave a part that looks like the whole."""
        (self._root / held_id / _RECORD).unlink(missing_ok=True)
        shutil.rmtree(self._root / held_id, ignore_errors=True)

    def _store(self, record: Shelved) -> None:
        stored = {"format": _FORMAT, **vars(record)}
        if replaces := stored.pop("replaces"):
            write_atomically(self._root / record.id / _REPLACES, "\n".join(replaces).encode())
        write_atomically(self._root / record.id / _RECORD, json.dumps(stored, indent=2).encode())
