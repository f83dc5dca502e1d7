"""Keeping an index up to date: in a search for as long as it can wait, and in the `recall-index` job for the rest."""

import time
from collections.abc import Callable, Collection
from typing import TypeVar

import apsw

from agentkeep.agents import registry
from agentkeep.agents.registry import Agent
from agentkeep.errors import Unavailable
from agentkeep.memory.memory import reachable
from agentkeep.recall.copies import STORE_AFTER_CHANGES, Busy, StoredIndex, WorkingCopy, stored_index
from agentkeep.recall.files import read_memories, read_workspace
from agentkeep.recall.index import SOURCES, Index, Source
from agentkeep.recall.logs import read_logs
from agentkeep.stores.backend import Backend
from agentkeep.stores.records import retrying
from agentkeep.stores.scratch import scratch_errors
from agentkeep.stores.work import Due, Job, start_jobs
from agentkeep.workspace.service import Workspace

T = TypeVar("T")

INDEX_JOB = "recall-index"
_JOB_SECONDS = 240
_TURN_SECONDS = 4
"""How long one builder keeps the working copy before others get a turn."""
_BETWEEN_TURNS_SECONDS = 0.02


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
        return (
            self.copy.lost or not self._stored.is_usable or self.changes - self._stored.changes >= STORE_AFTER_CHANGES
        )

    def run(self, seconds: float, use: Callable[[Index], T], when_slow: Callable[[], None]) -> T | None:
        """Index for up to `seconds`, and then `use` the index, with nothing changing in between. None if it is busy."""
        with scratch_errors():
            try:
                return self._take_turns(time.monotonic() + seconds, use, when_slow)
            except apsw.FullError as error:
                raise _no_room() from error
            except apsw.Error:  # the copy is discarded; the stored one may be just as damaged
                self.copy.lost = True
            try:
                return self._take_turns(time.monotonic() + min(seconds, _TURN_SECONDS), use, when_slow)
            except (apsw.FullError, apsw.IOError) as error:
                raise _no_room() from error

    def _take_turns(self, deadline: float, use: Callable[[Index], T], when_slow: Callable[[], None]) -> T | None:
        while True:
            try:
                with self.copy.opened(self._stored, deadline - time.monotonic()) as index:
                    self._catch_up(index, min(deadline, time.monotonic() + _TURN_SECONDS))
                    if not self.missing or time.monotonic() >= deadline:
                        return use(index)
            except Busy:
                self.missing = self._sources
                return None
            when_slow()
            time.sleep(_BETWEEN_TURNS_SECONDS)

    def _catch_up(self, index: Index, until: float) -> None:
        """The sources are read under the lock, so a copy never goes back to what an earlier search saw."""
        backend, agent = self._backend, self._agent

        def overdue() -> bool:
            return time.monotonic() >= until

        def read(source: Source) -> bool:
            if source == "memory":
                return read_memories(backend, index, reachable(backend.settings, agent), overdue)
            if source == "workspace":
                return read_workspace(Workspace(backend, agent), index, overdue)
            return read_logs(backend, agent, index, source, overdue)

        with index.db:
            self.missing = [source for source in self._sources if not read(source)]
        self.changes = index.changes


def request_job(backend: Backend, agent: Agent, sources: Collection[Source], *, lost: bool = False) -> None:
    """Have the worker index these sources too, and store its copy. `lost` gives up the one that is stored."""
    job = _job(agent.id)

    def attempt() -> None:
        old, due = StoredIndex.get_or_blank(backend.table, StoredIndex(agent_id=agent.id), Due(job=job, at=0))
        new = old.changed(sources=tuple(each for each in SOURCES if each in {*old.sources, *sources}))
        new = new.changed(object_key=None) if lost else new
        if (new != old or not due.stored) and registry.by_id(backend, agent.id):
            start_jobs(backend, [job], new.put(), agent.exists())

    retrying(backend.clock, attempt)


def run_job(backend: Backend, agent_id: str) -> float | None:
    """The job: catch up, and store the result. A long build stores what it has, and goes on."""
    agent, stored = registry.by_id(backend, agent_id), stored_index(backend, agent_id)
    if agent is None or not stored.stored:
        return None
    indexer = Indexer(backend, agent, stored, stored.sources)
    indexer.run(_JOB_SECONDS, lambda _: None, lambda: None)
    with scratch_errors():
        indexer.copy.store(agent, stored, _JOB_SECONDS)
    indexer.copy.sweep()
    return backend.clock.now() if indexer.missing else None


def after_deletion(backend: Backend, agent_id: str) -> None:
    """Have a deleted conversation leave the stored index now, rather than at some later search."""
    if stored_index(backend, agent_id).stored:
        start_jobs(backend, [_job(agent_id)])


def _job(agent_id: str) -> Job:
    return Job(INDEX_JOB, agent_id, "worker", f"recall#{agent_id}")


def _no_room() -> Unavailable:
    return Unavailable("The service has no room for the search index. Free some space on its disk.", code="disk_full")
