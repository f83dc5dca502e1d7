"""Finding what changed in a folder. Only regular files are opened, and only those whose `stat` differs."""

import hashlib
import os
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from agentkeep.client.disk import until_settled
from agentkeep.errors import Violation
from agentkeep.rules.config import MemoryConfig
from agentkeep.rules.paths import folders_of, path_problem, shown

Changes = Mapping[str, bytes | None]

TEMPORARY_PREFIX = ".agentkeep-tmp-"
# A file past its limit is still read up to this size, so that it can be held and saved once the limit is raised.
MAX_HELD_FILE_BYTES = 8 * 2**20
MAX_CHANGE_BYTES = 45 * 2**20  # in base64, this just fits the service's largest request
_BYTES_PER_ENTRY = 256  # so that a flood of empty files meets that limit too


class Stamp(NamedTuple):
    """What a file held when it last matched the memory. While `signature` holds, the file need not be read."""

    sha256: str
    size: int
    signature: str = ""

    @classmethod
    def of(cls, content: bytes, signature: str = "") -> "Stamp":
        return cls(hashlib.sha256(content).hexdigest(), len(content), signature)

    def describes(self, content: bytes) -> bool:
        return self.size == len(content) and self.sha256 == hashlib.sha256(content).hexdigest()


Index = dict[str, Stamp]


@dataclass
class Scan:
    """How a folder differs from its index.

    `obstacles` are what no save can carry, and nothing at or below one counts as deleted. `torn` files are empty
    because a power failure kept their names and lost their content. That is no change.
    """

    changes: dict[str, bytes | None] = field(default_factory=dict)
    obstacles: dict[str, Violation] = field(default_factory=dict)
    torn: list[str] = field(default_factory=list)

    def obstructs(self, path: str) -> bool:
        return any(each in self.obstacles for each in (path, *folders_of(path)))


def signature_of(status: os.stat_result) -> str:
    """Empty for a file so fresh that another write could fall within the same tick of the disk's clock."""
    if until_settled(status.st_ctime_ns) > 0:
        return ""
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def written_signature(status: os.stat_result) -> str:
    """The start of the signature of a file that was just written. It vouches for no content, but shows a torn file."""
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:"


def scan(folder: Path, index: Index, config: MemoryConfig | None = None) -> Scan:
    """How `folder` differs from `index`, whose signatures are renewed on the way."""
    found, seen, room = Scan(), set(), MAX_CHANGE_BYTES
    for path, entry in _entries(folder, index, found):
        try:
            status, known = entry.stat(follow_symlinks=False), index.get(path)
            signature = signature_of(status)
            if known and signature and known.signature == signature:
                seen.add(path)
            elif known and _is_torn(known, status):
                seen.add(path)
                found.torn.append(path)
            elif violation := _unfit(path, status, known, config, room):
                found.obstacles[path] = violation
            else:
                content = _read(entry.path, status.st_size)
                seen.add(path)
                if known and known.describes(content):
                    index[path] = known._replace(signature=signature or known.signature)
                else:
                    found.changes[path] = content
                    room -= len(content) + _BYTES_PER_ENTRY
        except FileNotFoundError:
            continue
        except OSError as error:
            found.obstacles[path] = _unreadable(path, error)
    found.changes.update({path: None for path in index if path not in seen and not found.obstructs(path)})
    return found


def _is_torn(known: Stamp, status: os.stat_result) -> bool:
    """A program that empties a file moves its time. A disk that counts only whole seconds may hide that."""
    if status.st_size or not known.size or not status.st_mtime_ns % 1_000_000_000:
        return False
    return known.signature.startswith(f"{status.st_ino}:{known.size}:{status.st_mtime_ns}:")


def _entries(folder: Path, index: Index, found: Scan) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Everything but folders. A folder with a bad name, such as `.git`, is one obstacle and is not entered."""
    prefixes = [""]
    while prefixes:
        prefix = prefixes.pop()
        try:
            entries = sorted(os.scandir(folder / prefix), key=lambda entry: entry.name)
        except OSError as error:
            if not prefix:
                raise
            found.obstacles[prefix[:-1]] = _unreadable(prefix[:-1], error)
            continue
        for entry in entries:
            path = prefix + entry.name
            if entry.name.startswith(TEMPORARY_PREFIX):
                continue
            if path not in index and (problem := path_problem(path)):
                found.obstacles[path] = Violation("path", path.encode(errors="backslashreplace").decode(), problem)
            elif entry.is_dir(follow_symlinks=False):
                prefixes.append(f"{path}/")
            else:
                yield path, entry


def _unfit(
    path: str, status: os.stat_result, known: Stamp | None, config: MemoryConfig | None, room: int
) -> Violation | None:
    if not stat.S_ISREG(status.st_mode):
        kind = "a symlink" if stat.S_ISLNK(status.st_mode) else "a pipe, socket or device"
        return Violation("path", path, f"{shown(path)} is {kind}, and a memory holds only regular files. Remove it.")
    size = status.st_size
    if known and size == known.size:
        return None
    if config and size > max(config.max_file_size, MAX_HELD_FILE_BYTES, known.size if known else 0):
        message = (
            f'{path} is {size:,} bytes; max-file-size for memory "{config.id}" is {config.max_file_size:,}. '
            "Move it out of the folder; a workspace takes files of any size."
        )
        return Violation("max-file-size", path, message, limit=config.max_file_size, actual=size)
    if size + _BYTES_PER_ENTRY > room:
        message = f"{path} takes this save past {MAX_CHANGE_BYTES:,} bytes of files. Save in several steps."
        return Violation("max-patch-size", path, message, limit=MAX_CHANGE_BYTES, actual=size)
    return None


def _read(path: str, size: int) -> bytes:
    """The flags and the bound matter if the file is swapped for a link or a pipe, or grows, after its `stat`."""
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        return file.read(size) or b""


def _unreadable(path: str, error: OSError) -> Violation:
    return Violation("path", path, f"{shown(path)} cannot be read: {error.strerror}. Make it readable, or remove it.")
