"""Reading a memory's files and history, and undoing a commit."""

from typing import Annotated

from pydantic import Field

from agentkeep.api.paging import Cursor, Limit
from agentkeep.api.routes.memory import MEMORY_PATH, CommitId, Wait, memory_of, save_answer
from agentkeep.api.routing import AGENT, VIEWER, Call, Router
from agentkeep.memory import browsing, log, saving
from agentkeep.stores.records import Input

router = Router(MEMORY_PATH)


class Revert(Input):
    commit: CommitId


@router.route("GET", "/log", VIEWER)
def get_memory_log(
    call: Call, memory_id: str, path: str | None = None, cursor: Cursor = None, limit: Limit = 50
) -> log.Log:
    """List a memory's commits, newest first; with `path`, those that changed that file or folder."""
    return log.log(call.backend, memory_of(call, memory_id), path=path, cursor=cursor, limit=limit)


@router.route("GET", "/files", VIEWER)
def list_memory_files(call: Call, memory_id: str, commit: CommitId | None = None) -> browsing.FileList:
    """List a memory's files with their sizes."""
    return browsing.list_files(call.backend, memory_of(call, memory_id), commit)


@router.route("GET", "/file", VIEWER)
def get_memory_file(call: Call, memory_id: str, path: str, commit: CommitId | None = None) -> browsing.ShownFile:
    """Read one file of a memory."""
    return browsing.show_file(call.backend, memory_of(call, memory_id), path, commit)


@router.route("GET", "/diff", VIEWER)
def get_memory_diff(
    call: Call, memory_id: str, commit: CommitId | None = None, base: CommitId | None = None, path: str | None = None
) -> log.Diff:
    """Show what a commit changed: by default the newest, against its first parent."""
    return log.diff(call.backend, memory_of(call, memory_id), commit=commit, base=base, path=path)


@router.route("GET", "/search", VIEWER)
def search_memory(
    call: Call,
    memory_id: str,
    q: Annotated[str, Field(min_length=1, max_length=1000)],
    path: str | None = None,
    limit: Limit = 100,
) -> browsing.Matches:
    """Find the lines that hold a text, in any case."""
    return browsing.search(call.backend, memory_of(call, memory_id), q, path=path, limit=limit)


@router.route("POST", "/revert", AGENT, finish=save_answer)
def revert_memory(call: Call, memory_id: str, body: Revert, wait: Wait = None) -> saving.Saved:
    """Undo a commit with a new one. Later changes are kept, and the memory's rules apply."""
    memory = memory_of(call, memory_id)
    change = log.reverting(call.backend, memory, body.commit, call.receipt.key)
    return saving.save(call.backend, memory, change, call.receipt.commit)
