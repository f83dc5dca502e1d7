"""The workspace beside restic, on homes of notes and a SQLite database. Both run as whole processes."""

import os
import random
import shutil
import sqlite3
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from benchmarks.measure import Row, Sample, bytes_under, compared, grown, median, process, size
from benchmarks.served import AGENTKEEP, Served, note, serving

STEPS = ("first save", "nothing changed", "one row and one note changed", "restore")
_ROWS, _ROW_BYTES = 97_500, 1000
_IDLE_SECONDS = 30
_EDITS = 100

Step = tuple[str, Sample, Sample]


def snapshots(folder: Path, tenfold: bool) -> Iterator[Row]:
    """10,000 notes and a database of 100 MB."""
    first, unchanged, changed, restore = _measure(folder, _make_home(folder / "small", 10_000, _ROWS), rounds=11)
    no_larger = (changed[1].stored_bytes or 0) <= (changed[2].stored_bytes or 0)
    small = [
        compared(*first, faster=1),
        compared(*unchanged, faster=1),
        _also(compared(*changed, faster=1.5), "no more bytes", no_larger),
        compared(*restore, faster=1),
    ]
    yield from small
    if tenfold:
        steps = _measure(folder, _make_home(folder / "large", 100_000, 10 * _ROWS), rounds=3)
        yield from map(grown, (Row(*step) for step in steps), small)


def large_home(folder: Path, tenfold: bool) -> Iterator[Row]:
    """100,000 notes and a database of 100 MB, as a home with clones and caches has."""
    home = _make_home(folder / "home", 100_000, _ROWS)
    first, unchanged, changed, restore = _measure(folder, home, rounds=3)
    yield _in_memory(compared(*first, faster=1))
    yield compared(*unchanged, faster=1)
    yield _in_memory(compared(*changed, faster=1.5))
    yield _also(compared(*restore, faster=1), "under 200 MB", (restore[1].peak_bytes or 0) < 200e6)
    with serving(folder / "watched") as served:
        yield from _watching(served, home, full_scan=unchanged[1].seconds)
        yield _bytes_for_a_row(served, home / "data")


def _also(row: Row, target: str, met: bool) -> Row:
    return replace(row, target=f"{row.target}, {target}", met=row.met and met)


def _in_memory(row: Row) -> Row:
    assert row.peer
    return _also(row, "within 1.5 times its memory", (row.ours.peak_bytes or 0) <= 1.5 * (row.peer.peak_bytes or 0))


def _measure(folder: Path, home: Path, rounds: int) -> list[Step]:
    if (restic := shutil.which("restic")) is None:
        raise SystemExit("The workspace's benchmarks need restic on PATH. Install it, or name other benchmarks.")
    scratch = folder / "scratch"
    ours, peer = zip(
        *((_with_agentkeep(scratch, home), _with_restic(restic, scratch, home)) for _ in range(rounds)), strict=True
    )
    notes, database = sum(1 for _ in home.glob("notes/*/*")), (home / "data" / "state.db").stat().st_size
    work = f"Workspace of {notes:,} notes and a database of {size(round(database, -8))}"
    return [
        (f"{work}: {step}", median(each[index] for each in ours), median(each[index] for each in peer))
        for index, step in enumerate(STEPS)
    ]


def _with_agentkeep(scratch: Path, home: Path) -> list[Sample]:
    with serving(scratch / "service") as served:
        served.client.create_agent("bench")

        def run(verb: str, at: Path) -> Sample:
            return process([AGENTKEEP, "workspace", verb, at, "--agent", "bench"], served.environ)

        store = scratch / "service" / "service" / "objects"
        samples = _steps(home, store, lambda: run("save", home), lambda: run("restore", scratch / "restored"))
    shutil.rmtree(scratch)
    return samples


def _with_restic(restic: str, scratch: Path, home: Path) -> list[Sample]:
    store = scratch / "repository"
    environ = {"RESTIC_REPOSITORY": str(store), "RESTIC_PASSWORD": "bench", "RESTIC_CACHE_DIR": str(scratch / "cache")}
    process([restic, "init"], environ)
    restore = [restic, "restore", "latest", "--target", str(scratch / "restored")]
    samples = _steps(home, store, lambda: process([restic, "backup", home], environ), lambda: process(restore, environ))
    shutil.rmtree(scratch)
    return samples


