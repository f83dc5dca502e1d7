"""Wakes this process's queue receivers, so that they need to poll only for what other processes send."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


class Wakeup:
    """A signal to one queue's receivers. They poll one at a time, and skip what another has just found empty."""

    def __init__(self, poll_seconds: float) -> None:
        self._poll_seconds = poll_seconds
        self._changed = threading.Condition()
        self._rings = 0
        self._interrupts = 0
        self._looking = threading.Lock()
        self._empty_at_ring, self._empty_until = -1, 0.0

    def ring(self) -> None:
        """There may be something to take now."""
        with self._changed:
            self._rings += 1
            self._changed.notify_all()

    def interrupt(self) -> None:
        """End every wait that has begun."""
        with self._changed:
            self._interrupts += 1
            self.ring()

    def wait_for(self, take: Callable[[], T | None], timeout: float) -> T | None:
        """The first thing that `take` returns, or None after `timeout` seconds or an interrupt."""
        deadline = time.monotonic() + timeout
        interrupts = self._interrupts
        while True:
            rings = self._rings
            if self._interrupts != interrupts:
                return None
            if (taken := self._look(take) if timeout else take()) is not None:
                return taken
            if (left := deadline - time.monotonic()) <= 0:
                return None
            with self._changed:
                if self._rings == rings:
                    self._changed.wait(min(left, self._poll_seconds))

    def _look(self, take: Callable[[], T | None]) -> T | None:
        with self._looking:
            rings, now = self._rings, time.monotonic()
            if rings == self._empty_at_ring and now < self._empty_until:
                return None
            if (taken := take()) is None:
                self._empty_at_ring, self._empty_until = rings, now + self._poll_seconds
            return taken
