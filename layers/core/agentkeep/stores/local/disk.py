"""Files that are private, appear whole or not at all, and survive a power cut."""

import errno
import os
import re
import sqlite3
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
from urllib.parse import unquote

from agentkeep.errors import Corrupt, Invalid, Unavailable
from agentkeep.stores.fsync import fsync

_FILE_MARK = ",f"
_ESCAPED = re.compile(r"[^a-z0-9._=@+-]+|^\.")
_MAX_NAME_BYTES = 255
_PLACE_ATTEMPTS = 20


@contextmanager
def disk_errors(path: Path) -> Iterator[None]:
    """Report trouble with the disk as an error that names the place and the cause."""
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        if full or getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
            raise Unavailable(f"Cannot write to {path}: {cause}. Free some space there.", code="disk_full") from error
        raise Unavailable(
            f"Cannot use {path}: {cause}. Check the disk and the permissions, or set AGENTKEEP_HOME to another folder."
        ) from error
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise
        raise Corrupt(f"{path} is damaged: {error}. Restore it from a backup.") from error


def make_folder(path: Path) -> None:
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
        fsync(path.parent)


class FileStore:
    """Files by slash-separated key.

    Names are escaped, so that no key leaves the folder and `A` differs from `a` on every file system.
    A file's name ends in a mark, so that `a` and `a/b` can both exist.
    """

    def __init__(self, root: Path, staging: Path) -> None:
        self.root = root
        self._staging = staging

    def write(self, key: str, chunks: Iterable[bytes], modified_at: float | None = None) -> int:
        """Write a file whole, and return its size. An error from `chunks` passes through, and leaves nothing behind."""
        target = self._path(key)
        with disk_errors(self.root):
            descriptor, staged = tempfile.mkstemp(dir=self._staging)
        try:
            size = sum(self._append(descriptor, chunk) for chunk in chunks)
            with disk_errors(self.root):
                if modified_at is not None:
                    os.utime(descriptor, (modified_at, modified_at))
                os.fsync(descriptor)
                _place(staged, target)
        except BaseException:
            with suppress(OSError):
                os.unlink(staged)
            raise
        finally:
            os.close(descriptor)
        return size

    def open(self, key: str) -> IO[bytes] | None:
        with disk_errors(self.root), suppress(FileNotFoundError):
            return self._path(key).open("rb")
        self._require_root()
        return None

    def stat(self, key: str) -> os.stat_result | None:
        with disk_errors(self.root), suppress(FileNotFoundError):
            return self._path(key).stat()
        self._require_root()
        return None

    def keys(self, prefix: str) -> list[str]:
        """The keys that start with `prefix`, in order."""
        *folders, _ = prefix.split("/")
        start = self.root.joinpath(*map(_escape, folders))
        with disk_errors(self.root):
            found = list(_walk(start, "".join(f"{name}/" for name in folders), prefix))
        self._require_root()
        return sorted(found)

    def delete(self, keys: Iterable[str]) -> None:
        paths = [self._path(key) for key in keys]
        with disk_errors(self.root):
            for path in paths:
                path.unlink(missing_ok=True)
            for folder in {path.parent for path in paths}:
                with suppress(FileNotFoundError):
                    fsync(folder)
                self._prune(folder)

    def clear_staging(self, idle_seconds: float) -> None:
        """Delete the half-written files that killed processes left."""
        with disk_errors(self._staging):
            for path in self._staging.iterdir():
                with suppress(FileNotFoundError):
                    if path.stat().st_ctime < time.time() - idle_seconds:
                        path.unlink()

    def _path(self, key: str) -> Path:
        names = [_escape(name) for name in key.split("/")]
        names[-1] += _FILE_MARK
        if max(map(len, names)) > _MAX_NAME_BYTES:
            raise Invalid(f"A part of {key[:100]!r} is too long for a file's name. Use a shorter name.")
        return self.root.joinpath(*names)

    def _require_root(self) -> None:
        """Raise if the whole folder is gone: that is an outage, and must not look like a missing file."""
        with disk_errors(self.root):
            self.root.stat()

    def _append(self, descriptor: int, chunk: bytes) -> int:
        rest = memoryview(chunk)
        with disk_errors(self.root):
            while rest:
                rest = rest[os.write(descriptor, rest) :]
        return len(chunk)

    def _prune(self, folder: Path) -> None:
        with suppress(OSError):  # the first folder that is not empty ends it
            while folder != self.root:
                folder.rmdir()
                folder = folder.parent


def _escape(name: str) -> str:
    return _ESCAPED.sub(lambda match: "%" + match[0].encode(errors="surrogatepass").hex("%"), name) or "%"


def _place(staged: str, target: Path) -> None:
    for attempts_left in reversed(range(_PLACE_ATTEMPTS)):
        try:
            make_folder(target.parent)
            os.replace(staged, target)
            break
        except (FileNotFoundError, FileExistsError):  # a delete pruned the folder just after it was made
            if not attempts_left:
                raise
    with suppress(FileNotFoundError):  # the file has been deleted already
        fsync(target.parent)


def _walk(folder: Path, base: str, prefix: str) -> Iterator[str]:
    try:
        entries = list(os.scandir(folder))
    except FileNotFoundError:
        return
    for entry in entries:
        key = base + unquote(entry.name.removesuffix(_FILE_MARK))
        if not key.startswith(prefix):
            continue
        if entry.name.endswith(_FILE_MARK):
            yield key
        elif entry.is_dir():
            yield from _walk(Path(entry.path), f"{key}/", prefix)
