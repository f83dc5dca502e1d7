"""Many writers that start from one commit, beside git. Each appends a line to one file, and waits for its push."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from benchmarks import gitpeer
from benchmarks.measure import Row, Sample, grown
from benchmarks.memory import BRANCH, Bench, twin_repositories
from benchmarks.served import serving
from tests.support.hostedrepo import HostedRepo

LOG, NOTES = "log.jsonl", "notes.md"
AT_ONCE = 500  # `agentkeep serve` takes fewer than 1,000 connections


class Crowd(NamedTuple):
    """What a crowd's saves cost, and how many of their lines the branch has. For git, `pushes` are attempts."""

    sample: Sample
    kept: int
    pushes: int


def many_writers(folder: Path, tenfold: bool) -> Iterator[Row]:
    """Each also adds a file of its own."""
    yield (row := _beside_git(folder, "50 writers at once", LOG))
    if tenfold:
        with twin_repositories(folder / "many", 1) as bench:
            sample, kept, pushes = _by_api(bench, 500, LOG, own_file=True)
        yield grown(Row("500 writers at once", sample, note=f"{kept} rows kept, {pushes} pushes"), row)


def note_writers(folder: Path, tenfold: bool) -> Iterator[Row]:
    yield _beside_git(folder, "50 writers append to one note", NOTES)
    crowds = []
    for path in (NOTES, LOG):
        with twin_repositories(folder / f"many-{path}", 1) as bench:
            crowds.append(_by_api(bench, 1000, path, own_file=False))
    notes, log = crowds
    said = (
        f"{notes.kept:,} lines kept, {notes.pushes} pushes; the peer is a log: {log.kept:,} rows, {log.pushes} pushes"
    )
    met = notes.kept == 1000 and notes.pushes <= log.pushes
    yield Row("1,000 writers append to one note", notes.sample, log.sample, "all lines, no more pushes", met, said)


def _beside_git(folder: Path, work: str, path: str) -> Row:
    with twin_repositories(folder / path, 1) as bench:
        ours, peer = _by_api(bench, 50, path, own_file=True), _by_git(bench, 50, path)
    met = ours.kept == 50 and ours.pushes <= 10 and peer.sample.seconds >= 10 * ours.sample.seconds
    said = f"{ours.kept} lines kept, {ours.pushes} pushes; git kept {peer.kept} in {peer.pushes} attempts"
    return Row(work, ours.sample, peer.sample, "all lines, 10 pushes, 10 times", met, said)


def _by_api(bench: Bench, writers: int, path: str, *, own_file: bool) -> Crowd:
    with serving(bench.folder / "home") as served, ThreadPoolExecutor(min(writers, AT_ONCE)) as pool:
        bench.prepare(served)
        memory = served.client.agent("bench").memory()

        def write(number: int) -> None:
            files = {path: _line(number, path), **({f"{number}.md": "hello\n"} if own_file else {})}
            saved = memory.save(files, base=bench.head, wait=True)
            assert saved["pushed"] or memory.push()["state"] == "pushed"

        sample = bench.counted(lambda: list(pool.map(write, range(writers))))
        return Crowd(replace(sample, peak_bytes=served.peak_bytes()), _kept(bench.ours, path), len(bench.host.pushes))


def _by_git(bench: Bench, writers: int, path: str) -> Crowd:
    def write(number: int) -> int:
        def edit(at: Path) -> None:
            (at / f"{number}.md").write_text("hello\n")
            (at / path).write_text(_line(number, path))

        return gitpeer.commit_and_push(bench.folder / f"clone-{number}", BRANCH, edit)

    def clone(number: int) -> None:
        gitpeer.clone(bench.theirs.url, bench.token, BRANCH, bench.folder / f"clone-{number}")

    attempts: list[int] = []
    with ThreadPoolExecutor(writers) as pool:
        list(pool.map(clone, range(writers)))
        sample = bench.counted(lambda: attempts.extend(pool.map(write, range(writers))))
    return Crowd(sample, _kept(bench.theirs, path), sum(attempts))


def _line(number: int, path: str) -> str:
    return (json.dumps({"writer": number}) if path == LOG else f"- writer {number} ran") + "\n"


def _kept(repo: HostedRepo, path: str) -> int:
    return len(set(repo.git("show", f"{BRANCH}:{BRANCH}/{path}").splitlines()))
