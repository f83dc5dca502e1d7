from typing import Annotated

import typer

from agentkeep.cli import options
from agentkeep.cli.connection import open_client
from agentkeep.cli.output import fields, show, table, when
from agentkeep.client.admin import CredentialInfo, Grant, PlatformInfo
from agentkeep.errors import Forbidden, Invalid

app, verbs = options.group("credential", "Store the tokens with which the service reaches git hosts.")

Agent = Annotated[str | None, typer.Option("--agent", metavar="NAME", help="For this agent alone, not all of yours.")]
Platform = Annotated[bool, typer.Option("--platform", help="The platform's, which owners use by grant. For admins.")]
Owner = Annotated[str, typer.Argument(metavar="OWNER", help="The name of a user token.")]

_NONE_REMOVED = "There was none to remove. See what is stored: agentkeep credential list"


@verbs.command("set")
def set_credential(
    agent: Agent = None,
    platform: Platform = False,
    host: Annotated[str | None, typer.Option(help="The only host that may see it. By default, GitHub.")] = None,
    username: Annotated[str | None, typer.Option(metavar="NAME", help="For a host that wants a user name.")] = None,
    as_json: options.Json = False,
) -> None:
    """Store a git token, read from standard input. It replaces the one for that host.

    Example: gh auth token | agentkeep credential set --agent triage
    """
    _check_one(agent, platform)
    pat = options.read_secret("The git token")
    if platform:
        _show_platform(as_json, open_client().credentials.set_platform(pat=pat, host=host, username=username))
    else:
        stored = open_client().credentials.set(pat, agent=agent, host=host, username=username)
        show(as_json, {"host": stored}, f"The credential is stored, and goes only to {stored}.")


@verbs.command()
def delete(
    agent: Agent = None,
    platform: Platform = False,
    host: Annotated[str | None, typer.Option(help="Only this host's. By default, every host's.")] = None,
    as_json: options.Json = False,
) -> None:
    """Remove stored git tokens."""
    _check_one(agent, platform)
    if platform:
        _show_platform(as_json, open_client().credentials.set_platform(pat=None, host=host))
    else:
        removed = open_client().credentials.delete(agent=agent, host=host)
        said = f"Removed the token for {', '.join(removed)}." if removed else _NONE_REMOVED
        show(as_json, {"host": None, "removed": removed}, said)


@verbs.command("list")
def list_credentials(as_json: options.Json = False) -> None:
    """List your credentials and your agents', without their secrets."""
    listed = open_client().credentials.list()
    show(as_json, listed, _credentials(listed))


@verbs.command()
def grant(
    owner: Owner,
    repo: Annotated[str, typer.Argument(metavar="REPO")],
    branch_prefix: Annotated[str, typer.Option(help="Only branches that start with this.")] = "memory/",
    as_json: options.Json = False,
) -> None:
    """Let an owner's agents use the platform's credential on a repository.

    Example: agentkeep credential grant docs-team acme/agent-memory
    """
    earlier = open_client().credentials.platform()["grants"]
    grants = [*earlier, Grant(owner=owner, repo=repo, branch_prefix=branch_prefix)]
    _show_platform(as_json, open_client().credentials.set_platform(grants=grants))


@verbs.command()
def ungrant(owner: Owner, as_json: options.Json = False) -> None:
    """Take back every grant to an owner."""
    kept = [each for each in open_client().credentials.platform()["grants"] if each["owner"] != owner]
    _show_platform(as_json, open_client().credentials.set_platform(grants=kept))


@verbs.command()
def webhook_secret(as_json: options.Json = False) -> None:
    """Store the secret that signs GitHub's webhooks, read from standard input."""
    secret = options.read_secret("The webhook secret")
    _show_platform(as_json, open_client().credentials.set_platform(webhook_secret=secret))


@verbs.command("show")
def show_all(as_json: options.Json = False) -> None:
    """List your credentials. An admin also sees the platform's grants, and which of its secrets are set."""
    listed = open_client().credentials.list()
    try:
        info = open_client().credentials.platform()
    except Forbidden:
        show(as_json, {"credentials": listed}, _credentials(listed))
    else:
        show(as_json, {**info, "credentials": listed}, f"{_credentials(listed)}\n\n{_platform(info)}")


def _check_one(agent: str | None, platform: bool) -> None:
    if agent and platform:
        raise Invalid("A credential is an agent's or the platform's. Give --agent or --platform, not both.")


def _credentials(listed: list[CredentialInfo]) -> str:
    users = {"owner": "all your agents", "platform": "the platform"}
    rows = [
        (each["host"], each["agent"] or users[each["scope"]], each["kind"], each["username"], when(each["stored_at"]))
        for each in listed
    ]
    return table(
        ["host", "for", "kind", "as", "stored"], rows, "You have no credentials. Store one: agentkeep credential set"
    )


def _show_platform(as_json: bool, info: PlatformInfo) -> None:
    show(as_json, info, _platform(info))


def _platform(info: PlatformInfo) -> str:
    secrets = [("Platform's token", info["has_pat"]), ("Webhook secret", info["has_webhook_secret"])]
    rows = [(each["owner"], each["repo"], each["branch_prefix"]) for each in info["grants"]]
    grants = table(["owner", "repository", "branch prefix"], rows, "There are no grants.")
    return f"{fields((label, 'set' if there else 'none') for label, there in secrets)}\n\n{grants}"
