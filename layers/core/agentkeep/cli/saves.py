"""What the commands that mount and save memory share: their arguments, and how they report."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from agentkeep.cli.connection import open_agent
from agentkeep.cli.output import note, short, show, warn
from agentkeep.client.mounts.outcome import Outcome, exit_code
from agentkeep.errors import AgentkeepError

MemoryId = Annotated[
    str | None, typer.Option("--memory", "--id", metavar="ID", help="The memory, if the agent has several.")
]
Folder = Annotated[
    Path | None, typer.Argument(metavar="DIR", help="The memory's folder, if it is not the usual mount.")
]
MountRoot = Annotated[
    Path | None,
    typer.Option(envvar="AGENTKEEP_MOUNT_ROOT", metavar="DIR", help="Where the mounts go. [default: /tmp/gh-aw]"),
]
Message = Annotated[str | None, typer.Option("--message", "-m", metavar="TEXT", help="The commit message.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would change, and change nothing.")]
Force = Annotated[bool, typer.Option("--force", help="Go ahead even where that overrides others' lines.")]


def note_trouble(outcome: Outcome) -> None:
    """Everything that was skipped, overridden, refused or held."""
    if outcome.saved:
        warn(outcome.saved["warnings"])
    if outcome.error:
        note(outcome.error.detail)
    for line in outcome.notes:
        note(line)


def summary(outcome: Outcome) -> str:
    saved = outcome.saved
    if saved and saved.get("dry_run"):
        verdict = "would change as shown" if saved["changed"] else "would not change"
        return f'{readable(saved.get("diff"))}\nMemory "{outcome.memory}" {verdict}. This was a dry run.'.lstrip()
    if saved and saved["changed"]:
        pushed = ", and pushed it" if saved["pushed"] else ""
        return f'Saved memory "{outcome.memory}" as {short(saved["commit"])}{pushed}.'
    return "" if outcome.error or outcome.held else f'Memory "{outcome.memory}" is unchanged.'


def readable(diff: str | None) -> str:
    return (diff or "").replace("\r\n", "\n").removesuffix("\n")


def note_diffs(outcomes: Sequence[Outcome]) -> None:
    """Show what each commit changed, for saves whose content the user has not just written."""
    for outcome in outcomes:
        if outcome.saved and outcome.saved["changed"] and not outcome.saved.get("dry_run"):
            with suppress(AgentkeepError):  # it is saved all the same
                note(readable(open_agent(outcome.agent).memory(outcome.memory).diff(outcome.commit)["diff"]))


def finish(as_json: bool, outcomes: Sequence[Outcome], text: str) -> NoReturn:
    for outcome in outcomes:
        note_trouble(outcome)
    code = exit_code(outcome.error for outcome in outcomes)
    memories = [outcome.as_json() for outcome in outcomes]
    violations = [violation for memory in memories for violation in memory["violations"]]
    show(as_json, {"ok": code == 0, "memories": memories, "violations": violations}, text)
    raise typer.Exit(code)


def finish_saves(as_json: bool, outcomes: Sequence[Outcome], nothing: str = "") -> NoReturn:
    finish(as_json, outcomes, "\n".join(filter(None, map(summary, outcomes))) if outcomes else nothing)
