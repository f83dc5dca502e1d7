from typing import Annotated

import typer

from agentkeep.cli import options
from agentkeep.cli.connection import open_client
from agentkeep.cli.output import harmless, show
from agentkeep.client.doctor import examine
from agentkeep.wording import plural

app = typer.Typer()


@app.command()
def doctor(
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="Try only this agent's repositories.")] = None,
    as_json: options.Json = False,
) -> None:
    """Check the service, your token, each store, the tick, and the agents' git credentials.

    Example: agentkeep doctor --agent triage
    """
    checks = []
    for check in examine(open_client(), agent):
        checks.append(check)
        if not as_json:
            label = "FAILED" if check.status == "failed" else check.status
            print(harmless(f"{label:<8}{check.name:<11} {check.detail}"), flush=True)
    failed = [check for check in checks if check.status == "failed"]
    listed = [{"name": check.name, "status": check.status, "detail": check.detail} for check in checks]
    verdict = f"{plural(len(failed), 'check')} failed." if failed else "No check failed."
    show(as_json, {"ok": not failed, "checks": listed}, verdict)
    raise typer.Exit(failed[0].exit_code if failed else 0)
