import sys
from typing import Annotated

import typer

from agentkeep.cli import options
from agentkeep.cli.connection import open_agent, open_client
from agentkeep.cli.output import note
from agentkeep.client.mcp import relay
from agentkeep.client.run.configure import configure
from agentkeep.errors import Invalid

app = typer.Typer()


@app.command()
def mcp(
    agent: Annotated[
        str | None,
        typer.Option(envvar="AGENTKEEP_AGENT", metavar="NAME", help="The tools' default agent, made if need be."),
    ] = None,
    repo: options.Repo = None,
    as_json: Annotated[bool, typer.Option("--json", help="Changes nothing: the output is always JSON-RPC.")] = False,
) -> None:
    """Serve the MCP tools on standard input and output.

    Example: claude mcp add agentkeep -- agentkeep mcp --agent triage
    """
    if repo and not agent:
        raise Invalid("--repo is where an agent's memory goes. Name the agent with --agent.")
    if agent:
        configure(open_agent(agent), None, options.repository(repo), None, note)
    if sys.stdin.isatty():
        note("This speaks MCP on standard input, and is meant to be started by an MCP client. Ctrl-D ends it.")
    relay(open_client().transport, sys.stdin.buffer, sys.stdout.buffer, agent=agent)
