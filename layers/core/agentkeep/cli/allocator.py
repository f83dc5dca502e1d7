"""Keeping a process that moves large files as small as the data that it really holds."""

import ctypes
import sys

_M_ARENA_MAX = -8


def share_one_arena() -> None:
    """Limit glibc's malloc to one arena. Call this before any thread starts.

    glibc spreads threads over eight arenas a core, and each keeps the megabytes of buffers that passed through it. That
    triples an export's peak. Python's threads take turns anyway, so sharing costs them little.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_ARENA_MAX, 1)
