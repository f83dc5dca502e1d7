"""Stamps: the parts of a file's status that show, without reading it, that it has not changed."""

import os
import time
from typing import Literal, NamedTuple

from agentkeep.client.disk import FINE_TICK_NS, tick_of, until_settled
from agentkeep.snapshots.entries import Entry

Stamp = str
"""A file's change time, which no program can set back, its modification time, size, inode and mode, as words.

A database's goes on with its log's. A folder's has only its time and mode. The empty stamp matches nothing.
"""
Doubt = Literal["", "racy", "open"]
"""Why a file may change and keep its stamp: it was read too soon after a write, or while open for writing."""

_WORTH_WAITING_NS = 2 * FINE_TICK_NS
_FOLDER = "folder"


class StampedEntry(NamedTuple):
    """What is at a path on disk, with the stamp that it had before it was read."""

    entry: Entry
    stamp: Stamp = ""
    doubt: Doubt = ""


def stamp_of(status: os.stat_result) -> Stamp:
    return f"{status.st_ctime_ns} {status.st_mtime_ns} {status.st_size} {status.st_ino} {status.st_mode}"


def folder_stamp(mtime_ns: int, mode: int) -> Stamp:
    return f"{_FOLDER} {mtime_ns} {mode & 0o7777}"


def stamped_folder(entry: Entry) -> StampedEntry:
    return StampedEntry(entry, folder_stamp(entry.mtime_ns, entry.mode))


def is_folder(stamp: Stamp) -> bool:
    return stamp.startswith(_FOLDER)


def alike(stamp: Stamp, other: Stamp) -> bool:
    """Compare stamps, less what a restore can itself move: the change time, by a hard link, and a log's index."""
    return stamp.split()[1:8] == other.split()[1:8]


def grew(before: Stamp, after: Stamp) -> bool:
    """Whether both are stamps of one file, which has become longer."""
    old, new = before.split()[2:5], after.split()[2:5]
    return len(old) == len(new) == 3 and old[1:] == new[1:] and old[0].isdecimal() and int(old[0]) < int(new[0])


def settle(stamp: Stamp, seen_at: int | None = None) -> bool:
    """Wait until any further write would change this stamp, and say whether that is now so.

    A stamp may stand for what is read only if the reading began after that. It was taken no later than `seen_at`, by
    `time.monotonic_ns`, or by default just now.
    """
    changed_ns = int(stamp.partition(" ")[0])
    wait, tick = until_settled(changed_ns), tick_of(changed_ns)
    if wait > tick:
        # A change in the future: the clock was set back, or is not the file system's. Its tick has begun all the same.
        wait = tick - (0 if seen_at is None else time.monotonic_ns() - seen_at)
    elif wait > _WORTH_WAITING_NS:
        return False
    if wait > 0:
        time.sleep(wait / 1e9)
    return True
