"""`agentkeep login` and `agentkeep logout`."""

import os
from typing import Annotated

import typer

from agentkeep import connect
from agentkeep.cli import options
from agentkeep.cli.output import note, show
from agentkeep.client import config
from agentkeep.errors import Invalid

app = typer.Typer()


@app.command()
def login(
    stack: Annotated[
        str | None, typer.Option(metavar="NAME", help="Fetch this AWS stack's URL and admin token.")
    ] = None,
    region: Annotated[str | None, typer.Option(help="The stack's region, if not your default one.")] = None,
    url: Annotated[str | None, typer.Option(help="The service. With --stack, its custom domain.")] = None,
    as_json: options.Json = False,
) -> None:
    """Make a service the default for later commands.

    With --stack, your AWS credentials fetch the token. With only --url, it is read from standard input.

    Example: agentkeep login --stack agentkeep
    """
    if stack:
        found = _of_stack(stack, region, url)
    elif url and not region:
        found = config.Login(url, options.read_secret("The agentkeep token"))
    else:
        raise Invalid("Give --stack NAME, with --region if need be; or --url URL, with the token on standard input.")
    with connect(found.url, found.token) as client:
        identity, address = client.whoami(), client.transport.url
        path = config.store_login(client.home, config.Login(address, found.token))
    if overriding := [name for name in ("AGENTKEEP_URL", "AGENTKEEP_TOKEN") if os.environ.get(name)]:
        note(f"Unset {' and '.join(overriding)} to use this login: the environment comes first.")
    text = f"Logged in to {address} as {identity['name']} ({identity['role']}). The token is kept in {path}."
    show(as_json, {"url": address, **identity}, text)


@app.command()
def logout(as_json: options.Json = False) -> None:
    """Forget the stored login, and go back to the local service. The token stays valid."""
    config.forget_login(config.home(os.environ))
    show(as_json, {"url": None}, "Logged out. Commands now use the local service, unless AGENTKEEP_URL is set.")


def _of_stack(name: str, region: str | None, custom_url: str | None) -> config.Login:
    from agentkeep.stores.aws import Clients, stack  # boto3 is slow to import

    url, token = stack.stack_login(name, Clients({**os.environ, "AWS_REGION": region} if region else os.environ))
    return config.Login(custom_url or url, token)
