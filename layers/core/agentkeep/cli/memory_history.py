"""`agentkeep memory log|show|diff|search`."""

import sys
from typing import Annotated

import typer

from agentkeep.cli import options, saves
from agentkeep.cli.connection import open_agent
from agentkeep.cli.output import harmless, note, short, show, table, when
from agentkeep.client.memory import Memory, encode_file
from agentkeep.client.mounts.locating import one_memory
from agentkeep.rules.encoding import decode

verbs = typer.Typer()

Under = Annotated[str | None, typer.Option("--path", metavar="PATH", help="Only this file or folder.")]
Limit = Annotated[int, typer.Option("--limit", "-n", min=1, metavar="N", help="At most this many.")]


def opened(agent: str, memory: str | None) -> Memory:
    target = open_agent(agent)
    return target.memory(memory or one_memory(target.info(), None).id)


@verbs.command()
def log(
    agent: options.AgentName,
    memory: saves.MemoryId = None,
    path: Under = None,
    limit: Limit = 20,
    as_json: options.Json = False,
) -> None:
    """List a memory's commits, newest first."""
    commits = opened(agent, memory).log(path=path, limit=limit)
    rows = [
        (
            short(each["id"]),
            when(each["created_at"]),
            each["agent"] or each["author"],
            each["message"].partition("\n")[0] + ("" if each["pushed"] else " (not pushed)"),
        )
        for each in commits
    ]
    show(as_json, {"commits": commits}, table(["commit", "when", "by", "message"], rows, "There are no commits."))


@verbs.command("show")
def show_file(
    agent: options.AgentName,
    path: Annotated[str | None, typer.Argument(metavar="PATH", help="Without it, the files are listed.")] = None,
    memory: saves.MemoryId = None,
    commit: Annotated[str | None, typer.Option("--commit", metavar="COMMIT", help="As it was then.")] = None,
    as_json: options.Json = False,
) -> None:
    """Print a file of a memory.

    Example: agentkeep memory show notes.md --agent triage
    """
    target = opened(agent, memory)
    if path is None:
        files = target.files(commit)
        rows = [(f"{each['size']:,}", each["path"]) for each in files]
        show(as_json, {"files": files}, table(["bytes", "path"], rows, "There are no files."))
        return
    content = target.read(path, commit)
    if as_json:
        show(as_json, {"path": path, "size": len(content), **encode_file(content)}, "")
    else:
        _write_out(content)


@verbs.command()
def diff(
    agent: options.AgentName,
    commit: Annotated[str | None, typer.Argument(metavar="COMMIT", help="By default the newest.")] = None,
    base: Annotated[str | None, typer.Option(metavar="COMMIT", help="Compare with this, not the parent.")] = None,
    memory: saves.MemoryId = None,
    path: Under = None,
    as_json: options.Json = False,
) -> None:
    """Show what a commit changed."""
    found = opened(agent, memory).diff(commit, base=base, path=path)
    if as_json:
        show(as_json, found, "")
    else:
        _write_out(found["diff"].encode(errors="replace"))


@verbs.command()
def search(
    text: Annotated[str, typer.Argument(metavar="TEXT")],
    agent: options.AgentName,
    memory: saves.MemoryId = None,
    path: Under = None,
    limit: Limit = 100,
    as_json: options.Json = False,
) -> None:
    """Find the lines of a memory that hold a text.

    Example: agentkeep memory search "flaky test" --agent triage
    """
    found = opened(agent, memory).search(text, path=path, limit=limit)
    show(as_json, found, "\n".join(f"{each['path']}:{each['line']}:{each['text']}" for each in found["matches"]))
    if found["truncated"]:
        note("There are more. Raise --limit, or narrow the search with --path.")
    elif not found["matches"]:
        note("Nothing matches.")


def _write_out(content: bytes) -> None:
    """Byte for byte into a pipe or a file, and made harmless for a terminal."""
    if sys.stdout.isatty():
        print(harmless(decode(content).replace("\r\n", "\n").removesuffix("\n")))
    else:
        sys.stdout.buffer.write(content)
        sys.stdout.flush()
