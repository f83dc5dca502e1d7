"""Keeping an index up to date: in a search for as long as it can wait, and in the `recall-index` job for the rest."""

import time
from collections.abc import Callable, Collection
from functools import cache
from typing import TypeVar

import apsw

from agentkeep.agents import registry
from agentkeep.agents.registry import Agent
from agentkeep.errors import Unavailable
from agentkeep.memory.memory import reachable
from agentkeep.recall.copies import STORE_AFTER_CHANGES, Busy, WorkingCopy
from agentkeep.recall.files import read_memories, read_workspace
from agentkeep.recall.index import Index
from agentkeep.recall.logs import read_logs
from agentkeep.recall.stored import StoredIndex, request_job, stored_index
from agentkeep.recall.values import SOURCES, Source
from agentkeep.stores.backend import Backend
from agentkeep.stores.scratch import scratch_errors
from agentkeep.workspace.service import Workspace

T = TypeVar("T")

_JOB_SECONDS = 240
_TURN_SECONDS = 4
"""How long one builder keeps the working copy before others get a turn."""
_BETWEEN_TURNS_SECONDS = 0.02
_DISK_ERRORS = (apsw.FullError, apsw.IOError, apsw.CantOpenError)


class Indexer:
    """Catches this machine's copy up with some sources. `missing` are those that it has not finished."""

    def __init__(self, backend: Backend, agent: Agent, stored: StoredIndex, sources: Collection[Source]) -> None:
        self._backend, self._agent, self._stored = backend, agent, stored
        self._sources = [source for source in SOURCES if source in sources]
        self.copy = WorkingCopy(backend, agent.id)
        self.missing = self._sources
        self.changes = stored.changes

    @property
    def should_store(self) -> bool:
        stored = self._stored
        is_ahead = self.changes - max(stored.changes, stored.asked_at_changes) >= STORE_AFTER_CHANGES
        return self.copy.lost or not stored.is_usable or is_ahead or not set(self._sources) <= set(stored.sources)

    def ask_worker(self) -> None:
        lost = self._stored.object_key if self.copy.lost else None
        request_job(self._backend, self._agent, self._sources, self.changes, lost)

    def run(self, seconds: float, use: Callable[[Index], T], when_slow: Callable[[], None]) -> T | None:
        """Index for up to `seconds`, and then `use` the index, with nothing changing in between. None if it is busy."""
        with scratch_errors():
            try:
                return self._take_turns(time.monotonic() + seconds, use, when_slow)
            except _DISK_ERRORS as error:
                raise _no_room() from error
            except apsw.Error:  # the copy is discarded; the stored one may be just as damaged
                self.copy.lost = True
            try:
                return self._take_turns(time.monotonic() + min(seconds, _TURN_SECONDS), use, when_slow)
            except _DISK_ERRORS as error:
                raise _no_room() from error

    def _take_turns(self, deadline: float, use: Callable[[Index], T], when_slow: Callable[[], None]) -> T | None:
        while True:
            try:
                with self.copy.opened(self._stored, deadline - time.monotonic()) as index:
                    self._catch_up(index, deadline)
                    if not self.missing or time.monotonic() >= deadline:
                        return use(index)
            except Busy:
                self.missing = self._sources
                return None
            when_slow()
            time.sleep(_BETWEEN_TURNS_SECONDS)

    def _catch_up(self, index: Index, deadline: float) -> None:
        """The sources are read under the lock, so a copy never goes back to what an earlier search saw."""
        backend, agent = self._backend, self._agent

        # A turn counts from its first piece of work, or listing a large workspace could use up every turn.
        until = cache(lambda: min(deadline, time.monotonic() + _TURN_SECONDS))

        def overdue() -> bool:
            return until() <= time.monotonic()

        def read(source: Source) -> bool:
            if source == "memory":
                return read_memories(backend, index, reachable(backend.settings, agent), overdue)
            if source == "workspace":
                return read_workspace(Workspace(backend, agent), index, overdue)
            return read_logs(backend, agent, index, source, overdue)

        with index.transaction():
            self.missing = [source for source in self._sources if not read(source)]
        self.changes = index.changes


def run_job(backend: Backend, agent_id: str) -> float | None:
    """The job: catch up, and store the result. A long build stores what it has, and goes on."""
    agent, stored = registry.by_id(backend, agent_id), stored_index(backend, agent_id)
    finished = agent is None or not stored.stored or _renew(backend, agent, stored)
    copy = WorkingCopy(backend, agent_id)
    copy.sweep()
    if registry.by_id(backend, agent_id) is None:  # its purge may have come and gone meanwhile
        copy.erase()
    return None if finished else backend.clock.now()


def _renew(backend: Backend, agent: Agent, stored: StoredIndex) -> bool:
    """Store a copy that is as far as there is time for, and say whether that is all the way."""
    indexer = Indexer(backend, agent, stored, stored.sources)
    indexer.run(_JOB_SECONDS, lambda _: None, lambda: None)
    try:
        indexer.copy.store(agent, stored, _JOB_SECONDS)
    except Busy:
        return False
    except _DISK_ERRORS as error:
        raise _no_room() from error
    except apsw.Error:  # the copy is discarded; the stored one may be just as damaged
        indexer.copy.lost = True
        indexer.ask_worker()
        return False
    return not indexer.missing


def _no_room() -> Unavailable:
    return Unavailable("The service has no room for the search index. Free some space on its disk.", code="disk_full")
