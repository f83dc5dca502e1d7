from typing import Annotated

import typer

from agentkeep.cli import options
from agentkeep.cli.connection import open_client
from agentkeep.cli.output import note, short, show, table, when
from agentkeep.errors import EXIT_FAILED

app, verbs = options.group("stranded", "Push or drop the commits that a deleted or moved agent left unpushed.")

Id = Annotated[str, typer.Argument(metavar="ID", help="As `stranded list` shows it.")]


@verbs.command("list")
def list_stranded(as_json: options.Json = False) -> None:
    """List the branches that have stranded commits."""
    found = open_client().stranded.list()
    rows = [
        (each["id"], each["agent"], each["repository"], each["branch"], each["unpushed"], when(each["unpushed_since"]))
        for each in found
    ]
    headings = ["id", "agent", "repository", "branch", "commits", "since"]
    show(as_json, {"stranded": found}, table(headings, rows, "No commits are stranded."))


@verbs.command()
def push(
    stranded_id: Id,
    replay: Annotated[bool, typer.Option("--replay", help="Commit the files afresh, as one commit.")] = False,
    as_json: options.Json = False,
) -> None:
    """Try the push again, with the owner's credential. The exit code is 1 if it still fails."""
    after = open_client().stranded.push(stranded_id, replay=replay)
    show(as_json, after, "" if after["unpushed"] else f"{after['branch']} is pushed, at {short(after['commit'])}.")
    if after["unpushed"]:
        note(f"The commits are kept, and not yet pushed. {after['reason'] or 'The push is still under way.'}")
        raise typer.Exit(EXIT_FAILED)


@verbs.command()
def drop(stranded_id: Id, as_json: options.Json = False) -> None:
    """Give up the commits. They will never be pushed."""
    was = open_client().stranded.drop(stranded_id)
    show(as_json, was, f"The unpushed commits of {was['branch']} are dropped. The newest was {was['commit']}.")
