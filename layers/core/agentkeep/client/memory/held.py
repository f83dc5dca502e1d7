"""An agent's held changes, by their routes."""

from typing import cast

from agentkeep.client.memory.results import (
    HeldInfo,
    HeldWithFiles,
    Retried,
)
from agentkeep.client.memory.wire import Files, encode_files, filled, waiting, with_bytes
from agentkeep.client.transport import Query, Transport
from agentkeep.client.urls import segment


class HeldChanges:
    """The service's copies of an agent's changes that were not saved."""

    def __init__(self, transport: Transport, agent_path: str) -> None:
        self._transport = transport
        self._path = f"{agent_path}/held"

    def put(
        self,
        held_id: str,
        files: Files,
        *,
        memory: str,
        base: str | None,
        reason: str,
        run: str | None = None,
        message: str | None = None,
        checkpoint: str | None = None,
    ) -> HeldInfo:
        """Hold a change, in place of any `checkpoint`. If `held_id` is known, its record comes back as it is."""
        data = {"memory": memory, "base": base, "files": encode_files(files), "reason": reason}
        data |= filled(run=run, message=message, checkpoint=checkpoint)
        return cast(HeldInfo, self._transport.json("PUT", self._one(held_id), data))

    def checkpoint(
        self, held_id: str, files: Files, *, memory: str, base: str | None, interval: float, run: str | None = None
    ) -> HeldInfo:
        """Keep a run's changes so far, in place of the last under this id.

        Call this or `renew` every `interval` seconds. After three that are missed, it becomes a held change.
        """
        data = {"memory": memory, "base": base, "files": encode_files(files), "run": run, "interval_seconds": interval}
        return cast(HeldInfo, self._transport.json("PUT", f"{self._one(held_id)}/checkpoint", data))

    def renew(self, held_id: str, *, interval: float) -> HeldInfo:
        """Say that the run of a checkpoint is still going, and has changed nothing since."""
        path = f"{self._one(held_id)}/renew"
        return cast(HeldInfo, self._transport.json("POST", path, {"interval_seconds": interval}))

    def get(self, held_id: str) -> HeldWithFiles:
        return cast(HeldWithFiles, with_bytes(self._transport.json("GET", self._one(held_id))))

    def retry(self, held_id: str, files: Files | None = None, *, wait: bool = False, dry_run: bool = False) -> Retried:
        """Save a held change. `files` is the whole change, corrected. A `dry_run` only gives the `diff`."""
        data = {} if files is None else {"files": encode_files(files)}
        query: Query = {"wait": waiting(wait), "dry_run": dry_run or None}
        return cast(Retried, with_bytes(self._transport.json("POST", f"{self._one(held_id)}/retry", data, query=query)))

    def discard(self, held_id: str) -> None:
        self._transport.json("DELETE", self._one(held_id))

    def list(self) -> list[HeldInfo]:
        """Those that are neither saved nor discarded."""
        return list(self._transport.pages(self._path, "held"))

    def _one(self, held_id: str) -> str:
        return f"{self._path}/{segment(held_id)}"
