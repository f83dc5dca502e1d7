"""When an agent is next polled."""

from agentkeep.backoff import backoff
from agentkeep.errors import AgentkeepError, Unavailable
from agentkeep.stores.backend import Backend
from agentkeep.stores.table import ABSENT, Write
from agentkeep.stores.work import Due
from agentkeep.sync.binding import POLL, Binding

FIRST_RETRY_SECONDS = 15
_EARLY_SECONDS = 2  # a job may start slightly before it is due, and must not then get the same turn again


def next_poll(binding: Binding, now: float) -> float:
    """The next regular poll. Each binding has its own moment in the interval, so agents woken together drift apart."""
    interval = binding.interval_seconds
    earliest = now + min(_EARLY_SECONDS, interval / 2)
    phase = int(binding.id, 16) % (interval * 1000) / 1000
    return earliest + (phase - earliest) % interval


def next_attempt(binding: Binding, error: AgentkeepError, now: float) -> float:
    """The next poll after a failure. An outage is retried early, with backoff, but never before the host allows."""
    if not isinstance(error, Unavailable):
        return next_poll(binding, now)
    failures = binding.failure.attempts if binding.failure else 0
    pause = backoff(failures, FIRST_RETRY_SECONDS, binding.interval_seconds, jitter=0)
    return now + max(pause, error.retry_after or 0)


def poll_by(backend: Backend, binding: Binding, at: float) -> list[Write]:
    """Bring the next poll forward. It is never put off, or an agent that saves all the time would never sync."""
    job = binding.job(POLL)
    due = Due.get(backend.table, job.key)
    if due is None:
        return [Due(job=job, at=at).put(ABSENT)]
    return [due.changed(at=at).put()] if at < due.at else []


def restart(backend: Backend, binding: Binding, now: float) -> list[Write]:
    """Start the timer if a suspension has stopped it. One that is running keeps its backoff."""
    job = binding.job(POLL)
    return [] if Due.get(backend.table, job.key) else [Due(job=job, at=now).put(ABSENT)]
