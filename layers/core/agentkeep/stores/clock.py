"""Time, as something that is passed in."""

import time
from datetime import UTC, datetime


class Clock:
    def now(self) -> float:
        """Seconds since the epoch."""
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(max(seconds, 0))


def moment(seconds: float) -> datetime:
    """A stored time as answers show it."""
    return datetime.fromtimestamp(seconds, UTC)
