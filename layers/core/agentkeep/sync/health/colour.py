"""An agent's colour: one pure function of recorded facts and the time."""

from dataclasses import dataclass
from typing import NamedTuple

from agentkeep.stores.clock import moment
from agentkeep.sync.binding import Colour
from agentkeep.wording import plural


class Lag(NamedTuple):
    """How many commits or files are out of step, and since when."""

    amount: int = 0
    since: float | None = None


IN_STEP = Lag()


@dataclass(frozen=True)
class Facts:
    """What decides the colour. `failures` are sentences, the most telling first; `problem` is a fault in the rules.

    `looked_at` is when the host last answered.
    """

    observed: bool
    failures: tuple[str, ...] = ()
    ahead: Lag = IN_STEP
    behind: Lag = IN_STEP
    uncommitted: Lag = IN_STEP
    unproposed: Lag = IN_STEP
    problem: str | None = None
    looked_at: float | None = None


@dataclass(frozen=True)
class SyncHealth:
    """A colour and its reason. `until` is when time alone will change it: green to gray, or yellow to red."""

    state: Colour
    reason: str
    until: float | None = None


def health_of(facts: Facts, now: float, stale_after: float) -> SyncHealth:
    if facts.failures:
        return SyncHealth("red", facts.failures[0])
    if not facts.observed:
        return SyncHealth("gray", "Connected, and not yet synced or pulled.")
    lags = [
        (facts.uncommitted, "file", "uncommitted"),
        (facts.unproposed, "file", "not sent for review"),
        (facts.ahead, "commit", "not pushed"),
        (facts.behind, "commit", "not pulled"),
    ]
    lags = [each for each in lags if each[0].amount]
    if not lags:
        return _in_step(now if facts.looked_at is None else facts.looked_at, now, stale_after)
    since = min(now if lag.since is None else lag.since for lag, _, _ in lags)
    what = ", ".join(f"{plural(lag.amount, noun)} {state}" for lag, noun, state in lags)
    problem = f" {facts.problem}" if facts.problem else ""
    if now - since > stale_after:
        return SyncHealth("red", f"Out of step for more than {_span(stale_after)}: {what}.{problem}")
    return SyncHealth("yellow", f"{what}.{problem}", since + stale_after)


def _in_step(looked_at: float, now: float, stale_after: float) -> SyncHealth:
    """Green means that we looked."""
    if now - looked_at <= stale_after:
        return SyncHealth("green", "The agent and the repository agree.", looked_at + stale_after)
    return SyncHealth(
        "gray",
        f"The repository was last looked at on {moment(looked_at):%Y-%m-%d at %H:%M:%S} UTC, more than "
        f"{_span(stale_after)} ago. To look now, run: agentkeep git pull",
    )


def _span(seconds: float) -> str:
    for unit, length in (("hour", 3600), ("minute", 60)):
        if seconds % length == 0:
            return plural(seconds // length, unit)
    return plural(seconds, "second")
