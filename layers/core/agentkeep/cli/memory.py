"""`agentkeep memory ...`: mounting, saving and pushing. The other verbs have modules of their own."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer

from agentkeep.cli import memory_edits, memory_held, memory_history, options, saves
from agentkeep.cli.connection import open_agent, open_client
from agentkeep.cli.memory_history import opened
from agentkeep.cli.output import fields, note, short, show, size, when
from agentkeep.client.memory import Override, Status
from agentkeep.client.mounts import locating, together
from agentkeep.client.mounts.mount import checkout_notes
from agentkeep.client.mounts.outcome import push_error
from agentkeep.errors import Invalid
from agentkeep.wording import plural

_OVERRIDES_SHOWN = 10

app, verbs = options.group("memory", "Read, save and repair an agent's repo memory.")
verbs.add_typer(memory_history.verbs)
verbs.add_typer(memory_edits.verbs)
verbs.add_typer(memory_held.verbs, name="held")


@verbs.command()
def checkout(
    agent: options.AgentName,
    folder: saves.Folder = None,
    memory: saves.MemoryId = None,
    mount_root: saves.MountRoot = None,
    force: Annotated[bool, typer.Option("--force", help="Take unsaved files out first, and keep them.")] = False,
    as_json: options.Json = False,
) -> None:
    """Put a memory's files in a folder, or bring that folder up to date.

    Example: agentkeep memory checkout notes --agent triage
    """
    done = []
    info = open_agent(agent).info()
    for config in [locating.one_memory(info, memory)] if folder else locating.memories_of(info, memory):
        [mount] = locating.find_mounts(
            open_client(), os.environ, note, folder=folder, agent=agent, memory=config.id, root=mount_root
        )
        got = mount.check_out(info, config, force=force)
        for line in checkout_notes(got, config, os.environ):
            note(line)
        done.append({"id": config.id, "folder": str(mount.folder), "commit": got["commit"], "stale": got["stale"]})
    show(as_json, {"memories": done}, "\n".join(str(each["folder"]) for each in done))


@verbs.command()
def save(
    folder: saves.Folder = None,
    agent: options.AnyAgent = None,
    memory: saves.MemoryId = None,
    mount_root: saves.MountRoot = None,
    message: saves.Message = None,
    as_json: options.Json = False,
) -> None:
    """Save a folder's changes, merged with what others saved. Inside a run it needs no arguments.

    Example: agentkeep memory save notes -m "Correct the release date"
    """
    mounts = locating.find_mounts(
        open_client(), os.environ, note, folder=folder, agent=agent, memory=memory, root=mount_root
    )
    outcomes = together.save_mounts(mounts, message=message)
    saves.finish_saves(as_json, outcomes)


@verbs.command()
def status(agent: options.AgentName, memory: saves.MemoryId = None, as_json: options.Json = False) -> None:
    """Show where a memory is kept, how full it is, what is not pushed, and whose lines were overridden."""
    target = open_agent(agent)
    found = {each.id: target.memory(each.id).status() for each in locating.memories_of(target.info(), memory)}
    text = "\n\n".join(_describe(memory_id, each) for memory_id, each in found.items())
    memories = [{"id": memory_id, **each} for memory_id, each in found.items()]
    show(as_json, {"memories": memories}, text or f'Agent "{agent}" has no memories.')


@verbs.command()
def push(agent: options.AgentName, memory: saves.MemoryId = None, as_json: options.Json = False) -> None:
    """Try again to push, as after lifting the rule by which the git host refused."""
    target = opened(agent, memory)
    _finish_with(as_json, agent, target.id, target.push())


@verbs.command()
def allow(
    finding: Annotated[str, typer.Argument(metavar="FINDING", help="The id that the refusal named.")],
    agent: options.AgentName,
    memory: saves.MemoryId = None,
    as_json: options.Json = False,
) -> None:
    """Let a harmless threat finding pass from now on. Only the owner may."""
    allowed = opened(agent, memory).allow(finding)
    text = f"Finding {finding} is allowed. To save what was held, run: agentkeep memory held retry --agent {agent}"
    show(as_json, {"allowed": allowed}, text)


@verbs.command()
def resolve(
    choice: Annotated[Literal["replay", "remote"], typer.Option(help="What to keep.")],
    agent: options.AgentName,
    memory: saves.MemoryId = None,
    replace: Annotated[
        list[str] | None, typer.Option("--file", metavar="PATH=FILE", help="With replay: PATH gets FILE's content.")
    ] = None,
    delete: Annotated[list[str] | None, typer.Option(metavar="PATH", help="With replay: leave PATH out.")] = None,
    as_json: options.Json = False,
) -> None:
    """Settle commits that cannot be pushed. Only the owner may.

    `replay` makes one new commit of the memory's files, on top of what the git host has. `remote` gives up the
    unpushed commits.

    Example: agentkeep memory resolve --choice replay --agent triage --file notes.md=./corrected.md
    """
    pairs = [each.partition("=") for each in replace or ()]
    if not all(path and source for path, _, source in pairs):
        raise Invalid("--file takes a path in the memory and a file here, as in: --file notes.md=./corrected.md")
    files = dict.fromkeys(delete or ()) | {path: options.read_file(Path(source)) for path, _, source in pairs}
    target = opened(agent, memory)
    _finish_with(as_json, agent, target.id, target.resolve(choice, files))


def _finish_with(as_json: bool, agent: str, memory: str, found: Status) -> None:
    error = push_error(
        {"state": found["state"], "reason": found["reason"]}, agent, memory, embedded=open_client().embedded
    )
    show(as_json, found, "" if error else _describe(memory, found))
    if error:
        note(error.detail)
        raise typer.Exit(error.exit_code)


def _describe(memory_id: str, found: Status) -> str:
    waiting = f"{plural(found['unpushed'], 'commit')}, since {when(found['unpushed_since'])}"
    summary = fields(
        [
            ("Memory", memory_id),
            ("Repository", found["repository"]),
            ("Branch", found["branch"]),
            ("Access", "read-only" if found.get("access") == "read" else None),
            ("Commit", short(found["commit"])),
            ("Files", f"{found['file_count']:,}, {size(found['total_bytes'])}"),
            ("State", found["state"]),
            ("Reason", found["reason"]),
            ("Unpushed", waiting if found["unpushed"] else None),
            ("Overridden", ", ".join(found["overridden"]) or None),
        ]
    )
    return "\n\n".join([summary, *map(_describe_override, found.get("overrides", [])[:_OVERRIDES_SHOWN])])


def _describe_override(override: Override) -> str:
    loser, winner = override["lost_by"] or "the git host", override["by"] or "a save"
    lost = f"lines of {loser} ({short(override['lost_commit'])}) lost to {winner} ({short(override['commit'])})"
    return f"{override['path']}, {when(override['at'])}: {lost}.\n  {override['command']}"
