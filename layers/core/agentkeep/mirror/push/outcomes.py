"""Whether and when a push is retried. Pure functions of the mirror as it was sent, and as it is now."""

import re

from agentkeep.backoff import backoff
from agentkeep.errors import AgentkeepError, BadConfig, Forbidden, HostDenied, HostUnreachable, Unavailable
from agentkeep.mirror.record import Mirror, Trouble, TroubleKind
from agentkeep.rules.threats import redact

FIRST_BACKOFF_SECONDS = 0.5
MAX_BACKOFF_SECONDS = 300

_BY_POLICY = re.compile(r"declined|GH0\d\d")
_PASSING = re.compile(
    r"\Afailed to update ref\Z|\.lock\b|but expected|reference already exists|internal server error|no space left"
    r"|unable to (create|write|migrate)|timed out|try again|temporar",
    re.IGNORECASE,
)


def after_success(sent: Mirror, current: Mirror, read_at: float, now: float, mark: str | None = None) -> Mirror:
    """The mirror once the host has taken `sent.head`. Saves made since `read_at` are still unpushed.

    `mark` is that of the credential, in case an agent with another one joins the branch while the host is down.
    """
    if mark and sent.saved_by and not (current.mixed or current.syncing):
        current = current.changed(writers={sent.saved_by: mark})
    if (current.remote_head, current.replaced) != (sent.remote_head, sent.replaced):
        return current  # A fetch, or the owner's choice, is newer than this push.
    left = 0 if current.head == sent.head else max(current.unpushed - sent.unpushed, 1)
    created = current.created_branch or sent.remote_head is None
    after = current.changed(remote_head=sent.head, created_branch=created, contacted_at=now, trouble=None)
    return after.changed(unpushed_since=None).with_unpushed(left, read_at)


def after_deletion(sent: Mirror, current: Mirror) -> Mirror:
    """The mirror once the host has deleted the branch that was given up. A fetch may have seen it go."""
    if current.remote_head != sent.remote_head:
        return current
    return current.changed(remote_head=None, given_up=None, trouble=None)


def after_failure(
    sent: Mirror, current: Mirror, kind: TroubleKind, reason: str, now: float, pause: float = 0
) -> Mirror:
    """The mirror with a failed push recorded. An outage is retried with backoff; a refusal waits for a new save."""
    earlier = current.trouble
    if not current.unpushed or current.halted or current.replaced != sent.replaced:
        return current
    attempts = earlier.attempts + 1 if earlier else 1
    next_attempt = None
    if kind in ("unreachable", "rate_limited"):
        next_attempt = now + max(backoff(attempts - 1, FIRST_BACKOFF_SECONDS, MAX_BACKOFF_SECONDS, jitter=0), pause)
    elif current.head != sent.head or earlier != sent.trouble:
        next_attempt = now  # A save or a request came meanwhile, and has not had its attempt.
    trouble = Trouble(kind=kind, reason=redact(reason), at=now, attempts=attempts, next_attempt=next_attempt)
    return current.changed(trouble=trouble, writers={} if kind == "denied" and not current.mixed else current.writers)


def kind_of_error(error: AgentkeepError) -> TroubleKind:
    if isinstance(error, HostUnreachable) and error.retry_after:
        return "rate_limited"
    if isinstance(error, Unavailable):
        return "unreachable"
    return "denied" if isinstance(error, HostDenied | Forbidden | BadConfig) else "failed"


def kind_of_refusal(reason: str) -> TroubleKind:
    """Tell a rejection from a passing fault: a host also refuses a branch for a held lock or a full disk."""
    return "unreachable" if _PASSING.search(reason) and not _BY_POLICY.search(reason) else "rejected"
