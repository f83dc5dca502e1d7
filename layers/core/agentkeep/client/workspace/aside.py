"""Keeping a replaced file for a while, where the system cannot say whether a program still has it open.

If one does, and writes on, the next save brings the file back as a conflict copy, so those writes are not lost.
"""

import os
import shutil
import time
from contextlib import suppress

from agentkeep.client.workspace.folder import Folder
from agentkeep.client.workspace.scan import own_name
from agentkeep.client.workspace.stamps import alike, stamp_of
from agentkeep.client.workspace.state.database import FolderState
from agentkeep.snapshots.blobs import digest
from agentkeep.snapshots.entries import Entry, conflict_path, join

_KEPT_SECONDS = 86_400


def keep(folder: Folder, state: FolderState, path: str) -> bool:
    """Give a file a second name: beside the state, or if that is on another disk, hidden beside the file.

    Return whether it has one. A copy would not do, since a writer's later bytes would not reach it.
    """
    directory, name = folder.locate(path)
    hidden = own_name("replaced")
    for place in (str(state.directory / hidden), os.path.join(folder.path, join(path.rpartition("/")[0], hidden))):
        with suppress(OSError):
            os.link(name, place, src_dir_fd=directory, follow_symlinks=False)
            state.index.keep_aside(place, path, stamp_of(os.lstat(place)), time.time())
            return True
    return False


def reclaim(folder: Folder, state: FolderState) -> dict[str, str]:
    """Bring back the files that were written to after all, and drop old ones. Return each one's new path."""
    copies = {}
    for place, path, stamp, replaced_at in state.index.kept_aside():
        with suppress(FileNotFoundError):
            if not alike(stamp_of(os.lstat(place)), stamp):
                copy = copy_name(path)
                os.makedirs(os.path.dirname(target := os.path.join(folder.path, copy)), exist_ok=True)
                shutil.move(place, target)
                copies[path] = copy
            elif abs(time.time() - replaced_at) < _KEPT_SECONDS:
                continue
            else:
                os.unlink(place)
        state.index.forget_aside(place)
    return copies


def copy_name(path: str) -> str:
    """A conflict copy's name for a file that is still being written, and so cannot be named by its content."""
    return conflict_path(path, Entry("file", 0, 0, sha256=digest(os.urandom(16))))
