"""Stamps: the parts of a file's status that show, without reading it, that it has not changed."""

import os
import time

from agentkeep.client.disk import FINE_TICK_NS, until_settled

Stamp = tuple[int | str, ...]
"""Begins with the time of the last change, which no program can set back."""

_WORTH_WAITING_NS = 2 * FINE_TICK_NS


def stamp_of(status: os.stat_result) -> Stamp:
    return (status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino, status.st_mode)


def settle(stamp: Stamp) -> bool:
    """Wait until any further write would change this stamp, and say whether that is now so.

    A stamp may stand for what is read only if the reading began after that.
    """
    wait = until_settled(int(stamp[0]))
    if 0 < wait <= _WORTH_WAITING_NS:
        time.sleep(wait / 1e9)
    return wait <= _WORTH_WAITING_NS
