"""The OpenAI Agents SDK's `Session`, on an agentkeep session."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar, cast

from agentkeep.client.client import Agent
from agentkeep.client.sessions import Session
from agentkeep.integrations import ids
from agentkeep.integrations.extras import requires_extra

with requires_extra("openai-agents"):
    from agents import SessionSettings, TResponseInputItem
    from agents.memory.session import await_session_mutation
    from agents.memory.session_settings import resolve_session_limit

T = TypeVar("T")


class AgentkeepSession:
    """A conversation, for `session=` of `Runner.run`. It is stored as the session `openai:{session_id}`.

    Without `context_limit`, a run resumes with every item, as with the SDK's own sessions. With one, it resumes with a
    summary and the recent items, which fit that many tokens. Popping and clearing never alter the stored log.
    """

    def __init__(
        self,
        agent: Agent,
        session_id: str,
        *,
        context_limit: int | None = None,
        session_settings: SessionSettings | None = None,
    ) -> None:
        self.session_id = session_id
        self.session_settings = session_settings
        self._sessions = agent.sessions
        self._context_limit = context_limit
        self._opened: Session | None = None

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        last = resolve_session_limit(limit, self.session_settings)
        if last is not None and last <= 0:
            return []
        return await asyncio.to_thread(self._items, last)

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        if items:
            await self._change(lambda session: session.append(items))

    async def pop_item(self) -> TResponseInputItem | None:
        return cast(TResponseInputItem | None, await self._change(Session.pop))

    async def clear_session(self) -> None:
        await self._change(Session.reset)

    def _items(self, last: int | None) -> list[Any]:
        if self._context_limit is None:
            return self._session().history(last=last)
        context = self._session().context()
        summary = [{"role": "user", "content": context["summary"]}] if context["summary"] else []
        items = [*summary, *context["messages"]]
        return items if last is None else items[-last:]

    async def _change(self, change: Callable[[Session], T]) -> T:
        """Run a write in a thread. A cancelled run waits for it, so that whatever reads next sees it."""
        return await await_session_mutation(asyncio.to_thread(lambda: change(self._session())))

    def _session(self) -> Session:
        if self._opened is None:
            self._opened = self._sessions.open(ids.join("openai", self.session_id), context_limit=self._context_limit)
        return self._opened
