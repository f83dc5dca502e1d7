"""How well recall ranks, beside plain BM25, on two public question sets. See docs/recall.md for method and credits."""

import json
import re
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import apsw

from agentkeep.client.client import Agent
from agentkeep.recall import words
from benchmarks.measure import print_headings, print_row
from benchmarks.served import serving

Place = tuple[str, int]
"""A session, and a message's index in it."""
Search = Callable[[str, bool], list[Place]]
_UNANSWERABLE = 5  # LoCoMo's category


@dataclass(frozen=True)
class Conversation:
    """`sessions` have a title and messages, by id. Each question has the places of its evidence."""

    sessions: dict[str, tuple[str | None, list[dict[str, str]]]]
    questions: list[tuple[str, set[Place]]]


def print_quality(scratch: Path, folder: Path) -> None:
    with serving(scratch) as served:
        found = {}
        for name, conversations in (("LoCoMo", _locomo(folder / "locomo.json")), ("BEAM", _beam(folder / "beam"))):
            agents = ((each, served.client.agent(f"{name}-{number}")) for number, each in enumerate(conversations))
            found[name] = [(each, _ours(agent, each), _plain_bm25(each)) for each, agent in agents]
        print_headings(["Evidence found", "Questions", "agentkeep", "Plain BM25", "Target"])
        for name, sessions, margin in (("LoCoMo", False, 10), ("LoCoMo", True, 0), ("BEAM", False, -2)):
            asked = [(*question, searches) for each, *searches in found[name] for question in each.questions]
            ours, peer = (
                100
                * statistics.mean(
                    _recall(searches[side], text, evidence, sessions) for text, evidence, searches in asked
                )
                for side in (0, 1)
            )
            target = f"{margin:+} points: {'met' if ours - peer >= margin else '**missed**'}"
            measure = f"{name}, in the top {'5 sessions' if sessions else '10 messages'}"
            print_row([measure, len(asked), f"{ours:.1f}%", f"{peer:.1f}%", target])
    print()


def _recall(search: Search, question: str, evidence: set[Place], sessions: bool) -> float:
    found: set[object] = {place[0] if sessions else place for place in search(question, sessions)}
    wanted: set[object] = {place[0] if sessions else place for place in evidence}
    return len(found & wanted) / len(wanted)


def _ours(agent: Agent, conversation: Conversation) -> Search:
    agent.ensure()
    for name, (title, messages) in conversation.sessions.items():
        agent.sessions.create(name, title=title).append(messages)

    def search(question: str, sessions: bool) -> list[Place]:
        found = agent.recall(question, limit=5 if sessions else 10, group=sessions)
        assert found["complete"]
        return [(hit["session"] or "", hit["index"] or 0) for hit in found["hits"]]

    return search


def _plain_bm25(conversation: Conversation) -> Search:
    """FTS5's `bm25` with Porter stemming and without stop words, on each message alone with its session's title."""
    db = apsw.Connection(":memory:")
    db.execute("CREATE VIRTUAL TABLE messages USING fts5(text, session UNINDEXED, place UNINDEXED, tokenize=porter)")
    for name, (title, messages) in conversation.sessions.items():
        rows = [(f"{title or ''} {message['content']}", name, index) for index, message in enumerate(messages)]
        db.executemany("INSERT INTO messages VALUES (?, ?, ?)", rows)

    def search(question: str, sessions: bool) -> list[Place]:
        query = " OR ".join(f'"{term}"' for term in words.terms(re.sub(r"\W", " ", question)))
        ranked = db.execute("SELECT session, place FROM messages(?) ORDER BY rank", (query,)).fetchall()
        return [(name, 0) for name in dict(ranked)][:5] if sessions else ranked[:10]

    return search


def _locomo(file: Path) -> Iterator[Conversation]:
    for sample in json.loads(file.read_text()):
        talk = sample["conversation"]
        turns = {name: each for name, each in talk.items() if re.fullmatch(r"session_\d+", name)}
        places = {turn["dia_id"]: (name, index) for name in turns for index, turn in enumerate(turns[name])}
        sessions: dict[str, Any] = {name: (talk[f"{name}_date_time"], [*map(_turn, turns[name])]) for name in turns}
        asked = (each for each in sample["qa"] if each["category"] != _UNANSWERABLE)
        labels = partial(re.findall, r"D\d+:\d+")
        yield _conversation(
            sessions, places, [(each["question"], labels(" ".join(each["evidence"]))) for each in asked]
        )


def _turn(turn: dict[str, str]) -> dict[str, str]:
    return {"role": "user", "content": f"{turn['speaker']}: {turn['text']} {turn.get('blip_caption', '')}".strip()}


def _beam(folder: Path) -> Iterator[Conversation]:
    for file in sorted(folder.glob("*/chat.json")):
        batches = {
            f"batch-{number}": [message for turn in batch["turns"] for message in turn]
            for number, batch in enumerate(json.loads(file.read_text()))
        }
        places = {each["id"]: (name, index) for name in batches for index, each in enumerate(batches[name])}
        sessions: dict[str, Any] = {
            name: (None, [{"role": each["role"], "content": each["content"]} for each in batches[name]])
            for name in batches
        }
        kinds = json.loads((file.parent / "probing_questions/probing_questions.json").read_text()).values()
        labelled = [(each["question"], _ids(each.get("source_chat_ids"))) for kind in kinds for each in kind]
        yield _conversation(sessions, places, labelled)


def _ids(labels: Any) -> list[int]:
    """BEAM's evidence is a list of ids, or such lists nested or by name."""
    if isinstance(labels, dict | list):
        return [each for inner in (labels.values() if isinstance(labels, dict) else labels) for each in _ids(inner)]
    return [] if labels is None else [labels]


def _conversation(sessions: dict[str, Any], places: dict[Any, Place], labelled: list[tuple[str, Any]]) -> Conversation:
    evidence = [(text, {places[label] for label in labels if label in places}) for text, labels in labelled]
    return Conversation(sessions, [(text, found) for text, found in evidence if found])
