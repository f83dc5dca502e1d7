"""The `agentkeep` command."""

import atexit
import gc
import importlib
import json
import logging
import sys
from collections.abc import Iterable
from itertools import takewhile
from typing import Annotated

import typer

from agentkeep.cli.output import note
from agentkeep.errors import EXIT_USAGE, AgentkeepError, Invalid
from agentkeep.version import VERSION

# Each command's module under `agentkeep.cli`, which has a Typer `app`. Only the one that is asked for is imported.
COMMANDS = {
    "run": "run",
    "check": "check",
    "memory": "memory",
    "compile": "compile",
    "serve": "serve",
    "workspace": "workspace",
    "data": "data",
    "git": "git",
    "agent": "agent",
    "schedule": "schedule",
    "session": "session",
    "mcp": "mcp",
    "token": "token",
    "credential": "credential",
    "login": "login",
    "logout": "login",
    "doctor": "doctor",
}
_EXIT_INTERRUPTED = 130
_COLLECT_AFTER_OBJECTS = 50_000  # imports and folder listings make many objects and no garbage


def build(modules: Iterable[str]) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.callback()(_root)
    for module in dict.fromkeys(modules):
        app.add_typer(importlib.import_module(f"agentkeep.cli.{module}").app)
    return app


def main() -> None:
    gc.set_threshold(_COLLECT_AFTER_OBJECTS)
    atexit.register(gc.freeze)  # spares the interpreter its last collections, of memory that is about to go anyway
    arguments = sys.argv[1:]
    logging.basicConfig(level=logging.ERROR, format="agentkeep: %(message)s")
    asked = COMMANDS.get(arguments[0]) if arguments else None
    app = build([asked] if asked else COMMANDS.values())
    try:
        sys.exit(app(arguments, prog_name="agentkeep", standalone_mode=False))
    except (KeyboardInterrupt, typer.Abort):
        sys.exit(_EXIT_INTERRUPTED)
    except BrokenPipeError:
        sys.stdout = None  # its reader has gone, as `head` does; do not try to flush it on the way out
    except (AgentkeepError, typer.TyperException, OSError) as caught:
        error = _as_error(caught)
        note(error.detail)
        if "--json" in takewhile("--".__ne__, arguments):
            print(json.dumps(error.problem(), indent=2))
        sys.exit(error.exit_code)


def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", is_eager=True, callback=lambda on: _version(on))
    ] = False,
) -> None:
    """Durable, git-versioned memory for AI agents.

    With no AGENTKEEP_URL, a command runs the local service inside itself.
    """


def _version(asked: bool) -> None:
    if asked:
        print(f"agentkeep {VERSION}")
        raise typer.Exit


def _as_error(caught: AgentkeepError | typer.TyperException | OSError) -> AgentkeepError:
    if isinstance(caught, AgentkeepError):
        return caught
    if isinstance(caught, OSError):
        return AgentkeepError(f"{caught.filename or 'The system'}: {caught.strerror or caught}.", code="os_error")
    message, context = caught.format_message(), getattr(caught, "ctx", None)
    wants_hint = context and caught.exit_code == EXIT_USAGE and not message.startswith("Usage:")
    return Invalid(
        f"{message}\nSee: {context.command_path} --help" if context and wants_hint else message, code="usage"
    )
