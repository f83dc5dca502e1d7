"""`agentkeep memory revert|import`: changes that are made without a mount."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from agentkeep.cli import options, saves
from agentkeep.cli.connection import open_agent, open_client
from agentkeep.cli.memory_history import opened
from agentkeep.cli.output import note
from agentkeep.client.memory import Memory, Saved
from agentkeep.client.mounts.importing import notes_in
from agentkeep.client.mounts.locating import one_memory
from agentkeep.client.mounts.outcome import Outcome
from agentkeep.client.mounts.together import await_push
from agentkeep.errors import AgentkeepError, Conflict

verbs = typer.Typer()


@verbs.command()
def revert(
    commit: Annotated[str, typer.Argument(metavar="COMMIT")],
    agent: options.AgentName,
    memory: saves.MemoryId = None,
    force: saves.Force = False,
    dry_run: saves.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Take back one commit's lines with a new commit, and show what that changes. Later notes stay.

    Example: agentkeep memory revert 3f9c2a1 --agent triage --dry-run
    """
    target = opened(agent, memory)
    try:
        saved = target.revert(commit, wait=True, force=force, dry_run=dry_run)
    except Conflict as error:
        if error.code == "revert_conflict" and not as_json:
            with suppress(AgentkeepError):
                forced = target.revert(commit, force=True, dry_run=True)
                note(f"With --force, this would change:\n{saves.readable(forced.get('diff')) or 'nothing'}")
        raise
    outcome = _pushed(agent, target, saved)
    if not as_json:
        saves.note_diffs([outcome])
    saves.finish_saves(as_json, [outcome])


@verbs.command("import")
def import_notes(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder that holds your notes.")],
    agent: options.AgentName,
    memory: saves.MemoryId = None,
    message: saves.Message = None,
    force: saves.Force = False,
    dry_run: saves.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Bring in notes that you already have, as one commit. Only the owner may, and max-patch-size does not apply.

    Example: agentkeep memory import ./notes --agent triage
    """
    files = notes_in(folder, note)
    info = open_agent(agent).info() if dry_run else open_agent(agent).ensure()
    target = open_agent(agent).memory(one_memory(info, memory).id)
    saved = target.import_files(files, message=message, wait=True, force=force, dry_run=dry_run)
    outcome = _pushed(agent, target, saved)
    saves.finish_saves(as_json, [outcome])


def _pushed(agent: str, memory: Memory, saved: Saved) -> Outcome:
    outcome = Outcome(agent, memory.id, None, saved["commit"], saved)
    if not saved.get("dry_run"):
        await_push(open_client(), outcome, waited=True)
    return outcome
