"""A real clock that a test can push forward."""

from agentkeep.stores.clock import Clock


class SkippingClock(Clock):
    def __init__(self):
        self._skipped = 0

    def now(self):
        return super().now() + self._skipped

    def advance(self, seconds):
        self._skipped += seconds
