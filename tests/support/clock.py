"""A real clock that a test can push forward."""

from agentkeep.stores.clock import Clock


class SkippingClock(Clock):
    def __init__(self):
        self._skipped = 0

    def now(self):
        return super().now() + self._skipped

    def advance(self, seconds):
        self._skipped += seconds


class HurriedClock(SkippingClock):
    """Sleeping skips ahead, so a backoff takes no time."""

    def sleep(self, seconds):
        self.advance(max(seconds, 0))
