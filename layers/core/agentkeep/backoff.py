"""Exponential backoff with jitter, for everything that is tried again."""

import math
import random


def backoff(retries: int, first: float, longest: float = math.inf, *, jitter: float = 1, growth: float = 2) -> float:
    """Seconds to pause after `retries` earlier pauses: `first`, growing up to `longest`.

    Up to the share `jitter` of that is taken off at random, so that rivals do not come back together.
    """
    return min(first * growth ** min(retries, 64), longest) * random.uniform(1 - jitter, 1)
