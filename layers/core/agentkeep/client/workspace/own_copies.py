"""A database with two writers: the conflict copy of a folder's own version is the only place where that is saved."""

import re
from contextlib import suppress

from agentkeep.client.workspace import databases
from agentkeep.client.workspace.context import FolderContext
from agentkeep.snapshots.entries import same_content

STILL_NEEDED = (
    "its deletion, since this copy has the rows of the database beside it, which are saved nowhere else; to give them "
    "up, restore this folder and then delete the copy"
)
_MARK = re.compile(r"\.conflict-[0-9a-f]{8}(?=(\.[^./]*)?\Z)")


def original_of(copy: str) -> str | None:
    """The path that a conflict copy is named after."""
    path, count = _MARK.subn("", copy, count=1)
    return path if count else None


def database_saved_as(context: FolderContext, copy: str) -> str | None:
    """The database that the folder goes on with, though the workspace has another under its name and it at `copy`."""
    index = context.state.index
    if (path := original_of(copy)) is None or (own := index.get(path).base) is None:
        return None
    with suppress(OSError):
        is_behind = same_content(index.get(copy).stored, own) and path in index.waiting()
        if is_behind and databases.is_database(context.folder, path):
            return path
    return None
