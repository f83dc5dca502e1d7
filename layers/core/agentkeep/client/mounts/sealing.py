"""Taking the write permission off a read-only memory's folder, and giving it back to fill the folder.

This only tells an agent early. Root ignores it and the owner can undo it; the service is what refuses the change.
"""

import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

_WRITE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


def is_sealed(folder: Path) -> bool:
    return not folder.stat().st_mode & _WRITE


def seal(folder: Path) -> None:
    _change_modes(folder, lambda mode: mode & ~_WRITE)


def unseal(folder: Path) -> None:
    _change_modes(folder, lambda mode: mode | stat.S_IWUSR)


def _change_modes(folder: Path, change: Callable[[int], int]) -> None:
    """Of the folder and all that is in it. Links are left alone, since their targets may lie outside."""
    for parent, _, files in os.walk(folder, topdown=False):
        for path in [*(os.path.join(parent, name) for name in files), parent]:
            with suppress(OSError):  # it is gone or another user's, or this disk has no modes
                mode = os.lstat(path).st_mode
                if not stat.S_ISLNK(mode) and change(mode) != mode:
                    os.chmod(path, stat.S_IMODE(change(mode)))
