import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Annotated

import typer

from agentkeep.cli import options
from agentkeep.cli.allocator import share_one_arena
from agentkeep.cli.connection import open_agent
from agentkeep.cli.output import note, show, size, warn
from agentkeep.cli.progress import Update, transfer
from agentkeep.client.data import Imported, Mode, Progress
from agentkeep.errors import Invalid
from agentkeep.wording import plural

app, verbs = options.group("data", "Move an agent's data/ folder between instances, as a tar.")

_NAMED = 20


@verbs.command()
def export(
    file: Annotated[str, typer.Argument(metavar="FILE", help="The tar to write, or - for standard output.")],
    agent: options.AgentName,
    snapshot: Annotated[str | None, typer.Option(metavar="ID", help="By default the latest.")] = None,
    as_json: options.Json = False,
) -> None:
    """Write data/ of the agent's workspace to a tar. The file appears whole or not at all.

    Example: agentkeep data export triage.tar --agent triage
    """
    piped = file == "-"
    if piped and (as_json or sys.stdout.isatty()):
        raise Invalid("With -, the tar goes to standard output. Pipe it somewhere, without --json, or name a file.")
    share_one_arena()
    data = open_agent(agent).data
    with _stages() as progress:
        if piped:
            made = data.export_to(sys.stdout.buffer, snapshot=snapshot, progress=progress)
        else:
            _unwind_when_stopped()
            made = data.export(file, snapshot=snapshot, progress=progress)
    warn(made["warnings"])
    if not piped:
        summary = f"Exported {plural(made['file_count'], 'file')} to {file} ({size(made['size_bytes'])})."
        show(as_json, {**made, "file": file}, summary)


@verbs.command("import")
def import_(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A tar, with or without gzip, or - for standard input.")],
    agent: options.AgentName,
    mode: Annotated[Mode, typer.Option(help="replace removes the rest of data/.")] = "merge",
    key: Annotated[
        str | None, typer.Option("--idempotency-key", metavar="KEY", help="With the same key, import only once.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Restore a tar into data/ of the agent's workspace, as one snapshot or not at all.

    Example: agentkeep data import triage.tar --agent triage --mode replace
    """
    if file == "-" and sys.stdin.isatty():
        raise Invalid("With -, the tar is read from standard input. Pipe it in, or name a file.")
    share_one_arena()
    data = open_agent(agent).data
    with _stages() as progress:
        if file == "-":
            done = data.import_from(sys.stdin.buffer, mode=mode, key=key, progress=progress)
        else:
            done = data.import_(file, mode=mode, key=key, progress=progress)
    warn(done["warnings"])
    show(as_json, done, "\n".join(_report(done)))


def _unwind_when_stopped() -> None:
    """Make SIGTERM and SIGHUP raise. By default they end the process at once, and the unfinished file stays."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:  # under nohup, a hang-up stays ignored
            signal.signal(number, lambda received, _: sys.exit(128 + received))


def _report(done: Imported) -> Iterator[str]:
    proposed = done["proposed"]
    for verb, paths in (("Skipped", done["skipped"]), ("Removed", done["removed"]), ("Proposed", proposed)):
        for path in paths[:_NAMED]:
            yield f"{verb} {path}" + (f" ({done['reasons'][path]})" if verb == "Skipped" else "")
        if len(paths) > _NAMED:
            yield f"{verb} {len(paths) - _NAMED:,} more; --json lists them all."
    files = plural(len(done["restored"]), "file")
    if done["made_snapshot"]:
        yield f"Imported {files}, as snapshot {done['snapshot']}."
    elif not proposed:
        yield f"The workspace already had the archive's {files}, so no snapshot was made."
    if proposed:
        yield f"Waiting for review: {plural(len(proposed), 'file')}. To see where, run: agentkeep git status"


@contextmanager
def _stages() -> Iterator[Progress]:
    """Show each stage of a transfer in turn."""
    showing: dict[str, Update] = {}
    with ExitStack() as stack:

        def progress(stage: str, done: int, total: int | None) -> None:
            if stage not in showing:
                stack.close()
                showing[stage] = stack.enter_context(transfer(stage))
            if total is None:
                note(f"{stage}...")
            else:
                showing[stage](done, total)

        yield progress