def _steps(home: Path, store: Path, save: Callable[[], Sample], restore: Callable[[], Sample]) -> list[Sample]:
    def stored() -> Sample:
        os.sync()  # so that neither side pays for flushing what the other wrote
        before = bytes_under(store)
        return replace(save(), stored_bytes=bytes_under(store) - before)

    _warm(home)
    samples = [stored(), stored()]
    _change_row(home / "data", 5000)
    _change_note(home)
    return [*samples, stored(), restore()]


def _watching(served: Served, home: Path, full_scan: float) -> Iterator[Row]:
    """The CPU time of `workspace watch`, with nothing to do and then with one note to save."""
    command = [str(AGENTKEEP), "workspace", "watch", str(home), "--agent", "watched"]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    workspace = served.client.agent("watched").workspace
    with subprocess.Popen(command, env={**os.environ, **served.environ}, text=True, **pipes) as watcher:
        try:
            assert watcher.stderr
            assert any("Watching" in line for line in watcher.stderr)
            began, first = _cpu_seconds(watcher.pid), workspace.status()["snapshot"]["id"]
            time.sleep(_IDLE_SECONDS)
            idle = _cpu_seconds(watcher.pid) - began
            _change_note(home)
            time.sleep(6)
            one_note = _cpu_seconds(watcher.pid) - began - idle
            saved = workspace.status()["snapshot"]["id"] != first
        finally:
            watcher.kill()
    share = idle / _IDLE_SECONDS
    work = f"Watching it, idle: CPU time in {_IDLE_SECONDS} s"
    yield Row(work, Sample(idle), target="under 1% of a core", met=share < 0.01, note=f"{share:.1%}")
    met = saved and one_note < full_scan / 10
    yield Row("Watching it; one note changes: CPU time", Sample(one_note), target="a tenth of a full scan", met=met)


def _bytes_for_a_row(served: Served, data: Path) -> Row:
    served.client.create_agent("rows")
    workspace, chance, samples = served.client.agent("rows").workspace, random.Random(0), []
    workspace.save(data)
    for _ in range(_EDITS):
        _change_row(data, chance.randint(1, _ROWS))
        began = time.perf_counter()
        stored = workspace.save(data).stored_bytes
        samples.append(Sample(time.perf_counter() - began, stored_bytes=stored))
    worst = sorted(each.stored_bytes or 0 for each in samples)[_EDITS * 99 // 100 - 1]
    ours = replace(median(samples), stored_bytes=worst)
    return Row("One changed row: bytes at the 99th percentile", ours, target="64 KB", met=worst <= 64_000)


def _cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _change_row(data: Path, row: int) -> None:
    with closing(sqlite3.connect(data / "state.db")) as database, database:
        database.execute("UPDATE rows SET body = ? WHERE id = ?", [_body(), row])


def _change_note(home: Path) -> None:
    with (home / "notes" / "7" / "note-7.md").open("ab") as file:
        file.write(b"One more line.\n")


def _warm(home: Path) -> None:
    """Whichever side went first would otherwise fill the system's cache for the other."""
    for path in filter(Path.is_file, home.rglob("*")):
        with path.open("rb") as file:
            while file.read(2**20):
                pass


def _make_home(home: Path, notes: int, rows: int) -> Path:
    for number in range(notes):
        path = home / "notes" / str(number % (notes // 100)) / f"note-{number}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(note(number, 2000))
    (home / "data").mkdir()
    with closing(sqlite3.connect(home / "data" / "state.db")) as database, database:
        database.execute("CREATE TABLE rows (id INTEGER PRIMARY KEY, body TEXT)")
        database.executemany("INSERT INTO rows (body) VALUES (?)", ([_body()] for _ in range(rows)))
    return home


def _body() -> str:
    return os.urandom(_ROW_BYTES // 2).hex()
