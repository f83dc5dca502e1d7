"""Durable, git-versioned memory for AI agents."""

import os
from typing import TYPE_CHECKING

from agentkeep.version import VERSION as __version__

if TYPE_CHECKING:
    from agentkeep.client.client import Client

__all__ = ["__version__", "connect"]


def connect(
    url: str | None = None, token: str | None = None, *, home: str | os.PathLike[str] | None = None
) -> "Client":
    """Connect to a service, or run the local one inside this process.

    The arguments default to `AGENTKEEP_URL`, `AGENTKEEP_TOKEN` and `AGENTKEEP_HOME`, and then to what `agentkeep login`
    stored. With no URL at all, the client is an admin of the service whose data is in `home`.
    """
    # Imported here because the Lambda functions load this package too, and need none of it.
    from agentkeep.client import config
    from agentkeep.client.client import Client
    from agentkeep.client.transport import Transport

    environ = os.environ
    folder = config.home({"AGENTKEEP_HOME": os.fspath(home)} if home else environ)
    if login := config.find_login(folder, url or environ.get("AGENTKEEP_URL"), token or environ.get("AGENTKEEP_TOKEN")):
        return Client(Transport(login.url, login.token), folder)

    from agentkeep.local.service import Service, open_backend

    admin_token = os.urandom(32).hex()
    service = Service(open_backend("local", folder, environ, admin_token), embedded=True)
    return Client(Transport(service.url, admin_token), folder, service.close)
