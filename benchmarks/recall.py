"""How quickly recall answers: at the first search, warm, after a new message, and in a process that has no index."""

import random
import shutil
import time
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

from agentkeep.client.client import Agent
from benchmarks.measure import Row, Sample, median, timed
from benchmarks.served import serving

_VOCABULARY = [f"w{number:x}" for number in range(50_000)]
_ZIPF = list(accumulate(1 / rank for rank in range(1, len(_VOCABULARY) + 1)))
_STOP_WORDS = 100  # the commonest, which a query drops
_MESSAGES_A_SESSION, _SEARCHES = 200, 41


def searching(folder: Path, large: bool) -> Iterator[Row]:
    for scale in (1, 10) if large else (1,):
        yield from _at_size(folder / str(scale), 100_000 * scale, 10_000 * scale, has_targets=scale == 1)


def _at_size(folder: Path, messages: int, notes: int, *, has_targets: bool) -> Iterator[Row]:
    dice, size = random.Random(0), f"{messages:,} messages and {notes:,} notes"

    def row(work: str, sample: Sample, limit: float | None = None) -> Row:
        if limit and has_targets:
            return Row(f"{work}, {size}", sample, target=f"under {limit * 1000:.0f} ms", met=sample.seconds < limit)
        return Row(f"{work}, {size}", sample)

    with serving(folder / "service") as served:
        _fill(served.client.agent("scout"), folder / "home", dice, messages, notes)
    with serving(folder / "service") as served:
        agent = served.client.agent("scout")
        before = agent.info()["storage_bytes"]
        seconds = timed(lambda: _search(agent, dice))
        stored = _await_stored(agent, before)
        yield row("Recall: first search", Sample(seconds, stored_bytes=stored, peak_bytes=served.peak_bytes()))
        yield row("Recall: warm", median(Sample(timed(lambda: _search(agent, dice))) for _ in range(_SEARCHES)), 0.1)
        yield row("Recall: after a new message", median(_after_append(agent, dice) for _ in range(_SEARCHES)), 0.2)
    shutil.rmtree(folder / "service/cache")
    with serving(folder / "service") as served:
        seconds = timed(lambda: _search(served.client.agent("scout"), dice))
        yield row("Recall: a new process with no cache", Sample(seconds, peak_bytes=served.peak_bytes()))


def _prose(dice: random.Random, count: int) -> str:
    """Made-up words with the frequencies of real ones, by Zipf's law."""
    return " ".join(dice.choices(_VOCABULARY, cum_weights=_ZIPF, k=count))


def _fill(agent: Agent, home: Path, dice: random.Random, messages: int, notes: int) -> None:
    agent.ensure()
    for number in range(messages // _MESSAGES_A_SESSION):
        turns = [{"role": "user", "content": _prose(dice, 40)} for _ in range(_MESSAGES_A_SESSION)]
        agent.sessions.open(f"session-{number}").append(turns)
    for number in range(notes):
        (folder := home / f"notes/{number // 100}").mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.md").write_text(f"# {_prose(dice, 4)}\n\n{_prose(dice, 150)}\n")
    agent.workspace.save(home)


def _search(agent: Agent, dice: random.Random) -> None:
    """A question with six words that count, asked until the index is complete."""
    question = " ".join([word for word in _prose(dice, 60).split() if int(word[1:], 16) >= _STOP_WORDS][:6])
    found = next(filter(lambda answer: answer["complete"], (agent.recall(question) for _ in range(100))))
    assert len(found["hits"]) == 10


def _after_append(agent: Agent, dice: random.Random) -> Sample:
    agent.sessions.open("session-0").append([{"role": "user", "content": _prose(dice, 40)}])
    return Sample(timed(lambda: _search(agent, dice)))


def _await_stored(agent: Agent, before: int) -> int:
    for _ in range(3000):
        if stored := agent.info()["storage_bytes"] - before:
            return stored
        time.sleep(0.2)
    raise RuntimeError("The index was never stored.")
