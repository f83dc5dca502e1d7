"""Writing into a mount. No link is followed, so nothing lands outside it, whatever the service or the agent did."""

import os
import shutil
import time
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from agentkeep.client.disk import FINE_TICK_NS
from agentkeep.client.mounts.scanning import TEMPORARY_PREFIX, Changes, Index, Stamp, written_signature
from agentkeep.rules.paths import folders_of, path_problem, shown

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def apply(folder: Path, index: Index, changes: Changes) -> dict[str, str]:
    """Make these changes in `folder` and in `index`. Return the paths that cannot be mounted, each with a sentence.

    Such a path stays out of the index, so that its absence is never taken for a deletion.
    """
    for path, content in changes.items():
        if content is None and path in index:
            del index[path]
            _remove(folder, path)
    new = [path for path, content in changes.items() if content is not None and path not in index]
    left_out = {path: problem for path in new if (problem := path_problem(path) or _reserved(path))}
    if new and ignores_case(folder):
        left_out |= _twins(index, (path for path in new if path not in left_out))
    written = {}
    for path, content in changes.items():
        if content is None or path in left_out or (path in index and index[path].describes(content)):
            continue
        try:
            written[path] = content, write(folder, path, content)
        except (NotADirectoryError, IsADirectoryError):
            index.pop(path, None)
            left_out[path] = f"Something else lies where {shown(path)} belongs."
    index.update({path: Stamp.of(content, written_signature(status)) for path, (content, status) in written.items()})
    return left_out


def write(folder: Path, path: str, content: bytes) -> os.stat_result:
    """Replace one file atomically. It is dated a tick back, so that any later write is sure to move its time."""
    temporary, name = TEMPORARY_PREFIX + os.urandom(6).hex(), path.rpartition("/")[2]
    with _parent(folder, path, create=True) as parent:
        try:
            with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=parent), "wb") as file:
                file.write(content)
                file.flush()
                written = time.time_ns() - FINE_TICK_NS
                os.utime(file.fileno(), ns=(written, written))
            try:
                os.replace(temporary, name, src_dir_fd=parent, dst_dir_fd=parent)
            except IsADirectoryError:
                _remove_if_hollow(folder / path)
                os.replace(temporary, name, src_dir_fd=parent, dst_dir_fd=parent)
        except OSError:
            with suppress(FileNotFoundError):
                os.unlink(temporary, dir_fd=parent)
            raise
        return os.stat(name, dir_fd=parent, follow_symlinks=False)


def flush(folder: Path, paths: Collection[str]) -> None:
    """Make what was written or removed at these paths survive a power failure."""
    folders = {above for path in paths for above in ("", *folders_of(path))}
    for path in [*paths, *folders]:
        with suppress(OSError), ExitStack() as stack:  # it is gone, or this disk cannot sync it
            descriptor = os.open(folder / path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            stack.callback(os.close, descriptor)
            os.fsync(descriptor)


def set_aside(folder: Path, paths: Iterable[str], home: Path) -> Path:
    """Move these out of `folder`, and say where to. Beside it is preferred, since that copies nothing."""
    name = f"{folder.name}.aside-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(2).hex()}"
    beside = os.access(folder.parent, os.W_OK) and not os.path.ismount(folder)
    target = (folder.parent if beside else home / "aside") / name
    target.mkdir(mode=0o700, parents=True)
    for path in paths:
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(folder / path, target / path)
        _prune(folder, path)
    return target


def ignores_case(folder: Path) -> bool:
    probe = folder / f"{TEMPORARY_PREFIX}{os.urandom(6).hex()}-a"
    probe.touch()
    try:
        return probe.with_name(probe.name[:-1] + "A").exists()
    finally:
        probe.unlink()


def _reserved(path: str) -> str | None:
    return f"{shown(path)} is named like a temporary file." if f"/{TEMPORARY_PREFIX}" in f"/{path}" else None


def _twins(present: Iterable[str], new: Iterable[str]) -> dict[str, str]:
    """The new paths that such a disk would take for another file or folder."""

    def spellings(path: str) -> dict[str, str]:
        return {unicodedata.normalize("NFC", each).casefold(): each for each in (*folders_of(path), path)}

    taken = {folded: spelt for path in present for folded, spelt in spellings(path).items()}
    twins = {}
    for path in sorted(new):
        own = spellings(path)
        if others := [taken[folded] for folded, spelt in own.items() if taken.get(folded, spelt) != spelt]:
            twins[path] = f"This disk cannot tell {shown(path)} from {shown(others[0])}."
        else:
            taken |= own
    return twins


@contextmanager
def _parent(folder: Path, path: str, *, create: bool) -> Iterator[int]:
    current = os.open(folder, _FOLDER)
    try:
        for name in path.split("/")[:-1]:
            if create:
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=current)
            above, current = current, os.open(name, _FOLDER, dir_fd=current)
            os.close(above)
        yield current
    finally:
        os.close(current)


def _remove(folder: Path, path: str) -> None:
    with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError), _parent(folder, path, create=False) as at:
        os.unlink(path.rpartition("/")[2], dir_fd=at)
        _prune(folder, path)


def _prune(folder: Path, path: str) -> None:
    with suppress(OSError):  # at the first folder that still holds something
        for above in reversed(list(folders_of(path))):
            (folder / above).rmdir()


def _remove_if_hollow(folder: Path) -> None:
    with suppress(OSError):
        for each, _, _ in os.walk(folder, topdown=False):
            os.rmdir(each)
