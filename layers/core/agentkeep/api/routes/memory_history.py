"""Reading a memory's files and history, and undoing a commit."""

from typing import Annotated

from pydantic import Field

from agentkeep.api.paging import Cursor, Limit
from agentkeep.api.routes.memory import MEMORY_PATH, CommitId, Force, Wait, memory_of, save_answer, save_or_preview
from agentkeep.api.routing import AGENT, VIEWER, Call, Router
from agentkeep.memory import browsing, log, revert, saving
from agentkeep.stores.records import Input

router = Router(MEMORY_PATH)


class Revert(Input):
    commit: CommitId
    force: Force = False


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
def revert_memory(call: Call, memory_id: str, body: Revert, wait: Wait = None, dry_run: bool = False) -> saving.Saved:
    """Take back one commit's lines with a new commit, under every rule but `max-patch-size`.

    If later commits changed the same lines, the answer is 409 `revert_conflict`, with their `paths`.
    """
    memory = memory_of(call, memory_id)
    change = revert.reverting(call.backend, memory, body.commit, call.receipt.key, force=body.force)
    return save_or_preview(call, memory, change, dry_run=dry_run)
