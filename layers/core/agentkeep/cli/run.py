"""`agentkeep run`."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from agentkeep import connect
from agentkeep.cli import options, saves
from agentkeep.cli.output import note, show
from agentkeep.client.run import steps
from agentkeep.client.run.configure import WorkflowFile
from agentkeep.errors import Invalid

app = typer.Typer()


class _EndsWithCommand(TyperCommand):
    """Takes the words after `--` before parsing, which would drop that mark and so mistake the command for FILE."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        ctx.meta["command"] = args[end + 1 :]
        if end == len(args) and "--help" not in args:
            raise Invalid(
                "Put the command after --, as in: agentkeep run --agent triage -- python agent.py", code="usage"
            )
        return super().parse_args(ctx, args[:end])

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "-- COMMAND..."]


@app.command(cls=_EndsWithCommand)
def run(
    context: typer.Context,
    agent: options.AgentName,
    file: Annotated[Path | None, typer.Argument(metavar="FILE", help="The workflow file to apply first.")] = None,
    repo: options.Repo = None,
    profile: options.Profile = None,
    values: options.Values = None,
    mount_root: saves.MountRoot = None,
    workspace: Annotated[Path | None, typer.Option(metavar="DIR", help="Also restore and keep this folder.")] = None,
    scheduled: Annotated[bool, typer.Option("--scheduled", help="Exit 75 instead if schedules are frozen.")] = False,
    message: saves.Message = None,
    token_lifetime: Annotated[str, typer.Option(metavar="TIME", help="When the command's token expires.")] = "7d",
    save: Annotated[
        Literal["success", "always"], typer.Option(help="With always, also save after a failure or a signal.")
    ] = "success",
    as_json: options.Json = False,
) -> None:
    """Run a command with its memory in a folder, and save what it wrote.

    If the command fails or the save is refused, the changes are held: see `agentkeep memory held`.

    Example: agentkeep run triage.md --agent triage --repo acme/notes -- python agent.py
    """
    if not context.meta["command"]:
        raise Invalid("There is no command after --. Give one, as in: -- python agent.py", code="usage")
    if values and not file:
        raise Invalid("--set fills expressions in a workflow file. Name the file, or leave --set out.", code="usage")
    plan = steps.Plan(
        agent=agent,
        command=context.meta["command"],
        file=WorkflowFile(file.name, options.read_file(file), options.values(values)) if file else None,
        repo=options.repository(repo),
        profile=profile,
        mount_root=mount_root,
        workspace=workspace,
        scheduled=scheduled,
        message=message,
        quiet=as_json,
        token_seconds=options.duration(token_lifetime),
        save_always=save == "always",
    )
    with connect() as client:
        result = steps.run(client, plan, os.environ, note)
    if result.command_exit_code and not plan.save_always and any(outcome.held for outcome in result.memories):
        note(f"The command failed with exit code {result.command_exit_code}, so its memory was not saved.")
    for outcome in result.memories:
        if outcome.saved and (line := saves.summary(outcome)):
            note(line)
        saves.note_trouble(outcome)
    if result.workspace_error:
        note(result.workspace_error.detail)
    show(as_json, result.as_json(), "")
    raise typer.Exit(result.exit_code)
