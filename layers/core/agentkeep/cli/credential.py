import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Annotated

import typer

from agentkeep.cli import options
from agentkeep.cli.connection import open_client
from agentkeep.cli.output import fields, show, table, warn, when
from agentkeep.client.admin import CredentialInfo, Grant, PlatformInfo, SigningKeyInfo
from agentkeep.errors import Forbidden, HostDenied, Invalid
from agentkeep.rules.hosts import HOST_PATTERN, host_of

app, verbs = options.group("credential", "Store the tokens and keys with which the service reaches git hosts.")

Agent = Annotated[str | None, typer.Option("--agent", metavar="NAME", help="For this agent alone, not all of yours.")]
Platform = Annotated[bool, typer.Option("--platform", help="The platform's, which owners use by grant. For admins.")]
Force = Annotated[bool, typer.Option("--force", help="Store it without trying it first.")]
Owner = Annotated[str, typer.Argument(metavar="OWNER", help="The name of a user token.")]

_NONE_REMOVED = "There was none to remove. See what is stored: agentkeep credential list"
_HOW_TO_STORE = "run: agentkeep credential signing-key --name NAME --email ADDRESS < KEY"


@verbs.command("set")
def set_credential(
    agent: Agent = None,
    platform: Platform = False,
    host: Annotated[str | None, typer.Option(help="The only host that may see it. By default, GitHub.")] = None,
    username: Annotated[str | None, typer.Option(metavar="NAME", help="For a host that wants a user name.")] = None,
    force: Force = False,
    as_json: options.Json = False,
) -> None:
    """Store a git token, read from standard input. It replaces the one for that host.

    It is first tried on the repositories that would use it, so a mistyped token changes nothing.

    Example: gh auth token | agentkeep credential set --agent triage
    """
    _check_one(agent, platform)
    host = _host(host)
    pat = options.read_secret("The git token")
    credentials = open_client().credentials
    with _offering_force():
        if platform:
            info = credentials.set_platform(pat=pat, host=host, username=username, check=None if force else {})
            warn(info.get("warnings", []))
            _show_platform(as_json, info)
        else:
            stored = credentials.replace(pat, agent=agent, host=host, username=username, check=not force)
            warn(stored.get("warnings", []))
            show(as_json, stored, f"The credential is stored, and goes only to {stored['host']}.")


@verbs.command()
def delete(
    agent: Agent = None,
    platform: Platform = False,
    host: Annotated[str | None, typer.Option(help="Only this host's. By default, every host's.")] = None,
    as_json: options.Json = False,
) -> None:
    """Remove stored git tokens."""
    _check_one(agent, platform)
    host = _host(host)
    if platform:
        _show_platform(as_json, open_client().credentials.set_platform(pat=None, host=host))
    else:
        _show_removal(as_json, "token", open_client().credentials.delete(agent=agent, host=host))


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
def github_app(
    app_id: Annotated[str | None, typer.Option(metavar="ID", help="The App's ID, or its client ID.")] = None,
    host: Annotated[str | None, typer.Option(help="The host that has the App. By default, GitHub.")] = None,
    force: Force = False,
    remove: Annotated[bool, typer.Option("--delete", help="Remove the App for --host, or every App.")] = False,
    as_json: options.Json = False,
) -> None:
    """Store the GitHub App that your agents act as. Its private key is read from standard input.

    Example: cat agents.private-key.pem | agentkeep credential github-app --app-id 123456
    """
    if remove == (app_id is not None):
        raise Invalid("To store an App, give --app-id. To remove it, give --delete instead.")
    host = _host(host)
    if app_id is None:
        return _show_removal(as_json, "GitHub App", open_client().credentials.delete_github_app(host=host))
    with _offering_force():
        stored = open_client().credentials.set_github_app(app_id, _read_key(), host=host, check=not force)
    warn(stored.get("warnings", []))
    return show(as_json, stored, f"App {app_id} is stored. Your agents use it for {stored['host']}.")


