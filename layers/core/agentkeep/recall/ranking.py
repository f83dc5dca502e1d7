"""Ranking: BM25 for each passage, and then what its surroundings say about it.

An answer seldom repeats its question's words, and a conversation keeps to a subject for a while. So a message shares in
the scores of its short neighbours, and every passage in those of the best few of its conversation or file. A long
message has many passages, and so many chances to match; it is marked down for them.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from agentkeep.recall.index import Index, Match
from agentkeep.recall.values import SOURCES, Filter

Place = tuple[int, int]
"""A document, and a position in it."""

_CANDIDATES, _CANDIDATES_IF_GROUPED = 300, 3000
_SHARES = {1: 1 / 2, -1: 1 / 4, 2: 1 / 8, -2: 1 / 8}
"""How much of a message's score goes to those around it, by their distance. Its reply gets the most."""
_LENGTH_PENALTY = 0.25
_CONVERSATIONS = {SOURCES.index("session"), SOURCES.index("chat")}


class Ranked(NamedTuple):
    score: float
    passage: int
    document: int
    position: int


def best(index: Index, terms: Sequence[str], where: Filter, limit: int, *, group: bool) -> list[Ranked]:
    """The best passages: one for each message, or with `group` one for each file and conversation."""
    matches: dict[Place, Match] = {}
    for match in index.matches(terms, where, _CANDIDATES_IF_GROUPED if group else max(_CANDIDATES, 10 * limit)):
        penalised = match._replace(score=match.score / match.parts**_LENGTH_PENALTY)
        matches.setdefault((match.document, match.position), penalised)
    totals = _in_context(matches)
    ranked: dict[object, Ranked] = {}
    for place in sorted(totals, key=totals.__getitem__, reverse=True):
        # A search for one word or name wants the places that have it, and not the messages beside those.
        found = [matches[place].passage] if place in matches else index.passages_at(*place, 2) if terms[1:] else []
        if len(found) == 1:
            ranked.setdefault(place[0] if group else place, Ranked(totals[place], found[0], *place))
        if len(ranked) == limit:
            break
    return list(ranked.values())


def _in_context(matches: Mapping[Place, Match]) -> dict[Place, float]:
    """The score of each place that matches, or lies near a message that does."""
    scores: dict[Place, float] = defaultdict(float)
    of_documents: dict[int, list[float]] = defaultdict(list)
    for (document, position), match in matches.items():
        scores[document, position] += match.score
        of_documents[document].append(match.score)
        if match.parts == 1 and match.passage % len(SOURCES) in _CONVERSATIONS:
            for distance, share in _SHARES.items():
                scores[document, position + distance] += share * match.score
    topical = {  # half of the best score, a quarter of the next, and so on
        document: sum(score * 0.5**rank for rank, score in enumerate(sorted(own, reverse=True), 1))
        for document, own in of_documents.items()
    }
    return {place: score + topical[place[0]] for place, score in scores.items()}
