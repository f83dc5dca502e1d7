import logging
import os
import signal
import sys
import threading
from contextlib import closing
from typing import Annotated, Literal
from urllib.parse import quote

import typer

from agentkeep.cli import options
from agentkeep.cli.allocator import share_one_arena
from agentkeep.cli.output import note, show
from agentkeep.client import config

app = typer.Typer()

LINK_SECONDS = 12 * 3600


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on. There is no TLS.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free port.")] = 8471,
    backend: Annotated[Literal["local", "aws"], typer.Option(help="Where the data is kept.")] = "local",
    as_json: options.Json = False,
) -> None:
    """Run the service on this machine, until it is interrupted.

    AGENTKEEP_TOKEN, if set, is accepted as an admin's token and never printed: the link to the console then holds a
    new one that lasts 12 hours. Otherwise a lasting one is made and printed.

    Example: agentkeep serve --port 8471
    """
    from agentkeep.local.service import Service, open_backend

    share_one_arena()
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s", force=True)
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    home, given = config.home(os.environ), os.environ.get("AGENTKEEP_TOKEN", "").strip() or None
    with closing(Service(open_backend(backend, home, os.environ, given), host, port)) as service:
        made = None if given else service.new_admin_token()
        console = f"{service.url}/#token={quote(made or service.new_admin_token(expires_in=LINK_SECONDS))}"
        exports = f"export AGENTKEEP_URL={service.url}" + (f"\nexport AGENTKEEP_TOKEN={made}" if made else "")
        note(f"agentkeep is serving at {service.url}, with its data in {home if backend == 'local' else 'AWS'}.")
        note(f"Console: {console}")
        show(as_json, {"url": service.url, "token": made, "console": console}, exports)
        sys.stdout.flush()
        stopping.wait()
