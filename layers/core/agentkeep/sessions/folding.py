"""Folding: choosing where to cut a conversation. What comes before is summarised, and the rest stays verbatim."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from agentkeep.sessions.messages import Message
from agentkeep.sessions.shapes import Shape
from agentkeep.stores.records import Value

# A context is one answer, so it is bounded whatever token counts the caller gives.
MAX_CONTEXT_MESSAGES = 20_000
MAX_CONTEXT_BYTES = 48 * 2**20
MAX_SUMMARY_TOKENS = 8_000
MAX_DIGEST_TOKENS = 2_000
MAX_AWAITED_CALLS = 256

_LABEL_TOKENS = 12  # room to say that something was folded
# Shares of the point at which folding starts. What is kept, a summary and a digest must leave room for further turns.
_KEPT, _KEPT_FOR_A_CALL, _SUMMARY, _DIGEST = 0.45, 0.75, 0.25, 0.2


class Load(Value):
    messages: int = 0
    tokens: int = 0
    size: int = 0

    def plus(self, messages: Sequence[Message], sign: int = 1) -> "Load":
        return Load(
            messages=self.messages + sign * len(messages),
            tokens=self.tokens + sign * sum(message.tokens for message in messages),
            size=self.size + sign * sum(message.size for message in messages),
        )


@dataclass(frozen=True)
class Budget:
    limit: int
    fold_at: float

    @property
    def summary_tokens(self) -> int:
        return min(int(self.limit * self.fold_at * _SUMMARY), MAX_SUMMARY_TOKENS)

    @property
    def digest_tokens(self) -> int:
        return max(min(int(self.limit * self.fold_at * _DIGEST), MAX_DIGEST_TOKENS), _LABEL_TOKENS)

    def fullness(self, messages: int, tokens: int, size: int) -> float:
        """The share of the limit that is used, by whichever measure is nearest to it."""
        return max(tokens / self.limit, messages / MAX_CONTEXT_MESSAGES, size / MAX_CONTEXT_BYTES)


class Window:
    """The messages that are still verbatim. A cut is the position of the first one to keep.

    `awaited` holds calls that were folded before their results came. `resumed` says that the log began earlier.
    """

    def __init__(self, messages: Sequence[Message], awaited: Collection[str], *, resumed: bool) -> None:
        self._shapes = [message.shape for message in messages]
        self._tokens = [0, *accumulate(message.tokens for message in messages)]
        self._sizes = [0, *accumulate(message.size for message in messages)]
        self._resumed = resumed
        self._cuts, self._pending = _safe_cuts(self._shapes, awaited, resumed)

    def least_cut(self, wanted: int = 0) -> int:
        """The cut nearest before `wanted`, or else the first that leaves no result without its call."""
        turn = max((position for position, shape in enumerate(self._shapes) if shape.opens_turn), default=0)
        wanted = min([wanted, *(call for call in self._pending if call >= turn)])
        return self._cuts[max(bisect_right(self._cuts, wanted) - 1, 0)]

    def cut_to_fit(self, budget: Budget) -> int:
        """The cut that keeps the recent turns; failing that, the newest exchange; and failing that, nothing."""
        *cuts, everything = self._cuts
        cuts = [cut for cut in cuts if self._fullness(budget, cut, _LABEL_TOKENS if cut or self._resumed else 0) <= 1]
        if not cuts:
            return everything
        for call in self._pending:
            holding = cuts[: bisect_right(cuts, call)]
            if holding and self._fullness(budget, holding[-1]) <= budget.fold_at * _KEPT_FOR_A_CALL:
                cuts = holding
                break
        kept = budget.fold_at * _KEPT
        roomy = [cut for cut in cuts if self._fullness(budget, cut) <= kept] or cuts[-1:]
        turns = (cut for cut in roomy if self._shapes[cut].opens_turn and self._fullness(budget, cut) >= kept / 2)
        return next(turns, roomy[0])

    def _fullness(self, budget: Budget, cut: int, extra_tokens: int = 0) -> float:
        tokens, size = self._tokens[-1] - self._tokens[cut], self._sizes[-1] - self._sizes[cut]
        return budget.fullness(len(self._shapes) - cut, tokens + extra_tokens, size)


def still_awaited(awaited: Iterable[str], folded: Iterable[Message]) -> tuple[str, ...]:
    calls = dict.fromkeys(awaited)
    for message in folded:
        for call in message.shape.results:
            calls.pop(call, None)
        calls |= dict.fromkeys(sorted(message.shape.calls))
    return tuple(calls)[-MAX_AWAITED_CALLS:]


def _safe_cuts(shapes: Sequence[Shape], awaited: Collection[str], resumed: bool) -> tuple[list[int], list[int]]:
    """The cuts that part no call from its result, with the one past the end; and the calls that await results."""
    needs = list(range(len(shapes)))  # for each message, the earliest one that must stay with it; -1 is a folded one
    made: dict[str, int] = {}
    pending: dict[str, int] = {}
    reasoning = False
    for position, shape in enumerate(shapes):
        parallel = position and shape.calls and shapes[position - 1].calls
        if (shape.results and (position or resumed)) or parallel or (reasoning and shape.from_model):
            needs[position] = position - 1
        for call in shape.results:
            needs[position] = min(needs[position], made.get(call, -1 if call in awaited else position))
            pending.pop(call, None)
        for call in shape.calls:
            made[call] = pending[call] = position
        reasoning = shape.reasoning or (reasoning and shape.from_model)
    earliest = list(accumulate(reversed(needs), min))[::-1]
    return [*(cut for cut, need in enumerate(earliest) if need >= cut), len(shapes)], sorted(pending.values())
