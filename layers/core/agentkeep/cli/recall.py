from textwrap import indent
from typing import Annotated

import typer

from agentkeep.cli import options
from agentkeep.cli.connection import open_agent
from agentkeep.cli.output import note, show, warn
from agentkeep.client.recall import Hit

app = typer.Typer()


@app.command()
def recall(
    words: Annotated[list[str], typer.Argument(metavar="WORDS...", help="A question, or words to look for.")],
    agent: options.AgentName,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, max=100, help="How many hits.")] = 10,
    sources: Annotated[
        list[str] | None,
        typer.Option("--sources", "--source", metavar="NAMES", help="Any of memory,session,chat,workspace."),
    ] = None,
    group: Annotated[bool, typer.Option("--group", help="Show each file, session or thread once.")] = False,
    memory: Annotated[str | None, typer.Option(metavar="ID", help="Only this memory.")] = None,
    path: Annotated[str | None, typer.Option("--path", metavar="PATH", help="Only this file or folder.")] = None,
    as_json: options.Json = False,
) -> None:
    """Search an agent's memories, sessions, chats and workspace, best first. Inside a run it needs only the words.

    Example: agentkeep recall what did we decide about caching --agent triage
    """
    found = open_agent(agent).recall(
        " ".join(words), limit=limit, sources=sources, group=group, memory=memory, path=path
    )
    warn(found["warnings"])
    show(as_json, found, "\n\n".join(f"{_place(hit)}\n{indent(hit['text'], '  ')}" for hit in found["hits"]))
    if not found["complete"]:
        note(f"Still being indexed, and not searched: {', '.join(found['missing'])}. Run this again.")
    elif not found["hits"]:
        note("Nothing matches.")


def _place(hit: Hit) -> str:
    if hit["path"] is not None:
        return f"{' '.join(filter(None, [hit['source'], hit['memory']]))}: {hit['path']}:{hit['line']}"
    status = f" ({hit['status']})" if hit["status"] else ""
    return f"{hit['source']} {hit['session'] or hit['thread']}: message {hit['index']}{status}"
