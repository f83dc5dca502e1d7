import os

import typer

from agentkeep.cli import options, saves
from agentkeep.cli.connection import open_client
from agentkeep.cli.output import note
from agentkeep.client.mounts import locating, together

app = typer.Typer()


@app.command()
def check(
    folder: saves.Folder = None,
    agent: options.AnyAgent = None,
    memory: saves.MemoryId = None,
    mount_root: saves.MountRoot = None,
    as_json: options.Json = False,
) -> None:
    """Say whether a save would be accepted, and exit 65 if not. Inside a run it needs no arguments.

    Example: agentkeep check
    """
    mounts = locating.find_mounts(
        open_client(), os.environ, note, folder=folder, agent=agent, memory=memory, root=mount_root
    )
    outcomes = together.check_mounts(mounts)
    lines = [
        f'A save of memory "{outcome.memory}" would be accepted: its patch is {outcome.saved["patch_size"]:,} bytes.'
        for outcome in outcomes
        if outcome.saved
    ]
    saves.finish(as_json, outcomes, "\n".join(lines))
