"""The Claude Agent SDK's `SessionStore`, on agentkeep sessions."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from agentkeep.client.client import Agent
from agentkeep.errors import NotFound
from agentkeep.integrations import ids
from agentkeep.integrations.extras import requires_extra

with requires_extra("claude-agent-sdk"):
    import anyio
    from claude_agent_sdk import (
        SessionKey,
        SessionListSubkeysKey,
        SessionStore,
        SessionStoreEntry,
        SessionStoreListEntry,
    )

T = TypeVar("T")

_MAIN, _SUBAGENT = "claude", "claude-sub"


class AgentkeepSessionStore(SessionStore):
    """A store of transcripts, for `ClaudeAgentOptions(session_store=...)`.

    A transcript is the session `claude:{project}:{session}`; a subagent's, `claude-sub:{project}:{session}:{path}`.
    """

    def __init__(self, agent: Agent) -> None:
        self._sessions = agent.sessions
        self._locks: WeakValueDictionary[str, anyio.Lock] = WeakValueDictionary()

    async def append(self, key: SessionKey, entries: list[SessionStoreEntry]) -> None:
        if entries:
            await self._locked(key, lambda session_id: self._append(session_id, entries))

    async def load(self, key: SessionKey) -> list[SessionStoreEntry] | None:
        return await self._locked(key, self._load)

    async def list_sessions(self, project_key: str) -> list[SessionStoreListEntry]:
        found = await anyio.to_thread.run_sync(self._sessions.list, ids.join(_MAIN, project_key, ""))
        return [
            {
                "session_id": ids.split(each["id"])[-1],
                "mtime": int(datetime.fromisoformat(each["updated_at"]).timestamp() * 1000),
            }
            for each in found
            if each["message_count"] > each["reset_at"]
        ]

    async def list_subkeys(self, key: SessionListSubkeysKey) -> list[str]:
        prefix = ids.join(_SUBAGENT, key["project_key"], key["session_id"], "")
        return [ids.split(each["id"])[-1] for each in await anyio.to_thread.run_sync(self._sessions.list, prefix)]

    async def delete(self, key: SessionKey) -> None:
        """Delete a transcript, its subagents' first, so that an interrupted delete can be found and repeated."""
        if not key.get("subpath"):
            for subpath in await self.list_subkeys(key):
                await self._locked({**key, "subpath": subpath}, self._delete)
        await self._locked(key, self._delete)

    async def _locked(self, key: SessionKey, work: Callable[[str], T]) -> T:
        """Run `work` in a thread, under the transcript's lock: the SDK requires appends to land in call order."""
        parts = (key["project_key"], key["session_id"])
        session_id = ids.join(_SUBAGENT, *parts, key["subpath"]) if key.get("subpath") else ids.join(_MAIN, *parts)
        async with self._locks.setdefault(session_id, anyio.Lock()):
            return await anyio.to_thread.run_sync(work, session_id)

    def _append(self, session_id: str, entries: list[SessionStoreEntry]) -> None:
        try:
            self._sessions[session_id].append(entries)
        except NotFound:
            self._sessions.open(session_id).append(entries)

    def _load(self, session_id: str) -> list[Any] | None:
        """A transcript's entries. The SDK resends a batch after a failure, so the later of one `uuid` counts."""
        try:
            logged = enumerate(self._sessions[session_id].history())
            latest = {each["uuid"] if _has_uuid(each) else index: each for index, each in logged}
        except NotFound as error:
            _raise_unless_only_the_session_is_missing(error)
            return None
        return list(latest.values()) or None

    def _delete(self, session_id: str) -> None:
        try:
            self._sessions[session_id].delete()
        except NotFound as error:
            _raise_unless_only_the_session_is_missing(error)


def _has_uuid(entry: dict[str, Any]) -> bool:
    return isinstance(entry.get("uuid"), str) and bool(entry["uuid"])


def _raise_unless_only_the_session_is_missing(error: NotFound) -> None:
    """Raise any other `NotFound`: a misspelt agent must not look like an empty conversation."""
    if error.code != "session_not_found":
        raise error
