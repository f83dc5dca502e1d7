"""Knowing, without reading it, that a file has not changed."""

import os
import time

Stamp = tuple[int | str, ...]
"""Begins with the time of the last change, which no program can set back."""

_FINE_TICK_NS = 20_000_000
_COARSE_TICK_NS = 2_000_000_000


def stamp_of(status: os.stat_result) -> Stamp:
    return (status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino, status.st_mode)


def settle(stamp: Stamp) -> bool:
    """Wait until any further write would change this stamp, and say whether that is now so.

    File systems read a clock that moves in ticks, so a second write within one tick leaves the same times behind.
    A stamp may stand for what is read only if the reading began after its tick.
    """
    changed = int(stamp[0])
    tick = _FINE_TICK_NS if changed % 1_000_000_000 else _COARSE_TICK_NS
    wait = changed + tick - time.time_ns()
    if 0 < wait <= 2 * _FINE_TICK_NS:
        time.sleep(wait / 1e9)
    return wait <= 2 * _FINE_TICK_NS
