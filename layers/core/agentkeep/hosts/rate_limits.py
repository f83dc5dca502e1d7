"""How long a git host, or GitHub's API, asks to be left alone."""

import math
import re
from collections.abc import Mapping

from agentkeep.network import retry_after, seconds_until

MAX_WAIT_SECONDS = 3600  # GitHub's longest rate-limit window
DEFAULT_WAIT_SECONDS = 60  # what GitHub asks for when a rate limit names no time


def requested_wait(headers: Mapping[str, str]) -> int | None:
    """Whole seconds, from `Retry-After` or else from the reset of a limit that is used up. None if neither is sent."""
    wait, reset = retry_after(headers), headers.get("X-RateLimit-Reset", "")
    used_up = headers.get("X-RateLimit-Remaining", "0" if reset else None) == "0"
    if wait is None and used_up and re.fullmatch(r"[0-9]{1,15}(\.[0-9]+)?", reset):
        wait = seconds_until(float(reset), headers)
    if wait is None:
        return DEFAULT_WAIT_SECONDS if used_up or headers.get("Retry-After") else None
    return min(max(math.ceil(wait), 1), MAX_WAIT_SECONDS)
