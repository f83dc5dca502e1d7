"""What a tick reads when few of many agents have work due."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from agentkeep.agents.registry import Agent
from agentkeep.jobs.handlers import handle_tick
from agentkeep.stores import local
from agentkeep.stores.backend import Backend
from agentkeep.stores.clock import Clock
from agentkeep.stores.settings import Settings
from agentkeep.stores.table import MAX_WRITES, Table, Write
from benchmarks.measure import Row, Sample, median, timed

DUE = 100


class Counting:
    """A table that counts the rows which are read from it."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self.rows = 0

    def __getattr__(self, name: str) -> Any:
        def call(*arguments: Any, **options: Any) -> Any:
            result = getattr(self._table, name)(*arguments, **options)
            if name in ("due", "query"):
                result = list(result)
            self.rows += len(result) if isinstance(result, list | dict) else result is not None
            return iter(result) if isinstance(result, list) else result

        return call


def ticking(folder: Path, tenfold: bool) -> Iterator[Row]:
    for agents in (10_000, 100_000) if tenfold else (10_000,):
        backend = local.open_backend(folder / str(agents), Settings(), Clock())
        _fill(backend, agents)
        counting: Any = Counting(backend.table)
        woken = handle_tick(replace(backend, table=counting), {})["JobsDue"]
        sample = median(Sample(timed(lambda: handle_tick(backend, {}))) for _ in range(11))  # noqa: B023 (called at once)
        met = woken == counting.rows == DUE
        yield Row(
            f"A tick; {agents:,} agents, {DUE} due", sample, None, "only what is due", met, f"{counting.rows} rows read"
        )


def _fill(backend: Backend, agents: int) -> None:
    now = backend.clock.now()
    writes: list[Write] = []
    for number in range(agents):
        agent = Agent(id=f"{number:020x}", name=f"agent-{number}", owner="bench", created_at=now, last_active_at=now)
        writes += [agent.put(), agent.job("idle").due(now + (-1 if number < DUE else 86_400))]
    for start in range(0, len(writes), MAX_WRITES):
        backend.table.transact(*writes[start : start + MAX_WRITES])
