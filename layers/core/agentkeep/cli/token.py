from typing import Annotated, Literal

import typer

from agentkeep.cli import options
from agentkeep.cli.connection import open_client
from agentkeep.cli.output import note, show, table, when
from agentkeep.errors import Invalid

app, verbs = options.group("token", "Make and revoke tokens for the service.")


@verbs.command()
def create(
    role: Annotated[Literal["admin", "user", "agent", "viewer"], typer.Option(help="What it may do.")],
    name: Annotated[str | None, typer.Option(help="A label. For a user, the owner that it acts as.")] = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="The agent, for agent and viewer tokens.")] = None,
    expires_in: Annotated[str | None, typer.Option(metavar="TIME", help="Such as 3600, 12h or 30d.")] = None,
    as_json: options.Json = False,
) -> None:
    """Make a token, and print it once.

    Example: agentkeep token create --role agent --agent triage --expires-in 30d
    """
    if not (label := name or agent):
        raise Invalid("Give --name for an admin or user token, or --agent for an agent or viewer token.")
    lifetime = options.duration(expires_in) if expires_in else None
    made = open_client().tokens.create(role, label, agent=agent, expires_in=lifetime)
    note(f"Token {made['id']} is made. It cannot be shown again.")
    show(as_json, made, made["token"])


@verbs.command("list")
def list_tokens(as_json: options.Json = False) -> None:
    """List tokens, without their secrets."""
    tokens = open_client().tokens.list()
    rows = [(each["id"], each["role"], each["name"], each["agent"], when(each["expires_at"])) for each in tokens]
    show(as_json, {"tokens": tokens}, table(["id", "role", "name", "agent", "expires"], rows, "There are no tokens."))


@verbs.command()
def revoke(token_id: Annotated[str, typer.Argument(metavar="ID")], as_json: options.Json = False) -> None:
    """Revoke a token, at once."""
    revoked = open_client().tokens.revoke(token_id)
    show(as_json, revoked, f"Token {revoked['id']} is revoked.")
