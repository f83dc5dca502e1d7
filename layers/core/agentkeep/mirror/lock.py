"""Letting one writer at a time change a mirror. This only saves work: compare-and-swap remains the guard."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import TypeVar
from weakref import WeakValueDictionary

from agentkeep.agents.signing import SigningMarker, knowing
from agentkeep.backoff import backoff
from agentkeep.errors import Unavailable
from agentkeep.mirror.record import Mirror, MirrorKey
from agentkeep.stores.backend import Backend
from agentkeep.stores.records import Record
from agentkeep.stores.table import ConditionFailed, Key

T = TypeVar("T")

LOCK_SECONDS = 4.0
WAIT_SECONDS = 20.0

_locks: "WeakValueDictionary[str, threading.Lock]" = WeakValueDictionary()
_locks_guard = threading.Lock()


class MirrorLock(Record):
    """A lock between processes, which lapses at `until`."""

    KEY = Key("{mirror.partition}", "lease")
    mirror: Key
    until: float

    def expiry(self) -> float:
        return self.until + 60


def exclusively(
    backend: Backend, key: MirrorKey, attempt: Callable[[Mirror], T], *, seconds: float = WAIT_SECONDS
) -> T:
    """Call `attempt` with the current mirror, and again whenever its transaction loses on the mirror's row.

    Threads queue on a lock in memory, and processes on a `MirrorLock`, which is taken only under contention: a lone
    saver pays nothing for it. After `seconds` of waiting this raises `Unavailable`. `attempt` must not call this again,
    and should contact no host. A `ConditionFailed` for other rows is the caller's to handle.
    """
    deadline = time.monotonic() + seconds
    with one_thread(key.digest, seconds):
        contended, waits = False, 0
        while time.monotonic() < deadline:
            blanks = Mirror(identity=key), MirrorLock(mirror=key.row, until=0), SigningMarker(owner=key.owner)
            mirror, held, signing = Record.get_or_blank(backend.table, *blanks)
            if held.until > backend.clock.now():
                contended, waits = True, waits + 1
                backend.clock.sleep(backoff(waits, 0.01, 0.2, jitter=0.5, growth=1.5))
                continue
            try:
                with knowing(signing), _locked(backend, mirror, held) if contended else nullcontext():
                    return attempt(mirror)
            except ConditionFailed as failure:
                if {key.row, held.key}.isdisjoint(failure.keys):
                    raise
                contended = True
    raise _busy()


@contextmanager
def one_thread(name: str, seconds: float) -> Iterator[None]:
    """Let one thread of this process at a time do the work called `name`."""
    with _locks_guard:
        lock = _locks.setdefault(name, threading.Lock())
    if not lock.acquire(timeout=seconds):
        raise _busy()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _locked(backend: Backend, mirror: Mirror, expired: MirrorLock) -> Iterator[None]:
    held = expired.changed(until=backend.clock.now() + LOCK_SECONDS)
    put = held.put()
    backend.table.transact(put, mirror.check())
    try:
        yield
    finally:
        with suppress(ConditionFailed, Unavailable):  # It has run out, or soon will.
            backend.table.transact(held.after(put).delete())


def _busy() -> Unavailable:
    return Unavailable(
        "Too many writers are changing this branch at once. Nothing was written; try again.", code="busy", retry_after=1
    )
