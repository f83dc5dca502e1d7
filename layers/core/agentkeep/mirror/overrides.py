"""The record of overrides: whose lines a merge replaced, and in which commits both texts are."""

from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

from agentkeep.git import history, trees
from agentkeep.git.editing import AGENT_TRAILER, RUN_TRAILER
from agentkeep.git.merge.blame import Blame
from agentkeep.git.objects import Commit, printable
from agentkeep.mirror.clone import Clone
from agentkeep.mirror.record import Mirror, Override
from agentkeep.stores.backend import Backend
from agentkeep.stores.records import Record
from agentkeep.stores.table import ANY, Key, Put

KEEP_SECONDS = 90 * 86_400
MAX_OVERRIDES = 100
"""Recorded for one commit, whose message names every path."""
_COMMITS_SEARCHED = 1000
_BYTES_SEARCHED = 8 * 2**20
_LONGEST_TEXT_KEPT = 300
_PREFIX = "override#"


class OverrideRow(Record):
    """The overrides of one commit. A mirror's rows are numbered from 1."""

    partition: str
    number: int
    overrides: tuple[Override, ...]
    recorded_at: float

    @property
    def key(self) -> Key:
        return Key(self.partition, _sort_key(self.number))

    def expiry(self) -> float:
        return self.recorded_at + KEEP_SECONDS


def between(
    clone: Clone, paths: Sequence[str], *, base: str | None, theirs: str | None, merged: str, now: float
) -> tuple[Override, ...]:
    """Whose work, among the commits from `base` to `theirs`, the commit `merged` overrode in `paths`."""
    if not (paths and theirs):
        return ()
    winner = clone.commit(merged)
    saver = clone.commit(winner.parents[0]) if len(winner.parents) > 1 else winner  # the service makes merge commits
    found = (
        Override(
            path=printable(path)[:_LONGEST_TEXT_KEPT],
            commit=winner.oid,
            at=now,
            by=_writer(saver),
            run=_run(saver),
            lost_commit=loser.oid,
            lost_by=_writer(loser),
            lost_run=_run(loser),
        )
        for path, losers in _losers(clone, paths[:MAX_OVERRIDES], base, theirs, merged).items()
        for loser in losers
    )
    return tuple(islice(found, MAX_OVERRIDES))


def filed(mirror: Mirror, now: float) -> tuple[Mirror, list[Put]]:
    """The mirror without the overrides that were noted in it, and the write that keeps them in the next row."""
    if not mirror.overridden:
        return mirror, []
    number = mirror.override_rows + 1
    row = OverrideRow(partition=mirror.key.partition, number=number, overrides=mirror.overridden, recorded_at=now)
    return mirror.changed(overridden=(), override_rows=number), [row.put(ANY)]


def recorded(backend: Backend, mirror: Mirror, *, rows: int, after: int = 0) -> Iterator[Override]:
    """The overrides in the newest `rows` rows whose number is past `after`, newest first."""
    yield from mirror.overridden  # where 0.1.0 kept them
    if mirror.override_rows > after:
        limit = min(rows, mirror.override_rows - after)
        following = _sort_key(mirror.override_rows + 1)
        for row in OverrideRow.query(
            backend.table, mirror.key.partition, _PREFIX, after=following, reverse=True, limit=limit
        ):
            yield from row.overrides


def _sort_key(number: int) -> str:
    return f"{_PREFIX}{number:012}"


def _losers(clone: Clone, paths: Sequence[str], base: str | None, theirs: str, merged: str) -> dict[str, list[Commit]]:
    """For each path, the commits whose changes the merge lacks."""
    versions = [clone.tree_of(each) for each in (base, theirs, merged)]
    blames = {path: Blame(clone, path, *(trees.lookup(clone, tree, path) for tree in versions)) for path in paths}
    since = takewhile(lambda commit: commit.oid != base, islice(history.log(clone, theirs), _COMMITS_SEARCHED))
    open_paths, budget = set(paths), _BYTES_SEARCHED
    for revision in history.revisions(clone, (each for each in since if len(each.parents) < 2), blames.keys()):
        if revision.path in open_paths:
            budget -= blames[revision.path].read(revision)
            open_paths -= {revision.path} if blames[revision.path].is_complete else set()
        if budget < 0 or not open_paths:
            break
    return {path: blame.commits or [clone.commit(theirs)] for path, blame in blames.items()}


def _writer(commit: Commit) -> str:
    return printable(commit.trailers.get(AGENT_TRAILER) or commit.author.name)[:_LONGEST_TEXT_KEPT]


def _run(commit: Commit) -> str | None:
    return commit.trailers.get(RUN_TRAILER, "")[:_LONGEST_TEXT_KEPT] or None