@verbs.command()
def signing_key(
    name: Annotated[str | None, typer.Option(help="The committer's name.")] = None,
    email: Annotated[str | None, typer.Option(help="A verified address of the account that has the key.")] = None,
    remove: Annotated[bool, typer.Option("--delete", help="Remove the key, and stop signing.")] = False,
    as_json: options.Json = False,
) -> None:
    """Store the SSH key that signs your agents' commits, read from standard input. With no option, show it.

    Example: cat agentkeep-signing | agentkeep credential signing-key --name "Acme agents" --email bot@example.com
    """
    storing = name is not None or email is not None
    if storing and (remove or not (name and email)):
        raise Invalid("To store a key, give both --name and --email. To remove it, give --delete alone.")
    credentials = open_client().credentials
    if remove:
        credentials.delete_signing_key()
    elif name and email:
        credentials.set_signing_key(_read_key(), name=name, email=email)
    if key := credentials.signing_key():
        rows = [("Committer", f"{key['name']} <{key['email']}>"), ("Fingerprint", key["fingerprint"])]
        text = f"{fields(rows)}\n\nThe git host needs this public key, on the committer's account:\n{key['public_key']}"
        show(as_json, key, text + ("" if storing else f"\n\nNothing was changed. To replace the key, {_HOW_TO_STORE}"))
    else:
        nothing = dict.fromkeys(SigningKeyInfo.__annotations__)
        show(as_json, nothing, f"No signing key is stored, so commits are not signed. To store one, {_HOW_TO_STORE}")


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


def _host(given: str | None) -> str | None:
    """`--host` as the service takes it. Of a URL only the host counts."""
    if given is None:
        return None
    with suppress(ValueError):
        host = host_of(given).rpartition("@")[2] if re.match("(?i)https?://", given) else given
        if re.fullmatch(HOST_PATTERN, host):
            return host
    raise Invalid(
        "Write --host as a name, with its port if it has one, such as git.example.com:8443, or as an https URL."
    )


def _read_key() -> str:
    if sys.stdin.isatty():  # a prompt takes one line, and the shell would get the rest of the key
        raise Invalid("The private key is read from standard input. Add its file to the command: < KEY")
    return options.read_secret("The private key")


@contextmanager
def _offering_force() -> Iterator[None]:
    try:
        yield
    except HostDenied as error:
        raise HostDenied(f"{error.detail}\nTo store it regardless, add --force.", code=error.code) from None


def _show_removal(as_json: bool, what: str, hosts: Sequence[str]) -> None:
    said = f"Removed the {what} for {', '.join(hosts)}." if hosts else _NONE_REMOVED
    show(as_json, {"host": None, "removed": hosts}, said)


def _check_one(agent: str | None, platform: bool) -> None:
    if agent and platform:
        raise Invalid("A credential is an agent's or the platform's. Give --agent or --platform, not both.")


def _credentials(listed: list[CredentialInfo]) -> str:
    users = {"owner": "all your agents", "platform": "the platform"}
    rows = [
        (
            each["host"] or "every host",
            each["agent"] or users[each["scope"]],
            each["kind"],
            each["username"] or each["app_id"] or each["committer"],
            when(each["stored_at"]),
        )
        for each in listed
    ]
    empty = "You have no credentials. Store one: agentkeep credential set"
    return table(["host", "for", "kind", "as", "stored"], rows, empty)


def _show_platform(as_json: bool, info: PlatformInfo) -> None:
    show(as_json, info, _platform(info))


def _platform(info: PlatformInfo) -> str:
    secrets = [("Platform's token", info["has_pat"]), ("Webhook secret", info["has_webhook_secret"])]
    rows = [(each["owner"], each["repo"], each["branch_prefix"]) for each in info["grants"]]
    grants = table(["owner", "repository", "branch prefix"], rows, "There are no grants.")
    return f"{fields((label, 'set' if there else 'none') for label, there in secrets)}\n\n{grants}"
