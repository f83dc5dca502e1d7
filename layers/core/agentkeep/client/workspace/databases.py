"""SQLite databases: reading one as it was at a single moment, while others write to it.

The database is never written to. Every way of copying keeps each page in its place, so a copy shares nearly all its
chunks with the one before, and the copy of a database at rest is the same byte for byte.
"""

import fcntl
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from urllib.parse import quote

from agentkeep.client.workspace.folder import Folder, pieces
from agentkeep.client.workspace.stamps import Stamp, settle, stamp_of
from agentkeep.snapshots.entries import SQLITE_HEADER, SQLITE_SIDE_FILES

_LOG_MAGIC = (b"\x37\x7f\x06\x82", b"\x37\x7f\x06\x83")
_LOG_HEADER_BYTES, _INDEX_HEADER_BYTES = 32, 48
_LOCK_START, _LOCK_BYTES = 1 << 30, 512
_ROUNDS, _TRIES_PER_ROUND, _PAUSE_SECONDS = 8, 400, 0.002


class Uncapturable(OSError):
    """No consistent copy could be made."""


class NotAtRest(Exception):
    """The database's own file is not all of it, or is being written."""


def is_database(folder: Folder, path: str) -> bool:
    return folder.head(path, len(SQLITE_HEADER)) == SQLITE_HEADER


def is_readable_database(folder: Folder, path: str) -> bool:
    """As `is_database`, but False for a file that cannot be read."""
    with suppress(OSError):
        return is_database(folder, path)
    return False


def log_stamp(folder: Folder, path: str) -> Stamp:
    """A stamp of the write-ahead log, which a commit changes while the database's file stays. Empty with no log.

    A commit shows only once it is in the log's index, which can be long after it was written, so that counts too.
    """
    log = folder.status(path + "-wal")
    if log is None or log.st_size <= _LOG_HEADER_BYTES or folder.head(path + "-wal", 4) not in _LOG_MAGIC:
        return ""
    return f" {log.st_mtime_ns} {log.st_size} {log.st_ino} {folder.head(path + '-shm', _INDEX_HEADER_BYTES).hex()}"


def in_use(folder: Folder, path: str) -> bool:
    """Whether another process holds one of SQLite's locks, as every open connection in write-ahead mode does."""
    try:
        file = folder.open(path, os.O_RDWR)
    except OSError:
        return False
    try:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, _LOCK_BYTES, _LOCK_START)
    except OSError as error:
        return isinstance(error, BlockingIOError | PermissionError)
    finally:
        os.close(file)
    return False


def at_rest(folder: Folder, path: str, file: int, status: os.stat_result) -> Iterator[bytes]:
    """The content of a database that nobody is writing, with no copy. It holds no lock, so no writer waits.

    If the file is whole at one moment, and its `status` from before then still stands, what was read is of that moment.
    Raises `NotAtRest`, perhaps part of the way through.
    """
    stamp = stamp_of(status)
    if not (settle(stamp) and _is_whole(folder, path, file)):
        raise NotAtRest
    for piece in chain(pieces(file, status.st_size), [b""]):  # one more look at the end, which may have come early
        if stamp_of(os.fstat(file)) != stamp:
            raise NotAtRest
        yield piece


def capture(folder: Folder, path: str, file: int, copy: Path) -> None:
    """Write the database that is open as `file` to `copy`, with all that was committed before this call."""
    if _is_logged(file) and not log_stamp(folder, path) and _copy_if_still(folder, path, file, copy, recover=False):
        return
    for _ in range(_ROUNDS):
        try:
            _copy_in_transaction(os.path.join(folder.path, path), file, copy)
            return
        except sqlite3.Error as error:
            busy = error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY
        # SQLite cannot read it: another program keeps it locked, a crash left it to be recovered, or it is damaged.
        with suppress(sqlite3.Error):
            if _copy_if_still(folder, path, file, copy, recover=True) and (not busy or _is_sound(copy)):
                return
    raise Uncapturable(0, "it is a SQLite database that is locked and changing, or whose log cannot be read")


def discard(copy: Path) -> None:
    for suffix in ("", *SQLITE_SIDE_FILES):
        Path(f"{copy}{suffix}").unlink(missing_ok=True)


def _is_logged(file: int) -> bool:
    return os.pread(file, 1, 18) == b"\2"


def _is_whole(folder: Folder, path: str, file: int) -> bool:
    """Whether the file holds every commit and nothing else. Without a log, a reader is let in only if it does."""
    if _is_logged(file):
        return not log_stamp(folder, path)
    with suppress(sqlite3.Error), _reading(os.path.join(folder.path, path), tries=1):
        return not _is_logged(file)
    return False


@contextmanager
def _reading(path: str, tries: int) -> Iterator[sqlite3.Connection]:
    """A connection within a read transaction."""
    address = f"file:{quote(os.fsencode(path))}?mode=ro"
    with closing(sqlite3.connect(address, uri=True, timeout=0, isolation_level=None)) as source:
        source.execute("BEGIN")
        # SQLite's own waiting backs off, and so keeps missing the short gaps that a busy writer leaves.
        for tries_left in reversed(range(tries)):
            try:
                source.execute("PRAGMA schema_version").fetchall()
                break
            except sqlite3.OperationalError as error:
                if not tries_left or error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                    raise
                time.sleep(_PAUSE_SECONDS)
        yield source


def _copy_in_transaction(path: str, file: int, copy: Path) -> None:
    discard(copy)
    with _reading(path, _TRIES_PER_ROUND) as source:
        if not _is_logged(file):
            _copy(file, copy)  # with a rollback journal, a reader's lock keeps the file as it is
            return
        with closing(sqlite3.connect(copy)) as target:
            target.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
            source.backup(target)


def _copy_if_still(folder: Folder, path: str, file: int, copy: Path, *, recover: bool) -> bool:
    """Copy with no lock. If nothing changed meanwhile, that is what a crash would leave, which SQLite can recover."""

    def stamps() -> dict[str, Stamp]:
        sides = {suffix: folder.status(path + suffix) for suffix in ("-wal", "-journal")}
        return {"": stamp_of(os.fstat(file))} | {suffix: stamp_of(side) for suffix, side in sides.items() if side}

    discard(copy)
    before = stamps()
    if not recover and log_stamp(folder, path):
        return False
    for stamp in before.values():
        settle(stamp)
    _copy(file, copy)
    sides = before.keys() - {""} if recover else set()
    for suffix in sides:
        with suppress(FileNotFoundError), open(folder.open(path + suffix), "rb") as side:
            _copy(side.fileno(), Path(f"{copy}{suffix}"))
    if stamps() != before:
        return False
    if sides:
        with closing(sqlite3.connect(copy)) as recovering:
            recovering.execute("PRAGMA schema_version").fetchall()
            recovering.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    return True


def _is_sound(copy: Path) -> bool:
    with closing(sqlite3.connect(copy)) as database:
        return bool(database.execute("PRAGMA quick_check(1)").fetchone() == ("ok",))


def _copy(file: int, copy: Path) -> None:
    with copy.open("wb") as target:
        target.writelines(pieces(file, os.fstat(file).st_size))
