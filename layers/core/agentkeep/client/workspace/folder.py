"""A folder on disk, reached only through descriptors: no symlink in it is ever followed, even a brand new one."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Self

from agentkeep.client.workspace.open_files import Writers, writers_of
from agentkeep.errors import Invalid

_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY | os.O_CLOEXEC
_PIECE_BYTES = 1 << 20
_EXPECTED_BYTES = 128 << 10
_SAMPLED = 32
_MARK = "user.agentkeep.folder"
_TURN = "user.agentkeep.turn."


class Folder:
    """An open folder, for one thread at a time. `path` itself may be a link, or be `opened` already."""

    def __init__(self, path: str | os.PathLike[str], *, opened: int | None = None) -> None:
        self.path = os.path.realpath(path)
        try:
            self._root = os.open(self.path, _DIRECTORY) if opened is None else opened
        except OSError as error:
            raise Invalid(
                f"Cannot open the folder {os.fspath(path)}: {error.strerror}. Nothing was changed; check the path.",
                code="unreadable_folder",
            ) from None
        self._open: list[tuple[str, int]] = []
        self._current = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close_from(0)
        os.close(self._root)

    def identity(self) -> str:
        """An id that tells this folder from a later one at its path. An inode cannot, since it is often used again."""
        if hasattr(os, "getxattr"):
            try:
                if _MARK not in os.listxattr(self._root):
                    os.setxattr(self._root, _MARK, os.urandom(16).hex().encode())
                return os.getxattr(self._root, _MARK).hex()
            except OSError:
                pass  # the folder is read-only, or its file system has no attributes
        status = os.fstat(self._root)
        return f"{status.st_ino}-{getattr(status, 'st_birthtime', '')}"

    def turn(self, agent_id: str) -> str:
        """The id of the last save or restore for an agent, whichever state it used. Empty if that is not known."""
        if hasattr(os, "getxattr"):
            with suppress(OSError):
                return os.getxattr(self._root, _TURN + agent_id).decode(errors="replace")
        return ""

    def set_turn(self, agent_id: str, turn: str) -> None:
        if hasattr(os, "setxattr"):
            with suppress(OSError):
                os.setxattr(self._root, _TURN + agent_id, turn.encode())

    def directory(self, path: str) -> int:
        """A descriptor of a folder within this one. It is good until the next call."""
        if path != self._current:
            self._current = "\0"
            names = path.split("/") if path else []
            shared = 0
            while shared < min(len(names), len(self._open)) and self._open[shared][0] == names[shared]:
                shared += 1
            self._close_from(shared)
            for name in names[shared:]:
                self._open.append((name, os.open(name, _DIRECTORY | os.O_NOFOLLOW, dir_fd=self._innermost())))
            self._current = path
        return self._innermost()

    def locate(self, path: str) -> tuple[int, str]:
        """The descriptor of a path's folder, and its name there."""
        parent, _, name = path.rpartition("/")
        return self.directory(parent), name

    def status(self, path: str) -> os.stat_result | None:
        try:
            directory, name = self.locate(path)
            return os.stat(name, dir_fd=directory, follow_symlinks=False)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def open(self, path: str, flags: int = os.O_RDONLY) -> int:
        """Open a regular file. Anything that has taken its place, a pipe for one, counts as not found."""
        return self.open_with_status(path, flags)[0]

    def open_with_status(self, path: str, flags: int = os.O_RDONLY) -> tuple[int, os.stat_result]:
        directory, name = self.locate(path)
        file = os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_CLOEXEC, dir_fd=directory)
        if not stat.S_ISREG((status := os.fstat(file)).st_mode):
            os.close(file)
            raise FileNotFoundError(path)
        return file, status

    def exists(self, path: str) -> bool:
        try:
            return self.status(path) is not None
        except OSError:
            return False

    def writers(self, path: str) -> Writers:
        """Whether some process has a file open for writing. Nobody has what is gone, or is no file."""
        try:
            status = self.status(path)
            if status is None or not stat.S_ISREG(status.st_mode):
                return "none"
            file = self.open(path)
        except OSError:
            return "unknown"
        try:
            return writers_of(file, status)
        finally:
            os.close(file)

    def may_read(self, path: str) -> bool:
        """Whether a file may be readable: false only if reading is sure to be denied."""
        try:
            os.close(self.open(path))
        except OSError as error:
            return not isinstance(error, PermissionError)
        return True

    def prefetch(self, paths: Sequence[str]) -> None:
        """Have the disk begin to read some files. It serves many such requests at once, where reads take turns."""
        if not hasattr(os, "posix_fadvise") or all(map(self._is_cached, paths[::_SAMPLED])):
            return
        for path in paths:
            with suppress(OSError):  # reading it reports this
                file = self.open(path)
                try:
                    os.posix_fadvise(file, 0, _EXPECTED_BYTES, os.POSIX_FADV_WILLNEED)
                finally:
                    os.close(file)

    def head(self, path: str, size: int) -> bytes:
        """A file's first bytes; none if it is gone."""
        try:
            file = self.open(path)
        except FileNotFoundError:
            return b""
        try:
            return os.pread(file, size, 0)
        finally:
            os.close(file)

    def _is_cached(self, path: str) -> bool:
        if hasattr(os, "RWF_NOWAIT"):
            with suppress(OSError), open(self.open(path), "rb", buffering=0) as file:
                os.preadv(file.fileno(), [bytearray(1)], 0, os.RWF_NOWAIT)
                return True
        return False

    def _innermost(self) -> int:
        return self._open[-1][1] if self._open else self._root

    def _close_from(self, depth: int) -> None:
        while len(self._open) > depth:
            os.close(self._open.pop()[1])


def kept_mode(mode: int) -> int:
    """The mode to keep. A file's owner is not kept, so setuid and setgid would lend it the restorer's rights."""
    return mode & 0o1777


def pieces(file: int, size: int) -> Iterator[bytes]:
    """Read a file in pieces, up to `size` bytes, so that one that keeps growing is still read to an end."""
    offset = 0
    while offset < size and (piece := os.pread(file, min(_PIECE_BYTES, size - offset), offset)):
        offset += len(piece)
        yield piece
