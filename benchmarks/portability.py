"""Moving a large `data/` from one local instance to another."""

import os
import random
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Row, process, size
from benchmarks.served import AGENTKEEP, note, serving

PEAK_BYTES = 300_000_000
NOTES = 10_000


def moving(folder: Path, full: bool) -> Iterator[Row]:
    megabytes = 1000 if full else 100
    archive = folder / "data.tar"
    _fill(folder / "home/data", megabytes)
    with serving(folder / "old") as old:
        old.client.create_agent("scout")
        old.client.agent("scout").workspace.save(folder / "home")
    for verb, instance in (("export", "old"), ("import", "new")):
        with serving(folder / instance) as served:
            served.client.agent("scout").ensure()
            command = process([AGENTKEEP, "data", verb, archive, "--agent", "scout"], served.environ)
            peak = max(served.peak_bytes(), command.peak_bytes or 0)
            service = f"the service: {size(served.peak_bytes())} peak, {_cpu_seconds(served.pid):.0f} s of CPU"
            stored = {
                entry["path"]: (entry["size"], entry["files"])
                for entry in served.client.transport.pages("/api/agents/scout/workspace/entries", "entries")
            }
        if stored != {"data": (megabytes * 1_000_000, NOTES + 1)}:
            raise RuntimeError(f"the {instance} instance holds {stored}")
        work = f"{verb.capitalize()} {megabytes:,} MB of data/"
        yield Row(work, command, target=f"under {size(PEAK_BYTES)} each", met=peak < PEAK_BYTES, note=service)


def _fill(data: Path, megabytes: int) -> None:
    """Notes of 2 KB, and the rest as one file that does not compress."""
    (data / "notes").mkdir(parents=True)
    for number in range(NOTES):
        (data / f"notes/{number}.md").write_bytes(note(number, 2000).ljust(2000))
    with (data / "large.bin").open("wb") as file:
        for number in range(megabytes - NOTES * 2000 // 1_000_000):
            file.write(random.Random(number).randbytes(1_000_000))


def _cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
