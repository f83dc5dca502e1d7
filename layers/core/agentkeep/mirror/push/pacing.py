"""Rate limits on pushes to a repository: GitHub's advice, and any pause that a host has asked for."""

from agentkeep.hosts.repository import Repository
from agentkeep.stores.records import Record
from agentkeep.stores.table import Key

GITHUB_SECONDS_PER_PUSH = 10
GITHUB_BURST = 6


class Pace(Record):
    """A repository's token bucket, which is full again at `paid_until`. `pauses` end at a time, by credential name."""

    KEY = Key("pace#{repository}", "pace")
    repository: str
    paid_until: float = 0
    pauses: dict[str, float] = {}  # noqa: RUF012 (pydantic copies a default)

    def expiry(self) -> float:
        return max([self.paid_until, *self.pauses.values()]) + 60

    def allows_at(self, credential: str) -> float:
        return max(self.paid_until - (GITHUB_BURST - 1) * GITHUB_SECONDS_PER_PUSH, self.pauses.get(credential, 0))

    def after_push(self, repository: Repository, now: float) -> "Pace":
        if repository.host != "github.com":
            return self
        return self.changed(paid_until=max(self.paid_until, now) + GITHUB_SECONDS_PER_PUSH)

    def pausing(self, credential: str, now: float, seconds: float) -> "Pace":
        running = {name: until for name, until in self.pauses.items() if until > now}
        return self.changed(pauses=running | {credential: now + seconds})
